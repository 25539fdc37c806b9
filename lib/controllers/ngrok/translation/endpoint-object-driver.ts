import {
  ABSENT,
  apiVersionOf,
  clusterType,
  isTerminating,
  refName,
  requeueAfter,
  type Address,
  type Context,
  type Driver,
  type Item,
  type KubeObject,
  type Observation,
  type Observed,
  type Operation,
  type Outcome,
  type OwnerReference,
  type Reader,
  type Tagged,
  type Typed,
} from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import { KEY_ANNOTATION, ownershipOf } from '../../../kube/object-driver.ts'
import { all, eachAlone } from '../../../support/batches.ts'
import { canonical, digest, isPlainObject, same } from '../../../support/hash.ts'
import { SECOND } from '../../../support/time.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { AGENT, CLOUD } from '../kinds.ts'
import { PROVENANCE_ANNOTATION, provenanceOf, servedHosts, type Provenance } from '../provenance.ts'
import { INGRESSES, objectOf } from '../routing.ts'
import { PREFIXES } from './annotations.ts'

/** An endpoint that an Ingress or a Service calls for, named `Kind/namespace/name`. Its own key publishes it. */
export const ENDPOINT_OBJECT: Typed<EndpointObjectOutputs> = 'ngrok-endpoint-object'

/** `applied` is a hash of the spec as the API server last returned it. */
type EndpointObjectOutputs = { uid?: string; applied?: string }

export const endpointObjectType = clusterType(ENDPOINT_OBJECT, 'route', (resourceName) => {
  const { kind, namespace, name } = endpointAddress(resourceName)
  return { label: kind.kind, object: { kind: kind.kind, namespace, name } }
})

export interface EndpointManifest {
  spec: NonNullable<Endpoint['spec']>
  provenance: Provenance
  /** For a new object. One that the operator made keeps its own, by which the operator would know it again. */
  labels: Record<string, string>
  ownerReferences?: OwnerReference[]
}

/** `null` records the object as it is. */
type Spec = EndpointManifest | null

export const endpointName = ({ kind, namespace, name }: Address): string =>
  refName({ kind: kind.kind, namespace, name })

function endpointAddress(resourceName: string): Address {
  const [kind, namespace, name = ''] = resourceName.split('/')
  return { kind: kind === CLOUD.kind ? CLOUD : AGENT, namespace, name }
}

export const nameOf = ({ kind, metadata: { namespace, name } }: KubeObject): string =>
  refName({ kind, namespace, name })

export const keyOf = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[KEY_ANNOTATION]

/** The operator labels what it generates. Older releases gave a Service's endpoints only an owner. */
export const isTheOperators = (live: KubeObject): boolean =>
  !keyOf(live) &&
  (PREFIXES.some((prefix) => live.metadata.labels?.[`${prefix}controller-name`]) ||
    !!live.metadata.ownerReferences?.some(({ kind, controller }) => controller && kind === SERVICE.kind))

export async function listEndpoints(kube: Reader, namespace?: string): Promise<Endpoint[]> {
  const lists = await all([AGENT, CLOUD].map((kind) => kube.list<Endpoint>(kind, { namespace })))
  return lists.flat().filter((endpoint) => !isTerminating(endpoint))
}

export function conditionOf({ metadata, status }: Endpoint, ...types: string[]) {
  return status?.conditions?.find((it) => types.includes(it.type) && it.observedGeneration === metadata.generation)
}

/** Whether ngrok serves its present spec. It may still wait for a certificate. */
export const isPublished = (live: Endpoint): boolean =>
  conditionOf(live, 'EndpointCreated', 'CloudEndpointCreated')?.status === 'True'

/** A merge patch that leaves nothing but what is wanted. */
function replacing(live: unknown, wanted: unknown): unknown {
  if (!isPlainObject(live) || !isPlainObject(wanted)) return wanted ?? null
  const fields = Object.keys({ ...live, ...wanted })
  return Object.fromEntries(fields.map((field) => [field, replacing(live[field], wanted[field])]))
}

const annotationsFor = ({ provenance }: EndpointManifest, { key }: Context) => ({
  [KEY_ANNOTATION]: key,
  [PROVENANCE_ANNOTATION]: canonical(provenance),
})

/** An internal endpoint is ready at once, so that one which was a host's endpoint lets go of what it forwarded to. */
const describe = (live: Endpoint, applied = digest(live.spec)): Observed<EndpointObjectOutputs> => ({
  outputs: { uid: live.metadata.uid, applied },
  ready: provenanceOf(live)?.internal ?? isPublished(live),
})

/** ngrok sends a pooled cloud endpoint its share until it is deleted there, so the agents that it needs must outlast it. */
function leavingPool(live: Endpoint) {
  const isPooled = !!live.spec && 'poolingEnabled' in live.spec && live.spec.poolingEnabled
  return isPooled ? { ...describe(live), ready: false, inProgress: true, recheckIn: SECOND } : undefined
}

async function observe(
  { name, spec, record, changed }: Item<Spec, EndpointObjectOutputs>,
  context: Context,
): Promise<Observation<EndpointObjectOutputs, Endpoint>> {
  const at = endpointAddress(name)
  const live = await context.kube.get<Endpoint>(at.kind, at.namespace, at.name)
  if (!live) return spec === null ? requeueAfter(0, `${name} has gone`) : ABSENT
  if (isTerminating(live)) {
    if (spec !== undefined) return requeueAfter(5 * SECOND, `${name} is being deleted`)
    const leaving = leavingPool(live)
    return leaving ? { ...leaving, ownership: 'ours', matches: true, live } : ABSENT
  }
  const ownership = ownershipOf(live, context.key, record, spec === undefined ? undefined : isTheOperators)
  if (ownership === 'foreign')
    return { ownership, matches: false, outputs: {}, detail: `${name} exists and is not ours` }
  if (!spec) return { ...describe(live), ownership, matches: true, live }

  const { annotations, ownerReferences } = live.metadata
  const { applied = '' } = record?.outputs ?? {}
  // The CRD of 0.21 drops a field, so the object need not be as it was sent.
  const hasSpec = same(live.spec, spec.spec) || (!changed && applied === digest(live.spec))
  const matches =
    hasSpec &&
    same(annotations, { ...annotations, ...annotationsFor(spec, context) }) &&
    (spec.ownerReferences?.[0]?.uid ?? '') === (spec.ownerReferences ? ownerReferences?.[0]?.uid : '')
  const detail = !keyOf(live) ? 'the operator generated it' : changed ? undefined : 'it was edited'
  return { ...describe(live, hasSpec ? undefined : applied), ownership, matches, detail, live }
}

async function apply(
  operation: Operation<EndpointManifest, EndpointObjectOutputs, Endpoint>,
  context: Context,
): Promise<Outcome<EndpointObjectOutputs>> {
  const { kube } = context
  const at = endpointAddress(operation.name)
  if (operation.action === 'delete') {
    const live = operation.found.live as Endpoint
    await kube.delete(at, live.metadata.uid)
    return leavingPool(live) ?? 'gone'
  }
  const { spec, labels, ownerReferences } = operation.spec
  const metadata = { annotations: annotationsFor(operation.spec, context), ownerReferences }
  if (operation.action === 'create') {
    const type = { apiVersion: apiVersionOf(at.kind), kind: at.kind.kind }
    return describe(await kube.create(at, { ...type, metadata: { ...metadata, name: at.name, labels }, spec }))
  }
  const live = operation.found.live as Endpoint
  const patch = { metadata: { ...metadata, uid: live.metadata.uid }, spec: replacing(live.spec, spec) }
  const patched = await kube.patch<Endpoint>(at, patch)
  return patched ? describe(patched) : 'gone'
}

async function listTagged(_records: unknown, { kube, key }: Context): Promise<Tagged<EndpointObjectOutputs>[]> {
  const { kind, namespace } = objectOf(key)
  if (kind !== SERVICE && key.split('/')[1] !== INGRESSES) return []
  const tagged = (await listEndpoints(kube, kind && namespace)).filter((live) => keyOf(live) === key)
  return tagged.map((live) => {
    const [source] = provenanceOf(live)?.serves ?? []
    const owner = source && { kind: source.kind, namespace: live.metadata.namespace, name: source.name }
    return { name: nameOf(live), outputs: {}, owner, hosts: servedHosts(live) }
  })
}

/**
 * Replaces the whole spec in one write. A server-side apply would leave the operator's fields beside ours, and removing
 * them first would publish the URL without its policy.
 */
export const endpointObjectDriver: Driver<Spec, EndpointObjectOutputs, Endpoint> = {
  ...endpointObjectType,
  observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity),
  // What is only recorded always matches, so it is never written.
  apply: (operations, context) =>
    eachAlone(operations as Parameters<typeof apply>[0][], (operation) => apply(operation, context)),
  listTagged,
}
