import { isControlledBy, isTerminating, type Resource } from '../../../contract/index.ts'
import { DAEMON_SET, DEPLOYMENT } from '../../../kube/kinds.ts'
import { addressFrom, KEY_ANNOTATION, objectId } from '../../../kube/object-driver.ts'
import type { Deployment } from '../../../kube/objects.ts'
import { all } from '../../../support/batches.ts'
import { INSTANCE, type Facts, type Family } from './family.ts'

/** The instance in the selector of the workload that we run for this Gateway. A selector cannot be edited. */
export async function runningInstance({ kube, records }: Facts, family: Family): Promise<string | undefined> {
  const { gateway, namespace, name } = family
  const kinds = [DEPLOYMENT, DAEMON_SET]
  const recorded = kinds.filter((kind) => records.get(objectId(kind, namespace, name)))
  const found = await all(
    (recorded.length > 0 ? recorded : kinds).map((it) => kube.get<Deployment>(it, namespace, name)),
  )
  const ours = found.find(
    (live) => live?.metadata.annotations?.[KEY_ANNOTATION] && isControlledBy(live, gateway.metadata.uid),
  )
  return ours?.spec?.selector.matchLabels?.[INSTANCE]
}

/** Says which child is being deleted, and so can be neither repaired nor made again yet. */
export async function terminatingChild({ kube }: Facts, children: Resource[]): Promise<string | undefined> {
  // Asking the records which are ours would have the site rendered again after each of them is written.
  const made = children.map(({ name }) => addressFrom(name))
  // The driver makes the same reads, and reports those that fail.
  const found = await all(
    made.map(({ kind, namespace, name }) => kube.get(kind, namespace, name).catch(() => undefined)),
  )
  const leaving = found.find((live) => live?.metadata.annotations?.[KEY_ANNOTATION] && isTerminating(live))
  if (!leaving) return undefined
  const { name, finalizers = [] } = leaving.metadata
  const waits = finalizers.length > 0 ? `, and waits for ${finalizers.join(', ')}` : ''
  return `The ${leaving.kind} ${name} is being deleted${waits}. It is made again once it is gone`
}
