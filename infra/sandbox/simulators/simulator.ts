import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify'
import { setTimeout as pause } from 'node:timers/promises'
import type { Clock } from '../../../lib/contract/index.ts'

export interface Call {
  method: string
  /** With its query. */
  url: string
  body?: unknown
  status?: number
}

export interface Fault {
  /** Tested against `METHOD url`. By default every call matches. */
  match?: RegExp
  /** By default it stays until `faults` is emptied. */
  times?: number
  /** An answer in place of the real one, 500 by default. */
  status?: number
  body?: unknown
  headers?: Record<string, string>
  /** The call takes effect, and then the connection is cut. */
  loseReply?: boolean
  /** The call is never answered. */
  hang?: boolean
}

/** Thrown by a handler to answer in the provider's own error format. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: unknown,
    readonly headers: Record<string, string> = {},
  ) {
    super(`refused with ${status}`)
  }
}

/** What every simulated cloud API has: a loopback server, a log of calls, latency and injected faults. */
export abstract class Simulator {
  calls: Call[] = []
  faults: Fault[] = []
  /** Milliseconds added to every call. */
  latency = 0
  /** `http://127.0.0.1:<port>`, once started. */
  origin = ''
  readonly #app = Fastify({ forceCloseConnections: true, bodyLimit: 64 * 1024 * 1024 })

  constructor(readonly clock: Clock = Date) {}

  protected abstract routes(app: FastifyInstance): void

  get writes(): Call[] {
    return this.calls.filter(({ method }) => method !== 'GET')
  }

  async start(): Promise<this> {
    const pending = new WeakMap<FastifyRequest, { call: Call; fault?: Fault }>()
    this.#app.addHook('preValidation', async (request, reply) => {
      const call = { method: request.method, url: request.url, body: request.body }
      const fault = this.#faultFor(call)
      this.calls.push(call)
      pending.set(request, { call, fault })
      if (this.latency > 0) await pause(this.latency)
      if (fault?.hang) return reply.hijack()
      if (fault && !fault.loseReply)
        throw new Refusal(fault.status ?? 500, fault.body ?? 'injected fault', fault.headers)
      return undefined
    })
    this.#app.addHook('onSend', async (request, reply) => {
      const { call, fault } = pending.get(request) ?? {}
      if (call) call.status = reply.statusCode
      if (fault?.loseReply) request.raw.socket.destroy()
      return Promise.resolve()
    })
    this.#app.setErrorHandler((error, _request, reply: FastifyReply) => {
      if (!(error instanceof Refusal)) throw error
      return reply.code(error.status).headers(error.headers).send(error.body)
    })
    this.routes(this.#app)
    this.origin = await this.#app.listen({ host: '127.0.0.1', port: 0 })
    return this
  }

  close(): Promise<void> {
    return this.#app.close()
  }

  #faultFor({ method, url }: Call): Fault | undefined {
    const fault = this.faults.find(({ match, times = 1 }) => times > 0 && (match?.test(`${method} ${url}`) ?? true))
    if (fault?.times) fault.times--
    return fault
  }
}
