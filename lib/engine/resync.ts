import { DISCOVER, messageOf } from '../contract/index.ts'
import type { Heartbeat } from '../state/clusters.ts'
import { oneLine } from '../support/text.ts'
import { contextFor, openScope } from './context.ts'
import { NOTICE } from './ledger.ts'
import { planAll, type KeyPlan } from './plan.ts'
import type { Runtime, Target } from './runtime.ts'
import { standingOf } from './standing.ts'
import { markAll } from './wake.ts'

const MOST_FINDINGS = 50

/** A pass also has to take back what the last one said, once that is no longer so. */
function needsAPass({ differs, work, steps }: KeyPlan, observing: boolean): boolean {
  if (observing) return work?.observing?.steps !== steps.length && (differs || work !== undefined)
  return differs || work?.failures !== undefined || work?.observing !== undefined
}

async function compare(runtime: Runtime, target: Target): Promise<Partial<Heartbeat> | undefined> {
  const standing = await standingOf(runtime, target)
  if (standing.stopped) return undefined
  const scope = openScope(runtime, target, { dry: true, sweeping: true })
  const { plans, records, items } = await planAll(scope)

  const stale = plans.filter((plan) => needsAPass(plan, !!standing.observing))
  await markAll(
    runtime,
    stale.map(({ key, onlyBookkeeping }) => ({ key, mark: { cause: 'resync', verify: !onlyBookkeeping } })),
  )
  const now = runtime.clock.now()
  const overdue = items.filter((item) => (runtime.state.work.nextAttempt(item) ?? Infinity) <= now)
  if (overdue.length > 0) await runtime.bell.ring(overdue.map(({ key }) => ({ key, at: now })))

  const context = contextFor(scope, { cluster: target.cluster, controller: target.name, name: DISCOVER })
  const survey = await target.controller.survey?.(
    records.filter(({ type }) => type !== NOTICE),
    context,
  )
  const findings = survey?.findings
    ?.slice(0, MOST_FINDINGS)
    .map((finding) => oneLine(runtime.secrets.redact(finding), 300))
  return { keys: plans.length, marked: stale.length, gauges: survey?.gauges, findings }
}

/** Finds what no event announced. It takes no lease and changes nothing itself: it marks the keys that differ. */
export async function resync(runtime: Runtime, target: Target): Promise<Heartbeat | undefined> {
  const { clock, state } = runtime
  const log = runtime.log.child({ cluster: target.cluster, controller: target.name })
  const at = clock.now()
  let heartbeat: Heartbeat
  try {
    const found = await compare(runtime, target)
    if (!found) return undefined
    heartbeat = { ...found, controller: target.name, at, succeededAt: at, took: clock.now() - at, error: undefined }
    log.info(
      { keys: found.keys, marked: found.marked, took: heartbeat.took, findings: found.findings },
      'resync finished',
    )
  } catch (error) {
    heartbeat = { controller: target.name, at, error: oneLine(runtime.secrets.redact(messageOf(error))) }
    log.warn({ error: heartbeat.error }, 'resync failed')
  }
  await state.clusters.beat(target.cluster, heartbeat)
  return heartbeat
}
