import {
  ABSENT,
  fullName,
  idOf,
  isLive,
  type Key,
  type KeyedRecord,
  type ResourceRecord,
  type Step,
} from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import { withdrawStrays } from '../holders/leave.ts'
import { DryRun, LiveEffects, type Effects } from '../reconcile/effects.ts'
import { logSteps, Pass } from '../reconcile/pass.ts'
import type { StoredKey } from '../reconcile/plan.ts'
import { removeAll, type Presumption } from '../reconcile/remove.ts'
import { openScope, readOnlyScope, type Scope } from '../reconcile/scope.ts'
import { isResource } from '../../state/emitted.ts'
import type { Runtime, Target } from '../runtime.ts'
import { underLease, unfinished, type TaskResult } from './lease.ts'

/** No pass will run here again, so nothing can be left soft-deleted for one to purge. */
async function removeEverything(scope: Scope, { key, records }: StoredKey, effects: Effects, presume?: Presumption) {
  const overdue = records.map((record) => (record.state === 'soft-deleted' ? { ...record, purgeAt: 0 } : record))
  const pass = new Pass(scope, key, overdue, { effects, verify: true })
  await pass.holders.readAll()
  await withdrawStrays(pass, () => false)
  await removeAll(pass, pass.records.resources(), { grace: 0, presume }).finally(() => pass.unlock())
  return pass
}

function leftIn({ records, errors: failures, key }: Pass): { waiting: string[]; errors: string[] } {
  const { waiting, errors } = unfinished(failures, `${fullName(key)}: `)
  for (const { failure, type, name, standbyFor } of records.resources().filter(({ state }) => state === 'purging')) {
    if (failure && failure.kind !== 'throttled') errors.push(`${type} ${name}: ${failure.message}`)
    else if (standbyFor) waiting.push(`${name} is on its way to the cluster ${standbyFor}`)
    else waiting.push(`${type} ${name}: ${failure?.message ?? 'it is being deleted'}`)
  }
  const unexplained = records.resources().length > 0 && waiting.length + errors.length === 0
  return { waiting, errors: unexplained ? [`${fullName(key)} still has resources that need each other`] : errors }
}

/** Each key is planned alone, so each would leave a shared resource to the others, although all of them are going. */
function goesWithItsLastHolder({ claims, key }: Pass, record: ResourceRecord): boolean {
  const others = claims.others(record)
  const allGoing = others.length > 0 && others.every((holder) => holder.startsWith(`${key.cluster}/`))
  return allGoing && record.removal !== 'retain' && claims.releasable(record)
}

/** Plans from the table alone: whatever is recorded, and has a driver, is taken to exist. */
export async function planTeardown(runtime: Runtime, target: Target, stored: StoredKey) {
  const exists: Presumption = ({ type }) =>
    target.controller.drivers.some((driver) => driver.type === type)
      ? { ownership: 'ours', matches: true, outputs: {} }
      : undefined
  const pass = await removeEverything(readOnlyScope(runtime, target), stored, new DryRun(), exists)
  const byId = new Map(stored.records.map((record) => [idOf(record), record]))
  const steps = pass.steps.map((step): Step => {
    const record = byId.get(idOf(step))
    if (step.action === 'move') return step
    if (step.action === 'forget' && !(record && goesWithItsLastHolder(pass, record))) return step
    return {
      ...step,
      action: 'delete',
      why: record?.removal === 'soft' ? 'at once, with no grace period' : 'it is ours',
    }
  })
  return { steps, errors: leftIn(pass).errors }
}

/** Removes a key's resources in order, honouring claims and `retain`. With `clusterGone`, the cluster is not asked. */
export function teardown(
  runtime: Runtime,
  target: Target,
  key: Key,
  { clusterGone = false } = {},
): Promise<TaskResult> {
  const lost = target.controller.drivers.filter(({ scope }) => clusterGone && scope === 'cluster')
  const presume: Presumption = ({ type }) => (lost.some((driver) => driver.type === type) ? ABSENT : undefined)
  return underLease(runtime, { key }, async ({ records, startedAt }) => {
    const scope = openScope(runtime, target, { startedAt, sweeping: true })
    const pass = await removeEverything(scope, { key, records }, new LiveEffects(scope), presume)
    logSteps(runtime.log.child({ cluster: key.cluster, key: fullName(key) }), pass.steps)
    if (pass.records.resources().length === 0) await pass.records.remove(pass.records.stored())
    return { ...leftIn(pass), done: pass.steps.filter(({ error }) => !error).length }
  })
}

/** Takes a key that has no resources left out of the table. */
export function forgetKey(runtime: Runtime, key: Key): Promise<TaskResult> {
  const { state } = runtime
  return underLease(runtime, { key }, async ({ lease, records }) => {
    if (records.some(isResource)) return { errors: [`${fullName(key)} still has resources`] }
    await inParallel(records, (record) => state.records.delete(key, record))
    const shards = await state.hosts.shardsOf(key)
    if (shards.length > 0)
      await state.hosts.write(
        key,
        [],
        shards.map(({ bucket }) => bucket),
      )
    await state.dependencies.store(key, [], lease.before.reads ?? [])
    return (await state.work.forget(lease)) ? {} : { waiting: [`${fullName(key)} has just changed`] }
  })
}

/** Only ends the grace period. The pass that follows deletes, so an owner that has just come back still revives. */
export function purge(runtime: Runtime, shown: KeyedRecord): Promise<TaskResult> {
  const { key } = shown
  return underLease(runtime, { key, cause: 'a purge' }, async ({ records, startedAt }) => {
    const record = records.find((other) => idOf(other) === idOf(shown))
    if (record && isLive(record)) return { errors: [`${record.name} has been revived`] }
    if (record) await runtime.state.records.save(key, { ...record, purgeAt: startedAt })
    return { done: 1 }
  })
}
