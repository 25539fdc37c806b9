import type { Key, ResourceRecord, Subject } from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import { DryRun, LiveEffects } from '../reconcile/effects.ts'
import { ourSubjects, removeFinalizers } from '../reconcile/finalizers.ts'
import { Pass } from '../reconcile/pass.ts'
import type { StoredKey } from '../reconcile/plan.ts'
import { openScope, readOnlyScope, type Scope } from '../reconcile/scope.ts'
import type { Runtime, Target } from '../runtime.ts'
import { underLease, unfinished, type TaskResult } from './lease.ts'

async function finalizedSubjects(scope: Scope, key: Key, records: ResourceRecord[]): Promise<Subject[]> {
  const { finalizers } = scope.target.controller
  if (!finalizers) return []
  const { subjects } = await new Pass(scope, key, records, { effects: new DryRun() }).desiredState()
  return ourSubjects(records, subjects).filter(({ object }) =>
    object.metadata.finalizers?.some((name) => finalizers.includes(name)),
  )
}

/** For each key, the objects that carry our finalizer, or why that is not known. */
export function finalizedObjects(runtime: Runtime, target: Target, keys: StoredKey[]) {
  const scope = readOnlyScope(runtime, target)
  return inParallel(keys, ({ key, records }) =>
    finalizedSubjects(scope, key, records).then(
      (subjects) => ({ key, objects: subjects.map(({ object }) => object) }),
      (error: unknown) => ({ key, error }),
    ),
  )
}

/** For a stopped cluster. The lease shows that no pass from before the stop is left to put a finalizer back. */
export function releaseFinalizers(runtime: Runtime, target: Target, key: Key): Promise<TaskResult> {
  return underLease(runtime, { key }, async ({ records, startedAt }) => {
    const scope = openScope(runtime, target, { startedAt })
    const subjects = (await finalizedSubjects(scope, key, records)).map((subject) => ({ ...subject, managed: false }))
    // A pass that knows of no record has no reason to keep a finalizer.
    const pass = new Pass(scope, key, [], { effects: new LiveEffects(scope) })
    await removeFinalizers(pass, subjects, new Map())
    return { done: subjects.length - pass.errors.length, ...unfinished(pass.errors) }
  })
}
