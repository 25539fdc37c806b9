import {
  addressOf,
  clusterType,
  placeFrom,
  placeOf,
  refTo,
  type Context,
  type Driver,
  type KubeObject,
  type Problem,
  type Reader,
  type Resource,
} from '../../contract/index.ts'
import { asRecorded } from '../../kube/permits.ts'
import { all, eachAlone } from '../../support/batches.ts'
import { oldestFirst } from '../../support/conditions.ts'
import { corrected, type Misfit } from '../../support/fields.ts'
import { routeProblem, unsupportedFields } from '../problems.ts'
import { admits, lacksNamespace, idAsParent, parentId } from './attachment.ts'
import { gatewayRef, listenerSetSpec, type GatewaySpec, type ListenerSet, type ListenerSpec } from './gateway-schema.ts'
import { LISTENER_SET } from './kinds.ts'
import { isInListener } from './listeners.ts'
import type { OptionalKinds } from './optional-kinds.ts'
import { unknownFields } from './problems.ts'
import { fieldOf, readSpec } from './spec.ts'

export interface ParsedSet {
  object: ListenerSet
  /** Empty when it is refused. */
  specs: ListenerSpec[]
  unknown: Misfit[]
  ignored: Problem[]
  refusal?: Problem
}

/** The `parentId` of the Gateway that it names. The rest of it may be invalid. */
export function parentOfSet(set: ListenerSet): string | undefined {
  const given = fieldOf({ ...set, spec: corrected(listenerSetSpec, set.spec) }, 'parentRef')
  const ref = gatewayRef.safeParse(given).data
  return ref && parentId({ ...ref, namespace: ref.namespace ?? set.metadata.namespace })
}

export function parseListenerSet(object: ListenerSet): ParsedSet {
  const reading = readSpec(listenerSetSpec, object)
  const refused = (refusal: Problem) => ({ object, specs: [], unknown: [], ignored: [], refusal })
  if (reading.error !== undefined)
    return refused(routeProblem('InvalidListenerSet', object, reading.error, { field: reading.field }))
  const { spec, unknown, ignored } = reading
  const misspelt = unknownFields(
    object,
    unknown.filter((misfit) => !isInListener(misfit)),
  )
  if (misspelt) return refused({ ...misspelt, reason: 'Invalid' })
  return { object, specs: spec.listeners, unknown, ignored: unsupportedFields(object, ignored) }
}

/** Those that name the Gateway, oldest first. */
export async function readListenerSets(
  kube: Reader,
  optional: OptionalKinds,
  gateway: KubeObject,
  allowed: GatewaySpec['allowedListeners'],
): Promise<ParsedSet[]> {
  const id = idAsParent(gateway)
  const where = (set: KubeObject) => parentOfSet(set as ListenerSet) === id
  const objects = await optional.list<ListenerSet>(LISTENER_SET, { where })
  return all(
    objects.sort(oldestFirst).map(async (object) => {
      const { namespace = '' } = object.metadata
      if (allowed?.namespaces && (await admits(kube, allowed.namespaces, gateway.metadata.namespace, namespace)))
        return parseListenerSet(object)
      const message = `The Gateway ${placeOf(gateway.metadata)} allows no ListenerSet from the namespace ${namespace}`
      const missing = await lacksNamespace(kube, [allowed?.namespaces], object)
      const refusal = routeProblem('ListenerSetNotAllowed', object, message, { field: 'spec.parentRef', missing })
      return { object, specs: [], unknown: [], ignored: [], refusal }
    }),
  )
}

export const listenerSetType = clusterType('listener-set', 'route', (name) => ({
  label: 'Listeners',
  object: { kind: LISTENER_SET.kind, ...placeFrom(name) },
}))

/** Remembers that a Gateway reports on a ListenerSet, so that the report is taken back when the two part. */
export const listenerSetResource = (gateway: KubeObject, { metadata }: ListenerSet): Resource => ({
  type: listenerSetType.type,
  name: placeOf(metadata),
  owner: refTo(gateway),
  spec: {},
  removal: 'delete',
})

async function clearStatus(place: string, { kube }: Context): Promise<'gone'> {
  const { namespace, name } = placeFrom(place)
  const set = await kube.get(LISTENER_SET, namespace, name)
  if (set) await kube.patch(addressOf(LISTENER_SET, set), { status: { conditions: null, listeners: null } }, 'status')
  return 'gone'
}

export const listenerSetDriver: Driver = {
  ...listenerSetType,
  observe: asRecorded,
  apply: (operations, context) =>
    eachAlone(operations, async ({ action, name }) =>
      action === 'delete' ? clearStatus(name, context) : { outputs: {} },
    ),
}
