// From the routes of a Gateway to the nginx configuration for each, and to what cannot be served of it.
import { placeOf, type Link, type Problem } from '../../contract/index.ts'
import { causeOf } from '../../routes/gateway-api/conditions.ts'
import { GRPC_ROUTE, HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { terminatesTls, type Listener } from '../../routes/gateway-api/listeners.ts'
import type { Filter, RouteObject, ServiceRef } from '../../routes/gateway-api/route-schema.ts'
import type { ReportedRoute } from '../../routes/gateway-api/route-status.ts'
import { filtersIn, servicesIn, type GatewayRoute } from '../../routes/gateway-api/routes.ts'
import { pathName, type RouteRule, type ServiceBackend } from '../../routes/model.ts'
import { unsupportedFields } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { groupBy, memoised, unique } from '../../support/collections.ts'
import { reach, type Cargo, type Reached, type RouteContext } from './backends.ts'
import { ruleLinks } from './chains/rules.ts'
import { AUTHENTICATION_FILTER } from './kinds.ts'
import type { Directives } from './nginx/blocks.ts'
import type { Attached } from './nginx/dispatch.ts'
import { DIRECT } from './nginx/front.ts'
import { compileRule, failing, type Choice, type Surroundings } from './nginx/rules.ts'
import { closing, forwarding } from './nginx/streams.ts'
import { unretriable } from './nginx/timeouts.ts'
import { gatewayProblem } from './problems.ts'

/** The hosts on which a route is not served for want of a login, and why. */
export interface Gated {
  hosts: string[]
  problem: Problem
  /** Nothing on this side stands in the way, and the tunnel's controller will say if something does on its own. */
  isWaiting: boolean
}

/** A route with the nginx configuration for its rules. */
export interface Route extends ReportedRoute, Pick<Attached, 'choices' | 'forward'> {
  /** Its backends and extensions, for host health. */
  links: Link[]
  /** Those of the rules that are served, as two clusters are compared by. */
  paths: string[]
  gated?: Gated
}

export const routesRequests = ({ kind }: RouteObject): boolean => kind === HTTP_ROUTE.kind || kind === GRPC_ROUTE.kind

const extensionsIn = (rule: RouteRule): Filter[] => filtersIn(rule).filter(({ type }) => type === 'ExtensionRef')

const isAuthentication = ({ extensionRef: ref }: Filter): boolean =>
  ref?.group === AUTHENTICATION_FILTER.group && ref.kind === AUTHENTICATION_FILTER.kind

export function unsupportedExtensions(rule: RouteRule): Problem[] {
  const message = `Of the ExtensionRef filters, only ${AUTHENTICATION_FILTER.kind} is supported; the rule answers 500`
  const problem = () => gatewayProblem('UnsupportedExtension', rule.source, message, { field: `${rule.field}.filters` })
  return extensionsIn(rule).every(isAuthentication) ? [] : [problem()]
}

async function readExtensions(rules: RouteRule[], { policies }: RouteContext) {
  const applied = new Map<Filter, Directives>()
  const problems = await all(
    rules.flatMap((rule) =>
      extensionsIn(rule)
        .filter(isAuthentication)
        .map(async (filter) => {
          const { source, field } = rule
          const name = filter.extensionRef?.name ?? ''
          const found = await policies.filters.named(source.metadata.namespace, name)
          if (typeof found !== 'string') return void applied.set(filter, found)
          const message = `The ${AUTHENTICATION_FILTER.kind} ${name} cannot be applied, so its rule answers 500: ${found}`
          return gatewayProblem('UnresolvedFilter', source, message, { field: `${field}.filters` })
        }),
    ),
  )
  return { applied, problems: [...rules.flatMap(unsupportedExtensions), ...problems.filter((problem) => !!problem)] }
}

/** With these, everything that nginx cannot express is still found. */
const NO_SURROUNDINGS: Surroundings = {
  backendOf: () => ({ status: 500 }),
  extensionOf: () => () => [],
  tuning: { values: {} },
  headerVariables: false,
  front: DIRECT,
}

const pathsOf = ({ source, matches }: RouteRule): string[] =>
  matches.map(({ path }) => (source.kind === GRPC_ROUTE.kind ? `gRPC ${pathName(path)}` : pathName(path)))

export function compileRules(rules: RouteRule[], surroundings = NO_SURROUNDINGS) {
  const compiled = rules.map((rule) => ({ rule, ...compileRule(rule, surroundings) }))
  const dropped = compiled.flatMap(({ rule: { source, field }, problem }) =>
    problem ? [gatewayProblem('UnsupportedRule', source, `${field}.${problem}`, { field })] : [],
  )
  const ignored = rules[0] ? unsupportedFields(rules[0].source, rules.flatMap(unretriable)) : []
  const paths = unique(compiled.flatMap(({ rule, problem }) => (problem ? [] : pathsOf(rule))))
  return { choices: compiled.flatMap(({ choices }) => choices), dropped, ignored, paths }
}

/** A refused route still answers these matches with 500, or its requests would reach a broader route unfiltered. */
export const refused = (route: Route, refusal: Problem, matches: Choice[]): Route => ({
  ...route,
  choices: matches.map(failing),
  paths: [],
  forward: route.forward && closing,
  attachments: route.attachments.map(({ ref, to }) => ({
    ref,
    to: matches.length > 0 || route.forward ? to : [],
    refusal,
  })),
})

export const isRefused = ({ attachments }: Route): boolean => attachments.every(({ refusal }) => refusal)

function cargoOf({ object, attachments }: GatewayRoute): Cargo {
  if (routesRequests(object)) return 'requests'
  return attachments.some(({ to }) => to.some(({ listener }) => terminatesTls(listener))) ? 'decrypted' : 'untouched'
}

/** Why none of its requests may be passed on, whatever its rules say. */
function barrierTo({ object }: GatewayRoute, { policies, proxy }: RouteContext): Problem | undefined {
  const guard = policies.guardOf(object)
  if (guard)
    return gatewayProblem(
      'UnsupportedGuard',
      object,
      `The ${guard} is not supported, and may be what guards this route`,
    )
  if (object.kind !== GRPC_ROUTE.kind || !proxy.disableHTTP2) return undefined
  return gatewayProblem('UnsupportedRule', object, "gRPC needs HTTP/2, which the Gateway's NginxProxy disables")
}

export async function compileRoute(read: GatewayRoute, context: RouteContext): Promise<Route> {
  const { object, attachments, rules, backends, misspelt } = read
  const cargo = cargoOf(read)
  const reaching = rules.flatMap((rule) =>
    servicesIn(rule).map(
      async (ref) => [ref, await reach(rule, backends.get(ref) as ServiceBackend, cargo, context)] as const,
    ),
  )
  const [reached, extensions] = await all([all(reaching), readExtensions(rules, context)])
  const byRef = new Map<ServiceRef, Reached>(reached)
  const backendOf = (ref: ServiceRef): Reached => byRef.get(ref) ?? { status: 500 }
  const known = {
    ...{ object, attachments, choices: [], dropped: [], ignored: read.ignored },
    links: rules.flatMap((rule) => ruleLinks(rule, byRef, extensions.problems)),
    unresolved: [...reached.flatMap(([, { problem }]) => problem ?? []), ...extensions.problems],
  }
  if (cargo !== 'requests') {
    const route = {
      ...known,
      paths: [`any (${object.kind})`],
      forward: forwarding(rules[0]?.backends ?? [], backendOf),
    }
    return misspelt ? refused(route, misspelt, []) : route
  }

  const { choices, dropped, ignored, paths } = compileRules(rules, {
    backendOf,
    extensionOf: (filter) => extensions.applied.get(filter),
    tuning: context.policies.tuningOf(object),
    headerVariables: context.settings.headerVariables,
    front: context.front,
  })
  const route = { ...known, choices, dropped, paths, ignored: [...read.ignored, ...ignored] }
  const barrier = misspelt ?? barrierTo(read, context)
  if (barrier) return refused(route, barrier, choices)
  const [first] = dropped
  if (!first || dropped.length < rules.length) return route
  return refused({ ...route, dropped: [], ignored: [] }, { ...first, ...causeOf(dropped) }, choices)
}

/** The routes of each listener, in the order given. */
export function byListener(routes: Route[]): Map<Listener, Attached[]> {
  const attached = new Map<Listener, Attached[]>()
  for (const { object, attachments, choices, forward, gated } of routes) {
    const places = groupBy(
      attachments.flatMap(({ to }) => to),
      ({ listener }) => listener,
    )
    for (const [listener, own] of places) {
      const hosts = unique(own.flatMap((it) => it.hosts))
      const [name, there] = [placeOf(object.metadata), memoised(attached, listener, () => [])]
      const shut = hosts.filter((host) => gated?.hosts.includes(host))
      const open = hosts.filter((host) => !shut.includes(host))
      if (open.length > 0) there.push({ name, hosts: open, choices, forward })
      if (shut.length > 0) there.push({ name, hosts: shut, choices: choices.map(failing), forward: forward && closing })
    }
  }
  return attached
}
