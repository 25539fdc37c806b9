import { z } from 'zod'
import { fullName, type Key, type ResourceRecord } from '../../contract/index.ts'
import { plan, printable, runModeOf, type KeyPlan, type Runtime, type Target } from '../../engine/index.ts'
import { inParallel } from '../../support/batches.ts'
import { removalAction } from '../../support/upcoming.ts'
import { clusterNames, notRunHere, requireSameCluster, requireTargets, targetsIn } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { changeFor, merged, type Plan, type PlannedChange } from '../proposal.ts'
import { anyCluster, word } from '../shapes.ts'

export const planQuery = anyCluster.extend({ controller: word.optional() })

/** What would become of a record that the hold spares. */
export function removalOf({ policy }: Runtime, key: Key, record: ResourceRecord): PlannedChange {
  const { type, name, owner, hosts, removal, origin, deselected } = record
  const action = origin ? removalAction(removal, policy.softDeleteGrace) : 'forget'
  const why = deselected ? 'an edit of the configuration left it out' : 'its object was lost without being seen deleted'
  return changeFor(key, { action, type, name, owner, hosts, why })
}

function planOfKey(runtime: Runtime, { key, steps, spared, error }: KeyPlan): Plan {
  const held = spared.map((record) => ({ ...removalOf(runtime, key, record), held: true }))
  return {
    changes: [...steps.map((step) => changeFor(key, step)), ...held],
    errors: error ? [`${fullName(key)}: ${error}`] : [],
  }
}

/** What the passes of one controller would do to whichever cluster answers. */
export async function planOf(runtime: Runtime, target: Target): Promise<Plan> {
  try {
    return merged((await plan(runtime, target)).map((ofKey) => planOfKey(runtime, ofKey)))
  } catch (error) {
    return { changes: [], errors: [`${target.cluster}/${target.name}: ${printable(runtime, error)}`] }
  }
}

async function planIfSame(runtime: Runtime, target: Target): Promise<Plan> {
  const { cluster, name } = target
  try {
    const { stopped, observing } = await runModeOf(runtime, target)
    if (stopped) await requireSameCluster(runtime, target)
    const warnings = [
      ...(stopped ? [`${cluster} is ${stopped}: nothing happens there until it is resumed`] : []),
      ...(observing ? [`${cluster}/${name} changes nothing for now: ${observing}`] : []),
    ]
    return { ...(await planOf(runtime, target)), warnings }
  } catch (error) {
    return { changes: [], errors: [`${cluster}: ${printable(runtime, error)}`] }
  }
}

export async function selectTargets(runtime: Runtime, query: z.output<typeof planQuery>): Promise<Target[]> {
  const { cluster, controller } = query
  const targets = cluster === undefined ? runtime.targets : await requireTargets(runtime, cluster)
  const selected = targets.filter(({ name }) => (controller ?? name) === name)
  if (controller === undefined || selected.length > 0) return selected
  const known = [...new Set(targets.map(({ name }) => name))].join(', ')
  throw new Refusal('unknown', `The controller ${controller} is not configured. These are: ${known}`)
}

export async function planFleet({ runtime }: OperationContext, query: z.output<typeof planQuery>): Promise<Plan> {
  const plans = await inParallel(await selectTargets(runtime, query), (target) => planIfSame(runtime, target))
  const elsewhere = (await clusterNames(runtime, query.cluster)).filter((name) => targetsIn(runtime, name).length === 0)
  return merged([...plans, { changes: [], warnings: elsewhere.map(notRunHere) }])
}
