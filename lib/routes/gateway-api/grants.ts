import { dnsLabel } from '../../config/values.ts'
import type { KubeObject, Reader } from '../../contract/index.ts'
import type { Unresolved } from '../model.ts'
import { grantSpec, type Reference } from './gateway-schema.ts'
import { GROUP, REFERENCE_GRANT } from './kinds.ts'
import type { Unread } from './spec.ts'

/** Asked before the target is read, so that a refusal does not tell whether it exists. */
export async function unlessGranted(
  kube: Reader,
  from: KubeObject,
  target: Reference,
): Promise<Unresolved | undefined> {
  const { namespace } = target
  if (!namespace || namespace === from.metadata.namespace) return undefined
  const grants = dnsLabel.safeParse(namespace).success ? await kube.list<Unread>(REFERENCE_GRANT, { namespace }) : []
  const granted = grants.some(({ spec }) => {
    const grant = grantSpec.safeParse(spec).data
    return (
      grant?.from.some(
        (it) => it.group === GROUP && it.kind === from.kind && it.namespace === from.metadata.namespace,
      ) &&
      grant.to.some(
        (it) => it.group === target.group && it.kind === target.kind && (it.name ?? target.name) === target.name,
      )
    )
  })
  if (granted) return undefined
  const message = `No ReferenceGrant in ${namespace} lets this ${from.kind} use the ${target.kind} ${target.name}`
  return { code: 'RefNotPermitted', message }
}
