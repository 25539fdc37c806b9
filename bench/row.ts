/** One line of the result: a figure, what it is held against, and the ratio or limit that it should stay within. */
export interface Row {
  work: string
  unit: string
  ours: number
  baseline?: number
  /** For the ratio where there is a baseline, and for the figure itself where there is none. */
  target?: number
}

const figure = (value: number, unit: string): string => `${Number(value.toPrecision(3))} ${unit}`

export function formatted({ work, unit, ours, baseline, target }: Row): string {
  const result = baseline === undefined ? ours : ours / baseline
  const ratio = baseline === undefined ? '' : `${result < 0.1 ? result.toPrecision(2) : result.toFixed(2)}×`
  const verdict =
    target === undefined
      ? ''
      : `${baseline === undefined ? figure(target, unit) : `${target}×`}: ${result <= target ? 'met' : 'missed'}`
  return `| ${[work, figure(ours, unit), baseline === undefined ? '' : figure(baseline, unit), ratio, verdict].join(' | ')} |`
}
