import { placeOf, type ControllerModule } from '../../contract/index.ts'
import { sparingOrphans } from '../../kube/children.ts'
import { objectDriver } from '../../kube/object-driver.ts'
import { desireGateway, ourGateways } from './desire.ts'
import { installation } from './installation.ts'
import { GATEWAY } from './kinds.ts'
import { migration } from './migration.ts'
import { CLASSES, routing } from './routing.ts'
import type { Settings } from './settings.ts'
import { desireClasses } from './status/classes.ts'
import { routeStatusDriver } from './status/routes.ts'

/** Provisions Gateways and configures their nginx, in place of NGINX Gateway Fabric's control plane. */
export function nginxGateway(settings: Settings): ControllerModule {
  return {
    routing,
    installation: () => installation(settings),
    create: () => ({
      drivers: [sparingOrphans(objectDriver, GATEWAY), routeStatusDriver(settings.controllerName)],
      twinLeases: settings.twinLeases,
      keys: async (kube) => [CLASSES, ...(await ourGateways(kube, settings)).map(({ metadata }) => placeOf(metadata))],
      desire: (key, view) => (key === CLASSES ? desireClasses(view, settings) : desireGateway(key, view, settings)),
      migration: (_records, { kube }) => migration(kube, settings),
    }),
  }
}
