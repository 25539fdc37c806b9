import { placeOf, type Controller, type ControllerDefinition } from '../../contract/index.ts'
import { sparingOrphans } from '../../kube/children.ts'
import { objectDriver, objectType } from '../../kube/object-driver.ts'
import { permitDriver, permitType } from '../../kube/permits.ts'
import { CLOUDFLARE_ACCESS } from '../../routes/access.ts'
import { backendProbe } from '../../routes/backend-probe.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'
import { listenerSetDriver } from '../../routes/gateway-api/listener-sets.ts'
import { policyStatusDriver } from '../../routes/gateway-api/policies.ts'
import { routeStatusDrivers } from '../../routes/gateway-api/route-status.ts'
import { all } from '../../support/batches.ts'
import { adviseOnKinds } from './advice.ts'
import { arrivalKeys, arrivalsState } from './arrivals.ts'
import { gatewayState, ourGateways } from './desired-state.ts'
import { installation } from './installation.ts'
import { migration } from './migration.ts'
import { authenticationStatusDriver } from './policies/authentication.ts'
import { POLICY_TYPES } from './policies/index.ts'
import { GATEWAY_PROBLEMS } from './problems.ts'
import { ARRIVALS, CLASSES, routing } from './routing.ts'
import { selectedBy, settingsFrom, settingsSchema, type Publishers, type Section, type Settings } from './settings.ts'
import { classesState } from './status/classes.ts'
import { STATUS_TYPES } from './traffic.ts'
import { validate } from './validate.ts'

function create(settings: Settings): Controller {
  return {
    drivers: [
      sparingOrphans(objectDriver, GATEWAY),
      ...routeStatusDrivers(settings.controllerName),
      ...POLICY_TYPES.map((type) => policyStatusDriver(type, settings.controllerName)),
      authenticationStatusDriver,
      listenerSetDriver,
      permitDriver,
    ],
    probes: [backendProbe],
    legacyLeases: settings.legacyLeases,
    selectedBy: selectedBy(settings),
    async keys(kube) {
      const [gateways, arrivals] = await all([ourGateways(kube, settings), arrivalKeys(kube)])
      return [CLASSES, ...gateways.map(({ metadata }) => placeOf(metadata)), ...arrivals]
    },
    desiredState(key, view) {
      if (key.startsWith(ARRIVALS)) return arrivalsState(key.slice(ARRIVALS.length), view.kube, settings)
      return key === CLASSES ? classesState(view, settings) : gatewayState(key, view, settings)
    },
    migration: (_records, { kube }) => migration(kube, settings),
  }
}

/** Provisions Gateways and configures their nginx, in place of NGINX Gateway Fabric's control plane. */
export const nginxGateway: ControllerDefinition<typeof routing.name, Section, Publishers> = {
  name: routing.name,
  settings: settingsSchema,
  problems: [GATEWAY_PROBLEMS],
  resourceTypes: [objectType, ...STATUS_TYPES, permitType],
  configure(section, sections) {
    const settings = settingsFrom(section, sections)
    return {
      routing: settings.publishing.access ? { ...routing, watches: [...routing.watches, CLOUDFLARE_ACCESS] } : routing,
      installation: () => installation(settings),
      validate: (object) => validate(object, settings),
      advise: adviseOnKinds,
      create: () => create(settings),
    }
  },
}
