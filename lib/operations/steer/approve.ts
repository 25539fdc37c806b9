import { fullName, type Key } from '../../contract/index.ts'
import { plan, type Runtime, type Target, type TaskResult } from '../../engine/index.ts'
import type { Hold } from '../../state/work.ts'
import { inParallel } from '../../support/batches.ts'
import { counted } from '../../support/text.ts'
import { clusterNames, markForVerifying, requireSameCluster, targetsIn } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { removalOf } from '../inspect/plan.ts'
import { changeFor, countOf, type PlannedChange, type Proposal } from '../proposal.ts'

interface Held {
  key: Key
  hold: Hold
  changes: PlannedChange[]
}

/** Worked out afresh, so that an object which has come back since is not offered for removal. */
async function heldNow(runtime: Runtime, target: Target): Promise<{ held: Held[]; errors: string[] }> {
  await requireSameCluster(runtime, target)
  const plans = await plan(runtime, target)
  const held = plans.flatMap(({ key, held: hold, spared }) =>
    hold ? [{ key, hold, changes: spared.map((record) => removalOf(runtime, key, record)) }] : [],
  )
  return {
    held,
    errors: plans.flatMap(({ key, work, error }) => (work?.held && error ? [`${fullName(key)}: ${error}`] : [])),
  }
}

/** For a cluster that another process runs, the table knows only how many objects wait. */
async function heldOnRecord({ state }: Runtime, cluster: string): Promise<{ held: Held[]; errors: string[] }> {
  const held = (await state.work.list(cluster)).flatMap(({ key, held: hold }) => {
    if (!hold) return []
    const why = `the resources of ${counted(hold.objects, 'object')} will be removed`
    const change = changeFor(key, { action: 'approve', type: 'hold', name: hold.hash, why, objects: hold.objects })
    return [{ key, hold, changes: [change] }]
  })
  return { held, errors: [] }
}

async function approveKey(runtime: Runtime, { key, hold, changes }: Held): Promise<TaskResult> {
  const approved = await runtime.state.work.approve(key, hold.hash)
  await markForVerifying(runtime, [key], 'an approval')
  return approved
    ? { done: countOf(changes) }
    : { waiting: [`No pass of ${fullName(key)} has held these removals yet`] }
}

export async function approve({ runtime }: OperationContext, { cluster }: { cluster: string }): Promise<Proposal> {
  await clusterNames(runtime, cluster)
  const targets = targetsIn(runtime, cluster)
  const found =
    targets.length > 0
      ? await inParallel(targets, (target) => heldNow(runtime, target))
      : [await heldOnRecord(runtime, cluster)]
  const held = found.flatMap((part) => part.held)
  const { stopped } = await runtime.state.clusters.get(cluster)
  return {
    changes: held.flatMap(({ changes }) => changes),
    warnings: stopped ? [`${cluster} is ${stopped}: nothing is removed until it is resumed`] : [],
    errors: found.flatMap(({ errors }) => errors),
    carryOut: () => inParallel(held, (one) => approveKey(runtime, one)),
  }
}
