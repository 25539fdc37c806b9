// Routes that no Gateway will report on, because the Gateway that they name, or its class, does not exist.
import { linkUnless, objectLink, placeOf, type Chain, type KubeObject, type Reader } from '../../../contract/index.ts'
import { parentsOf } from '../../../routes/gateway-api/attachment.ts'
import { isOfClass, type Gateway, type GatewayClass } from '../../../routes/gateway-api/gateway-schema.ts'
import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { GATEWAY, GATEWAY_CLASS, GROUP, servesHosts } from '../../../routes/gateway-api/kinds.ts'
import type { RouteObject } from '../../../routes/gateway-api/route-schema.ts'
import { objectsIn } from '../../../routes/gateway-api/spec.ts'
import { hostsIn, routeProblem } from '../../../routes/problems.ts'
import { nearest } from '../../../support/spelling.ts'
import { gatewayProblem } from '../problems.ts'
import type { Settings } from '../settings.ts'
import { namesUs } from '../status/classes.ts'

/** A route that names no host stands for those of its Gateway, or for any. */
export const namedHosts = (route: KubeObject, ofGateway: string[] = []): string[] =>
  [hostsIn(route), ofGateway].find(({ length }) => length > 0) ?? [ANY_HOST]

/** They get no Event and no status: such a route could just as well be meant for another controller. */
export async function orphanChains(
  kube: Reader,
  routes: RouteObject[],
  gateways: Gateway[],
  settings: Settings,
): Promise<Chain[]> {
  const { gatewayClass, controllerName } = settings
  const found = await kube.get<GatewayClass>(GATEWAY_CLASS, undefined, gatewayClass)
  if (found && !namesUs(found, settings)) return []
  const classExists = !!found
  const classless = classExists ? [] : gateways.filter((it) => isOfClass(it, gatewayClass))
  if (!classExists && classless.length === 0) return []
  const places = gateways.map(({ metadata }) => placeOf(metadata))
  const [existing, stranded] = [new Set(places), new Set(classless.map(({ metadata }) => placeOf(metadata)))]

  function problemWith(route: RouteObject) {
    const parents = parentsOf(route)
    if (parents.some(({ group, kind }) => group !== GROUP || kind !== GATEWAY.kind)) return undefined
    const named = parents.map(placeOf)
    const [first] = named
    if (!first || named.some((place) => existing.has(place) && !stranded.has(place))) return undefined
    if (named.some((place) => stranded.has(place)))
      return gatewayProblem('GatewayClassNotFound', route, `The GatewayClass ${gatewayClass} does not exist`)
    if (objectsIn(route.status?.parents).some((entry) => entry.controllerName !== controllerName)) return undefined
    const meant = nearest(first, places)
    const message = `The Gateway ${first} does not exist${meant ? `; did you mean "${meant}"?` : ''}`
    return routeProblem('ParentNotFound', route, message)
  }

  return routes.filter(servesHosts).flatMap((object) => {
    const problem = problemWith(object)
    const links = [linkUnless(objectLink(object), problem)]
    return problem ? namedHosts(object).map((host) => ({ host, object, links })) : []
  })
}
