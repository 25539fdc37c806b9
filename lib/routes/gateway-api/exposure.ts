// The hosts that a Gateway asks to have published, for the controllers that publish them.
import { isTerminating, type KubeObject, type Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { annotationField } from '../annotations.ts'
import { hostsIn } from '../problems.ts'
import { attach, refsTo, type Parents } from './attachment.ts'
import { gatewaySpec, isOfClass, type Gateway } from './gateway-schema.ts'
import { isAccepted, type Listener } from './listeners.ts'
import { mergeListeners } from './merged-listeners.ts'
import { OptionalKinds } from './optional-kinds.ts'
import type { RouteObject } from './route-schema.ts'
import { isAcceptedBy, isRefusedBy } from './route-status.ts'
import { listRoutes } from './routes.ts'
import { objectsIn, readSpec } from './spec.ts'

export const EXPOSE = 'gatehouse.dev/expose'
export const EXPOSE_FIELD = annotationField(EXPOSE)
export const BY_TUNNEL = 'cloudflare-tunnel'
export const BY_DNS = 'dns'

/** What the controller that serves Gateways answers to. */
export interface ServedGateways {
  gatewayClass: string
  controllerName: string
}

/** One hostname of one route. It is `ANY_HOST` when neither the route nor the listener names one. */
export interface ExposedHost {
  host: string
  route: RouteObject
  /** Those that take the route under this name. */
  listeners: Listener[]
  /** Whether the route's status says that the Gateway has accepted it. */
  accepted: boolean
  /** Whether it says the opposite. A route that is neither has not been looked at yet. */
  refused: boolean
}

export type GatewayAddress = { type: 'IPAddress' | 'Hostname'; value: string }

export const addressesOfGateway = ({ status }: Gateway): GatewayAddress[] =>
  objectsIn((status as { addresses?: GatewayAddress[] } | undefined)?.addresses).filter(
    ({ value }) => typeof value === 'string',
  )

export const exposureOf = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[EXPOSE]

/** A value that names no way is a slip, and must not take away what was published by either. */
export function mayBeExposedBy(way: string, gateway: Gateway, { gatewayClass }: ServedGateways): boolean {
  const asked = exposureOf(gateway)
  const fits = asked === way || (asked !== undefined && asked !== BY_TUNNEL && asked !== BY_DNS)
  return fits && isOfClass(gateway, gatewayClass) && !isTerminating(gateway)
}

async function hostsOf(kube: Reader, route: RouteObject, parents: Parents, controllerName: string) {
  const attachments = await all(refsTo(parents, route).map((ref) => attach(kube, route, hostsIn(route), ref, parents)))
  const places = attachments.flatMap(({ ref, to }) => {
    const [accepted, refused] = [isAcceptedBy(route, ref, controllerName), isRefusedBy(route, ref, controllerName)]
    const served = to.filter(({ listener }) => isAccepted(listener))
    return served.flatMap(({ listener, hosts }) => hosts.map((host) => ({ host, listener, accepted, refused })))
  })
  return [...groupBy(places, ({ host }) => host)].map(([host, own]): ExposedHost => {
    const listeners = unique(own.map(({ listener }) => listener))
    return {
      host,
      route,
      listeners,
      accepted: own.some(({ accepted }) => accepted),
      refused: own.every(({ refused }) => refused),
    }
  })
}

/**
 * The hostnames of a Gateway's routes, those of the oldest route first. A status can be older than its route, so they
 * come from the specs. A route that an edit has made invalid still has its hostnames. The result is absent when the
 * Gateway's own spec cannot be read: its pods then go on as they were, and so should what was published for it.
 */
export async function exposedHosts(
  kube: Reader,
  gateway: Gateway,
  { controllerName }: ServedGateways,
): Promise<ExposedHost[] | undefined> {
  const reading = readSpec(gatewaySpec, gateway)
  if (reading.error !== undefined || reading.unknown.length > 0) return undefined
  const optional = new OptionalKinds(kube)
  const { parents } = await mergeListeners(kube, optional, { gateway, ...reading })
  const where = (route: KubeObject) => refsTo(parents, route as RouteObject).length > 0
  const routes = (await listRoutes(kube, optional, { where })).filter((route) => !isTerminating(route))
  return (await all(routes.sort(oldestFirst).map((route) => hostsOf(kube, route, parents, controllerName)))).flat()
}
