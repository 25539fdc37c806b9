import { idOf, type Address, type Key, type Seed } from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import { LiveEffects } from '../reconcile/effects.ts'
import { Pass } from '../reconcile/pass.ts'
import { openScope, writingContext } from '../reconcile/scope.ts'
import { newRecord } from '../records/record.ts'
import type { Runtime, Target } from '../runtime.ts'
import { underLease, unfinished, type TaskResult } from './lease.ts'

/** A seeded record has no spec hash, so the next pass compares it with the cloud before it trusts it. */
async function store({ records, claims, now }: Pass, seeds: Seed[]): Promise<TaskResult> {
  const fresh = seeds.filter((one) => !records.get(idOf(one))?.origin)
  const refusals = await inParallel(fresh, async (one) => (await claims.lock(one)) ?? claims.conflict(one))
  const free = fresh.filter((_, i) => !refusals[i])
  await records.save(free.map(({ key, ...one }) => ({ ...newRecord(one, now), ...one, state: 'active' })))
  await inParallel(free, async (one) => {
    await claims.join(one)
    if (one.origin === 'created') await claims.setCreated(one, true)
  })
  return { done: free.length, ...unfinished(refusals.filter((refusal) => !!refusal)) }
}

/** Records resources that exist already. */
export function seed(runtime: Runtime, target: Target, key: Key, seeds: Seed[]): Promise<TaskResult> {
  return underLease(runtime, { key, cause: 'an import' }, ({ records, startedAt }) => {
    const scope = openScope(runtime, target, { startedAt })
    const pass = new Pass(scope, key, records, { effects: new LiveEffects(scope) })
    return store(pass, seeds).finally(() => pass.claims.unlock())
  })
}

export async function patchObject(runtime: Runtime, target: Target, at: Address, patch: object): Promise<void> {
  await writingContext(openScope(runtime, target)).kube.patch(at, patch)
}
