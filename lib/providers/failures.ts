import { Failure, type FailureKind } from '../contract/index.ts'

/** The reason of a 404 that the provider itself gave. One from a proxy says nothing about the resource. */
export const NOT_FOUND = 'NotFound'

/** For `catch`: turns the failures with these reasons into `undefined`. */
export const ignoring =
  (...reasons: string[]) =>
  (error: unknown): undefined => {
    if (error instanceof Failure && reasons.includes(error.reason)) return undefined
    throw error
  }

/** A record's failure, unless it only waits for the rate limit, which is no fault. */
export const faultOf = <F extends { kind: FailureKind }>(record: { failure?: F } | undefined): F | undefined =>
  record?.failure?.kind === 'throttled' ? undefined : record?.failure
