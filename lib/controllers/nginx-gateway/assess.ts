import { isIP } from 'node:net'
import { placeOf } from '../../contract/index.ts'
import { OBJECT } from '../../kube/object-driver.ts'
import { gatewaySpec, type Gateway, type GatewayClass, type GatewaySpec } from './api/gateway.ts'
import { readinessOf } from './api/proxy.ts'
import type { HttpRoute } from './api/route.ts'
import { readSpec, type Problem } from './api/schema.ts'
import { withinCapacity } from './capacity.ts'
import { TooLarge } from './children/configuration.ts'
import { Family, type Facts } from './children/family.ts'
import { childrenOf, type Children } from './children/index.ts'
import { InvalidParameters } from './children/patches.ts'
import { isAccepted, isValid, readListeners, type Listener } from './listeners.ts'
import { readParameters, type Parameters } from './parameters.ts'
import { readRoutes, serversFor, type Route } from './routes.ts'
import type { Settings } from './settings.ts'
import { wasServed } from './status/routes.ts'

/** Everything that is known about a Gateway before anything is written. */
export interface Assessment {
  gateway: Gateway
  listeners: Listener[]
  routes: Route[]
  parameters?: Parameters
  /** The Gateway's own fields that are set and have no effect. */
  ignored: string[]
  /** Absent when it has no listener to serve, or when one of the two below is set. */
  children?: Children
  /** Why it is not accepted. What it has keeps running as it is. */
  rejection?: Problem
  /** Why it cannot be programmed although it is accepted. What it has keeps running as it is. */
  obstacle?: Problem
}

type Outcome = Partial<Pick<Assessment, 'routes' | 'children' | 'rejection' | 'obstacle'>>

/** An address without a value asks for any, which is what a Gateway gets anyway. */
function readAddresses({ addresses = [] }: GatewaySpec): string[] | Outcome {
  const other = addresses.find(({ type }) => type !== 'IPAddress')
  if (other)
    return { rejection: { reason: 'UnsupportedAddress', message: `An address of type ${other.type} is not supported` } }
  const values = addresses.flatMap(({ value }) => value || [])
  const bad = values.find((value) => !isIP(value))
  return bad ? { obstacle: { reason: 'AddressNotUsable', message: `${bad} is not an IP address` } } : values
}

async function outcomeOf(building: Promise<{ routes: Route[]; built: Children }>): Promise<Outcome> {
  try {
    const { routes, built } = await building
    return { routes, children: built }
  } catch (error) {
    if (error instanceof InvalidParameters)
      return { rejection: { reason: 'InvalidParameters', message: error.message } }
    if (!(error instanceof TooLarge)) throw error
    const message = `${error.message}. The last configuration keeps serving; move some routes or listeners to another Gateway`
    return { obstacle: { reason: 'ConfigurationTooLarge', message } }
  }
}

/** A Gateway that is running keeps its Service, and so its address, while a certificate is missing. */
const deservesChildren = ({ records }: Facts, listeners: Listener[]): boolean =>
  listeners.some(isValid) || (listeners.some(isAccepted) && records.ofType(OBJECT).length > 0)

export async function assess(
  view: Facts,
  gateway: Gateway,
  gatewayClass: GatewayClass,
  httpRoutes: HttpRoute[],
  settings: Settings,
): Promise<Assessment> {
  const { kube } = view
  const key = placeOf(gateway.metadata)
  const reading = readSpec(gatewaySpec, gateway)
  if (reading.error !== undefined) {
    const routes = await readRoutes(kube, key, httpRoutes, [])
    return { gateway, listeners: [], routes, ignored: [], rejection: { reason: 'Invalid', message: reading.error } }
  }

  const { spec, ignored } = reading
  const family = new Family(gateway, spec.infrastructure, settings)
  const source = { namespace: family.namespace, ref: spec.infrastructure?.parametersRef }
  const parameters = await readParameters(kube, gatewayClass, source, settings)
  const listeners = await readListeners(
    kube,
    gateway,
    spec,
    readinessOf('proxy' in parameters ? parameters.proxy : {}).port,
  )
  const routes = await readRoutes(kube, key, httpRoutes, listeners)
  if ('reason' in parameters) return { gateway, listeners, routes, ignored, rejection: parameters }

  const known = { gateway, listeners, routes, ignored, parameters }
  const externalIPs = readAddresses(spec)
  if (!Array.isArray(externalIPs)) return { ...known, ...externalIPs }
  if (!deservesChildren(view, listeners)) return known
  const certificates = listeners.filter(isAccepted).flatMap((listener) => listener.certificates)
  const blueprint = { family, parameters, certificates, externalIPs }
  const make = (served: Route[]) => childrenOf(view, { ...blueprint, servers: serversFor(listeners, served) }, settings)
  const isServing = ({ object }: Route) => wasServed(key, settings.controllerName, object)
  return { ...known, ...(await outcomeOf(withinCapacity(routes, isServing, make))) }
}
