/*
 * A tunnel's rule may already lead to the Gateway when a route arrives that needs a login: the rule of a wildcard, or of
 * a host that was public. So the Gateway answers 500 for such a route until the login is known to be in place.
 */
import { isTerminating, refName, refTo, type KubeObject, type Reader } from '../../contract/index.ts'
import {
  ACCESS_IS_OFF,
  accessMissing,
  CLOUDFLARE_ACCESS,
  demandOf,
  targetsOf,
  type CloudflareAccess,
} from '../../routes/access.ts'
import { exposureOf } from '../../routes/gateway-api/exposure.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { ANY_HOST } from '../../routes/gateway-api/hostnames.ts'
import { HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { groupBy, unique } from '../../support/collections.ts'
import type { Route } from './routes.ts'
import type { Settings } from './settings.ts'

const enforcedBy = (accesses: CloudflareAccess[]): Set<string> =>
  new Set(accesses.flatMap((access) => (isTerminating(access) ? [] : (access.status?.hostnames ?? []))))

/** Returns the function that closes a route wherever it would be served without the login that it needs. */
export async function readGate(
  kube: Reader,
  gateway: Gateway,
  isTunnelOnly: boolean,
  { publishing }: Settings,
): Promise<(route: Route) => Route> {
  // A Gateway that we do not publish may be an internal one, on which a targeted route needs no login.
  const accesses = publishing.access && exposureOf(gateway) ? await kube.list<CloudflareAccess>(CLOUDFLARE_ACCESS) : []
  const byTarget = groupBy(
    accesses.flatMap((access) => targetsOf(access).map((target) => ({ target, access }))),
    ({ target }) => target,
  )
  const [enforced, demandsForAll] = [enforcedBy(accesses), demandOf(gateway)]

  function obstacleTo({ kind }: KubeObject, hosts: string[]): { why: string; fix?: string } | undefined {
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

  return (route) => {
    const { object, attachments } = route
    const own = byTarget.get(refName(refTo(object)))?.map(({ access }) => access)
    if (!own && !demandsForAll && !demandOf(object)) return route
    const attached = unique(attachments.flatMap(({ to }) => to.flatMap(({ hosts }) => hosts)))
    const obstacle = obstacleTo(object, attached)
    // Only the route's own CloudflareAccess also covers the narrower hosts that fall to its wildcard.
    const isSafe = (host: string) => (host.startsWith(ANY_HOST) ? enforcedBy(own ?? []) : enforced).has(host)
    const hosts = obstacle ? attached : attached.filter((host) => !isSafe(host))
    if (hosts.length === 0) return route
    const named = hosts.includes(ANY_HOST) ? undefined : hosts
    const { why, fix } = obstacle ?? { why: `no ${CLOUDFLARE_ACCESS.kind} lists it in its status` }
    const problem = accessMissing(object, named, { why, fix })
    return { ...route, gated: { hosts, problem, isWaiting: !obstacle }, unresolved: [...route.unresolved, problem] }
  }
}
