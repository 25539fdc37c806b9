import type { z } from 'zod'
import { Failure, type Context } from '../../contract/index.ts'
import { failedRead } from '../failures.ts'
import { checked } from '../replies.ts'
import { callAws } from './sdk.ts'

type Call = Parameters<typeof callAws>[1]

/** AWS explains a bad signature by quoting the signed request, with its session token. */
function withoutRequest(error: unknown, { service }: Call): unknown {
  if (!(error instanceof Failure) || !error.reason.includes('Signature')) return error
  const { reason, status } = error
  const message = `${service} answered ${reason}: check the AWS credentials and the clock`
  return new Failure('retry', message, { reason, status })
}

/** The SDK turns any 200 into a reply, even one with nothing in it, so each is held to a schema. */
export async function callChecked<T>(
  context: Context,
  call: Call,
  send: (options: { abortSignal: AbortSignal }) => Promise<unknown>,
  schema: z.ZodType<T>,
): Promise<T> {
  const reply = await callAws(context, call, send).catch((error: unknown) => {
    if (call.write) throw withoutRequest(error, call)
    return failedRead(withoutRequest(error, call))
  })
  return checked(schema, reply, `${call.service}: ${call.name}`)
}
