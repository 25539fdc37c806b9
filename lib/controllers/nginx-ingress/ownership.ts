import type { Kind, KubeObject, View } from '../../contract/index.ts'
import { objectId, ownershipOf } from '../../kube/object-driver.ts'

/** Helm, or another operator, says that the object is its own. */
export const isManagedElsewhere = ({ metadata }: KubeObject): boolean =>
  !!metadata.ownerReferences?.length || metadata.labels?.['app.kubernetes.io/managed-by'] !== undefined

/** Decides as the object driver will, so that a conflict is known before anything is made. */
export function mayWrite(
  { context, records }: Pick<View, 'context' | 'records'>,
  kind: Kind,
  live: KubeObject,
  adopt: (live: KubeObject) => boolean,
): boolean {
  const record = records.get(objectId(kind, live.metadata.namespace, live.metadata.name))
  return ownershipOf(live, context.key, record, adopt) !== 'foreign'
}
