import type { FastifyInstance, FastifyRequest } from 'fastify'
import { z } from 'zod'
import { MINUTE } from '../../../../lib/support/time.ts'
import { Simulator } from '../simulator.ts'
import { Addresses } from './addresses.ts'
import { Domains } from './domains.ts'
import { Endpoints, hostOf } from './endpoints.ts'
import { newId, NgrokError, parsed } from './errors.ts'

const LARGEST_PAGE = 100

const LOCKOUTS = {
  204: 'This account may not use the API',
  205: 'This account is suspended',
  220: 'This address is outside the IP policy of the account',
}

const paging = z.strictObject({
  limit: z.coerce.number().int().min(1).default(LARGEST_PAGE),
  before_id: z.string().optional(),
  filter: z.string().optional(),
})

interface Store<T extends { id: string }> {
  items: T[]
  create(body: unknown): T
  update(item: T, body: unknown): T
  delete(item: T): void
}

/** Of CEL, only one comparison for equality. */
function filterFor(expression: string | undefined, fields: string[]): (item: object) => boolean {
  if (expression === undefined) return () => true
  const [, field = '', literal = ''] = /^obj\.(\w+) == ("[^"\\]*")$/.exec(expression) ?? []
  if (!fields.includes(field)) throw new NgrokError(undefined, 'The filter is not supported')
  return (item) => (item as Record<string, unknown>)[field] === JSON.parse(literal)
}

/** One ngrok account: its reserved domains and addresses and its endpoints, behind version 2 of the REST API. */
export class NgrokSimulator extends Simulator {
  apiKey = newId('apikey')
  authtoken = newId('authtoken')
  readonly domains: Domains = new Domains(this.clock, (domain) =>
    this.endpoints.ofType('cloud').some(({ url }) => hostOf(url) === domain),
  )
  readonly addresses = new Addresses(this.clock)
  readonly endpoints: Endpoints = new Endpoints(this.clock, this.domains, this.addresses)
  /** When each call of the last minute came. Add to it to play another client of the account. */
  callsPerMinute = 120
  recentCalls: number[] = []
  /** While set, a valid key is refused with this code. */
  lockout?: keyof typeof LOCKOUTS

  /** The `ngrok` section of a configuration. */
  settings(): object {
    return { apiKey: this.apiKey, authtoken: this.authtoken, baseUrl: this.origin }
  }

  protected routes(app: FastifyInstance): void {
    app.addHook('preHandler', (request, _reply, done) => {
      this.#admit(request)
      done()
    })
    this.#serve(app, 'reserved_domains', this.domains, ['domain', 'description', 'metadata'])
    this.#serve(app, 'reserved_addrs', this.addresses, [])
    this.#serve(app, 'endpoints', this.endpoints, ['name', 'url', 'metadata', 'type'])
  }

  #admit({ headers }: FastifyRequest): void {
    const { authorization } = headers
    if (!authorization) throw new NgrokError(200, 'The API needs an Authorization header', 401)
    const key = /^Bearer (\S+)$/.exec(authorization)?.[1]
    if (!key) throw new NgrokError(201, `The header '${authorization}' cannot be parsed`)
    if (key.startsWith('ak_')) throw new NgrokError(208, `'${key}' is the id of an API key, not the key`)
    if (key === this.authtoken) throw new NgrokError(206, `'${key}' is an authtoken, not an API key`, 403)
    if (key !== this.apiKey) throw new NgrokError(203, `The API key '${key}' is not valid`, 403)
    if (this.lockout) throw new NgrokError(this.lockout, LOCKOUTS[this.lockout])
    if (headers['ngrok-version'] !== '2') throw new NgrokError(218, 'The header Ngrok-Version must be 2')
    const now = this.clock.now()
    this.recentCalls = this.recentCalls.filter((at) => now - at < MINUTE)
    if (this.recentCalls.length >= this.callsPerMinute) throw new NgrokError(226, 'This account is rate limited', 429)
    this.recentCalls.push(now)
  }

  #serve<T extends { id: string }>(app: FastifyInstance, name: string, store: Store<T>, filterable: string[]): void {
    const uri = () => `${this.origin}/${name}`
    // Like ngrok, it leaves out what is empty.
    const shown = (item: T) => ({
      ...Object.fromEntries(Object.entries<unknown>(item).filter(([, value]) => value !== '' && value !== false)),
      uri: `${uri()}/${item.id}`,
    })
    const named = ({ params }: FastifyRequest): T => {
      const item = store.items.find(({ id }) => id === (params as { id: string }).id)
      if (!item) throw new NgrokError(undefined, 'Resource not found', 404)
      return item
    }

    app.get(`/${name}`, ({ query }) => {
      const { limit, before_id: before, filter } = parsed(paging, query)
      if (limit > LARGEST_PAGE) throw new NgrokError(233, `A page holds at most ${LARGEST_PAGE} items`)
      const older = store.items.slice(store.items.findIndex(({ id }) => id === before) + 1)
      const matching = older.filter(filterFor(filter, filterable))
      const page = matching.slice(0, limit)
      const next = new URLSearchParams({
        before_id: page.at(-1)?.id ?? '',
        limit: String(limit),
        ...(filter && { filter }),
      })
      return {
        [name]: page.map(shown),
        uri: uri(),
        next_page_uri: matching.length > limit ? `${uri()}?${next.toString()}` : null,
      }
    })
    app.post(`/${name}`, ({ body }, reply) => reply.code(201).send(shown(store.create(body))))
    app.get(`/${name}/:id`, (request) => shown(named(request)))
    app.patch(`/${name}/:id`, (request) => shown(store.update(named(request), request.body)))
    app.delete(`/${name}/:id`, (request, reply) => {
      store.delete(named(request))
      return reply.code(204).send()
    })
  }
}
