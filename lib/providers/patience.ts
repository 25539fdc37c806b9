import { SECOND } from '../support/time.ts'

/** When to look again at something awaited since `since`: in a second at first, then after a share of the wait. */
export const patience = (since: number, now: number, longest: number, share = 1 / 2): number =>
  Math.min(longest, Math.max(SECOND, Math.round((now - since) * share)))
