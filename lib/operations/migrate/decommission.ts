import type { z } from 'zod'
import { fullName, type Step } from '../../contract/index.ts'
import {
  forgetKey,
  isResource,
  planTeardown,
  targetFor,
  teardown,
  type Runtime,
  type StoredKey,
  type TaskResult,
} from '../../engine/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { clusterNames, targetsIn } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { changeFor, isFinished, merged, requireComplete, type Plan, type Proposal } from '../proposal.ts'
import { flag, oneCluster } from '../shapes.ts'
import { probeCluster, reachedByOthers, signsOfLife } from './cluster-probe.ts'
import { withoutLegacyControllers } from './legacy.ts'

export const decommissionQuery = oneCluster.extend({
  assumeGone: flag.describe(
    'Go ahead although the cluster cannot be asked, answers with an error, or shows signs of life',
  ),
})
type Query = z.output<typeof decommissionQuery>

async function remainsOf({ state }: Runtime, cluster: string): Promise<StoredKey[]> {
  const [items, { records }] = await all([state.work.list(cluster), state.records.list(cluster)])
  const recorded = groupBy(records, ({ key }) => fullName(key))
  const keys = new Map([...items, ...records].map(({ key }) => [fullName(key), key]))
  return [...keys].map(([name, key]) => ({ key, records: recorded.get(name) ?? [] }))
}

/** A record names its resource, but only the section names the account and holds the credential. */
function lacksSection({ key, records }: StoredKey): string[] {
  if (!records.some(isResource)) return []
  return [`Put the section ${key.controller} of ${key.cluster} back into the configuration: its resources need it`]
}

async function planKey(runtime: Runtime, stored: StoredKey): Promise<Plan> {
  const target = targetFor(runtime, stored.key)
  if (!target) return { changes: [], errors: lacksSection(stored) }
  const inCluster = new Set(
    target.controller.drivers.filter(({ scope }) => scope === 'cluster').map(({ type }) => type),
  )
  const { steps, errors } = await planTeardown(runtime, target, stored)
  const located = (step: Step): Step =>
    inCluster.has(step.type) ? { ...step, action: 'forget', why: 'it was inside the cluster' } : step
  return { changes: steps.map((step) => changeFor(stored.key, located(step))), errors }
}

async function removeKey(runtime: Runtime, { key, records }: StoredKey): Promise<TaskResult> {
  const target = targetFor(runtime, key)
  const removed = target
    ? await teardown(runtime, target, key, { clusterGone: true })
    : { errors: lacksSection({ key, records }) }
  if (!isFinished(removed)) return removed
  const done = records.filter((record) => isResource(record) && record.origin).length
  return { ...(await forgetKey(runtime, key)), done }
}

const UNLESS_GONE = 'Run this where the cluster can be reached, or add --assume-gone if you know that it is gone'

/** Refuses a cluster that may still be in use. One that is alive passes only when it has been drained. */
async function requireAbandoned(context: OperationContext, { cluster, assumeGone }: Query) {
  const { runtime } = context
  const { stopped } = await runtime.state.clusters.get(cluster)
  const { alive, found, evidence } = await probeCluster(context, cluster)
  const refusal = (advice: string) => new Refusal('conflict', `${cluster} ${evidence}. ${advice}`)
  if (alive && stopped !== 'drained') {
    const wait = found === 'itself' ? '' : '. If it is gone, try again once a resync has failed or three are overdue'
    throw refusal(`Run "gatehouse drain ${cluster}" first, or its finalizers would be stranded${wait}`)
  }
  // Whoever has left a cluster may well have taken our rights in it away.
  if (found === 'refusing' && stopped === 'drained') return { alive: true, evidence }
  if ((found === 'unknown' || found === 'refusing') && !assumeGone)
    throw refusal('That does not show that it is gone. Mend the cause, or add --assume-gone if you know that it is')
  if (found === 'itself') await withoutLegacyControllers(runtime, targetsIn(runtime, cluster), { deleting: true })
  if (alive || assumeGone) return { alive, evidence }
  const signs = await signsOfLife(runtime, cluster, (await runtime.state.records.list(cluster)).records)
  if (signs.length > 0) throw refusal(`But ${signs.join(', and ')}. ${UNLESS_GONE}`)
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
  const why = alive ? 'all but the fact that it is drained' : 'its identity and work'
  const forgetting = { changes: [{ cluster, action: 'forget' as const, type: 'cluster', name: cluster, why }] }
  const warnings = [`${cluster} ${evidence}. Whatever traffic it still serves will end`]
  const plan = merged([{ ...forgetting, warnings }, ...plans])
  return {
    ...plan,
    async carryOut() {
      // It may only look gone from here, and be run by a process that has the settings which are missing.
      requireComplete(plan)
      const reached = !alive && !query.assumeGone && (await reachedByOthers(context, cluster))
      if (reached === 'asking') return [{ waiting: [`Asking whether another process still reaches ${cluster}`] }]
      if (reached) throw new Refusal('conflict', `Another process has just resynced ${cluster}. ${UNLESS_GONE}`)
      await clusters.update(cluster, { stopped: 'drained' })
      const parts = await inParallel(await remainsOf(runtime, cluster), (stored) => removeKey(runtime, stored))
      if (!parts.every(isFinished)) return parts
      const { hosts, jobs, notified } = runtime.state
      await all([hosts.remove(cluster), jobs.clear(cluster), notified.remove(cluster)])
      // A cluster that answers must stay stopped, or the next resync would make everything again.
      if (!alive) await clusters.remove(cluster)
      return [...parts, { done: 1 }]
    },
  }
}
