import {
  ABSENT,
  isTerminating,
  type Address,
  type Context,
  type Driver,
  type Item,
  type Observation,
} from '../../contract/index.ts'
import { sparingOrphans } from '../../kube/children.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { addressFrom, objectDriver } from '../../kube/object-driver.ts'
import { permitDriver } from '../../kube/permits.ts'
import { eachAlone } from '../../support/batches.ts'
import { certificateAddress, certificateDriver } from './certificate.ts'
import { configKeysDriver } from './children.ts'
import { ingressClassDriver } from './ingress-class.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'
import type { Settings } from './settings.ts'
import { subjectsDriver, usersDriver } from './subjects.ts'

/** A namespace that is being deleted takes our Role with it, and one that is no longer honoured may have lost it. */
async function isOutOfReach({ namespace }: Address, { kube }: Context, { namespaces }: Settings): Promise<boolean> {
  if (!namespace) return false
  if (!namespaces.includes(namespace)) return true
  const live = await kube.get(NAMESPACE, undefined, namespace)
  return !live || isTerminating(live)
}

/** Makes a driver forget, instead of delete, the children that it must leave to the cluster. */
function lettingGo(driver: Driver, addressOf: (name: string) => Address, settings: Settings): Driver {
  async function observe(item: Item<unknown>, context: Context): Promise<Observation> {
    if (item.spec === undefined && (await isOutOfReach(addressOf(item.name), context, settings))) return ABSENT
    const [seen] = (await driver.observe([item], context)) as [Observation]
    return seen
  }
  return { ...driver, observe: (items, context) => eachAlone(items, (item) => observe(item, context), Infinity) }
}

export const driversFor = (settings: Settings): Driver[] => [
  lettingGo(sparingOrphans(objectDriver, NGINX_INGRESS_CONTROLLER), addressFrom, settings),
  lettingGo(sparingOrphans(certificateDriver, NGINX_INGRESS_CONTROLLER), certificateAddress, settings),
  configKeysDriver,
  ingressClassDriver,
  permitDriver,
  subjectsDriver(settings),
  usersDriver(settings),
]
