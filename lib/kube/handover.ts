import { kept, type Address, type Resource, type View } from '../contract/index.ts'
import { DAEMON_SET, DEPLOYMENT } from './kinds.ts'
import { objectId } from './object-driver.ts'
import type { Workload } from './objects.ts'

/** After a switch between Deployment and DaemonSet, keeps the former workload until the one at this address is ready. */
export async function predecessor(
  { kube, records }: Pick<View, 'kube' | 'records'>,
  { kind, namespace, name }: Address,
): Promise<Resource[]> {
  const formerKind = kind === DEPLOYMENT ? DAEMON_SET : DEPLOYMENT
  const former = records.get(objectId(formerKind, namespace, name))
  if (!former) return []
  const successor = records.get(objectId(kind, namespace, name))
  if (successor?.state !== 'active' || successor.failure) return [kept(former)]
  if (successor.readyAt !== undefined) return []
  // One that no workload controller has ever seen has no pods to keep.
  const live = await kube.get<Workload>(formerKind, namespace, name)
  return live?.status?.observedGeneration ? [kept(former)] : []
}
