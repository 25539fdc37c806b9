/*
 * A Gateway depends only on the routes and ListenerSets that name it, so that an edit costs other Gateways nothing. One
 * key for each namespace sees those that are new, and wakes the Gateway that they name.
 */
import { placeOf, type DesiredState, type Reader } from '../../contract/index.ts'
import { idAsParent, parentId, parentsOf } from '../../routes/gateway-api/attachment.ts'
import { isOfClass, type Gateway, type ListenerSet } from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, LISTENER_SET } from '../../routes/gateway-api/kinds.ts'
import { parentOfSet } from '../../routes/gateway-api/listener-sets.ts'
import { OptionalKinds } from '../../routes/gateway-api/optional-kinds.ts'
import { mentions } from '../../routes/gateway-api/route-status.ts'
import { listRoutes } from '../../routes/gateway-api/routes.ts'
import { objectsIn } from '../../routes/gateway-api/spec.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { orphanChains } from './chains/orphans.ts'
import { ARRIVALS } from './routing.ts'
import type { Settings } from './settings.ts'

export async function arrivalKeys(kube: Reader): Promise<string[]> {
  const routes = await listRoutes(kube, new OptionalKinds(kube))
  return unique(routes.map(({ metadata }) => ARRIVALS + (metadata.namespace ?? '')))
}

/** Its status does not say which Gateway wrote it, so after any edit it may have a new one. */
const isUnanswered = ({ metadata, status }: ListenerSet): boolean =>
  !objectsIn(status?.conditions).some(({ observedGeneration }) => observedGeneration === metadata.generation)

export async function arrivalsState(namespace: string, kube: Reader, settings: Settings): Promise<DesiredState> {
  const { controllerName, gatewayClass } = settings
  const optional = new OptionalKinds(kube)
  const [routes, ownSets, gateways] = await all([
    listRoutes(kube, optional, { namespace }),
    optional.list<ListenerSet>(LISTENER_SET, { namespace }),
    kube.list<Gateway>(GATEWAY),
  ])
  // Once a route has an entry for a parent, that Gateway has read it and depends on it.
  const unanswered = routes.flatMap((route) =>
    parentsOf(route).filter((ref) => !mentions(route, parentId(ref), controllerName)),
  )
  const named = new Set<string | undefined>(unanswered.map(parentId))
  const sets = unanswered.some(({ kind }) => kind === LISTENER_SET.kind)
    ? await optional.list<ListenerSet>(LISTENER_SET)
    : []
  for (const set of [...sets.filter((it) => named.has(idAsParent(it))), ...ownSets.filter(isUnanswered)])
    named.add(parentOfSet(set))

  const ours = gateways.filter((gateway) => isOfClass(gateway, gatewayClass))
  const wakes = ours.filter((gateway) => named.has(idAsParent(gateway))).map(({ metadata }) => placeOf(metadata))
  const orphans = await orphanChains(kube, routes, gateways, settings)
  return { resources: [], wakes, hosts: () => orphans }
}
