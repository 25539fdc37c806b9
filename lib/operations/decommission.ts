import type { z } from 'zod'
import { fullName, type Key, type ResourceRecord } from '../contract/index.ts'
import { NOTICE } from '../engine/ledger.ts'
import { targetFor, type Runtime } from '../engine/runtime.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { clusterNames, targetsIn } from './clusters.ts'
import { underLease, type Leased } from './lease.ts'
import { signsOfLife } from './life.ts'
import { Refusal, type OperationContext } from './context.ts'
import { merged } from './plan.ts'
import { requireComplete, type Plan, type PlannedChange, type PartialResult, type Proposal } from './proposal.ts'
import { flag, oneCluster } from './shapes.ts'
import { planTeardown, tearDown, withoutCluster } from './teardown.ts'
import { withoutTwins } from './twins.ts'

export const decommissionQuery = oneCluster.extend({
  assumeGone: flag.describe('Go ahead although the cluster cannot be asked, or its address answers with an error'),
})
type Query = z.output<typeof decommissionQuery>

interface Remains {
  key: Key
  records: ResourceRecord[]
}

async function remainsOf({ state }: Runtime, cluster: string): Promise<Remains[]> {
  const [items, { records }] = await all([state.work.list(cluster), state.records.list(cluster)])
  const recorded = groupBy(records, ({ key }) => fullName(key))
  const keys = new Map([...items, ...records].map(({ key }) => [fullName(key), key]))
  return [...keys].map(([name, key]) => ({ key, records: recorded.get(name) ?? [] }))
}

/** A record names its resource, but only the section names the account and holds the credential. */
function lacksSection({ key, records }: Remains): string[] {
  if (records.every(({ type }) => type === NOTICE)) return []
  return [`Put the section ${key.controller} of ${key.cluster} back into the configuration: its resources need it`]
}

async function planKey(runtime: Runtime, remains: Remains): Promise<Plan> {
  const target = targetFor(runtime, remains.key)
  if (!target) return { changes: [], errors: lacksSection(remains) }
  const inCluster = new Set(target.controller.drivers.filter(({ account }) => !account).map(({ type }) => type))
  const { changes, errors } = await planTeardown(runtime, { ...remains, target })
  const located = (change: PlannedChange): PlannedChange =>
    inCluster.has(change.type) ? { ...change, action: 'forget', why: 'it was inside the cluster' } : change
  return { changes: changes.map(located), errors }
}

async function removeKey(runtime: Runtime, leased: Leased): Promise<PartialResult> {
  const { state } = runtime
  const { lease, records } = leased
  const { key } = lease
  const target = targetFor(runtime, key)
  if (target) {
    const removed = await tearDown(runtime, withoutCluster(target), leased)
    if (!removed.emptied) return removed
  } else {
    const errors = lacksSection({ key, records })
    if (errors.length > 0) return { errors }
    await inParallel(records, (record) => state.records.delete(key, record))
  }
  await state.dependencies.store(key, [], lease.before.reads ?? [])
  const done = records.filter(({ type, origin }) => type !== NOTICE && origin).length
  return (await state.work.forget(lease)) ? { done } : { done, waiting: [`${fullName(key)} has just been marked`] }
}

/** Refuses a cluster that may still be in use. One that is alive passes only when it has been drained. */
async function requireAbandoned(context: OperationContext, { cluster, assumeGone }: Query) {
  const { runtime } = context
  const { stopped } = await runtime.state.clusters.get(cluster)
  const { alive, found, evidence } = await signsOfLife(context, cluster)
  const refusal = (advice: string) => new Refusal('conflict', `${cluster} ${evidence}. ${advice}`)
  if (alive && stopped !== 'drained') {
    const wait = found === 'itself' ? '' : '. If it is gone, try again once a resync has failed or three are overdue'
    throw refusal(`Run "gatehouse drain ${cluster}" first, or its finalizers would be stranded${wait}`)
  }
  // Whoever has left a cluster may well have taken our rights in it away.
  if (found === 'refusing' && stopped === 'drained') return { alive: true, evidence }
  if ((found === 'unknown' || found === 'refusing') && !assumeGone)
    throw refusal('That does not show that it is gone. Mend the cause, or add --assume-gone if you know that it is')
  if (found === 'itself') await withoutTwins(runtime, targetsIn(runtime, cluster), { deleting: true })
  return { alive, evidence }
}

/** Removes what a cluster that no longer exists has left in the clouds and in the table. */
export async function decommission(context: OperationContext, query: Query): Promise<Proposal> {
  const { runtime } = context
  const { cluster } = query
  const { clusters } = runtime.state
  await clusterNames(runtime, cluster)
  const { alive, evidence } = await requireAbandoned(context, query)
  const plans = await inParallel(await remainsOf(runtime, cluster), (remains) => planKey(runtime, remains))
  const why = alive ? 'all but the fact that it is drained' : 'its identity, work and history'
  const forgetting = { changes: [{ cluster, action: 'forget' as const, type: 'cluster', name: cluster, why }] }
  const warnings = [`${cluster} ${evidence}. Whatever traffic it still serves will end`]
  const plan = merged([{ ...forgetting, warnings }, ...plans])
  return {
    ...plan,
    async carryOut() {
      // It may only look gone from here, and be run by a process that has the settings which are missing.
      requireComplete(plan)
      await clusters.update(cluster, { stopped: 'drained' })
      const parts = await inParallel(await remainsOf(runtime, cluster), ({ key }) =>
        underLease(runtime, { key }, (leased) => removeKey(runtime, leased)),
      )
      if (parts.some(({ waiting = [], errors = [] }) => waiting.length + errors.length > 0)) return parts
      // A cluster that answers must stay stopped, or the next resync would make everything again.
      if (!alive) await clusters.remove(cluster)
      return [...parts, { done: 1 }]
    },
  }
}
