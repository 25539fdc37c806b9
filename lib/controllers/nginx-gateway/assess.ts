import type { KubeObject, Problem, Resource } from '../../contract/index.ts'
import { OBJECT } from '../../kube/object-driver.ts'
import { awaitsOnlyPublishers } from '../../routes/gateway-api/finalizers.ts'
import {
  gatewaySpec,
  type Gateway,
  type GatewayClass,
  type GatewaySpec,
} from '../../routes/gateway-api/gateway-schema.ts'
import { isAboutTls, isAccepted, isInListener, isValid, type Listener } from '../../routes/gateway-api/listeners.ts'
import { unknownFields } from '../../routes/gateway-api/problems.ts'
import { servedGeneration } from '../../routes/gateway-api/route-status.ts'
import { readSpec } from '../../routes/gateway-api/spec.ts'
import { unsupportedFields } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { memoised } from '../../support/collections.ts'
import type { Misfit } from '../../support/fields.ts'
import { readAddresses } from './addresses.ts'
import { withinCapacity, type Standing } from './capacity.ts'
import { TooLarge } from './children/configuration.ts'
import { Family, type Facts } from './children/family.ts'
import { childrenOf, type Children } from './children/index.ts'
import { runningInstance, terminatingChild } from './children/live.ts'
import { InvalidParameters } from './children/patches.ts'
import { exposureObstacle, unpublished, withExposure } from './exposure.ts'
import { readParameters, type Parameters } from './parameters.ts'
import { permitsFor, withPermits } from './permits.ts'
import { gatewayProblem } from './problems.ts'
import type { Route } from './routes.ts'
import type { Settings } from './settings.ts'
import { siteFor, type Site } from './site.ts'
import { readTraffic, type Traffic } from './traffic.ts'

/** Everything that is known about a Gateway before anything is written. */
export interface Assessment extends Traffic {
  gateway: Gateway
  /** Absent when it cannot be read. */
  spec?: GatewaySpec
  parameters?: Parameters
  /** The Gateway's own fields that are set and have no effect. */
  ignored: string[]
  /** What the settings allow of all that its own NginxProxy uses. */
  permits?: Resource[]
  /** What the settings ask of it, or it of them, that is not done. */
  withheld?: Problem[]
  /** Says which child is being deleted, if one is. */
  terminating?: string
  /** Absent when it has no listener to serve, or when one of the two below is set. */
  children?: Children
  /** Renders the children without the routes that are served only until their publisher lets go, if there are any. */
  released?: () => Promise<Children | undefined>
  /** Why it is not accepted. What it has keeps running as it is. */
  rejection?: Problem
  /** Why it cannot be programmed although it is accepted. What it has keeps running as it is. */
  obstacle?: Problem
}

type Outcome = Partial<Pick<Assessment, 'routes' | 'children' | 'rejection' | 'obstacle'>>

interface ParsedGateway {
  spec: GatewaySpec
  ignored: string[]
  unknown: Misfit[]
  /** For the unknown fields that belong to no listener. One may have been meant to keep the Service private. */
  misspelt?: Problem
}

export function parseGateway(gateway: Gateway): ParsedGateway | { rejection: Problem } {
  const reading = readSpec(gatewaySpec, gateway)
  if (reading.error !== undefined)
    return { rejection: gatewayProblem('InvalidGateway', gateway, reading.error, { field: reading.field }) }
  const closesSome = reading.spec.listeners.some(({ protocol }) => protocol === 'HTTPS')
  const general = reading.unknown.filter((misfit) => !isInListener(misfit) && !(closesSome && isAboutTls(misfit)))
  const misspelt = unknownFields(gateway, general)
  return { ...reading, misspelt: misspelt && { ...misspelt, reason: 'Invalid' } }
}

async function outcomeOf(gateway: Gateway, building: Promise<{ routes: Route[]; built: Children }>): Promise<Outcome> {
  try {
    const { routes, built } = await building
    return { routes, children: built }
  } catch (error) {
    if (error instanceof InvalidParameters)
      return { rejection: gatewayProblem('InvalidParameters', gateway, error.message) }
    if (!(error instanceof TooLarge)) throw error
    const message = `${error.message}. The last configuration keeps serving; move some routes or listeners to another Gateway`
    return { obstacle: gatewayProblem('ConfigurationTooLarge', gateway, message) }
  }
}

/** What the Gateway's own NginxProxy asks for and may not have. It is reported on both objects. */
export function refusalsIn({ parameters, children }: Assessment, object: KubeObject): Problem[] {
  return [...(parameters?.refusals ?? []), ...(children?.refusals ?? [])].map((refusal) =>
    gatewayProblem('ParametersRefused', object, `In the Gateway's NginxProxy, ${refusal}`),
  )
}

/** Everything that the Gateway or its parameters ask for without effect. */
export function unhonouredIn(assessment: Assessment): Problem[] {
  const { gateway, ignored, parameters } = assessment
  return [
    ...refusalsIn(assessment, gateway),
    ...(assessment.withheld ?? []),
    ...unsupportedFields(gateway, [...ignored, ...(parameters?.ignored ?? [])]),
  ]
}

/** A Gateway that is running keeps its Service, and so its address, while a certificate is missing. */
const deservesChildren = ({ records }: Facts, listeners: Listener[]): boolean =>
  listeners.some(isValid) || (listeners.some(isAccepted) && records.ofType(OBJECT).length > 0)

/** With another instance, the Service would select none of the running pods, and their workload could not follow. */
async function familyOf(view: Facts, gateway: Gateway, { infrastructure }: GatewaySpec, settings: Settings) {
  const configured = new Family(gateway, infrastructure, settings)
  const instance = (await runningInstance(view, configured)) ?? settings.instance
  if (instance === settings.instance) return { family: configured, kept: [] }
  const message = `The setting nginxGateway.instance is ${settings.instance}, but the Gateway keeps ${instance}, because the selector of its workload cannot change`
  const family = new Family(gateway, infrastructure, { ...settings, instance })
  return { family, kept: [gatewayProblem('InstanceKept', gateway, message)] }
}

/** The same routes come with the same listeners and parameters. */
const sites = new WeakMap<Route[], Site>()
/** A route's status stays as the pass first read it, and must not be held against a record that the pass has written. */
const standings = new WeakMap<Route, Standing>()

export async function assess(
  view: Facts,
  gateway: Gateway,
  gatewayClass: GatewayClass,
  settings: Settings,
): Promise<Assessment> {
  const parsed = parseGateway(gateway)
  if ('rejection' in parsed) {
    const traffic = await readTraffic(view, { gateway, spec: { listeners: [] }, unknown: [] }, {}, settings)
    return { ...parsed, ...traffic, gateway, ignored: [] }
  }

  const { spec, ignored, unknown, misspelt } = parsed
  const allowed = withPermits(settings, view.records)
  const source = { gateway, ref: spec.infrastructure?.parametersRef }
  const [asked, { family, kept }] = await all([
    readParameters(view.kube, gatewayClass, source, allowed),
    familyOf(view, gateway, spec, settings),
  ])
  const parameters = 'code' in asked ? asked : withExposure(gateway, asked)
  const traffic = await readTraffic(
    view,
    { gateway, spec, unknown },
    'proxy' in parameters ? parameters.proxy : {},
    settings,
  )
  const { listeners, routes } = traffic
  const read = { ...traffic, gateway, spec, ignored }
  if (misspelt) return { ...read, rejection: misspelt }
  if ('code' in parameters) return { ...read, rejection: parameters }

  const known = { ...read, parameters }
  const { externalIPs, ...refusal } = readAddresses(gateway, spec)
  if (!externalIPs) return { ...known, ...refusal }
  const obstacle = exposureObstacle(gateway, settings, parameters.proxy)
  if (obstacle) return { ...known, obstacle }
  if (!deservesChildren(view, listeners)) return known
  const blueprint = { family, parameters, externalIPs }
  const siteOf = (served: Route[]) =>
    memoised(sites, served, () => siteFor(listeners, served, parameters.proxy, traffic.front))
  const make = (served: Route[]) => childrenOf(view, { ...blueprint, site: siteOf(served) }, allowed)
  const standingOf = (route: Route) =>
    memoised(standings, route, (): Standing => {
      const served = servedGeneration(route, settings.controllerName, view.records)
      return served === undefined ? 'new' : served === route.object.metadata.generation ? 'serving' : 'edited'
    })
  const outcomeWith = (served: Route[]) => outcomeOf(gateway, withinCapacity(served, standingOf, make))
  const outcome = await outcomeWith(routes)
  if (!outcome.children) return { ...known, ...outcome }
  const staying = routes.filter(({ object }) => !awaitsOnlyPublishers(object))
  const released = staying.length < routes.length ? async () => (await outcomeWith(staying)).children : undefined
  const { permits, lapsed } = permitsFor(gateway, parameters, outcome.children, settings)
  const terminating = await terminatingChild(view, outcome.children.resources)
  return {
    ...known,
    ...outcome,
    released,
    permits,
    withheld: [...lapsed, ...kept, ...unpublished(gateway, settings)],
    terminating,
  }
}
