import type { ApplicationCreateParams } from 'cloudflare/resources/zero-trust/access/applications/applications'
import type { FastifyInstance } from 'fastify'
import { randomBytes, randomUUID } from 'node:crypto'
import { paged, refusal, success, type Request } from './envelope.ts'
import type { Zone } from './zone.ts'

type Fields = Omit<ApplicationCreateParams.SelfHostedApplication, 'policies' | 'destinations'> & {
  policies?: string[]
  destinations?: { type?: string; uri?: string }[]
}

export type SimulatedApplication = Fields & { id: string; aud: string }

const ACCESS = '/client/v4/accounts/:account/access'
const PAGES = { least: 1, usual: 100, most: 1000 }
const MOST_DESTINATIONS = 50

const invalid = (why: string) => refusal(400, 12130, `access.api.error.invalid_request: ${why}`)

const hostsOf = ({ destinations, domain }: Fields): string[] => destinations?.map(({ uri = '' }) => uri) ?? [domain]

/** An account's Access applications, reusable policies and tags. */
export class SimulatedAccess {
  applications: SimulatedApplication[] = []
  policies: { id: string; name: string; decision: string }[] = []
  readonly tags = new Set<string>()

  constructor(private readonly zones: Zone[]) {}

  addPolicy(name: string): string {
    const id = randomUUID()
    this.policies.push({ id, name, decision: 'allow' })
    return id
  }

  addApplication(fields: Fields): SimulatedApplication {
    const application = { ...this.#checked(fields), id: randomUUID(), aud: randomBytes(32).toString('hex') }
    this.applications.push(application)
    return application
  }

  /** The one whose login a visitor meets. Its wildcard stands for one label. */
  applicationFor(host: string): SimulatedApplication | undefined {
    const at = (uri: string) => this.applications.find((it) => hostsOf(it).includes(uri))
    return at(host) ?? at(host.replace(/^[^.]+/, '*'))
  }

  routes(app: FastifyInstance): void {
    const named = ({ params }: Request): SimulatedApplication => {
      const application = this.applications.find(({ id }) => id === params.id)
      if (!application) throw refusal(404, 11021, 'access.api.error.unknown_application')
      return application
    }
    app.get(`${ACCESS}/apps`, ({ query }: Request) => paged(this.applications.map(this.#described), query, PAGES))
    app.get(`${ACCESS}/apps/:id`, (request: Request) => success(this.#described(named(request))))
    app.post(`${ACCESS}/apps`, ({ body }: Request<Fields>, reply) =>
      reply.code(201).send(success(this.#described(this.addApplication(body)))),
    )
    app.put(`${ACCESS}/apps/:id`, (request: Request<Fields>) => {
      const { id, aud } = named(request)
      const replaced = { ...this.#checked(request.body, id), id, aud }
      this.applications = this.applications.map((it) => (it.id === id ? replaced : it))
      return success(this.#described(replaced))
    })
    app.delete(`${ACCESS}/apps/:id`, (request: Request) => {
      const { id } = named(request)
      this.applications = this.applications.filter((it) => it.id !== id)
      return success({ id })
    })
    app.get(`${ACCESS}/policies`, ({ query }: Request) => paged(this.policies, query, PAGES))
    app.get(`${ACCESS}/tags`, ({ query }: Request) =>
      paged(
        [...this.tags].map((name) => ({ name })),
        query,
        PAGES,
      ),
    )
    app.post(`${ACCESS}/tags`, ({ body: { name } }: Request<{ name?: string }>, reply) => {
      if (!name || this.tags.has(name)) throw invalid('the tag has no name, or exists')
      this.tags.add(name)
      return reply.code(201).send(success({ name }))
    })
  }

  readonly #described = ({ policies = [], ...rest }: SimulatedApplication): object => ({
    ...{ session_duration: '24h', allowed_idps: [], auto_redirect_to_identity: false, ...rest },
    policies: policies.map((id, i) => ({ ...this.policies.find((it) => it.id === id), id, precedence: i + 1 })),
  })

  #checked(fields: Fields, ownId?: string): Fields {
    const { type, domain, policies = [], tags = [], allowed_idps: providers = [] } = fields
    const hosts = hostsOf(fields)
    if (type !== 'self_hosted' || !hosts.includes(domain)) throw invalid('domain is not included in destinations')
    if (hosts.length > MOST_DESTINATIONS) throw invalid('too many destinations')
    const isOurs = (host: string) =>
      this.zones.some(({ name, status }) => status === 'active' && `.${host}`.endsWith(`.${name}`))
    if (!hosts.every(isOurs)) throw invalid('domain does not belong to zone')
    if (!tags.every((tag) => this.tags.has(tag))) throw invalid('tags contain a tag that does not exist')
    if (!policies.every((id) => this.policies.some((it) => it.id === id))) throw invalid('policy not found')
    if (fields.auto_redirect_to_identity && providers.length !== 1)
      throw invalid('auto_redirect_to_identity needs one provider')
    if (this.applications.some((it) => it.id !== ownId && hostsOf(it).some((host) => hosts.includes(host))))
      throw refusal(409, 11010, 'access.api.error.application_already_exists')
    return fields
  }
}
