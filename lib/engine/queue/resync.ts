import type { Heartbeat } from '../../state/clusters.ts'
import { oneLine } from '../../support/text.ts'
import { OUTAGE } from '../reconcile/pass.ts'
import { planAll, type KeyPlan } from '../reconcile/plan.ts'
import { controllerContext, openScope } from '../reconcile/scope.ts'
import { isResource } from '../../state/emitted.ts'
import { printable, type Runtime, type Target } from '../runtime.ts'
import { contact } from './contact.ts'
import { markDirty } from './mark.ts'
import { examineHosts } from './examine.ts'
import { wakeJobs } from './jobs.ts'
import { noteMissed, seenIn } from './missed.ts'

const MOST_FINDINGS = 50

/** A pass also has to take back what the last one said, once that is no longer so. */
function needsAPass({ differs, work, steps }: KeyPlan, observing: boolean): boolean {
  if (observing) return work?.observing?.steps !== steps.length && (differs || work !== undefined)
  return differs || work?.failures !== undefined || work?.observing !== undefined
}

/** Hosts are examined whatever else fails: a tunnel can go down while its cluster cannot be reached. */
async function sweep(runtime: Runtime, target: Target) {
  const unreachable = async (error: unknown) => {
    await examineHosts(runtime, target, { unreachable: printable(runtime, error) })
    throw error
  }
  const { stopped, observing } = await contact(runtime, target).catch(unreachable)
  if (stopped) return undefined
  const scope = openScope(runtime, target, { sweeping: true })
  return { scope, observing, ...(await planAll(scope).catch(unreachable)) }
}

async function compare(runtime: Runtime, target: Target, afterGap: boolean): Promise<Partial<Heartbeat> | undefined> {
  const swept = await sweep(runtime, target)
  if (!swept) return undefined
  const { scope, observing, plans, records, items } = swept

  // Their passes would only meet the same failure, one by one. It is the resync that fails, and is tried again.
  const unchecked = plans.flatMap((plan) => plan.unchecked ?? [])
  const outage = unchecked.length > OUTAGE ? unchecked[0] : undefined
  const stale = plans.filter((plan) => needsAPass(plan, !!observing) && !(outage && plan.unchecked))
  await markDirty(
    runtime,
    stale.map(({ key, onlyBookkeeping }) => ({ key, cause: 'resync', verify: !onlyBookkeeping })),
  )
  const seen = seenIn(scope, plans)
  if (!afterGap) await noteMissed(scope, seen, stale)
  await examineHosts(runtime, target, swept)
  const now = runtime.clock.now()
  const overdue = items.filter((item) => (runtime.state.work.nextAttempt(item) ?? Infinity) <= now)
  if (overdue.length > 0) await runtime.queue.enqueue(overdue.map(({ key }) => ({ key, at: now })))
  if (outage) throw new Error(`${unchecked.length} keys could not be compared: ${outage}`)

  const survey = await target.controller.survey?.(records.filter(isResource), controllerContext(scope))
  const findings = survey?.findings?.slice(0, MOST_FINDINGS).map((text) => oneLine(printable(runtime, text), 300))
  return { keys: plans.length, marked: stale.length, gauges: survey?.gauges, findings, seen }
}

/**
 * Finds what no event announced. It takes no lease and changes nothing itself: it marks dirty the keys that differ.
 * `afterGap` says that nobody was listening for a while, so the trigger is not to blame for what it finds.
 */
export async function resync(
  runtime: Runtime,
  target: Target,
  { afterGap = false } = {},
): Promise<Heartbeat | undefined> {
  const { clock, state } = runtime
  const log = runtime.log.child({ cluster: target.cluster, controller: target.name })
  const at = clock.now()
  let heartbeat: Heartbeat
  try {
    const found = await compare(runtime, target, afterGap)
    if (!found) return undefined
    const took = clock.now() - at
    heartbeat = { ...found, controller: target.name, at, succeededAt: at, took, error: undefined }
    log.info({ keys: found.keys, marked: found.marked, took, findings: found.findings }, 'resync finished')
  } catch (error) {
    heartbeat = { controller: target.name, at, error: printable(runtime, error) }
    log.warn({ error: heartbeat.error }, 'resync failed')
  } finally {
    await wakeJobs(runtime, target.cluster, 'resync')
  }
  await state.clusters.beat(target.cluster, heartbeat)
  return heartbeat
}
