import { placeOf, type Link, type Problem, type Reader } from '../../contract/index.ts'
import { ipAddresses } from '../../routes/endpoints.ts'
import { NO_POLICIES, type TlsPolicies } from '../../routes/gateway-api/backend-tls.ts'
import { causeOf } from '../../routes/gateway-api/conditions.ts'
import { readHttpRoutes, type GatewayRoute } from '../../routes/gateway-api/http-routes.ts'
import { isAccepted, isValid, type Listener } from '../../routes/gateway-api/listeners.ts'
import type { HttpRoute } from '../../routes/gateway-api/route-schema.ts'
import type { ReportedRoute } from '../../routes/gateway-api/route-status.ts'
import type { BackendRef, RouteRule, ServiceBackend, Unresolved } from '../../routes/model.ts'
import { routeProblem } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { ruleLinks } from './chains/rules.ts'
import { nameFor } from './nginx/blocks.ts'
import type { Attached } from './nginx/dispatch.ts'
import { compileRule, failing, type Backend, type Choice } from './nginx/rules.ts'
import type { Server } from './nginx/servers.ts'
import { gatewayProblem } from './problems.ts'

/** Backends are spoken to in plain HTTP/1.1. */
const OTHER_PROTOCOLS = ['kubernetes.io/h2c', 'kubernetes.io/wss', 'https']

/** An HTTPRoute with the nginx configuration for its rules. */
export interface Route extends ReportedRoute {
  choices: Choice[]
  /** Its backends and extensions, for host health. */
  links: Link[]
}

async function upstreamFor(
  kube: Reader,
  { source, field }: RouteRule,
  resolved: ServiceBackend | Unresolved,
  policyFor: TlsPolicies,
): Promise<Backend & { problem?: Problem }> {
  const details = { field: `${field}.backendRefs` }
  if ('code' in resolved)
    return { status: 500, problem: routeProblem(resolved.code, source, resolved.message, details) }
  const { service, port } = resolved
  const refuse = (code: 'ExternalNameBackend' | 'UnsupportedBackendProtocol' | 'BackendNeedsTLS', why: string) => {
    const message = `The Service ${placeOf(service.metadata)} ${why}, which is not supported`
    return { status: 500, problem: gatewayProblem(code, source, message, details) } as const
  }
  if (service.spec?.type === 'ExternalName') return refuse('ExternalNameBackend', 'is an ExternalName')
  if (port.appProtocol && OTHER_PROTOCOLS.includes(port.appProtocol))
    return refuse('UnsupportedBackendProtocol', `speaks ${port.appProtocol} on port ${port.port}`)
  const policy = policyFor(resolved)
  if (policy) return refuse('BackendNeedsTLS', `is to be reached over TLS by the BackendTLSPolicy ${policy}`)
  const servers = await ipAddresses(kube, resolved)
  const { namespace = '', name } = service.metadata
  return servers.length > 0 ? { name: `${namespace}_${name}_${port.port}`, servers } : { status: 503 }
}

function extensionsIn({ source, field, filters, backends }: RouteRule): Problem[] {
  const used = [...filters, ...backends.flatMap((ref) => ref.filters ?? [])].some(({ type }) => type === 'ExtensionRef')
  const message = 'No kind of ExtensionRef filter is supported; its rule answers 500'
  return used ? [gatewayProblem('UnsupportedExtension', source, message, { field: `${field}.filters` })] : []
}

/** Without backends it still finds everything that nginx cannot express. */
export function compileRules(rules: RouteRule[], upstreams = new Map<BackendRef, Backend>()) {
  const compiled = rules.map((rule) => ({ rule, ...compileRule(rule, (ref) => upstreams.get(ref) ?? { status: 500 }) }))
  const dropped = compiled.flatMap(({ rule: { source, field }, problem }) =>
    problem ? [gatewayProblem('UnsupportedRule', source, `${field}.${problem}`, { field })] : [],
  )
  return { choices: compiled.flatMap(({ choices }) => choices), dropped, extensions: rules.flatMap(extensionsIn) }
}

/** A refused route still answers these matches with 500, or its requests would reach a broader route unfiltered. */
export const refused = (route: Route, refusal: Problem, matches: Choice[]): Route => ({
  ...route,
  choices: matches.map(failing),
  attachments: route.attachments.map(({ ref, to }) => ({ ref, to: matches.length > 0 ? to : [], refusal })),
})

export const isRefused = ({ attachments }: Route): boolean => attachments.every(({ refusal }) => refusal)

async function compileRoute(
  kube: Reader,
  { object, attachments, rules, backends, misspelt, ignored }: GatewayRoute,
  policies: TlsPolicies,
): Promise<Route> {
  const upstreams = await all(
    rules.flatMap((rule) =>
      rule.backends.map(
        async (ref) => [ref, await upstreamFor(kube, rule, backends.get(ref) as ServiceBackend, policies)] as const,
      ),
    ),
  )
  const byRef = new Map(upstreams)
  const { choices, dropped, extensions } = compileRules(rules, byRef)
  const unresolved = [...upstreams.flatMap(([, { problem }]) => problem ?? []), ...extensions]
  const links = rules.flatMap((rule) => ruleLinks(rule, byRef, extensions))
  const route = { object, attachments, choices, links, unresolved, dropped, ignored }
  if (misspelt) return refused(route, misspelt, choices)
  const [first] = dropped
  if (!first || dropped.length < rules.length) return route
  return refused({ ...route, dropped: [], ignored: [] }, { ...first, ...causeOf(dropped) }, choices)
}

/** The routes that name the Gateway with this key, oldest first. */
export async function readRoutes(
  kube: Reader,
  key: string,
  objects: HttpRoute[],
  listeners: Listener[],
  policies = NO_POLICIES,
): Promise<Route[]> {
  return all((await readHttpRoutes(kube, key, objects, listeners)).map((route) => compileRoute(kube, route, policies)))
}

export function attachedTo(listener: Listener, routes: Route[]): Attached[] {
  return routes.flatMap(({ object, attachments, choices }) => {
    const hosts = attachments.flatMap(({ to }) => to.flatMap((it) => (it.listener === listener ? it.hosts : [])))
    return hosts.length > 0 ? [{ name: placeOf(object.metadata), hosts: unique(hosts), choices }] : []
  })
}

/** A listener whose certificate is missing keeps its server, so that its hostname does not fall to a wider one. */
export function serversFor(listeners: Listener[], routes: Route[]): Server[] {
  return listeners.filter(isAccepted).map((listener) => ({
    port: listener.port,
    hostname: listener.hostname,
    tls: listener.protocol === 'HTTPS',
    certificates: unique(listener.certificates.map(({ secret }) => nameFor(secret))),
    routes: isValid(listener) ? attachedTo(listener, routes) : [],
  }))
}
