/*
 * A tunnel's rule may already lead to the Gateway when a route arrives that needs a login: the rule of a wildcard, or of
 * a host that was public. So the Gateway answers 500 for such a route until the login is known to be in place.
 */
import {
  isTerminating,
  placeOf,
  refName,
  refTo,
  type KubeObject,
  type Records,
  type View,
} from '../../contract/index.ts'
import {
  ACCESS_IS_OFF,
  accessMissing,
  CLOUDFLARE_ACCESS,
  demandOf,
  targetsOf,
  type CloudflareAccess,
  type Obstacle,
} from '../../routes/access.ts'
import { attachedHosts } from '../../routes/gateway-api/attachment.ts'
import { exposureOf } from '../../routes/gateway-api/exposure.ts'
import { hasFinalizer, TUNNEL_FINALIZER } from '../../routes/gateway-api/finalizers.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { lastProtectedOn } from '../../routes/gateway-api/route-status.ts'
import { groupBy } from '../../support/collections.ts'
import { widerThan } from '../../support/names.ts'
import type { Route } from './routes.ts'
import type { Settings } from './settings.ts'

const enforcedBy = (accesses: CloudflareAccess[]): Set<string> =>
  new Set(accesses.flatMap((access) => (isTerminating(access) ? [] : (access.status?.hostnames ?? []))))

/**
 * No CloudflareAccess lists the hosts of a route that is being deleted. Their rules keep the check until they go, so
 * the route stays open on the hosts to which no other route can bring a rule without one.
 */
function lastingLogins(routes: Route[], needsLogin: (route: Route) => boolean, records: Records): Map<Route, string[]> {
  const leaving = routes.filter(({ object }) => isTerminating(object) && hasFinalizer(object, TUNNEL_FINALIZER))
  if (!leaving.some(needsLogin)) return new Map()
  const places = routes.flatMap((route) => attachedHosts(route).map((host) => ({ host, route })))
  const byHost = groupBy(
    places.filter(({ host }) => host !== ANY_HOST),
    ({ host }) => host,
  )
  const wildcards = new Set([...byHost.keys()].flatMap(widerThan))
  const isAlone = (host: string) =>
    !wildcards.has(host) &&
    !widerThan(host).some((wider) => byHost.has(wider)) &&
    !!byHost.get(host)?.every(({ route }) => needsLogin(route))
  return new Map(leaving.map((route) => [route, lastProtectedOn(route.object, records).filter(isAlone)]))
}

/** Returns the function that closes each route wherever it would be served without the login that it needs. */
export async function readGate(
  { kube, records }: Pick<View, 'kube' | 'records'>,
  gateway: Gateway,
  isTunnelOnly: boolean,
  { publishing }: Settings,
): Promise<(routes: Route[]) => Route[]> {
  // A Gateway that we do not publish may be an internal one, on which a targeted route needs no login.
  const accesses = publishing.access && exposureOf(gateway) ? await kube.list<CloudflareAccess>(CLOUDFLARE_ACCESS) : []
  const byTarget = groupBy(
    accesses.flatMap((access) => targetsOf(access).map((target) => ({ target, access }))),
    ({ target }) => target,
  )
  const [enforced, demandsForAll] = [enforcedBy(accesses), demandOf(gateway)]

  function obstacleTo({ kind }: KubeObject, hosts: string[]): Obstacle | undefined {
    if (!publishing.access) return ACCESS_IS_OFF
    if (kind !== HTTP_ROUTE.kind) return { why: 'only an HTTPRoute can be protected', fix: 'Protect it in another way' }
    if (!isTunnelOnly) {
      const why = `the Gateway ${gateway.metadata.name} can be reached without the tunnel`
      return { why, fix: 'Attach the route to a Gateway that is exposed by the tunnel and has a ClusterIP Service' }
    }
    return hosts.includes(ANY_HOST)
      ? { why: 'neither it nor its listener has a hostname', fix: 'Give it a hostname' }
      : undefined
  }

  const accessesOf = ({ object }: Route) => byTarget.get(refName(refTo(object)))?.map(({ access }) => access)
  const needsLogin = (route: Route) => !!(accessesOf(route) ?? demandsForAll ?? demandOf(route.object))

  function gated(read: Route, lasting: string[] = []): Route {
    const { object } = read
    const attached = attachedHosts(read)
    const obstacle = obstacleTo(object, attached)
    const own = enforcedBy(accessesOf(read) ?? [])
    // Only the route's own CloudflareAccess also covers the narrower hosts that fall to its wildcard.
    const isSafe = (host: string) => (host.startsWith(ANY_HOST) ? own : enforced).has(host) || lasting.includes(host)
    const route = { ...read, protectedOn: obstacle ? [] : attached.filter(isSafe) }
    const hosts = attached.filter((host) => !route.protectedOn.includes(host))
    if (hosts.length === 0) return route
    const named = hosts.includes(ANY_HOST) ? undefined : hosts
    const reason = obstacle ?? { why: `no ${CLOUDFLARE_ACCESS.kind} lists it in its status` }
    const problem = accessMissing(object, named, reason)
    return { ...route, gated: { hosts, problem, isWaiting: !obstacle }, unresolved: [...route.unresolved, problem] }
  }

  return (routes) => {
    const lasting = lastingLogins(routes, needsLogin, records)
    return routes.map((route) => (needsLogin(route) ? gated(route, lasting.get(route)) : route))
  }
}

/** A Gateway that keeps its last configuration closes nothing, and without a tunnel nothing else does. */
export function unenforced(route: Route, gateway: Gateway): Route {
  const { gated, unresolved } = route
  if (!gated) return route
  const what = gated.problem.hosts.join(', ') || `The ${route.object.kind}`
  const problem = {
    ...gated.problem,
    message: `${what} needs a login, but may still be served without one: the Gateway ${placeOf(gateway.metadata)} keeps its last configuration`,
    fix: 'Correct the Gateway, as its conditions say',
  }
  return {
    ...route,
    gated: { ...gated, problem, isWaiting: false },
    unresolved: unresolved.map((it) => (it === gated.problem ? problem : it)),
  }
}
