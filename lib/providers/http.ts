import { request } from 'undici'
import type { z } from 'zod'
import { Failure, MANAGER, messageOf, type Account, type Context } from '../contract/index.ts'
import { publicApis } from '../support/dispatchers.ts'
import { jsonOrNothing } from '../support/json.ts'
import { SECOND } from '../support/time.ts'
import { checked } from './replies.ts'

export interface JsonRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE'
  path: string
  query?: Record<string, string | number | undefined>
  body?: unknown
}

export interface JsonReply {
  status: number
  /** `undefined` when the reply is empty, or not JSON, as a proxy's error page is. */
  body: unknown
  /** From `Retry-After`, in milliseconds. */
  retryIn?: number
}

export interface JsonApi {
  /** The provider, as messages name it. */
  title: string
  account: Account
  baseUrl: string
  headers(): Promise<Record<string, string>>
  /** Turns a reply into the failure that it stands for, if it stands for one. */
  failure(reply: JsonReply): Failure | undefined
}

/** One budgeted call to a provider's JSON API. It never retries: waiting is the engine's business. */
export async function callJson<T>(
  api: JsonApi,
  context: Context,
  { method = 'GET', path, query = {}, body }: JsonRequest,
  schema: z.ZodType<T>,
): Promise<T> {
  const target = new URL(`${api.baseUrl}${path}`)
  for (const [name, value] of Object.entries(query))
    if (value !== undefined) target.searchParams.set(name, String(value))
  const headers = {
    ...(await api.headers()),
    'user-agent': MANAGER,
    ...(body !== undefined && { 'content-type': 'application/json' }),
  }
  const name = `${method} ${path}`
  const answer = await context.call({ account: api.account, name, write: method !== 'GET' }, async (signal) => {
    let reply: JsonReply
    try {
      const response = await request(target, {
        method,
        headers,
        signal,
        dispatcher: publicApis(),
        body: body === undefined ? undefined : JSON.stringify(body),
      })
      const retryIn = Number(response.headers['retry-after']) * SECOND
      reply = {
        status: response.statusCode,
        body: jsonOrNothing(await response.body.text()),
        retryIn: retryIn > 0 ? retryIn : undefined,
      }
    } catch (cause) {
      throw new Failure('retry', `${api.title} did not answer: ${messageOf(cause)}`, {
        reason: 'Unreachable',
        cause,
      })
    }
    const failure = api.failure(reply)
    if (failure) throw failure
    return reply.body
  })
  return checked(schema, answer, `${api.title}: ${name}`)
}
