import { parse } from 'yaml'
import { z } from 'zod'
import type { Clock } from '../../../../lib/contract/index.ts'
import { timestamp } from '../../../../lib/support/time.ts'
import type { Addresses } from './addresses.ts'
import type { Domains } from './domains.ts'
import { newId, NgrokError, parsed } from './errors.ts'

/** A sample of ngrok's actions. */
const ACTIONS = `add-headers basic-auth circuit-breaker compress-response custom-response deny forward-internal
  jwt-validation log oauth openid-connect rate-limit redirect remove-headers restrict-ips set-vars terminate-tls
  url-rewrite verify-webhook`.split(/\s+/)

const rules = z.array(z.looseObject({ actions: z.array(z.looseObject({ type: z.enum(ACTIONS) })) })).optional()
const policy = z.strictObject({
  ...{ on_tcp_connect: rules, on_http_request: rules, on_http_response: rules },
  ...{ inbound: rules, outbound: rules },
})

export const commonFields = z.strictObject({
  url: z.string(),
  description: z.string().max(255).optional(),
  metadata: z.string().max(4096).optional(),
  bindings: z
    .array(z.enum(['public', 'internal', 'kubernetes']))
    .max(1)
    .optional(),
  pooling_enabled: z.boolean().optional(),
})
const cloudFields = commonFields.extend({ traffic_policy: z.string() })

type Fields = z.output<typeof commonFields> & { traffic_policy?: string; name?: string; upstream_url?: string }

export interface Endpoint extends Fields {
  id: string
  type: 'cloud' | 'ephemeral'
  created_at: string
}

/** The agent and the API have different codes for the same refusals. */
const CODES = {
  cloud: { policy: 18002, unreserved: 18006, duplicate: 18009 },
  ephemeral: { policy: 2201, unreserved: 319, duplicate: 334 },
}

/** As ngrok reports it: with a scheme and a host, in lower case, and without a default port. */
function normalised(url: string): string {
  const [, scheme = 'https', host, port] =
    /^(?:(https?|tcp|tls):\/\/)?([^:/]*)(?::(\d+))?\/?$/i.exec(url.toLowerCase()) ?? []
  if (host === undefined || /[^\w.*-]|\.$/.test(host)) throw new NgrokError(undefined, 'The URL is not valid')
  if (!host) return scheme === 'tcp' ? 'tcp://1.tcp.ngrok.io:20001' : `${scheme}://${newId('r').slice(-12)}.ngrok.app`
  return `${scheme}://${host}${!port || port === (scheme === 'http' ? '80' : '443') ? '' : `:${port}`}`
}

const schemeOf = (url: string): string => url.split(':')[0] ?? ''
export const hostOf = (url: string): string => url.replace(/^.*\/\/|:\d+$/g, '')
/** HTTPS and TLS endpoints both listen on 443. */
const socketOf = (url: string): string => url.replace(/^tls:/, 'https:')

function policyProblem(text = '{}'): string | undefined {
  try {
    const [issue] = policy.safeParse(parse(text)).error?.issues ?? []
    return issue && `The traffic policy is invalid at ${issue.path.join('.') || 'its top'}`
  } catch {
    return 'The traffic policy is neither JSON nor YAML'
  }
}

/** An account's endpoints, newest first. */
export class Endpoints {
  items: Endpoint[] = []
  /** What the account's plan includes. */
  readonly plan = { pooling: true, cloudEndpoints: Infinity }

  constructor(
    private readonly clock: Clock,
    private readonly domains: Domains,
    private readonly addresses: Addresses,
  ) {}

  ofType(type: Endpoint['type']): Endpoint[] {
    return this.items.filter((item) => item.type === type)
  }

  create(body: unknown): Endpoint {
    const fields = parsed(cloudFields.extend({ type: z.literal('cloud') }), body)
    if (fields.traffic_policy.trim() === '{}') throw new NgrokError(2206, 'The policy has no action')
    const { cloudEndpoints } = this.plan
    if (this.ofType('cloud').length >= cloudEndpoints)
      throw new NgrokError(18021, `This account may have ${cloudEndpoints} cloud endpoints.\nUpgrade to have more.`)
    return this.open('cloud', fields)
  }

  open(type: Endpoint['type'], fields: Fields): Endpoint {
    const url = normalised(fields.url)
    const bindings = fields.bindings ?? [hostOf(url).endsWith('.internal') ? 'internal' : 'public']
    const endpoint = { ...fields, id: newId('ep'), type, url, bindings, created_at: timestamp(this.clock.now()) }
    this.#check(endpoint, /^(\w+:\/\/)?$/.test(fields.url))
    this.items.unshift(endpoint)
    return endpoint
  }

  update(endpoint: Endpoint, body: unknown): Endpoint {
    if (endpoint.type !== 'cloud') throw new NgrokError(undefined, 'Agent endpoints are read-only')
    const changes = parsed(cloudFields.partial(), body)
    const changed = { ...endpoint, ...changes, url: normalised(changes.url ?? endpoint.url) }
    if (schemeOf(changed.url) !== schemeOf(endpoint.url)) throw new NgrokError(18005, 'The scheme cannot be changed')
    this.#check(changed, changed.url === endpoint.url)
    return Object.assign(endpoint, changed)
  }

  delete(endpoint: Endpoint): void {
    if (endpoint.type !== 'cloud') throw new NgrokError(undefined, 'Agent endpoints are read-only')
    this.close(endpoint)
  }

  close(endpoint: Endpoint): void {
    this.items = this.items.filter((item) => item !== endpoint)
  }

  #check({ id, type, url, bindings, pooling_enabled: pooling, traffic_policy }: Endpoint, assigned: boolean): void {
    const codes = CODES[type]
    const problem = policyProblem(traffic_policy)
    if (problem) throw new NgrokError(codes.policy, problem)
    if (pooling && !this.plan.pooling)
      throw new NgrokError(18019, 'This plan does not include endpoint pooling.\r\n\r\nUpgrade to use it.')
    const needsReserving = bindings?.[0] === 'public' && !assigned
    const isTcp = schemeOf(url) === 'tcp'
    if (needsReserving && isTcp && !this.addresses.covers(url)) throw new NgrokError(307, `Reserve ${url} first`)
    if (needsReserving && !isTcp && !this.domains.covers(hostOf(url)))
      throw new NgrokError(codes.unreserved, `Reserve ${hostOf(url)} first`)

    const other = this.items.find((item) => item.id !== id && socketOf(item.url) === socketOf(url))
    if (!other || (pooling && other.pooling_enabled && other.url === url)) return
    const mismatch = type === 'cloud' && !pooling !== !other.pooling_enabled
    throw new NgrokError(mismatch ? (pooling ? 18016 : 18017) : codes.duplicate, `${other.url} is already online`)
  }
}
