// What lies between a contender and everything that it calls: each call is delayed, and noted.
import { once } from 'node:events'
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { text } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { setTimeout as pause } from 'node:timers/promises'
import { Agent, request } from 'undici'
import type { KeyPair } from '../../lib/support/x509.ts'
import { PROVIDER_LATENCY } from '../rig.ts'

/** Milliseconds added to each call. */
const DELAYS = { table: 5, queue: 5, secrets: 5, cluster: 20, provider: PROVIDER_LATENCY }

export interface RoundTrip {
  system: keyof typeof DELAYS
  name: string
  start: number
  end: number
}

export type Handler = (incoming: IncomingMessage, body: string, response: ServerResponse) => Promise<unknown>

/** The longest wait among the sequences in which each round trip began after the one before had ended. */
export function inARow(trips: RoundTrip[]): RoundTrip[] {
  const delayOf = (row: RoundTrip[]) => row.reduce((sum, { system }) => sum + DELAYS[system], 0)
  const longest = (rows: RoundTrip[][]) => rows.reduce((a, b) => (delayOf(b) > delayOf(a) ? b : a), [])
  const rows: RoundTrip[][] = []
  for (const trip of trips.toSorted((a, b) => a.end - b.end))
    rows.push([...longest(rows.filter((row) => row.every(({ end }) => end <= trip.start))), trip])
  return longest(rows)
}

export class Network {
  trips: RoundTrip[] = []
  /** When the API server sent an audit batch or a watch event. */
  events: number[] = []
  readonly #servers: Server[] = []
  readonly #agents: Agent[] = []

  forget(): void {
    this.trips = []
    this.events = []
  }

  async delayed<T>(system: RoundTrip['system'], name: string, send: () => Promise<T>): Promise<T> {
    const start = performance.now()
    await pause(DELAYS[system])
    return send().finally(() => this.trips.push({ system, name, start, end: performance.now() }))
  }

  /** Returns the server's origin. */
  async listen(handle: Handler, { tls, port = 0 }: { tls?: KeyPair; port?: number } = {}): Promise<string> {
    const server = tls ? createTlsServer(tls) : createServer()
    server.keepAliveTimeout = 0
    server.on('request', (incoming: IncomingMessage, response: ServerResponse) => {
      text(incoming)
        .then((body) => handle(incoming, body, response))
        .catch(() => response.destroy())
    })
    this.#servers.push(server)
    await once(server.listen(port, '127.0.0.1'), 'listening')
    return `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`
  }

  /** Returns an origin that answers as `upstream` does, but later. A watch's events are passed on at once. */
  inFrontOf(upstream: string, system: RoundTrip['system'], tls?: KeyPair): Promise<string> {
    const dispatcher = new Agent({ connect: { ca: tls?.cert }, bodyTimeout: 0 })
    this.#agents.push(dispatcher)
    const forward: Handler = async ({ method = 'GET', url = '', headers }, body, response) => {
      const options = { method, dispatcher, body: body || undefined, headers: { ...headers, host: undefined } }
      const reply = await this.delayed(system, `${method} ${url}`, () => request(`${upstream}${url}`, options))
      response.writeHead(reply.statusCode, reply.headers).flushHeaders()
      if (/[?&]watch=/.test(url)) reply.body.on('data', () => this.events.push(performance.now()))
      await pipeline(reply.body, response)
    }
    return this.listen(forward, { tls })
  }

  async close(): Promise<void> {
    for (const server of this.#servers) server.close().closeAllConnections()
    await Promise.all(this.#agents.map((agent) => agent.destroy()))
  }
}
