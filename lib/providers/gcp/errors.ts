import { Failure, type FailureKind } from '../../contract/index.ts'
import { SECOND } from '../../support/time.ts'
import { IN_USE } from '../certificate.ts'
import { NOT_FOUND, withoutEchoes } from '../failures.ts'
import type { JsonReply } from '../http.ts'
import { errorReply, type ComputeOperation } from './replies.ts'

export const ALREADY_EXISTS = 'AlreadyExists'

interface Problem {
  reason?: string
  code?: string
  message?: string
}

/** By an error's reason, or an operation's code, in lower case and without underscores. The status says too little. */
const MEANINGS: Record<string, { kind: FailureKind; reason: string } | undefined> = {
  notfound: { kind: 'retry', reason: NOT_FOUND },
  resourcenotfound: { kind: 'retry', reason: NOT_FOUND },
  alreadyexists: { kind: 'retry', reason: ALREADY_EXISTS },
  resourcealreadyexists: { kind: 'retry', reason: ALREADY_EXISTS },
  resourceinusebyanotherresource: { kind: 'retry', reason: IN_USE },
  resourcenotready: { kind: 'retry', reason: 'NotReady' },
  quotaexceeded: { kind: 'quota', reason: 'QuotaExceeded' },
  ratelimitexceeded: { kind: 'throttled', reason: 'RateLimited' },
  userratelimitexceeded: { kind: 'throttled', reason: 'RateLimited' },
  invalid: { kind: 'invalid', reason: 'Invalid' },
  invalidfieldvalue: { kind: 'invalid', reason: 'Invalid' },
}

/** The credential or the project is at fault, whatever the status. */
const NO_ACCESS = /auth|credential|permission|forbidden|access|billing|account|project|disabled|^key|^expired/i

function classify(problems: Problem[], status = 500): { kind: FailureKind; reason: string } {
  const codes = problems.flatMap(({ reason, code }) => reason ?? code ?? [])
  const known = codes.map((code) => MEANINGS[code.replaceAll('_', '').toLowerCase()]).find((meaning) => meaning)
  const reason = codes[0] ?? String(status)
  const fallback = status === 429 ? 'throttled' : status === 400 && codes.length > 0 ? 'invalid' : 'retry'
  const meaning = known ?? { kind: fallback, reason }
  const isShutOut = status === 401 || status === 403 || codes.some((code) => NO_ACCESS.test(code))
  return meaning.kind === 'invalid' && isShutOut ? { kind: 'retry', reason } : meaning
}

const PAUSE = 10 * SECOND

export function replyFailure({ status, body, retryIn }: JsonReply, token: string): Failure | undefined {
  if (status < 300 && body) return undefined
  const { error } = errorReply.parse(body)
  const { kind, reason } = classify(error?.errors ?? [], status)
  const message = `Compute Engine answered ${status}: ${withoutEchoes(error?.message ?? 'no explanation', token)}`
  if (kind === 'throttled') return new Failure(kind, message, { reason, status, retryIn: retryIn ?? PAUSE })
  // After "already exists" there is a certificate, and after a 5xx there may be one.
  const rejected = kind !== 'retry' || reason === IN_USE
  return new Failure(kind, message, { reason, status, rejected })
}

/** An operation that carries an error has failed, even while it says that it is running. */
export function operationFailure({ error, httpErrorStatusCode: status }: ComputeOperation): Failure | undefined {
  const problems = error?.errors ?? []
  if (problems.length === 0) return undefined
  const { kind, reason } = classify(problems, status)
  const message = problems.map((problem) => problem.message ?? problem.code).join('; ')
  // Repeating its requestId would only bring the same failure back.
  return new Failure(kind, `Compute Engine's operation failed: ${message}`, { reason, status, rejected: true })
}
