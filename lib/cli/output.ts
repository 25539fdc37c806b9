import { stripVTControlCharacters } from 'node:util'
import picocolors from 'picocolors'
import { plain } from '../support/text.ts'
import { DAY, HOUR, MINUTE, SECOND } from '../support/time.ts'

/** A longer cell pushes the rest of its own row aside, and leaves the other rows as they are. */
const WIDEST_COLUMN = 60

const isTerminal = ({ isTTY = false }: { isTTY?: boolean }): boolean => isTTY && process.env.TERM !== 'dumb'

export const colors = picocolors.createColors(isTerminal(process.stdout) && !process.env.NO_COLOR)

export const print = (...lines: string[]): void => void process.stdout.write(lines.map((line) => `${line}\n`).join(''))
export const printJson = (value: unknown): void => print(JSON.stringify(value, undefined, 2))
/** For the person, and not part of the answer. */
export const remark = (line: string): void => void process.stderr.write(`${line}\n`)

/** Anyone who can write to a cluster can choose the text in it, so none of it may steer the terminal. */
const harmless = <T>(answer: T): T =>
  JSON.parse(JSON.stringify(answer), (_, value: unknown) => (typeof value === 'string' ? plain(value) : value)) as T

/** Prints JSON for a program, or lines for a person. */
export function show<T>({ json }: { json?: boolean }, answer: T, view: (answer: T) => string[]): void {
  if (json) printJson(answer)
  else print(view(harmless(answer)).join('\n'))
}

export function table(
  rows: string[][],
  { header, indent = '' }: { header?: string[]; indent?: string } = {},
): string[] {
  const lengthOf = (cell: string) => stripVTControlCharacters(cell).length
  const lines = header ? [header.map(colors.dim), ...rows] : rows
  const widths: number[] = []
  for (const row of lines)
    row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, Math.min(lengthOf(cell), WIDEST_COLUMN))))
  const padded = (cell: string, i: number) => cell + ' '.repeat(Math.max(0, (widths[i] ?? 0) - lengthOf(cell)))
  return lines.map((row) => `${indent}${row.map(padded).join('  ')}`.trimEnd())
}

const UNITS = [
  [DAY, 'd'],
  [HOUR, 'h'],
  [MINUTE, 'm'],
] as const

export function relative(time: number | undefined, now: number): string {
  if (time === undefined) return 'never'
  const span = Math.abs(time - now)
  if (span < SECOND) return 'now'
  const [length, unit] = UNITS.find(([size]) => span >= 2 * size) ?? [SECOND, 's']
  const amount = `${Math.round(span / length)}${unit}`
  return time < now ? `${amount} ago` : `in ${amount}`
}

/** Says on standard error what is taking time: in place on a terminal, and every ten seconds in a log. */
export async function withProgress<T>(
  label: string,
  action: (update: (label: string) => void) => Promise<T>,
): Promise<T> {
  const { stderr } = process
  const startedAt = Date.now()
  const inPlace = isTerminal(stderr)
  const erase = '\r\x1b[K'
  let current = label
  const tick = () => {
    const line = `${plain(current)} (${Math.round((Date.now() - startedAt) / SECOND)}s)`
    stderr.write(inPlace ? `${erase}${line.slice(0, (stderr.columns || 80) - 1)}` : `${line}\n`)
  }
  const timer = setInterval(tick, inPlace ? SECOND / 2 : 10 * SECOND)
  try {
    return await action((next) => (current = next))
  } finally {
    clearInterval(timer)
    if (inPlace) stderr.write(erase)
  }
}
