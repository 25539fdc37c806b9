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

/** For `catch`. A read that is refused says nothing of the spec, nor of a write that came before it. */
export function failedRead(error: unknown): never {
  if (!(error instanceof Failure) || error.kind === 'throttled') throw error
  const { message, reason, status, retryIn, cause } = error
  throw new Failure('retry', message, { reason, status, retryIn, cause })
}

const SHORTEST_ECHO = 8

/** Hides every word that holds a piece of the credential: an error may quote it shortened, or in another case. */
export function withoutEchoes(text: string, credential: string): string {
  const secret = credential.toLowerCase()
  const echoes = (word: string) =>
    Array.from({ length: word.length - SHORTEST_ECHO + 1 }, (_, i) => word.slice(i, i + SHORTEST_ECHO)).some((piece) =>
      secret.includes(piece),
    )
  return text.replace(/[^\s'"`]+/g, (word) => (echoes(word.toLowerCase()) ? '[redacted]' : word))
}
