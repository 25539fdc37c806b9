import {
  ABSENT,
  controlledBy,
  Failure,
  isControlledBy,
  isTerminating,
  refTo,
  type Context,
  type Driver,
  type Item,
  type Kind,
  type KubeObject,
  type ObjectRef,
  type Observation,
  type Outputs,
  type Resource,
} from '../contract/index.ts'
import { eachAlone } from '../support/batches.ts'
import { objectResource, type Manifest, type ResourceOptions } from './object-driver.ts'

/** An object that `owner` controls. One that an earlier controller made for the same owner is taken over. */
export function childResource(
  owner: KubeObject,
  kind: Kind,
  manifest: Manifest,
  options: ResourceOptions = {},
): Resource {
  const metadata = { ...manifest.metadata, ownerReferences: [controlledBy(owner)] }
  const adopt = (live: KubeObject) => isControlledBy(live, owner.metadata.uid)
  return objectResource(kind, { ...manifest, metadata }, { owner: refTo(owner), adopt, inherit: true, ...options })
}

/** `kubectl delete --cascade=orphan` marks the owner first, and then takes the references off its children. */
async function isOrphaned(
  child: KubeObject,
  kind: Kind,
  { namespace, name }: ObjectRef,
  { kube }: Context,
): Promise<boolean> {
  const owner = await kube.get(kind, namespace, name)
  if (owner && !isTerminating(owner)) return false
  return !child.metadata.ownerReferences?.length || !!owner?.metadata.finalizers?.includes('orphan')
}

/** For objects that have an owner reference to this kind: makes a driver forget, instead of delete, an orphaned one. */
export function sparingOrphans<Spec, O extends Outputs, Live extends KubeObject>(
  driver: Driver<Spec, O, Live>,
  ownerKind: Kind,
): Driver<Spec, O, Live> {
  async function observe(item: Item<Spec, O>, context: Context): Promise<Observation<O, Live>> {
    const [seen] = (await driver.observe([item], context)) as [Observation<O, Live>]
    const owner = item.spec === undefined ? item.record?.owner : undefined
    if (!owner || seen instanceof Failure || 'absent' in seen || !seen.live) return seen
    return (await isOrphaned(seen.live, ownerKind, owner, context)) ? ABSENT : seen
  }
  return { ...driver, observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity) }
}
