import {
  ABSENT,
  apiVersionOf,
  clusterType,
  foreign,
  idOf,
  isTerminating,
  KEEP,
  requeueAfter,
  type Address,
  type Context,
  type Driver,
  type Found,
  type Item,
  type Kind,
  type KubeObject,
  type Metadata,
  type Observation,
  type Observed,
  type Operation,
  type Outcome,
  type Outputs,
  type Resource,
  type ResourceRecord,
  type Typed,
} from '../contract/index.ts'
import { eachAlone } from '../support/batches.ts'
import { digest } from '../support/hash.ts'
import { SECOND } from '../support/time.ts'
import { allow } from './access.ts'
import { hasCause } from './api.ts'
import { portsPatch } from './lists.ts'
import { project } from './projection.ts'

/** `applied` is a hash of our fields as the server last returned them. `ObjectOptions.outputs` may add more. */
export type ObjectOutputs = Outputs & { uid?: string; applied?: string }

export const OBJECT: Typed<ObjectOutputs> = 'object'

export const objectType = clusterType(OBJECT, 'workload', (resourceName) => {
  const { kind, namespace, name } = addressFrom(resourceName)
  return { label: kind.kind, object: { kind: kind.kind, namespace, name } }
})

/** The owner tag of an object. Its value is the key that keeps it. */
export const KEY_ANNOTATION = 'gatehouse.dev/key'

/** The notes of an object that we may lose the rights to. It is then left to its owner's garbage collection. */
export const UNDER_OPTIONAL_RIGHTS = { optional: true }

export interface Manifest {
  metadata: Metadata
  [field: string]: unknown
}

export interface ObjectOptions {
  /** Whether an object of this name that lacks our owner tag may be taken over. By default it is a conflict. */
  adopt?: (live: KubeObject) => boolean
  /** On taking it over, remove what the controller that made it set and the manifest does not. */
  inherit?: boolean
  ready?: (live: KubeObject) => boolean
  /** Facts about the live object to keep in the record. */
  outputs?: (live: KubeObject) => Outputs
  /** Created when it is missing; one that exists is left as it is, whoever made it. */
  createOnly?: boolean
  /** Whether the live object has to be deleted and made again, because an immutable field differs. */
  replace?: (live: KubeObject) => boolean
  /** A merge patch that removes what others have left in it. Unless it is urgent, it waits for the next update. */
  prune?: (live: KubeObject) => { patch: object; urgent: boolean } | undefined
}

interface ObjectSpec extends ObjectOptions {
  manifest: Manifest
}

type Placement = Partial<Pick<Resource, 'owner' | 'needs' | 'removal' | 'hosts' | 'notes'>>

/** Holds everything needed to find the object again: `apps/v1/Deployment/deployments/<namespace>/<name>`. */
export const objectName = ({ kind, namespace, name }: Address): string =>
  [kind.group || 'core', kind.version, kind.kind, kind.resource, namespace ?? '', name].join('/')

export function addressFrom(resourceName: string): Address {
  const [group = '', version = '', kind = '', resource = '', namespace = '', name = ''] = resourceName.split('/')
  const of = { group: group === 'core' ? '' : group, version, kind, resource, namespaced: namespace !== '' }
  return { kind: of, namespace: namespace || undefined, name }
}

export const objectId = (kind: Kind, namespace: string | undefined, name: string): string =>
  idOf({ type: OBJECT, name: objectName({ kind, namespace, name }) })

export type ResourceOptions = ObjectOptions & Placement

/** A whole object in the cluster, applied server-side. */
export function objectResource(kind: Kind, manifest: Manifest, options: ResourceOptions = {}): Resource {
  const { owner, needs, removal = 'delete', hosts, notes, ...behaviour } = options
  const spec: ObjectSpec = { ...behaviour, manifest: { apiVersion: apiVersionOf(kind), kind: kind.kind, ...manifest } }
  return { type: OBJECT, name: objectName({ kind, ...manifest.metadata }), spec, owner, needs, removal, hosts, notes }
}

/** Holds on to an object whose content cannot be worked out at the moment. */
export const keptObject = (at: Address, placement: Placement = {}): Resource => ({
  removal: 'delete',
  ...placement,
  type: OBJECT,
  name: objectName(at),
  spec: KEEP,
})

/** Another key's owner tag always wins. An object with none is ours if we recorded it: an edit may have stripped it. */
export function ownershipOf(
  live: KubeObject,
  key: string,
  record: ResourceRecord | undefined,
  adopt?: (live: KubeObject) => boolean,
): Found['ownership'] {
  const tag = live.metadata.annotations?.[KEY_ANNOTATION]
  if (tag !== undefined) return tag === key ? 'ours' : 'foreign'
  if (record?.outputs.uid === live.metadata.uid) return 'ours'
  return adopt?.(live) ? 'adoptable' : 'foreign'
}

function tagged({ manifest }: ObjectSpec, { key }: Context, uid?: string): Manifest {
  const annotations = { ...manifest.metadata.annotations, [KEY_ANNOTATION]: key }
  return { ...manifest, metadata: { ...manifest.metadata, annotations, ...(uid && { uid }) } }
}

const fingerprint = (live: KubeObject, spec: ObjectSpec, context: Context): string =>
  digest(project(live, tagged(spec, context)))

function describe(live: KubeObject, spec: ObjectSpec, applied: string | undefined): Observed<ObjectOutputs> {
  return { outputs: { ...spec.outputs?.(live), uid: live.metadata.uid, applied }, ready: spec.ready?.(live) ?? true }
}

const stillTerminating = ({ kind, metadata: { name, finalizers = [] } }: KubeObject): string =>
  `${kind} ${name} is being deleted${finalizers.length > 0 ? `, and waits for ${finalizers.join(', ')}` : ''}`

async function observe(
  { name, spec, record, changed }: Item<ObjectSpec, ObjectOutputs>,
  context: Context,
): Promise<Observation<ObjectOutputs, KubeObject>> {
  const at = addressFrom(name)
  const mayBeOutOfReach = !spec && record?.notes?.optional
  if (mayBeOutOfReach && !(await context.kube.may([allow(['delete'], at.kind)], at.namespace))) return ABSENT
  const live = await context.kube.get(at.kind, at.namespace, at.name)
  if (!live) return ABSENT
  if (isTerminating(live)) return spec ? requeueAfter(5 * SECOND, stillTerminating(live)) : ABSENT

  const ownership = ownershipOf(live, context.key, record, spec?.adopt)
  if (spec?.createOnly) {
    return {
      ownership: ownership === 'ours' ? 'ours' : 'adoptable',
      matches: true,
      outputs: { ...spec.outputs?.(live) },
      live,
    }
  }
  if (ownership === 'foreign') {
    const where = at.namespace ? `${at.namespace}/${at.name}` : at.name
    return foreign(`${live.kind} ${where} exists and is not ours`)
  }
  if (!spec) return { ownership: 'ours', matches: false, outputs: record?.outputs ?? {}, live }
  const applied = record?.outputs.applied
  const isCluttered = !!spec.prune?.(live)?.urgent
  const matches = !changed && !isCluttered && applied === fingerprint(live, spec, context)
  const detail = changed ? undefined : isCluttered ? 'it holds what is no longer needed' : 'it was edited'
  return { ...describe(live, spec, applied), ownership, matches, detail, live }
}

async function update(at: Address, spec: ObjectSpec, live: KubeObject, context: Context): Promise<KubeObject> {
  const { kube } = context
  if (spec.replace?.(live)) {
    await kube.delete(at, live.metadata.uid)
    return kube.apply(at, tagged(spec, context))
  }
  if (spec.inherit && !live.metadata.annotations?.[KEY_ANNOTATION]) await kube.inherit(at)
  const pruning = spec.prune?.(live)
  if (pruning) await kube.patch(at, { ...pruning.patch, metadata: { uid: live.metadata.uid } })
  const manifest = tagged(spec, context, live.metadata.uid)
  try {
    return await kube.apply(at, manifest, { force: true })
  } catch (error) {
    if (!hasCause(error, 'FieldValueDuplicate')) throw error
    // A port is known by its number, so applying one that someone has renumbered would add its name a second time.
    const latest = (await kube.get(at.kind, at.namespace, at.name)) ?? live
    const patch = portsPatch(latest, manifest)
    if (!patch) throw error
    await kube.patch(at, { ...patch, metadata: { resourceVersion: latest.metadata.resourceVersion } })
    return kube.apply(at, manifest, { force: true })
  }
}

async function apply(
  operation: Operation<ObjectSpec, ObjectOutputs, KubeObject>,
  context: Context,
): Promise<Outcome<ObjectOutputs>> {
  const at = addressFrom(operation.name)
  const live = operation.action === 'create' ? undefined : operation.found.live
  if (operation.action === 'delete') {
    if (live) await context.kube.delete(at, live.metadata.uid)
    return 'gone'
  }
  const { spec } = operation
  const applied = live ? await update(at, spec, live, context) : await context.kube.apply(at, tagged(spec, context))
  return describe(applied, spec, fingerprint(applied, spec, context))
}

export const objectDriver: Driver<ObjectSpec, ObjectOutputs, KubeObject> = {
  ...objectType,
  observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity),
  apply: (operations, context) => eachAlone(operations, (operation) => apply(operation, context)),
}
