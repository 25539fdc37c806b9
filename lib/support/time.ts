export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE
export const DAY = 24 * HOUR

/** setTimeout and setInterval overflow beyond this, which is 24 days. */
export const LONGEST_TIMER = 2 ** 31 - 1

/** A time as Kubernetes writes it: RFC 3339, in whole seconds. */
export const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z')

const UNITS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: SECOND, m: MINUTE, h: HOUR }
const TERM = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)/gy

/** Reads Go's duration syntax (`1m30s`) as milliseconds. Anything else, a bare number included, is `undefined`. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0
  if (text.length > 64) return undefined
  const terms = [...text.matchAll(TERM)]
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== text) return undefined
  return terms.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNITS[unit] ?? 0), 0)
}
