import type { Kind, KubeObject, Problem, Reader } from '../../contract/index.ts'
import { idAsParent, refsTo } from '../../routes/gateway-api/attachment.ts'
import type { Gateway, GatewaySpec } from '../../routes/gateway-api/gateway-schema.ts'
import { clientCertificateOf } from '../../routes/gateway-api/gateway-tls.ts'
import { LISTENER_SET } from '../../routes/gateway-api/kinds.ts'
import { listenerSetType } from '../../routes/gateway-api/listener-sets.ts'
import { readListeners, type ListenerSource, type MergedListeners } from '../../routes/gateway-api/merged-listeners.ts'
import { OptionalKinds } from '../../routes/gateway-api/optional-kinds.ts'
import type { RouteObject } from '../../routes/gateway-api/route-schema.ts'
import { mentions, ROUTE_STATUS_TYPES } from '../../routes/gateway-api/route-status.ts'
import { attachRoutes, listRoutes } from '../../routes/gateway-api/routes.ts'
import { all } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import { digest } from '../../support/hash.ts'
import type { Facts } from './children/family.ts'
import { isTunnelOnly, mayUseTunnel } from './exposure.ts'
import { readGate } from './gate.ts'
import { DIRECT, THROUGH_TUNNEL, type Front } from './nginx/front.ts'
import { authenticationStatusType } from './policies/authentication.ts'
import { POLICY_TYPES, readPolicies, type GatewayPolicies } from './policies/index.ts'
import { readinessOf, type ProxySpec } from './proxy-schema.ts'
import { compileRoute, type Route } from './routes.ts'
import type { Settings } from './settings.ts'

/** The types of the records that say which objects a Gateway reports on. */
export const STATUS_TYPES = [
  ...ROUTE_STATUS_TYPES,
  ...POLICY_TYPES.map(({ status }) => status),
  authenticationStatusType,
  { ...listenerSetType, kind: LISTENER_SET },
]

/** What a Gateway is asked to serve, by its own spec and by every object that names it. */
export interface Traffic extends Pick<MergedListeners, 'listeners' | 'sets'> {
  /** Oldest first. */
  routes: Route[]
  /** Routes that have left it, and whose status still speaks of it. */
  left: RouteObject[]
  policies: GatewayPolicies
  front: Front
  /** It asks for the tunnel, and may. */
  usesTunnel: boolean
  /** Why it has no certificate to show to backends, although it names one. */
  unresolved?: Problem
}

async function read(
  { kube, records }: Facts,
  source: Omit<ListenerSource, 'readinessPort'> & { gateway: Gateway; spec: Pick<GatewaySpec, 'addresses'> },
  proxy: ProxySpec,
  settings: Settings,
): Promise<Traffic> {
  const { gateway, spec } = source
  const isInUse = (kind: Kind) => STATUS_TYPES.some((it) => it.kind === kind && records.ofType(it.type).length > 0)
  const optional = new OptionalKinds(kube, isInUse)

  async function readRoutes() {
    const { parents, ...merged } = await readListeners(kube, optional, {
      ...source,
      readinessPort: readinessOf(proxy).port,
    })
    const id = idAsParent(gateway)
    const names = (route: KubeObject) => refsTo(parents, route as RouteObject).length > 0
    const where = (route: KubeObject) => names(route) || mentions(route as RouteObject, id, settings.controllerName)
    const objects = await listRoutes(kube, optional, { where })
    return {
      ...merged,
      attached: await attachRoutes(kube, objects, parents),
      left: objects.filter((route) => !names(route)),
    }
  }

  const isPrivate = isTunnelOnly(gateway, spec, proxy)
  const front = isPrivate ? THROUGH_TUNNEL : DIRECT
  const [{ attached, ...found }, policies, clientCertificate] = await all([
    readRoutes(),
    readPolicies(kube, optional, gateway),
    clientCertificateOf(kube, gateway, spec.tls),
  ])
  const context = { kube, policies, proxy, front, settings, clientCertificate }
  // After the routes, so that a pass which sees one also sees the protection that was applied before it.
  const [routes, gate] = await all([
    all(attached.map((route) => compileRoute(route, context))),
    readGate({ kube, records }, gateway, isPrivate, settings),
  ])
  return {
    ...found,
    routes: gate(routes),
    policies,
    front,
    usesTunnel: mayUseTunnel(gateway, settings),
    unresolved: clientCertificate && 'code' in clientCertificate ? clientCertificate : undefined,
  }
}

const known = new WeakMap<Reader, Map<string, Promise<Traffic>>>()

/** A pass asks again after each wave of its writes. None of those changes the traffic, which is most of the work. */
export const readTraffic: typeof read = (view, source, proxy, settings) =>
  memoised(
    memoised(known, view.kube, () => new Map<string, Promise<Traffic>>()),
    digest([source.gateway.metadata.uid, proxy]),
    () => read(view, source, proxy, settings),
  )
