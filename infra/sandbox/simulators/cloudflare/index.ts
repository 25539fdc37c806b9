import type { CloudflareTunnel } from 'cloudflare/resources/shared'
import type { ConfigurationGetResponse } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/configurations'
import type { Client } from 'cloudflare/resources/zero-trust/tunnels/cloudflared/connections'
import type { Zone as OfficialZone } from 'cloudflare/resources/zones/zones'
import type { FastifyInstance } from 'fastify'
import { randomBytes, randomUUID } from 'node:crypto'
import { MINUTE, SECOND } from '../../../../lib/support/time.ts'
import { Simulator } from '../simulator.ts'
import { SimulatedAccess } from './access.ts'
import { paged, refusal, success, type Query, type Request } from './envelope.ts'
import { ruleProblem, type SimulatedRule } from './rules.ts'
import { newId, Zone, type RecordBatch, type SimulatedRecord } from './zone.ts'

export interface SimulatedTunnel {
  id: string
  name: string
  secret: string
  version: number
  deleted?: boolean
  /** Its connectors take their rules from a file. */
  local?: boolean
  /** Their ids. Absent until one has run. */
  connectors?: string[]
  /** Some of its connections are lost. */
  degraded?: boolean
  /** The version of the configuration that its connectors are stuck on. */
  loaded?: number
  config?: { ingress: SimulatedRule[] }
}

const TUNNELS = '/client/v4/accounts/:account/cfd_tunnel'
const RECORDS = '/client/v4/zones/:zone/dns_records'
const WINDOW = 5 * MINUTE

/** The ways in which Cloudflare is known to refuse a credential, by code. */
const CREDENTIAL_REFUSALS = {
  6003: [400, 'Invalid request headers'],
  9106: [400, 'Authentication failed'],
  9109: [403, 'Invalid access token'],
  10000: [403, 'Authentication error'],
  10001: [400, 'Unable to authenticate request'],
} as const

type RefusalCode = keyof typeof CREDENTIAL_REFUSALS

const refused = (code: RefusalCode) => refusal(CREDENTIAL_REFUSALS[code][0], code, CREDENTIAL_REFUSALS[code][1])

/** The SDK's type of a reply, but for the nulls that the API sends in place of absent fields. */
type Reply<Official> = { [Field in keyof Official]?: Official[Field] | null }

const sourceOf = ({ local }: SimulatedTunnel) => (local ? 'local' : 'cloudflare')

const statusOf = ({ connectors, degraded }: SimulatedTunnel) =>
  connectors ? (connectors.length > 0 ? (degraded ? 'degraded' : 'healthy') : 'down') : 'inactive'

/** Cloudflare's tunnel, DNS and Access API for one account, as strict as it is documented to be. */
export class CloudflareSimulator extends Simulator {
  readonly accountId = newId()
  readonly apiToken = `cf-${newId()}`
  readonly zones: Zone[] = []
  readonly tunnels: SimulatedTunnel[] = []
  readonly access = new SimulatedAccess(this.zones)
  callsPerWindow = 1200
  /** Of a tunnel's configuration. */
  mostBytes = 1_000_000
  /** While set, the token is refused with this code. */
  refusing?: RefusalCode
  #recentCalls: number[] = []
  #blockedUntil = 0

  /** The `cloudflare` section of a configuration that uses this account. */
  settings(tunnelName: string): object {
    return { accountId: this.accountId, apiToken: this.apiToken, baseUrl: `${this.origin}/client/v4`, tunnelName }
  }

  addZone(name: string, state: Partial<Pick<Zone, 'status' | 'type' | 'paused' | 'permitted'>> = {}): Zone {
    const zone = Object.assign(new Zone(name), state)
    this.zones.push(zone)
    return zone
  }

  deleteZone(zone: Zone): void {
    this.zones.splice(0, Infinity, ...this.zones.filter((other) => other !== zone))
  }

  addTunnel(name: string, secret = randomBytes(32).toString('base64')): SimulatedTunnel {
    if (this.tunnel(name)) throw refusal(409, 1013, 'You already have a tunnel with this name')
    const tunnel = { id: randomUUID(), name, secret, version: 0 }
    this.tunnels.push(tunnel)
    return tunnel
  }

  tunnel(name: string): SimulatedTunnel | undefined {
    return this.tunnels.find((tunnel) => tunnel.name === name && !tunnel.deleted)
  }

  /** From now on, this many connectors are on the tunnel. */
  connect(tunnelName: string, count = 1): void {
    const tunnel = this.tunnel(tunnelName)
    if (!tunnel) throw new Error(`There is no tunnel ${tunnelName}`)
    tunnel.connectors = Array.from({ length: count }, () => randomUUID())
  }

  disconnect(tunnelName: string): void {
    this.connect(tunnelName, 0)
  }

  rules(tunnelName: string): SimulatedRule[] {
    return this.tunnel(tunnelName)?.config?.ingress ?? []
  }

  get records(): SimulatedRecord[] {
    return this.zones.flatMap((zone) => [...zone.records.values()])
  }

  protected routes(app: FastifyInstance): void {
    app.addHook('preHandler', async (request: Request, reply) => {
      void reply.headers(this.#admit(request))
      return Promise.resolve()
    })
    app.setNotFoundHandler(() => {
      throw refusal(404, 7003, 'No route for that URI')
    })
    this.#tunnelRoutes(app)
    this.#dnsRoutes(app)
    this.access.routes(app)
  }

  #admit({ headers: { authorization = '' }, params: { account } }: Request): Record<string, string> {
    if (!/^Bearer \S+$/.test(authorization)) throw refused(6003)
    if (this.refusing) throw refused(this.refusing)
    if (authorization !== `Bearer ${this.apiToken}` || (account && account !== this.accountId)) throw refused(10000)
    const now = this.clock.now()
    this.#recentCalls = [...this.#recentCalls.filter((at) => at > now - WINDOW), now]
    if (this.#blockedUntil <= now && this.#recentCalls.length > this.callsPerWindow) this.#blockedUntil = now + WINDOW
    const wait = String(Math.ceil((this.#blockedUntil - now) / SECOND))
    if (this.#blockedUntil > now)
      throw refusal(429, 971, 'Please wait and consider throttling your request speed', { 'retry-after': wait })
    return { ratelimit: `"default";r=${this.callsPerWindow - this.#recentCalls.length};t=300` }
  }

  #tunnelRoutes(app: FastifyInstance): void {
    const described = (tunnel: SimulatedTunnel): Reply<CloudflareTunnel> => {
      const { id, name, deleted } = tunnel
      return {
        id,
        name,
        account_tag: this.accountId,
        tun_type: 'cfd_tunnel',
        config_src: sourceOf(tunnel),
        status: statusOf(tunnel),
        deleted_at: deleted ? '2020-01-01T00:00:00Z' : null,
      }
    }
    const named = ({ params }: Request): SimulatedTunnel => {
      const tunnel = this.tunnels.find(({ id, deleted }) => id === params.id && !deleted)
      if (!tunnel) throw refusal(404, 1003, 'Tunnel not found')
      return tunnel
    }
    const configuration = (tunnel: SimulatedTunnel) =>
      success({
        account_id: this.accountId,
        tunnel_id: tunnel.id,
        version: tunnel.version,
        source: sourceOf(tunnel),
        // The SDK requires a hostname of every rule, although the last must have none.
        config: tunnel.config as ConfigurationGetResponse.Config,
      } satisfies ConfigurationGetResponse)

    app.get(TUNNELS, ({ query }: Request) => {
      const { name, is_deleted: deleted = 'false' } = query
      const found = this.tunnels.filter(
        (tunnel) => (name ?? tunnel.name) === tunnel.name && String(!!tunnel.deleted) === deleted,
      )
      return paged(found.map(described), query, { least: 1, usual: 20, most: 1000 })
    })
    app.post(TUNNELS, ({ body: { name, tunnel_secret: secret, config_src: source = 'local' } }: Request<Query>) => {
      if (!name || (secret && Buffer.from(secret, 'base64').length < 32))
        throw refusal(400, 1001, 'Invalid name or tunnel secret')
      return success(described(Object.assign(this.addTunnel(name, secret), source === 'local' && { local: true })))
    })
    app.get(`${TUNNELS}/:id`, (request: Request) =>
      success(described(this.tunnels.find(({ id }) => id === request.params.id) ?? named(request))),
    )
    app.get(`${TUNNELS}/:id/connections`, (request: Request) => {
      const { connectors = [], version, loaded = version } = named(request)
      const connector = (id: string): Client => ({
        id,
        version: '2026.10.0',
        config_version: loaded,
        conns: [{ id: randomUUID(), client_id: id, colo_name: 'ams01' }],
      })
      return success(connectors.map(connector))
    })
    app.get(`${TUNNELS}/:id/token`, (request: Request) => {
      const { id, secret } = named(request)
      return success(Buffer.from(JSON.stringify({ a: this.accountId, t: id, s: secret })).toString('base64'))
    })
    app.get(`${TUNNELS}/:id/configurations`, (request: Request) => {
      if (!named(request).config) throw refusal(404, 1055, 'Configuration for tunnel not found')
      return configuration(named(request))
    })
    app.put(`${TUNNELS}/:id/configurations`, (request: Request<Pick<SimulatedTunnel, 'config'>>) => {
      const tunnel = named(request)
      const isTooLarge = JSON.stringify(request.body).length > this.mostBytes
      const problem = isTooLarge ? 'It is too large' : ruleProblem(request.body.config?.ingress)
      if (problem) throw refusal(400, 1056, `Bad Configuration: ${problem}`)
      return configuration(Object.assign(tunnel, { config: request.body.config, version: tunnel.version + 1 }))
    })
  }

  #dnsRoutes(app: FastifyInstance): void {
    const zoneOf = ({ params }: Request): Zone => {
      const zone = this.zones.find(({ id }) => id === params.zone)
      if (!zone) throw refusal(404, 7003, 'Could not route to the zone')
      if (!zone.permitted) throw refused(10000)
      return zone
    }
    app.get('/client/v4/zones', ({ query }: Request) => {
      const visible = (query['account.id'] ?? this.accountId) === this.accountId ? this.zones : []
      const zones = visible
        .filter(({ name, status }) => (query.name ?? name) === name && (query.status ?? status) === status)
        .map(({ id, name, status, type, paused }): Reply<OfficialZone> => {
          return { id, name, status, type, paused, account: { id: this.accountId } }
        })
      return paged(zones, query, { least: 5, usual: 20, most: 50 })
    })
    type Fields = Partial<SimulatedRecord>
    app.get(RECORDS, (request: Request) =>
      paged(zoneOf(request).find(request.query), request.query, { least: 1, usual: 100, most: 5000 }),
    )
    app.post(RECORDS, (request: Request<Fields>) => success(zoneOf(request).change({ posts: [request.body] }).posts[0]))
    app.post(`${RECORDS}/batch`, (request: Request<RecordBatch>) => success(zoneOf(request).change(request.body)))
    app.patch(`${RECORDS}/:id`, (request: Request<Fields>) =>
      success(zoneOf(request).change({ patches: [{ ...request.body, id: request.params.id }] }).patches[0]),
    )
    app.delete(`${RECORDS}/:id`, (request: Request) =>
      success({ id: zoneOf(request).change({ deletes: [request.params] }).deletes[0]?.id }),
    )
  }
}
