import { KEEP, refName, refTo, type Records, type Resource } from '../../contract/index.ts'
import { MOST_BYTES } from '../../providers/cloudflare/configuration.ts'
import { bytesOf, ROUTE, type RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import { groupBy } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { routeId } from './hosts.ts'
import { tunnelProblem } from './problems.ts'
import type { Source } from './source.ts'

/**
 * Leaves out the new hosts of each HTTPRoute that the tunnel's configuration has no room for, the oldest route having
 * first choice. What is published stays, and so does whatever an Ingress asks for.
 */
export function withinCapacity(resources: Resource[], sources: Source[], records: Records): Resource[] {
  const routes = sources.filter(({ gateway }) => gateway)
  if (routes.length === 0) return resources
  const rules = resources.filter(({ type, spec }) => type === ROUTE && spec !== KEEP)
  const sizeOf = (own: Resource[]) => own.reduce((sum, { name, spec }) => sum + bytesOf(name, spec as RouteSpec), 0)
  if (sizeOf(rules) <= MOST_BYTES) return resources

  const ofIngresses = new Set(sources.flatMap(({ gateway, claims }) => (gateway ? [] : claims.map(({ host }) => host))))
  const fresh = rules.filter(({ name }) => !records.get(routeId(name))?.origin && !ofIngresses.has(name))
  const byOwner = groupBy(fresh, ({ owner }) => owner && refName(owner))
  const refused = new Set<string>()
  let room = MOST_BYTES - sizeOf(rules) + sizeOf(fresh)
  for (const object of new Set(routes.map((route) => route.object).sort(oldestFirst))) {
    const own = byOwner.get(refName(refTo(object))) ?? []
    if (sizeOf(own) <= room) room -= sizeOf(own)
    else for (const { name } of own) refused.add(name)
  }
  for (const source of routes) {
    const hosts = source.hosts.filter((host) => refused.has(host))
    if (hosts.length === 0) continue
    const message = `${hosts.join(', ')} cannot be published: the tunnel's configuration would be over Cloudflare's limit of 1 MB`
    source.problems.push(tunnelProblem('TunnelFull', source.object, message, { hosts }))
    source.claims = source.claims.filter(({ host }) => !refused.has(host))
  }
  return resources.filter(({ name }) => !refused.has(name))
}
