import {
  changeOfMeaning,
  idOf,
  isControlledBy,
  NO_RECORDS,
  placeOf,
  refTo,
  unsupported,
  type Finding,
  type Kind,
  type KubeObject,
  type Migration,
  type Reader,
  type Seed,
} from '../../contract/index.ts'
import { CONFIG_MAP, DAEMON_SET, DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { keptObject, KEY_ANNOTATION } from '../../kube/object-driver.ts'
import type { Deployment } from '../../kube/objects.ts'
import { idAsParent, refsTo } from '../../routes/gateway-api/attachment.ts'
import type { Gateway } from '../../routes/gateway-api/gateway-schema.ts'
import { BACKEND_TLS_POLICY } from '../../routes/gateway-api/kinds.ts'
import { OptionalKinds } from '../../routes/gateway-api/optional-kinds.ts'
import type { RouteObject } from '../../routes/gateway-api/route-schema.ts'
import { fieldOf, type Unread } from '../../routes/gateway-api/spec.ts'
import { all, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { assess, unhonouredIn, type Assessment } from './assess.ts'
import { Family, INSTANCE } from './children/family.ts'
import { imageOf } from './children/pod.ts'
import { ourClass, ourGateways } from './desired-state.ts'
import { GUARD_POLICIES, IGNORED_KINDS, OPTIONAL_KINDS } from './kinds.ts'
import { GATEWAY_PROBLEMS, gatewayProblem } from './problems.ts'
import type { Settings } from './settings.ts'

/** The problems of a route that come from our limits. The legacy controller reports the others just as we will. */
const OUR_LIMITS = ['InvalidRoute', 'UnknownField', 'BackendNotAService', ...Object.keys(GATEWAY_PROBLEMS)]
const OLDER_VERSIONS = ['v1alpha3', 'v1alpha2']

function findingsOn(assessment: Assessment, settings: Settings): Finding[] {
  const { gateway, listeners, routes, policies, parameters, rejection, obstacle } = assessment
  const unserved = listeners.map(
    ({ name, closed, refusal = closed }) =>
      refusal && { ...refusal, message: `The listener ${name} will not be served: ${refusal.message}` },
  )
  const ofRoutes = routes.flatMap(({ attachments, dropped, unresolved, ignored }) => {
    const problems = [...attachments.flatMap(({ refusal }) => refusal ?? []), ...dropped, ...unresolved]
    const distinct = new Map(problems.map((problem) => [problem.message, problem]))
    return [...[...distinct.values()].filter(({ code }) => OUR_LIMITS.includes(code)), ...ignored]
  })
  const ofGateway = [rejection ?? obstacle, ...unhonouredIn(assessment), ...unserved].filter((problem) => !!problem)
  const { repository } = imageOf(parameters?.proxy ?? {}, settings)
  const message = `The image ${repository} will run as plain nginx, without its agent; remove it from the NginxProxy to use the stock image`
  const ofImage = repository.includes('nginx-gateway-fabric') ? [gatewayProblem('AgentImage', gateway, message)] : []
  const ofPolicies = policies.reports().flatMap(({ problems = [] }) => problems)
  return [
    ...ofGateway.map(unsupported),
    ...ofImage.map(changeOfMeaning),
    ...[...ofRoutes, ...ofPolicies].map(unsupported),
  ]
}

/** Those of a kind that is not supported, or is skipped here. A route counts only if it names one of the Gateways. */
async function unsupportedObjects(kube: Reader, gateways: Gateway[]): Promise<Finding[]> {
  const [optional, parents] = [new OptionalKinds(kube), new Set(gateways.map(idAsParent))]
  const findings = await inParallel([...OPTIONAL_KINDS, ...GUARD_POLICIES, ...IGNORED_KINDS], async (newest) => {
    const versions = unique([newest.version, ...OLDER_VERSIONS]).map((version) => ({ ...newest, version }))
    const served = await all(versions.map((kind) => kube.serves(kind)))
    const kind = versions.find((_, i) => served[i])
    const skipped = kind && (IGNORED_KINDS.includes(newest) ? 'it is not supported' : await optional.whySkipped(newest))
    if (!skipped) return []
    const effect =
      newest === BACKEND_TLS_POLICY ? 'Its backends will answer 500' : `This ${kind.kind} will have no effect`
    return (await kube.list<Unread>(kind))
      .filter((object) => !fieldOf(object, 'parentRefs') || refsTo(parents, object as RouteObject).length > 0)
      .map((object) => gatewayProblem('UnsupportedKind', object, `${effect}, because ${skipped}`))
  })
  return findings.flat().map(unsupported)
}

/** The ConfigMaps and Secrets that a pod of the workload uses. */
function filesOf({ spec }: Deployment): { kind: Kind; name: string }[] {
  const { volumes = [], imagePullSecrets = [] } = spec?.template.spec ?? {}
  return [
    ...volumes.flatMap(({ configMap }) => (configMap?.name ? [{ kind: CONFIG_MAP, name: configMap.name }] : [])),
    ...[...volumes.map(({ secret }) => secret?.secretName), ...imagePullSecrets.map(({ name }) => name)].flatMap(
      (name) => (name ? [{ kind: SECRET, name }] : []),
    ),
  ]
}

/**
 * A pass adopts the objects that it wants by itself. These seeds add what the running pods use and the next will not,
 * such as the agent's configuration, so that it is removed, and only once those pods are gone.
 */
async function inheritance(kube: Reader, gateway: Gateway, settings: Settings): Promise<Omit<Migration, 'patches'>> {
  const family = new Family(gateway, undefined, settings)
  const { namespace, name } = family
  const seed = (kind: Kind, { metadata }: KubeObject, needs?: string[]): Seed => {
    const { spec: _, ...resource } = keptObject(
      { kind, namespace, name: metadata.name },
      { owner: refTo(gateway), needs },
    )
    return { ...resource, key: placeOf(gateway.metadata), outputs: { uid: metadata.uid }, origin: 'created' }
  }
  const result = { findings: [] as Finding[], seeds: [] as Seed[] }
  for (const kind of [DEPLOYMENT, DAEMON_SET]) {
    const live = await kube.get<Deployment>(kind, namespace, name)
    if (!live) continue
    if (!family.mayAdopt(live) && !live.metadata.annotations?.[KEY_ANNOTATION]) {
      const instance = isControlledBy(live, gateway.metadata.uid) && live.metadata.labels?.[INSTANCE]
      const why = instance ? `set nginxGateway.instance to ${instance}` : 'the Gateway is not its owner'
      result.findings.push(
        unsupported(gatewayProblem('WorkloadNotAdopted', live, `This ${kind.kind} is not taken over: ${why}`)),
      )
      continue
    }
    const files = await inParallel(filesOf(live), async (file) => {
      const object = await kube.get(file.kind, namespace, file.name)
      return object && family.mayAdopt(object) ? [seed(file.kind, object)] : []
    })
    const used = new Map(files.flat().map((file) => [idOf(file), file]))
    result.seeds.push(...used.values(), seed(kind, live, [...used.keys()]))
  }
  return result
}

export async function migration(kube: Reader, settings: Settings): Promise<Migration> {
  const [gatewayClass, gateways] = await all([ourClass(kube, settings), ourGateways(kube, settings)])
  if (!gatewayClass) {
    const message = `No GatewayClass ${settings.gatewayClass} names ${settings.controllerName}: check nginxGateway.gatewayClass`
    return {
      findings: [unsupported(gatewayProblem('GatewayClassNotFound', undefined, message))],
      seeds: [],
      patches: [],
    }
  }
  const view = { kube, records: NO_RECORDS }
  const each = await inParallel(gateways, async (gateway) => {
    const { findings, seeds } = await inheritance(kube, gateway, settings)
    return {
      seeds,
      findings: [...findings, ...findingsOn(await assess(view, gateway, gatewayClass, settings), settings)],
    }
  })
  const others = await unsupportedObjects(kube, gateways)
  return {
    findings: [...each.flatMap(({ findings }) => findings), ...others],
    seeds: each.flatMap(({ seeds }) => seeds),
    patches: [],
  }
}
