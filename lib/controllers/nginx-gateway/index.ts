import { placeOf, type ControllerDefinition } from '../../contract/index.ts'
import { sparingOrphans } from '../../kube/children.ts'
import { objectDriver, objectType } from '../../kube/object-driver.ts'
import { permitDriver, permitType } from '../../kube/permits.ts'
import { backendProbe } from '../../routes/backend-probe.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'
import { routeStatusDriver, routeStatusType } from '../../routes/gateway-api/route-status.ts'
import { gatewayState, ourGateways } from './desired-state.ts'
import { installation } from './installation.ts'
import { migration } from './migration.ts'
import { CLASSES, routing } from './routing.ts'
import { selectedBy, settingsSchema, type Settings } from './settings.ts'
import { classesState } from './status/classes.ts'
import { validate } from './validate.ts'

/** Provisions Gateways and configures their nginx, in place of NGINX Gateway Fabric's control plane. */
export const nginxGateway: ControllerDefinition<typeof routing.name, Settings> = {
  name: routing.name,
  settings: settingsSchema,
  resourceTypes: [objectType, routeStatusType, permitType],
  configure: (settings) => ({
    routing,
    installation: () => installation(settings),
    validate: (object) => validate(object, settings),
    create: () => ({
      drivers: [sparingOrphans(objectDriver, GATEWAY), routeStatusDriver(settings.controllerName), permitDriver],
      probes: [backendProbe],
      legacyLeases: settings.legacyLeases,
      selectedBy: selectedBy(settings),
      keys: async (kube) => [CLASSES, ...(await ourGateways(kube, settings)).map(({ metadata }) => placeOf(metadata))],
      desiredState: (key, view) => (key === CLASSES ? classesState(view, settings) : gatewayState(key, view, settings)),
      migration: (_records, { kube }) => migration(kube, settings),
    }),
  }),
}
