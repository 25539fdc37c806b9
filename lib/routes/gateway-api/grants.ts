import { dnsLabel } from '../../config/values.ts'
import type { KubeObject, Reader } from '../../contract/index.ts'
import type { Unresolved } from '../model.ts'
import { grantSpec, type GrantSpec, type Reference } from './gateway-schema.ts'
import { GROUP, REFERENCE_GRANT } from './kinds.ts'
import { messageAbout } from './problems.ts'
import { readSpec, type Unread } from './spec.ts'

const covers = (grant: GrantSpec, from: KubeObject, target: Reference): boolean =>
  grant.from.some((it) => it.group === GROUP && it.kind === from.kind && it.namespace === from.metadata.namespace) &&
  grant.to.some(
    (it) => it.group === target.group && it.kind === target.kind && (it.name ?? target.name) === target.name,
  )

/** Asked before the target is read, so that a refusal does not tell whether it exists. */
export async function unlessGranted(
  kube: Reader,
  from: KubeObject,
  target: Reference,
): Promise<Unresolved | undefined> {
  const { namespace } = target
  if (!namespace || namespace === from.metadata.namespace) return undefined
  const grants = dnsLabel.safeParse(namespace).success ? await kube.list<Unread>(REFERENCE_GRANT, { namespace }) : []
  const covering = grants.flatMap((object) => {
    const reading = readSpec(grantSpec, object)
    if (reading.error !== undefined) return []
    const readings = [reading.spec, grantSpec.safeParse(object.spec).data]
    return readings.some((grant) => grant && covers(grant, from, target)) ? [{ object, ...reading }] : []
  })
  // Without a `name` that was misspelt, a grant would cover every object of the kind.
  if (covering.some(({ unknown }) => unknown.length === 0)) return undefined
  const message = [
    `No ReferenceGrant in ${namespace} lets this ${from.kind} use the ${target.kind} ${target.name}`,
    ...covering.map(({ object, unknown }) => `${object.metadata.name} grants nothing, since ${messageAbout(unknown)}`),
  ].join('. ')
  // The catalogue says `missing` too, but a listener's check of clients reports this under another code.
  return { code: 'RefNotPermitted', message, missing: true }
}
