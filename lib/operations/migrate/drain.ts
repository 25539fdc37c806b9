import type { z } from 'zod'
import { fullName, refName, refTo } from '../../contract/index.ts'
import {
  finalizedObjects,
  listKeys,
  planTeardown,
  printable,
  releaseFinalizers,
  teardown,
  type Runtime,
  type Target,
  type TaskResult,
} from '../../engine/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { requireSameCluster, requireTargets } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { changeFor, isFinished, merged, type Plan, type Proposal } from '../proposal.ts'
import { flag, oneCluster } from '../shapes.ts'
import { withoutLegacyControllers } from './legacy.ts'

export const drainQuery = oneCluster.extend({ delete: flag.describe('Also delete every resource, ending all traffic') })

async function planTarget(runtime: Runtime, target: Target, deleting: boolean): Promise<Plan> {
  const keys = await listKeys(runtime, target)
  const removals = await inParallel(deleting ? keys : [], async (stored) => {
    const { steps, errors } = await planTeardown(runtime, target, stored)
    return { changes: steps.map((step) => changeFor(stored.key, step)), errors }
  })
  const why = 'so that it can be deleted without us'
  const releases = (await finalizedObjects(runtime, target, keys)).map(({ key, ...found }): Plan => {
    if ('error' in found) return { changes: [], errors: [`${fullName(key)}: ${printable(runtime, found.error)}`] }
    const names = found.objects.map((object) => refName(refTo(object)))
    return { changes: names.map((name) => changeFor(key, { action: 'release', type: 'finalizer', name, why })) }
  })
  return merged([...removals, ...releases])
}

async function drainTarget(runtime: Runtime, target: Target, deleting: boolean): Promise<TaskResult[]> {
  const parts = await inParallel(await listKeys(runtime, target), async ({ key }) => {
    const removed = deleting ? await teardown(runtime, target, key) : {}
    return isFinished(removed) ? [removed, await releaseFinalizers(runtime, target, key)] : [removed]
  })
  return parts.flat()
}

export async function drain({ runtime }: OperationContext, query: z.output<typeof drainQuery>): Promise<Proposal> {
  const { cluster, delete: deleting } = query
  const { clusters, records: store } = runtime.state
  const targets = await requireTargets(runtime, cluster)
  await requireSameCluster(runtime, targets[0])
  const [{ ours, warnings }, { stopped }, { records }] = await all([
    withoutLegacyControllers(runtime, targets, { deleting }),
    clusters.get(cluster),
    store.list(cluster),
  ])
  const plans = await inParallel(ours, (target) => planTarget(runtime, target, deleting))

  const unconfigured = unique(records.map(({ key }) => key.controller)).filter(
    (name) => !targets.some((target) => target.name === name),
  )
  warnings.push(...unconfigured.map((name) => `The section ${name} is gone, so its finalizers and resources stay`))
  if (!deleting && records.some(({ state }) => state === 'soft-deleted'))
    warnings.push('Soft-deleted resources are not purged while the cluster is drained')
  const why = deleting ? 'no pass runs again' : 'no pass runs again, and traffic goes on as it is'
  const stop = stopped === 'drained' ? [] : [{ cluster, action: 'stop' as const, type: 'cluster', name: cluster, why }]
  return {
    ...merged([{ changes: stop, warnings }, ...plans]),
    async carryOut() {
      await clusters.update(cluster, { stopped: 'drained' })
      const parts = await inParallel(ours, (target) => drainTarget(runtime, target, deleting))
      return [{ done: stop.length }, ...parts.flat()]
    },
  }
}
