import type { Failure, FailureKind } from '../contract/index.ts'
import { HOUR, MINUTE, SECOND } from '../support/time.ts'

const DELAYS: Record<FailureKind, { first: number; longest: number }> = {
  retry: { first: SECOND / 2, longest: 5 * MINUTE },
  throttled: { first: MINUTE, longest: MINUTE },
  conflict: { first: MINUTE, longest: HOUR },
  quota: { first: 5 * MINUTE, longest: HOUR },
  invalid: { first: 10 * MINUTE, longest: 6 * HOUR },
}

export const doubling = (first: number, longest: number, attempts: number): number =>
  Math.min(longest, first * 2 ** Math.min(attempts - 1, 30))

/** How long to wait after the given number of failures in a row. */
export function delayAfter(failure: Failure, attempts: number): number {
  const { first, longest } = DELAYS[failure.kind]
  return failure.retryIn ?? doubling(first, longest, attempts)
}
