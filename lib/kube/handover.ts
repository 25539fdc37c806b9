import { idOf, KEEP, kept, type Address, type Records, type Resource, type Step, type View } from '../contract/index.ts'
import { unique } from '../support/collections.ts'
import { later } from '../support/upcoming.ts'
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

/** What is deleted once the workloads among these resources are ready: their predecessors, and what only old pods use. */
export function afterRollout(resources: Resource[], records: Records): Step[] {
  const [staying, leaving] = [new Set<string>(), new Set<string>()]
  for (const resource of resources) (resource.spec === KEEP ? leaving : staying).add(idOf(resource))
  const usedBy = (id: string, list: 'needs' | 'formerNeeds') => records.get(id)?.[list] ?? []
  const ids = [
    ...[...leaving].flatMap((id) => [id, ...usedBy(id, 'needs'), ...usedBy(id, 'formerNeeds')]),
    ...[...staying].flatMap((id) => usedBy(id, 'formerNeeds')),
  ]
  return unique(ids)
    .flatMap((id) => (staying.has(id) ? [] : (records.get(id) ?? [])))
    .filter(({ origin, removal }) => origin && removal === 'delete')
    .map((record) => later('delete', record, 'once the new pods are ready'))
}
