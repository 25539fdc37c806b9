// All the listeners that a Gateway serves: its own, and then those of its ListenerSets.
import type { KubeObject, Reader } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { groupBy, unique } from '../../support/collections.ts'
import type { Misfit } from '../../support/fields.ts'
import { idAsParent, type Parents } from './attachment.ts'
import type { GatewaySpec } from './gateway-schema.ts'
import { withCertificates } from './gateway-tls.ts'
import { HTTP_ROUTE } from './kinds.ts'
import { readListenerSets, type ParsedSet } from './listener-sets.ts'
import { isAboutTls, kindsFor, parseListeners, type Listener } from './listeners.ts'
import type { OptionalKinds } from './optional-kinds.ts'

export interface MergedListeners {
  listeners: Listener[]
  sets: ParsedSet[]
  parents: Parents
}

export interface ListenerSource {
  gateway: KubeObject
  spec: Pick<GatewaySpec, 'listeners' | 'allowedListeners' | 'tls'>
  unknown: Misfit[]
  readinessPort?: number
}

function withParents(gateway: KubeObject, sets: ParsedSet[], listeners: Listener[]): MergedListeners {
  const byOwner = groupBy(listeners, ({ owner }) => owner)
  const owners = [gateway, ...sets.map(({ object }) => object)]
  return { listeners, sets, parents: new Map(owners.map((owner) => [idAsParent(owner), byOwner.get(owner) ?? []])) }
}

/** It reads no Secret, so they have no certificates. */
export async function mergeListeners(
  kube: Reader,
  optional: OptionalKinds,
  { gateway, spec, unknown, readinessPort }: ListenerSource,
): Promise<MergedListeners> {
  const sets = await readListenerSets(kube, optional, gateway, spec.allowedListeners)
  const owners = [{ object: gateway, specs: spec.listeners, unknown }, ...sets]
  const kinds = unique(owners.flatMap(({ specs }) => specs.flatMap(kindsFor))).filter((kind) => kind !== HTTP_ROUTE)
  const reasons = await all(kinds.map(async (kind) => [kind.kind, await optional.whySkipped(kind)] as const))
  const skipped = new Map(reasons.flatMap(([kind, why]) => (why ? [[kind, why] as const] : [])))
  const aboutTls = unknown.filter(isAboutTls)

  const parsed: Listener[] = []
  const earlier: Listener[] = []
  for (const owner of owners) {
    const own = parseListeners(owner.object, owner.specs, owner.unknown, { readinessPort, skipped, aboutTls, earlier })
    parsed.push(...own)
    // A hostname that the Gateway's own listeners contest is not free for a tenant to take.
    earlier.push(...own.filter(({ refusal, conflict }) => !refusal && (!conflict || owner.object === gateway)))
  }
  return withParents(gateway, sets, parsed)
}

export async function readListeners(
  kube: Reader,
  optional: OptionalKinds,
  source: ListenerSource,
): Promise<MergedListeners> {
  const { gateway, spec, unknown } = source
  const { sets, listeners } = await mergeListeners(kube, optional, source)
  // A mere guess at `spec.tls` has closed the HTTPS listeners, and is not followed.
  const tls = unknown.some(isAboutTls) ? undefined : spec.tls
  return withParents(gateway, sets, await withCertificates(kube, gateway, tls, listeners))
}
