import type { Kind, KubeObject, View } from '../../contract/index.ts'
import { KEY_ANNOTATION, objectId } from '../../kube/object-driver.ts'

export const isControlledBy = (live: KubeObject, owner: KubeObject): boolean =>
  live.metadata.ownerReferences?.some(({ uid, controller }) => controller && uid === owner.metadata.uid) ?? false

/** Helm, or another operator, says that the object is its own. */
export const isManagedElsewhere = ({ metadata }: KubeObject): boolean =>
  !!metadata.ownerReferences?.length || metadata.labels?.['app.kubernetes.io/managed-by'] !== undefined

/** Answers as the object driver will, so that a conflict is known before anything is made. */
export function mayWrite(
  { context, records }: Pick<View, 'context' | 'records'>,
  kind: Kind,
  live: KubeObject,
  adopt: (live: KubeObject) => boolean,
): boolean {
  const { namespace, name, uid, annotations } = live.metadata
  const mark = annotations?.[KEY_ANNOTATION]
  if (mark !== undefined) return mark === context.key
  return adopt(live) || records.get(objectId(kind, namespace, name))?.outputs.uid === uid
}
