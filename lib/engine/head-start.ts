// A key that lists thousands of objects takes a while to learn what it desires. When it was woken for one of them, the
// waiting overlaps: the cloud is asked about that object's new resources while the list is still on its way. Only the
// full answer decides what is done, so a wrong guess here costs a read and nothing else.
import type { Kind, KubeObject, Reader } from '../contract/index.ts'
import { pathOf, tidy } from '../kube/api.ts'
import { readAgain } from '../kube/reads.ts'
import type { Work } from '../state/work.ts'
import { viewFor, type Scope } from './context.ts'
import { addFinalizers } from './finalizers.ts'
import type { Observations } from './observations.ts'
import type { Pass } from './pass.ts'
import { isBurst } from './schedule.ts'
import { wantsOf } from './want.ts'

/** The object that a key was woken for. */
export interface Lead {
  kind: Kind
  object: Promise<KubeObject | undefined>
}

export interface HeadStart {
  finalizing: Promise<void>
  looking: Promise<void>
}

const NONE: HeadStart = { finalizing: Promise.resolve(), looking: Promise.resolve() }

/** Starts to read the object, and whatever the last pass read. It may run before the cluster's standing is known. */
export function readAhead({ target, snapshot }: Scope, work: Work): Lead | undefined {
  const [resource, namespace, name] = work.about?.split('/') ?? []
  const kind = target.controller.headStart
  // Only a pass that was allowed to act, and ran to its end, leaves stamps.
  if (!kind || kind.resource !== resource || !name || !work.marks || isBurst(work) || !work.stamps) return undefined
  const object = target.api.request<KubeObject>({ path: pathOf(kind, namespace, name) }).then(
    (live) => tidy(kind, live),
    () => undefined,
  )
  readAgain(snapshot, work.reads ?? [], target.module.routing.watches)
  return { kind, object }
}

/** Asks the controller what it would desire if the lead were the only object of its kind, and begins on that. */
export async function headStart(pass: Pass, lead: Lead | undefined, observations: Observations): Promise<HeadStart> {
  const object = await lead?.object
  if (!lead || !object || pass.scope.dry) return NONE
  const { scope, key, context, ledger } = pass
  const kube: Reader = {
    get: (...at) => context.kube.get(...at),
    serves: (...what) => context.kube.serves(...what),
    list: <T extends KubeObject>(kind: Kind, options?: object) =>
      kind === lead.kind ? Promise.resolve([object as T]) : context.kube.list<T>(kind, options),
  }
  const view = { ...viewFor(scope, key, context, ledger), kube }
  const desired = await scope.target.controller.desire(key.name, view).catch(() => undefined)
  if (!desired) return NONE

  const wants = [...wantsOf(desired.resources).values()].filter(
    ({ hash, resource }) => hash !== undefined && !resource.sharing && pass.driver(resource.type).account,
  )
  await ledger.read(wants.map(({ id }) => id))
  // What has a record may be shared with other objects, and only seem to have changed.
  const looking = observations.lookAt(wants.filter(({ id }) => !ledger.get(id)))
  return { looking, finalizing: addFinalizers(pass, desired.subjects ?? []) }
}
