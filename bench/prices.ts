/** us-east-1 list prices in dollars, with no free tier. Every function that is priced here has 1 GB, on arm64. */
const PRICES = {
  invocations: 0.2e-6,
  seconds: 0.0000133334,
  readUnits: 0.125e-6,
  writeUnits: 0.625e-6,
  queueRequests: 0.4e-6,
  /** KMS decrypts a SecureString at each read. */
  secretReads: 3e-6,
  logBytes: 0.5e-9,
}

export type Usage = Record<keyof typeof PRICES, number>

const ITEMS = Object.keys(PRICES) as (keyof Usage)[]
const MONTH_SECONDS = 30 * 86_400
export const RESYNCS_A_MONTH = MONTH_SECONDS / 300

/** A month of Lambda keeping up to five long polls of 20 seconds open on each of the two queues. */
export const IDLE_POLLS = { queueRequests: (2 * 5 * MONTH_SECONDS) / 20 }

/** Adds up usages, each taken so many times. */
export function total(...parts: [times: number, usage: Partial<Usage>][]): Usage {
  const sumOf = (item: keyof Usage) => parts.reduce((sum, [times, usage]) => sum + times * (usage[item] ?? 0), 0)
  return Object.fromEntries(ITEMS.map((item) => [item, sumOf(item)])) as Usage
}

export const dollarsFor = (usage: Partial<Usage>): number =>
  ITEMS.reduce((sum, item) => sum + (usage[item] ?? 0) * PRICES[item], 0)
