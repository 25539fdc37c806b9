import { GRPC_ROUTE } from '../../../routes/gateway-api/kinds.ts'
import type { Filter, Match, Mirror, ServiceRef } from '../../../routes/gateway-api/route-schema.ts'
import type { RouteRule } from '../../../routes/model.ts'
import { block, Inexpressible, literal, quote } from '../../../support/nginx.ts'
import { Blocks, directivesFor, nameFor, type Directives, type Values } from './blocks.ts'
import { crossOrigin } from './cors.ts'
import type { Front } from './front.ts'
import { requestHeaders, responseHeaders, type Spelling } from './headers.ts'
import { expressing, matcherFor, type Matcher } from './matches.ts'
import { timeoutsAndRetries, triesOf } from './timeouts.ts'
import { declare, split, tlsTo, type Backend, type Upstream } from './upstreams.ts'
import { redirecting, targetFor } from './urls.ts'
import { withHeaderVariables } from './variables.ts'

/** One match of a rule, with all the configuration that it needs. */
export interface Choice extends Matcher {
  /** The name of a location, or a variable that holds one. */
  location: string
  /** That location's directives, if it needs no other location. */
  body?: string[]
  locations: Blocks
  /** Files, and the upstreams and variables for the `http` block. */
  shared: Blocks
}

/** What the policies on a route and on its Gateway add to each of its locations. */
export interface Tuning {
  /** Those for a backend are under the names of the `proxy` module. */
  values: Values
  limits?: Directives
}

/** What a rule's references lead to. */
export interface Surroundings {
  backendOf(ref: ServiceRef): Backend
  /** Nothing, for an extension that cannot be applied. */
  extensionOf(filter: Filter): Directives | undefined
  tuning: Tuning
  headerVariables: boolean
  front: Front
}

const FIELDS = {
  RequestHeaderModifier: 'requestHeaderModifier',
  ResponseHeaderModifier: 'responseHeaderModifier',
  RequestRedirect: 'requestRedirect',
  URLRewrite: 'urlRewrite',
  RequestMirror: 'requestMirror',
  CORS: 'cors',
  ExtensionRef: 'extensionRef',
} as const

/** The field that each filter's type names, for the filters of one type. */
function filtersOf(filters: Filter[]) {
  for (const filter of filters) {
    if (!Object.hasOwn(FIELDS, filter.type)) throw new Inexpressible(`the filter ${filter.type} is not supported`)
    const field = FIELDS[filter.type as keyof typeof FIELDS]
    if (!filter[field]) throw new Inexpressible(`a ${filter.type} filter needs ${field}`)
  }
  return <Type extends keyof typeof FIELDS>(type: Type) =>
    filters
      .filter((filter) => filter.type === type)
      .map((filter) => filter[FIELDS[type]] as NonNullable<Filter[(typeof FIELDS)[Type]]>)
}

function shareOf({ percent, fraction }: Mirror): number {
  const share = fraction ? (fraction.numerator ?? 0) / (fraction.denominator ?? 100) : (percent ?? 100) / 100
  if (!(share >= 0 && share <= 1)) throw new Inexpressible('a mirror gets between none and all of the requests')
  return share
}

/** A stream may rightly be silent for long, and a GRPCRoute has no field to say so. */
const STREAMING: Values = { proxy_read_timeout: '1d', proxy_send_timeout: '1d', client_body_timeout: '1d' }

/** Builds the locations that answer one match. */
class Answer {
  readonly locations = new Blocks()
  readonly shared = new Blocks()
  readonly bodies = new Map<string, string[]>()
  readonly #spelling: Spelling

  constructor(
    private readonly rule: RouteRule,
    private readonly match: Match,
    private readonly surroundings: Surroundings,
  ) {
    const module = rule.source.kind === GRPC_ROUTE.kind ? 'grpc' : 'proxy'
    this.#spelling = {
      module,
      front: surroundings.front,
      text: surroundings.headerVariables ? withHeaderVariables : literal,
    }
  }

  /** The location that applies these filters and passes the request to this backend. */
  to(backend: Backend, filters: Filter[]): string {
    const { match, shared, surroundings } = this
    const all = filtersOf(filters)
    const [[redirect, ...redirects], [rewrite, ...rewrites], [cors, ...more]] = [
      all('RequestRedirect'),
      all('URLRewrite'),
      all('CORS'),
    ]
    if (redirects.length + rewrites.length > 0 || (redirect && rewrite))
      throw new Inexpressible('only one redirect or rewrite can apply')
    if (more.length > 0) throw new Inexpressible('only one CORS filter can apply')
    const extensions = filters.filter(({ type }) => type === 'ExtensionRef').map((it) => surroundings.extensionOf(it))
    // An extension may be what guards the backend, so a request must not go on without it.
    if (extensions.includes(undefined)) return this.#status(500)
    if (extensions.length > 1) throw new Inexpressible('only one ExtensionRef filter can apply')

    const { hide, add } = responseHeaders(all('ResponseHeaderModifier'), this.#spelling)
    const response = [...hide, ...(cors ? crossOrigin(cors, add, shared) : add)]
    if (redirect) return this.#location([...response, ...redirecting(redirect, match, surroundings.front, shared)])

    const { uri, guards } = targetFor(rewrite?.path, match, shared)
    const headersFor = (to: Backend) => {
      const hostOf = (value?: string) => (value ? [{ set: [{ name: 'Host', value }] }] : [])
      const external = 'status' in to ? undefined : to.external?.host
      const changes = [...hostOf(external), ...all('RequestHeaderModifier'), ...hostOf(rewrite?.hostname)]
      return requestHeaders(changes, this.#spelling, shared)
    }
    const request = headersFor(backend)
    const mirrors = all('RequestMirror').flatMap((mirror) => this.#mirror(mirror, uri, headersFor))
    if ('status' in backend) return this.#status(backend.status)
    const checks = [surroundings.tuning.limits, ...extensions].flatMap((directives) => directives?.(shared) ?? [])
    const values = { ...surroundings.tuning.values, ...timeoutsAndRetries(this.rule) }
    const passing = this.#passing(backend, uri, values, triesOf(this.rule))
    return this.#location([...guards, ...checks, ...mirrors, ...request, ...response, ...passing])
  }

  /** A gRPC client reads 503 as `UNAVAILABLE`, which is what the specification asks for. */
  #status(status: number): string {
    return String(status === 500 && this.#spelling.module === 'grpc' ? 503 : status)
  }

  #passing(upstream: Upstream, uri: string, values: Values, tries?: number): string[] {
    const { module } = this.#spelling
    const name = declare(upstream, this.shared, { protocol: module, tries })
    const [tls, secure] = [tlsTo(upstream, module, this.shared), upstream.tls ? 's' : '']
    if (module === 'proxy') {
      const own = directivesFor({ ...values, proxy_http_version: upstream.http2 ? 2 : undefined })
      return [...own, ...tls, `proxy_pass ${quote(`http${secure}://${name}${uri}`)};`]
    }
    // Its module does not buffer, and sends the URI as it is.
    const own = directivesFor({ ...STREAMING, ...values })
      .map((line) => line.replace(/^proxy_(?=\w+_timeout |buffer_size )/, 'grpc_'))
      .filter((line) => !line.startsWith('proxy_'))
    return [...own, ...tls, 'rewrite ^ $path break;', `grpc_pass grpc${secure}://${name};`]
  }

  /** A mirror whose backend is of no use is left out, and the request goes on. */
  #mirror(mirror: Mirror, uri: string, headersFor: (to: Backend) => string[]): string[] {
    if (!mirror.backendRef) throw new Inexpressible('a mirror needs a backendRef')
    const [backend, share] = [this.surroundings.backendOf(mirror.backendRef), shareOf(mirror)]
    if ('status' in backend || share === 0) return []
    const shares = [
      { weight: share, target: 'yes' },
      { weight: 1 - share, target: 'no' },
    ]
    // Salted, or it would follow the choice of the backend and of the other mirrors.
    const chosen = split(shares, `"\${request_id}${nameFor(mirror)}"`, this.shared)
    const gate = share < 1 ? [`if (${chosen ?? ''} = no) { return 204; }`] : []
    return [`mirror ${this.#location([...gate, ...headersFor(backend), ...this.#passing(backend, uri, {})])};`]
  }

  #location(lines: string[]): string {
    const name = nameFor(lines)
    this.locations.add(block(`location = ${name}`, lines))
    this.bodies.set(name, lines)
    return name
  }
}

export const failing = ({ facts, pattern, rank, path }: Matcher): Choice => ({
  ...{ facts, pattern, rank, path },
  ...{ location: '500', locations: new Blocks(), shared: new Blocks() },
})

function choiceFor(matcher: Matcher, match: Match, rule: RouteRule, surroundings: Surroundings): Choice {
  const { filters, backends } = rule
  const answer = new Answer(rule, match, surroundings)
  const { locations, shared, bodies } = answer
  const shares = backends
    .filter(({ weight }) => weight > 0)
    .map((ref) => ({
      weight: ref.weight,
      target: answer.to(surroundings.backendOf(ref), [...filters, ...(ref.filters ?? [])]),
    }))
  const location = split(shares, '$request_id', shared) ?? answer.to({ status: 500 }, filters)
  return { ...matcher, location, body: bodies.size === 1 ? bodies.get(location) : undefined, locations, shared }
}

/**
 * Everything that could be refused is refused here, for one rule. A rule with a bad filter still takes its requests,
 * and answers them with 500: left to a broader rule, they would reach a backend without the filter.
 */
export function compileRule(rule: RouteRule, surroundings: Surroundings): { choices: Choice[]; problem?: string } {
  let matchers: { match: Match; matcher: Matcher }[] = []
  try {
    matchers = rule.matches.map((match, i) => ({
      match,
      matcher: expressing(`matches[${i}]`, () => matcherFor(match)),
    }))
    const choose = () => matchers.map(({ match, matcher }) => choiceFor(matcher, match, rule, surroundings))
    return { choices: expressing('filters', choose) }
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error
    return { choices: matchers.map(({ matcher }) => failing(matcher)), problem: error.message }
  }
}
