/** One line of the result: a figure, what it is held against, and the ratio or limit that it should stay within. */
export interface Row {
  work: string
  unit: string
  ours: number
  baseline?: number
  /** For the ratio where there is a baseline, and for the figure itself where there is none. */
  target?: number
  /** The target is a floor, not a ceiling. */
  atLeast?: boolean
  /** Added to the baseline's multiple, in the row's unit. */
  allowance?: number
}

const figure = (value: number, unit: string): string => `${Number(value.toPrecision(3))} ${unit}`.trim()

function verdict({ unit, ours, baseline, target, atLeast, allowance = 0 }: Row): string {
  if (target === undefined) return ''
  const limit = target * (baseline ?? 1) + allowance
  const stated = baseline === undefined ? figure(target, unit) : `${target}×`
  const whole = `${atLeast ? 'at least ' : ''}${stated}${allowance ? ` + ${figure(allowance, unit)}` : ''}`
  return `${whole}: ${(atLeast ? ours >= limit : ours <= limit) ? 'met' : 'missed'}`
}

export function formatted(row: Row): string {
  const { work, unit, ours, baseline } = row
  const ratio = ours / (baseline ?? NaN)
  const compared = Number.isFinite(ratio) ? `${ratio < 0.1 ? ratio.toPrecision(2) : ratio.toFixed(2)}×` : ''
  return `| ${[work, figure(ours, unit), baseline === undefined ? '' : figure(baseline, unit), compared, verdict(row)].join(' | ')} |`
}
