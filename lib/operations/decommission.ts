import { asFailure, fullName, type Key, type ResourceRecord } from '../contract/index.ts'
import { NOTICE } from '../engine/ledger.ts'
import { targetFor, type Runtime } from '../engine/runtime.ts'
import { identityOf } from '../engine/standing.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { clusterNames, targetsIn } from './clusters.ts'
import { underLease, type Leased } from './lease.ts'
import { printable, Refusal, type Operator } from './operator.ts'
import { merged } from './plan.ts'
import type { Plan, PlannedChange, Progress, Proposal } from './proposal.ts'
import { isOverdue } from './status.ts'
import { planTeardown, tearDown, withoutCluster } from './teardown.ts'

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

async function removeKey(runtime: Runtime, leased: Leased): Promise<Progress> {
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

/** Whether the cluster that the records belong to is still there, and how we know. */
async function signsOfLife(operator: Operator, cluster: string): Promise<{ alive: boolean; evidence: string }> {
  const { runtime, config } = operator
  const { clusters } = runtime.state
  const [{ identity }, heartbeats] = await all([clusters.get(cluster), clusters.heartbeats(cluster)])
  // That an outbound cluster cannot be reached from here says nothing.
  const reached = heartbeats.some(({ error, at }) => !error && !isOverdue(operator, at))
  if (reached && config.clusters[cluster]?.outbound)
    return { alive: true, evidence: 'has just been resynced by its own process' }
  const [target] = targetsIn(runtime, cluster)
  if (!target) return { alive: false, evidence: 'is not configured here' }
  try {
    const live = await identityOf(target.api)
    const alive = live === (identity ?? live)
    return { alive, evidence: alive ? 'still answers' : 'has been replaced by another cluster' }
  } catch (error) {
    const { status } = asFailure(error)
    if (status === 401 || status === 403) return { alive: true, evidence: 'still answers, and refuses our credential' }
    return { alive: false, evidence: `does not answer (${printable(runtime, error)})` }
  }
}

/** Removes what a cluster that no longer exists has left in the clouds and in the table. */
export async function decommission(operator: Operator, { cluster }: { cluster: string }): Promise<Proposal> {
  const { runtime } = operator
  const { clusters } = runtime.state
  await clusterNames(runtime, cluster)
  const { stopped } = await clusters.get(cluster)
  const { alive, evidence } = await signsOfLife(operator, cluster)
  if (alive && stopped !== 'drained') {
    const advice = `Run "gatehouse drain ${cluster}" first, or its finalizers would be stranded`
    throw new Refusal('conflict', `${cluster} ${evidence}. ${advice}`)
  }
  const plans = await inParallel(await remainsOf(runtime, cluster), (remains) => planKey(runtime, remains))
  const why = alive ? 'all but the fact that it is drained' : 'its identity, work and history'
  const forgetting = { changes: [{ cluster, action: 'forget' as const, type: 'cluster', name: cluster, why }] }
  const warnings = [`${cluster} ${evidence}. Whatever traffic it still serves will end`]
  const plan = merged([{ ...forgetting, warnings }, ...plans])
  return {
    ...plan,
    async carryOut() {
      // It may only look gone from here, and be run by a process that has the settings which are missing.
      if (plan.errors.length > 0) throw new Refusal('conflict', plan.errors.join('\n'))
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
