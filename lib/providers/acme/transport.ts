// HTTP to an ACME server: its nonces, and what its refusals mean.
import { Agent, request, type Dispatcher } from 'undici'
import type { z } from 'zod'
import {
  Failure,
  MANAGER,
  messageOf,
  type Account,
  type Context,
  type SecretRef,
  type Secrets,
} from '../../contract/index.ts'
import { proxyFor } from '../../support/agents.ts'
import { publicApis, tunnelThrough } from '../../support/dispatchers.ts'
import { jsonOrNothing } from '../../support/json.ts'
import { HOUR, MINUTE, SECOND } from '../../support/time.ts'
import { NOT_FOUND } from '../failures.ts'
import { checked } from '../replies.ts'
import { codeOf, inWords, problemSchema, replyOf, type Reply } from './replies.ts'

export interface Call {
  /** The protocol's name for it, such as `newOrder`. */
  name: string
  url: string
  method: 'GET' | 'HEAD' | 'POST'
  write?: boolean
  body?: object
}

export const RATE_LIMITED = 'rateLimited'
const MOST_NONCES = 16

/** Limits on these calls concern a set of names, and can last for days. They must not pause the whole account. */
const LIMITED_BY_NAME = ['newOrder', 'finalize']

/** These say nothing against the request itself. */
const PASSING = ['badNonce', 'serverInternal', 'orderNotReady', 'accountDoesNotExist']

/** `Retry-After` is a number of seconds, or a date. */
function delayIn(header: unknown, now: number): number | undefined {
  if (typeof header !== 'string') return undefined
  const delay = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - now
  return delay > 0 ? delay : undefined
}

/** Only the server's own refusal of a write is final. A proxy sends neither a problem document nor a nonce. */
function failureOf({ name, write }: Call, { status, body, retryIn }: Reply<unknown>, hasNonce: boolean): Failure {
  const problem = problemSchema.safeParse(body).data
  const reason = status === 404 && (problem ?? hasNonce) ? NOT_FOUND : problem && codeOf(problem)
  const message = `The certificate authority answered ${name} with ${status}${problem ? `: ${inWords(problem)}` : ''}`
  if (reason === RATE_LIMITED && LIMITED_BY_NAME.includes(name) && status !== 503)
    return new Failure('quota', message, { reason, status, retryIn: retryIn ?? HOUR })
  if (status === 429 || (status === 503 && retryIn))
    return new Failure('throttled', message, { reason, status, retryIn })
  const isFinal = write && problem && status < 500 && !PASSING.includes(reason ?? '')
  return new Failure(isFinal ? 'invalid' : 'retry', message, { reason, status, retryIn })
}

export class Transport {
  readonly account: Account
  /** Each reply brings one, and each signed request uses one up. */
  readonly nonces: string[] = []
  #own?: { ca: string; dispatcher: Dispatcher }

  constructor(
    private readonly server: { directory: string; certificateAuthority?: SecretRef },
    private readonly secrets: Secrets,
  ) {
    this.account = { id: `acme/${new URL(server.directory).host}`, limit: { calls: 1000, perMs: MINUTE } }
  }

  /** One budgeted call. It never retries: waiting is the engine's business. */
  async send<T>(context: Context, call: Call, schema: z.ZodType<T>): Promise<Reply<T>> {
    const { name, url, method, write = false, body } = call
    const dispatcher = await this.#dispatcher()
    const headers = { 'user-agent': MANAGER, ...(body && { 'content-type': 'application/jose+json' }) }
    const answer = await context.call({ account: this.account, name, write }, async (signal) => {
      const options = { method, headers, signal, dispatcher, body: body && JSON.stringify(body) }
      const { nonce, ...reply } = await exchange(url, options, context.now())
      if (nonce && this.nonces.push(nonce) > MOST_NONCES) this.nonces.shift()
      if (reply.status >= 300) throw failureOf(call, reply, nonce !== undefined)
      return reply
    })
    return checked(replyOf(schema), answer, `The certificate authority: ${name}`)
  }

  async #dispatcher(): Promise<Dispatcher> {
    const { directory, certificateAuthority } = this.server
    if (!certificateAuthority) return publicApis()
    const ca = await this.secrets.read(certificateAuthority)
    if (this.#own?.ca !== ca) {
      void this.#own?.dispatcher.close()
      const proxy = proxyFor(new URL(directory))
      this.#own = { ca, dispatcher: proxy ? tunnelThrough(proxy, { ca }) : new Agent({ connect: { ca } }) }
    }
    return this.#own.dispatcher
  }
}

async function exchange(url: string, options: Parameters<typeof request>[1], now: number) {
  try {
    const { statusCode: status, headers, body } = await request(url, options)
    const text = await body.text()
    return {
      status,
      body: jsonOrNothing(text) ?? text,
      nonce: headers['replay-nonce']?.toString(),
      location: headers.location && new URL(headers.location.toString(), url).href,
      retryIn: delayIn(headers['retry-after'], now),
    }
  } catch (cause) {
    const message = `The certificate authority at ${new URL(url).host} did not answer: ${messageOf(cause)}`
    throw new Failure('retry', message, { reason: 'Unreachable', cause })
  }
}
