import {
  ABSENT,
  Failure,
  isTerminating,
  type Address,
  type Context,
  type Driver,
  type Item,
  type KubeObject,
  type Observation,
} from '../../contract/index.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { addressFrom, objectDriver } from '../../kube/object-driver.ts'
import { eachAlone } from '../../support/batches.ts'
import { certificateAddress, certificateDriver } from './certificate.ts'
import { configKeysDriver } from './children.ts'
import { subjectsDriver, usersDriver } from './grants.ts'
import { ingressClassDriver } from './ingress-class.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'
import type { Settings } from './settings.ts'

/** A namespace that is being deleted takes our Role with it, and one that is no longer honoured may have lost it. */
async function isOutOfReach({ namespace }: Address, { kube }: Context, { namespaces }: Settings): Promise<boolean> {
  if (!namespace) return false
  if (!namespaces.includes(namespace)) return true
  const live = await kube.get(NAMESPACE, undefined, namespace)
  return !live || isTerminating(live)
}

/** `kubectl delete --cascade=orphan` marks the owner first, and then takes the references off its children. */
async function isOrphaned(child: KubeObject, { kube }: Context): Promise<boolean> {
  const { namespace, name, ownerReferences } = child.metadata
  const owner = await kube.get(NGINX_INGRESS_CONTROLLER, namespace, name)
  if (owner && !isTerminating(owner)) return false
  return !ownerReferences?.length || !!owner?.metadata.finalizers?.includes('orphan')
}

/** Makes a driver forget, instead of delete, the children that it must leave to the cluster. */
function lettingGo(driver: Driver, addressOf: (name: string) => Address, settings: Settings): Driver {
  async function observe(item: Item<unknown>, context: Context): Promise<Observation> {
    const leaving = item.spec === undefined
    if (leaving && (await isOutOfReach(addressOf(item.name), context, settings))) return ABSENT
    const [seen] = (await driver.observe([item], context)) as [Observation<KubeObject>]
    if (!leaving || seen instanceof Failure || 'absent' in seen || !seen.live) return seen
    return (await isOrphaned(seen.live, context)) ? ABSENT : seen
  }
  return { ...driver, observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity) }
}

export const driversFor = (settings: Settings): Driver[] => [
  lettingGo(objectDriver, addressFrom, settings),
  lettingGo(certificateDriver, certificateAddress, settings),
  configKeysDriver,
  ingressClassDriver,
  subjectsDriver(settings),
  usersDriver(settings),
]
