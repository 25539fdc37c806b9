import { Failure, messageOf, type CloudCall, type Context, type FailureKind } from '../../contract/index.ts'
import { awsTransport } from '../../support/agents.ts'
import { SECOND } from '../../support/time.ts'
import { IN_USE } from '../certificate.ts'

export interface AwsAccess {
  region: string
  endpoint?: string
}

/** The SDK's own retries would sleep, and would hide throttling from the other workers. The engine times each call. */
export const clientOptions = (access: AwsAccess) => ({ ...awsTransport(access.region, {}), ...access, maxAttempts: 1 })

const KINDS: Record<string, FailureKind | undefined> = {
  Throttling: 'throttled',
  ThrottlingException: 'throttled',
  PriorRequestNotComplete: 'throttled',
  LimitExceededException: 'quota',
  ValidationException: 'invalid',
  InvalidParameterException: 'invalid',
  InvalidDomainValidationOptionsException: 'invalid',
  InvalidTagException: 'invalid',
  TagPolicyException: 'invalid',
  InvalidChangeBatch: 'invalid',
  InvalidInput: 'invalid',
}

function failureOf(service: string, cause: unknown): Failure {
  const { name = '', $metadata } = cause as { name?: string; $metadata?: { httpStatusCode?: number } }
  const status = $metadata?.httpStatusCode
  if (!status)
    return new Failure('retry', `${service} did not answer: ${messageOf(cause)}`, { reason: 'Unreachable', cause })
  const message = `${service} answered ${name}: ${messageOf(cause)}`
  if (name === 'ResourceInUseException') return new Failure('retry', message, { reason: IN_USE, rejected: true })
  const kind = KINDS[name] ?? (status === 429 ? 'throttled' : 'retry')
  // AWS counts calls by the second.
  return new Failure(kind, message, { reason: name, status, retryIn: kind === 'throttled' ? 2 * SECOND : undefined })
}

/** One call through the SDK, under the engine's deadline and pauses. */
export function callAws<T>(
  context: Context,
  { service, ...call }: CloudCall & { service: string },
  send: (options: { abortSignal: AbortSignal }) => Promise<T>,
): Promise<T> {
  return context.call(call, (abortSignal) =>
    send({ abortSignal }).catch((error: unknown) => {
      throw failureOf(service, error)
    }),
  )
}
