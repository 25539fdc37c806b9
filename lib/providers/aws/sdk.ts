import type { z } from 'zod'
import { Failure, messageOf, type CloudCall, type Context, type FailureKind } from '../../contract/index.ts'
import { awsTransport } from '../../support/agents.ts'
import { SECOND } from '../../support/time.ts'
import { IN_USE } from '../certificate.ts'
import { failedRead } from '../failures.ts'
import { checked } from '../replies.ts'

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
  if (name.includes('Signature')) {
    // AWS explains a bad signature by quoting the signed request, with its session token.
    const advice = `${service} answered ${name}: check the AWS credentials and the clock`
    return new Failure('retry', advice, { reason: name, status })
  }
  const message = `${service} answered ${name}: ${messageOf(cause)}`
  if (name === 'ResourceInUseException') return new Failure('retry', message, { reason: IN_USE, rejected: true })
  const kind = KINDS[name] ?? (status === 429 ? 'throttled' : 'retry')
  // AWS counts calls by the second.
  return new Failure(kind, message, { reason: name, status, retryIn: kind === 'throttled' ? 2 * SECOND : undefined })
}

/** One call, under the engine's deadline and pauses. The SDK turns any 200 into a reply, so each is held to a schema. */
export async function callAws<T>(
  context: Context,
  { service, ...call }: CloudCall & { service: string },
  send: (options: { abortSignal: AbortSignal }) => Promise<unknown>,
  schema: z.ZodType<T>,
): Promise<T> {
  const sending = context.call(call, (abortSignal) =>
    send({ abortSignal }).catch((error: unknown) => {
      throw failureOf(service, error)
    }),
  )
  return checked(schema, await (call.write ? sending : sending.catch(failedRead)), `${service}: ${call.name}`)
}
