import { SECOND } from './time.ts'

export interface Backoff {
  first: number
  max: number
  factor?: number
}

/** The delay after this many failures in a row: `first` after one, then `factor` times longer each time, up to `max`. */
export const backoff = ({ first, max, factor = 2 }: Backoff, failures: number): number =>
  Math.min(max, first * factor ** Math.max(0, failures - 1))

/** How soon to look again at something awaited since `since`: in a second at first, then after a share of the wait. */
export const pollInterval = (since: number, now: number, max: number, share = 1 / 2): number =>
  Math.min(max, Math.max(SECOND, Math.round((now - since) * share)))
