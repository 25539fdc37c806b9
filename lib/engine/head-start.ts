// A key that lists thousands of objects takes a while to learn what it desires. When it was woken for one of them, the
// waiting overlaps: while the list is on its way, that object gets its finalizer and the cloud is asked about its new
// resources. The guess reads the cluster apart from the pass, so nothing that the pass decides rests on it.
import type { Desired, Kind, KubeObject, ListOptions, Reader } from '../contract/index.ts'
import type { Work } from '../state/work.ts'
import { contextFor, openScope, viewFor, type Scope } from './context.ts'
import { addFinalizers } from './finalizers.ts'
import { Ledger } from './ledger.ts'
import type { Observations } from './observations.ts'
import { Pass } from './pass.ts'
import { isBurst } from './schedule.ts'
import type { Loaded } from './summary.ts'
import { wantsOf } from './want.ts'

/** What the controller would desire if the object that woke it were the only one of its kind. It never rejects. */
export type Guess = Promise<Desired | undefined>

export interface HeadStart {
  /** The UIDs of the objects that have got their finalizer, whatever the list says. */
  finalized: Promise<string[]>
  looking?: Promise<void>
}

async function desireWith(scope: Scope, { key }: Work, only: Parameters<Reader['get']>, loading: Promise<Loaded>) {
  // Past its deadline, a scope can read the cluster and do nothing else.
  const apart = openScope(scope.runtime, scope.target, { startedAt: scope.startedAt, deadline: 0 })
  const context = contextFor(apart, key)
  const kube: Reader = {
    get: (...at) => context.kube.get(...at),
    serves: (...what) => context.kube.serves(...what),
    async list<T extends KubeObject>(kind: Kind, options?: ListOptions) {
      if (kind !== only[0]) return context.kube.list<T>(kind, options)
      const object = await context.kube.get<T>(...only)
      return object ? [object] : []
    },
  }
  const view = viewFor(apart, key, context, new Ledger(apart, key, (await loading).records))
  return scope.target.controller.desire(key.name, { ...view, kube })
}

/** It only reads the cluster, so it need not wait for the cluster's standing. */
export function guessFor(scope: Scope, work: Work, loading: Promise<Loaded>): Guess | undefined {
  const [resource, namespace, name] = work.about?.split('/') ?? []
  const kind = scope.target.controller.headStart
  // Only a pass that was allowed to act, and ran to its end, leaves stamps.
  if (!kind || kind.resource !== resource || !name || !work.marks || isBurst(work) || !work.stamps) return undefined
  // The snapshot keeps the list, or its failure, for the pass.
  scope.snapshot.list(kind).catch(() => undefined)
  return desireWith(scope, work, [kind, namespace, name], loading).catch(() => undefined)
}

export async function headStart(pass: Pass, guess: Guess | undefined, observations: Observations): Promise<HeadStart> {
  const { scope, key, ledger } = pass
  const desired = await guess
  if (!desired || scope.dry) return { finalized: Promise.resolve([]) }
  const wants = [...wantsOf(desired.resources).values()].filter(
    ({ hash, resource }) => hash !== undefined && !resource.sharing && pass.driver(resource.type).account,
  )
  await ledger.read(wants.map(({ id }) => id))
  return {
    // What has a record may be shared with other objects, and only seem to have changed.
    looking: observations.lookAt(wants.filter(({ id }) => !ledger.get(id))),
    // The pass's own session would show the patched object in place of a newer one in the list.
    finalized: addFinalizers(new Pass(scope, key, [], false), desired.subjects ?? []),
  }
}
