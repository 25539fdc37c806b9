import { keyName, type Key, type Metric, type ResourceRecord } from '../../contract/index.ts'
import { StaleRecord } from '../../state/records.ts'
import type { Lease, Work } from '../../state/work.ts'
import { inParallel } from '../../support/batches.ts'
import { SECOND } from '../../support/time.ts'
import { driverFor, logSteps } from '../reconcile/pass.ts'
import { openScope, type Scope } from '../reconcile/scope.ts'
import { claimName } from '../records/claims.ts'
import { targetFor, type Runtime } from '../runtime.ts'
import { chronicle } from './chronicle.ts'
import { jobFor, runJob, wakeJobs } from './jobs.ts'
import { markDirty, requeue } from './mark.ts'
import { runPass, type PassOutcome } from './run-pass.ts'
import { causeOf, workAfter } from './schedule.ts'

const PASSES: Metric = {
  name: 'gatehouse_pass_duration_seconds',
  help: 'Passes, by how they ended',
  type: 'histogram',
  buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60],
}
const STEPS: Metric = { name: 'gatehouse_steps_total', help: 'Changes made to resources, or tried', type: 'counter' }

const changesHosts = ({ before }: Lease, outcome: PassOutcome): boolean =>
  'hostsChanged' in outcome && (outcome.hostsChanged || outcome.held?.hash !== before.held?.hash)

/** Handles one queue item with at most one pass or job. It rejects only when the table or the queue fails: enqueue it again. */
export async function work(runtime: Runtime, key: Key): Promise<void> {
  const job = jobFor(runtime, key)
  if (job) return runJob(runtime, job, key)
  const target = targetFor(runtime, key)
  if (!target) return
  const { state } = runtime
  const scope = openScope(runtime, target)
  const lease = await state.work.acquire(key, scope.startedAt, scope.leaseEnd)
  if (!lease) {
    const item = await state.work.get(key)
    // A plain due time has a queue item of its own. Repeating it here would keep duplicates alive for ever.
    if (item?.leaseId ?? item?.markedAt) await requeue(runtime, item)
    return
  }
  try {
    const outcome = await runPass(scope, lease)
    await release(scope, lease, outcome)
    if (changesHosts(lease, outcome)) await wakeJobs(runtime, key.cluster, 'hosts')
  } catch (error) {
    state.work.abandon(lease)
    throw error
  }
}

async function release(scope: Scope, lease: Lease, outcome: PassOutcome): Promise<void> {
  const { runtime } = scope
  const next = { ...workAfter(scope, lease, outcome), ...(await chronicle(scope, lease, outcome)) }
  record(scope, lease, outcome, next)
  const isFinished = 'vacant' in outcome && outcome.vacant && next.dueAt === undefined
  if (isFinished && (await runtime.state.work.forget(lease))) return
  const released = await runtime.state.work.release(lease, next)
  if (released) return requeue(runtime, released)

  // No provider can refuse a write for coming late, so a pass that finds its lease gone has its writes verified.
  await inParallel(outcome.lateCreates, (intent) => restoreIntent(scope, lease.key, intent))
  await markDirty(runtime, [{ key: lease.key, cause: 'a lost lease', verify: true }])
}

/** The next holder may have looked before the create landed, found nothing, and dropped its intent. */
async function restoreIntent({ runtime: { state }, target }: Scope, key: Key, intent: ResourceRecord): Promise<void> {
  try {
    await state.records.save(key, { ...intent, version: 0 })
  } catch (error) {
    if (error instanceof StaleRecord) return
    throw error
  }
  if (intent.sharing) await state.claims.setCreated(claimName(key, driverFor(target, intent.type), intent), true)
}

function record({ runtime, startedAt }: Scope, lease: Lease, outcome: PassOutcome, { error, held }: Partial<Work>) {
  const { steps, verify, mode } = outcome
  const { cluster, controller } = lease.key
  const log = runtime.log.child({ cluster, key: keyName(lease.key), cause: causeOf(lease) })
  const took = runtime.clock.now() - startedAt
  const labels = (failed: unknown) => ({ cluster, controller, result: failed ? 'error' : 'ok' })
  runtime.meter.record({ metric: PASSES, value: took / SECOND, labels: labels(error) })
  for (const step of steps)
    runtime.meter.record({ metric: STEPS, value: 1, labels: { ...labels(step.error), action: step.action } })
  logSteps(log, steps)
  if (held) log.warn({ objects: held.objects }, 'removals wait for approval')
  const fields = { took, steps: outcome.result === 'planned' ? outcome.planned : steps.length, verify, ...mode, error }
  if (error) log.warn(fields, 'pass failed')
  else log[fields.steps > 0 ? 'info' : 'debug'](fields, 'pass finished')
}
