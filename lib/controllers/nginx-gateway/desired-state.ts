import {
  isTerminating,
  kept,
  placeFrom,
  type DesiredState,
  type Reader,
  type Records,
  type View,
} from '../../contract/index.ts'
import { OBJECT } from '../../kube/object-driver.ts'
import { permitType } from '../../kube/permits.ts'
import { isOfClass, type Gateway, type GatewayClass } from '../../routes/gateway-api/gateway-schema.ts'
import { GATEWAY, GATEWAY_CLASS } from '../../routes/gateway-api/kinds.ts'
import { listenerSetResource } from '../../routes/gateway-api/listener-sets.ts'
import { routeStatus, servedGeneration, staleStatus } from '../../routes/gateway-api/route-status.ts'
import { assess, type Assessment } from './assess.ts'
import { gatewayChains } from './chains/gateway.ts'
import { unenforced } from './gate.ts'
import type { Route } from './routes.ts'
import type { Settings } from './settings.ts'
import { namesUs } from './status/classes.ts'
import { reportGateway } from './status/gateway.ts'
import { problemsInConditions } from './status/problems.ts'
import { upcomingFor } from './upcoming.ts'

const asksForUs = (gateway: Gateway, { gatewayClass }: Settings): boolean =>
  isOfClass(gateway, gatewayClass) && !isTerminating(gateway)

export async function ourClass(kube: Reader, settings: Settings): Promise<GatewayClass | undefined> {
  const found = await kube.get<GatewayClass>(GATEWAY_CLASS, undefined, settings.gatewayClass)
  return found && namesUs(found, settings) ? found : undefined
}

export async function ourGateways(kube: Reader, settings: Settings): Promise<Gateway[]> {
  if (!(await ourClass(kube, settings))) return []
  return (await kube.list<Gateway>(GATEWAY)).filter((gateway) => asksForUs(gateway, settings))
}

/** The routes in a configuration that cannot change are served as they were, whatever they demand now. */
function asServed(assessment: Assessment, records: Records, { controllerName }: Settings): Assessment {
  const { gateway, rejection, obstacle, usesTunnel, routes } = assessment
  if (usesTunnel || !(rejection ?? obstacle)) return assessment
  const isServed = (route: Route) => !!route.gated && servedGeneration(route, controllerName, records) !== undefined
  return { ...assessment, routes: routes.map((route) => (isServed(route) ? unenforced(route, gateway) : route)) }
}

export async function gatewayState(key: string, view: View, settings: Settings): Promise<DesiredState> {
  const { kube, records, now } = view
  const { controllerName } = settings
  const { namespace, name } = placeFrom(key)
  const gateway = await kube.get<Gateway>(GATEWAY, namespace, name)
  const gatewayClass = gateway && asksForUs(gateway, settings) ? await ourClass(kube, settings) : undefined
  if (!gateway || !gatewayClass) return { resources: [] }

  const assessment = asServed(await assess(view, gateway, gatewayClass, settings), records, settings)
  const { children, rejection, obstacle, routes, left, sets, policies, permits = [] } = assessment
  const unchanged =
    (rejection ?? obstacle) ? [...records.ofType(OBJECT), ...records.ofType(permitType.type)].map(kept) : []
  const reporting = { gateway, controllerName, configuring: !!children, records, now }
  return {
    resources: [
      ...(children?.resources ?? unchanged),
      ...permits,
      ...routes.map((route) => routeStatus(route, reporting)),
      ...left.map(staleStatus),
      ...sets.map(({ object }) => listenerSetResource(gateway, object)),
      ...policies.statuses(reporting),
    ],
    upcoming: await upcomingFor(assessment, view),
    report: (latest) => [...reportGateway(assessment, latest, now), ...policies.reports()],
    inConditions: () => problemsInConditions(assessment, settings),
    hosts: (latest) => gatewayChains(assessment, latest),
  }
}
