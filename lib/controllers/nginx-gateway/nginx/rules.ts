import type { Filter, Match } from '../../../routes/gateway-api/route-schema.ts'
import type { BackendRef, RouteRule } from '../../../routes/model.ts'
import { block, Inexpressible, quote } from '../../../support/nginx.ts'
import { Blocks, nameFor } from './blocks.ts'
import { requestHeaders, responseHeaders } from './headers.ts'
import { expressing, matcherFor, type Matcher } from './matches.ts'
import { redirecting, targetFor } from './urls.ts'

/** Every server has a location for each of these. */
export const STATUSES = [404, 500, 503] as const

/** Where a backend's share of the requests goes: to these `address:port`s, or to an error. */
export type Backend = { name: string; servers: string[] } | { status: (typeof STATUSES)[number] }

/** One match of a rule, with all the configuration that it needs. */
export interface Choice extends Matcher {
  /** The name of a location, or a variable that holds one. */
  location: string
  locations: string[][]
  /** Upstreams and variables, which belong in the `http` block. */
  shared: string[][]
}

const FIELDS = {
  RequestHeaderModifier: 'requestHeaderModifier',
  ResponseHeaderModifier: 'responseHeaderModifier',
  RequestRedirect: 'requestRedirect',
  URLRewrite: 'urlRewrite',
  ExtensionRef: 'extensionRef',
} as const

/** Each filter with just the field that its type names. */
function checked(filters: Filter[]): Filter[] {
  return filters.map(({ type, ...given }) => {
    if (!Object.hasOwn(FIELDS, type)) throw new Inexpressible(`the filter ${type} is not supported`)
    const field = FIELDS[type as keyof typeof FIELDS]
    if (!given[field]) throw new Inexpressible(`a ${type} filter needs ${field}`)
    return { type, [field]: given[field] }
  })
}

/** Builds the locations that answer one match. */
class Answer {
  readonly locations = new Blocks()
  readonly shared = new Blocks()

  constructor(private readonly match: Match) {}

  /** The location that applies these filters and passes the request to this backend. */
  to(backend: Backend, given: Filter[]): string {
    const filters = checked(given)
    // An extension may be what guards the backend, so a request must not go on without it.
    if (filters.some(({ extensionRef }) => extensionRef)) return '500'
    const redirects = filters.flatMap(({ requestRedirect }) => requestRedirect ?? [])
    const rewrites = filters.flatMap(({ urlRewrite }) => urlRewrite ?? [])
    if (redirects.length + rewrites.length > 1) throw new Inexpressible('only one redirect or rewrite can apply')

    const [[redirect], [rewrite]] = [redirects, rewrites]
    const response = responseHeaders(filters.flatMap(({ responseHeaderModifier }) => responseHeaderModifier ?? []))
    if (redirect) return this.#location([...response, ...redirecting(redirect, this.match, this.shared)])

    const host = rewrite?.hostname ? [{ set: [{ name: 'Host', value: rewrite.hostname }] }] : []
    const changes = [...filters.flatMap(({ requestHeaderModifier }) => requestHeaderModifier ?? []), ...host]
    const request = requestHeaders(changes, this.shared)
    const { uri, guards } = targetFor(rewrite?.path, this.match, this.shared)
    if ('status' in backend) return String(backend.status)
    const servers = backend.servers.map((server) => `server ${server};`)
    this.shared.add(block(`upstream ${backend.name}`, [...servers, 'keepalive 16;']))
    return this.#location([...guards, ...request, ...response, `proxy_pass ${quote(`http://${backend.name}${uri}`)};`])
  }

  /** nginx takes percentages to two places, refuses 0 and gives what is left to the last entry. */
  split(shares: { weight: number; location: string }[]): string {
    const [largest, ...others] = shares.toSorted((a, b) => b.weight - a.weight)
    if (!largest || others.length === 0) return largest?.location ?? '500'
    const total = shares.reduce((sum, { weight }) => sum + weight, 0)
    const percent = (weight: number) => Math.max(0.01, (100 * weight) / total).toFixed(2)
    const lines = [
      ...others.map(({ weight, location }) => `${percent(weight)}% ${location};`),
      `* ${largest.location};`,
    ]
    const variable = `$split_${nameFor(lines)}`
    this.shared.add(block(`split_clients $request_id ${variable}`, lines))
    return variable
  }

  #location(lines: string[]): string {
    const name = nameFor(lines)
    this.locations.add(block(`location = /${name}`, lines))
    return name
  }
}

export const failing = (matcher: Matcher): Choice => ({ ...matcher, location: '500', locations: [], shared: [] })

type BackendOf = (ref: BackendRef) => Backend

function choiceFor(matcher: Matcher, match: Match, rule: RouteRule, backendOf: BackendOf): Choice {
  const { filters, backends } = rule
  const answer = new Answer(match)
  const shares = backends
    .filter(({ weight }) => weight > 0)
    .map((ref) => ({ weight: ref.weight, location: answer.to(backendOf(ref), [...filters, ...(ref.filters ?? [])]) }))
  const location = shares.length > 0 ? answer.split(shares) : answer.to({ status: 500 }, filters)
  return { ...matcher, location, locations: answer.locations.all(), shared: answer.shared.all() }
}

/**
 * Everything that could be refused is refused here, for one rule. A rule with a bad filter still takes its requests,
 * and answers them with 500: left to a broader rule, they would reach a backend without the filter.
 */
export function compileRule(rule: RouteRule, backendOf: BackendOf): { choices: Choice[]; problem?: string } {
  let matchers: { match: Match; matcher: Matcher }[] = []
  try {
    matchers = rule.matches.map((match, i) => ({
      match,
      matcher: expressing(`matches[${i}]`, () => matcherFor(match)),
    }))
    const choose = () => matchers.map(({ match, matcher }) => choiceFor(matcher, match, rule, backendOf))
    return { choices: expressing('filters', choose) }
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error
    return { choices: matchers.map(({ matcher }) => failing(matcher)), problem: error.message }
  }
}
