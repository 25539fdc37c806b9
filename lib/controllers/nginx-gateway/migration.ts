import {
  idOf,
  isControlledBy,
  NO_RECORDS,
  placeOf,
  refTo,
  type Kind,
  type KubeObject,
  type Migration,
  type Reader,
  type Seed,
} from '../../contract/index.ts'
import { CONFIG_MAP, DAEMON_SET, DEPLOYMENT, SECRET } from '../../kube/kinds.ts'
import { KEY_ANNOTATION, keptObject } from '../../kube/object-driver.ts'
import type { Deployment } from '../../kube/objects.ts'
import { all, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import type { Gateway } from './api/gateway.ts'
import type { HttpRoute } from './api/route.ts'
import { fieldOf, type Unread } from './api/schema.ts'
import { assess, type Assessment } from './assess.ts'
import { Family } from './children/family.ts'
import { imageOf } from './children/pod.ts'
import { ourClass, ourGateways } from './desire.ts'
import { HTTP_ROUTE, UNSUPPORTED_KINDS } from './kinds.ts'
import { refsTo } from './attachment.ts'
import type { Settings } from './settings.ts'
import { notSupported } from './status/verdicts.ts'

type Findings = Migration['findings']

const OUR_LIMITS = ['UnsupportedValue', 'ConfigurationTooLarge']
const OLDER_VERSIONS = ['v1alpha3', 'v1alpha2']

const found = (
  kind: 'unsupported' | 'meaning',
  object: KubeObject,
  messages: (string | false | undefined)[],
): Findings => unique(messages).flatMap((message) => (message ? [{ kind, object: refTo(object), message }] : []))

function findingsOn(assessment: Assessment, settings: Settings): Findings {
  const { gateway, listeners, routes, parameters, children, rejection, obstacle } = assessment
  const ignored = [...assessment.ignored, ...(parameters?.ignored ?? [])]
  const { repository } = imageOf(parameters?.proxy ?? {}, settings)
  return [
    ...found('unsupported', gateway, [
      (rejection ?? obstacle)?.message,
      ignored.length > 0 && notSupported(ignored),
      ...[...(parameters?.refusals ?? []), ...(children?.refusals ?? [])].map(
        (refusal) => `In its NginxProxy, ${refusal}`,
      ),
      ...listeners.map(({ name, refusal }) => refusal && `The listener ${name} will not be served: ${refusal.message}`),
    ]),
    ...found('meaning', gateway, [
      repository.includes('nginx-gateway-fabric') &&
        `The image ${repository} will run as plain nginx, without its agent; remove it from the NginxProxy to use the stock image`,
    ]),
    ...routes.flatMap(({ object, attachments, dropped, unresolved, ignored: fields }) =>
      found('unsupported', object, [
        ...attachments.map(({ refusal }) => refusal && OUR_LIMITS.includes(refusal.reason) && refusal.message),
        ...dropped,
        ...unresolved.map(
          ({ reason, message }) => reason !== 'BackendNotFound' && reason !== 'RefNotPermitted' && message,
        ),
        fields.length > 0 && notSupported(fields),
      ]),
    ),
  ]
}

/** Policies are listed wherever they are; a route only if it names one of the Gateways. */
async function unsupportedObjects(kube: Reader, keys: string[]): Promise<Findings> {
  const findings = await inParallel(UNSUPPORTED_KINDS, async (newest) => {
    const versions = unique([newest.version, ...OLDER_VERSIONS]).map((version) => ({ ...newest, version }))
    const served = await all(versions.map((kind) => kube.serves(kind)))
    const kind = versions.find((_, i) => served[i])
    return (kind ? await kube.list<Unread>(kind) : [])
      .filter(
        (object) => !fieldOf(object, 'parentRefs') || keys.some((key) => refsTo(key, object as HttpRoute).length > 0),
      )
      .flatMap((object) => found('unsupported', object, [`${newest.kind} is not supported, and will have no effect`]))
  })
  return findings.flat()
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
  const result = { findings: [] as Findings, seeds: [] as Seed[] }
  for (const kind of [DEPLOYMENT, DAEMON_SET]) {
    const live = await kube.get<Deployment>(kind, namespace, name)
    if (!live) continue
    if (!family.mayAdopt(live) && !live.metadata.annotations?.[KEY_ANNOTATION]) {
      const instance =
        isControlledBy(live, gateway.metadata.uid) && live.metadata.labels?.['app.kubernetes.io/instance']
      const why = instance ? `set nginxGateway.instance to ${instance}` : 'the Gateway is not its owner'
      result.findings.push(...found('unsupported', live, [`This ${kind.kind} is not taken over: ${why}`]))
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
  const [gatewayClass, gateways, routes] = await all([
    ourClass(kube, settings),
    ourGateways(kube, settings),
    kube.list<HttpRoute>(HTTP_ROUTE),
  ])
  if (!gatewayClass) {
    const message = `No GatewayClass ${settings.gatewayClass} names ${settings.controllerName}: check nginxGateway.gatewayClass`
    return { findings: [{ kind: 'unsupported', message }], seeds: [], patches: [] }
  }
  const view = { kube, records: NO_RECORDS }
  const each = await inParallel(gateways, async (gateway) => {
    const { findings, seeds } = await inheritance(kube, gateway, settings)
    return {
      seeds,
      findings: [...findings, ...findingsOn(await assess(view, gateway, gatewayClass, routes, settings), settings)],
    }
  })
  const unsupported = await unsupportedObjects(
    kube,
    gateways.map(({ metadata }) => placeOf(metadata)),
  )
  return {
    findings: [...each.flatMap(({ findings }) => findings), ...unsupported],
    seeds: each.flatMap(({ seeds }) => seeds),
    patches: [],
  }
}
