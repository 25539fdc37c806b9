// Jobs have work items and leases as keys do, in a partition of their own.
import { asFailure, isJobKey, jobKey, type Job, type Key } from '../../contract/index.ts'
import type { Work } from '../../state/work.ts'
import { backoff } from '../../support/backoff.ts'
import { inParallel } from '../../support/batches.ts'
import { MINUTE, SECOND } from '../../support/time.ts'
import { leaseLength, printable, type Runtime } from '../runtime.ts'

const RETRIES = { first: 5 * SECOND, max: 10 * MINUTE }

/** A cluster's jobs are run by the process that runs its controllers. */
export const jobFor = ({ jobs, targets }: Runtime, key: Key): Job | undefined =>
  isJobKey(key) && targets.some(({ cluster }) => cluster === key.cluster)
    ? jobs.find(({ name }) => name === key.name)
    : undefined

async function requeue({ state, queue, clock }: Runtime, item: Work): Promise<void> {
  const at = state.jobs.nextAttempt(item)
  if (at !== undefined) await queue.enqueue([{ key: item.key, at: Math.max(at, clock.now()) }])
}

async function wake(runtime: Runtime, cluster: string, job: Job, by: 'hosts' | 'resync'): Promise<void> {
  const { state, clock } = runtime
  if (by === 'hosts' ? !job.followsHosts : (await job.isNeeded?.(cluster)) === false) return
  const key = jobKey(cluster, job)
  const item = (await state.jobs.get(key)) ?? { key }
  // It has yet to read anything, so it will see this change too. Only its queue item can have been lost.
  if (item.markedAt !== undefined) return by === 'resync' ? requeue(runtime, item) : undefined
  const markedAt = clock.now() + job.delay
  await state.jobs.markDirty(key, { cause: by }, markedAt)
  await requeue(runtime, { ...item, markedAt, leaseId: undefined })
}

/** It never rejects, since the next resync wakes them again. */
export async function wakeJobs(runtime: Runtime, cluster: string, by: 'hosts' | 'resync'): Promise<void> {
  await inParallel(runtime.jobs, (job) =>
    wake(runtime, cluster, job, by).catch((error: unknown) => {
      runtime.log.warn({ cluster, job: job.name, error: printable(runtime, error) }, 'a job could not be woken')
    }),
  )
}

/** What a run leaves in the job's work item. */
async function attempt(runtime: Runtime, job: Job, before: Work): Promise<Partial<Work>> {
  const { cluster } = before.key
  const outcome = await job.run(cluster, before.waitingSince).catch(asFailure)
  const now = runtime.clock.now()
  if (outcome === true) return { dueAt: now + job.delay, waitingSince: before.waitingSince ?? now }
  const idle = {
    dueAt: undefined,
    notBefore: undefined,
    waitingSince: undefined,
    failures: undefined,
    error: undefined,
  }
  if (outcome === false) return idle

  const failures = (before.failures ?? 0) + 1
  const error = printable(runtime, outcome)
  const dueAt = now + Math.min(RETRIES.max, Math.max(backoff(RETRIES, failures), outcome.retryIn ?? 0))
  runtime.log.warn({ cluster, job: job.name, failures, error }, 'job failed')
  return { dueAt, notBefore: dueAt, failures, error }
}

/** Handles one queue item. It rejects only when the table or the queue fails. */
export async function runJob(runtime: Runtime, job: Job, key: Key): Promise<void> {
  const { state, clock, policy } = runtime
  const now = clock.now()
  const item = await state.jobs.get(key)
  if (!item) return
  const isDue = (state.jobs.nextAttempt(item) ?? Infinity) <= now
  const lease = isDue ? await state.jobs.acquire(key, now, now + leaseLength(policy)) : undefined
  // A retry has a queue item of its own. Repeating it here would keep duplicates alive for ever.
  if (!lease) return item.failures && !item.leaseId ? undefined : requeue(runtime, item)
  try {
    const next = await attempt(runtime, job, lease.before)
    if (next.dueAt === undefined && (await state.jobs.forget(lease))) return
    const released = await state.jobs.release(lease, next)
    if (released) await requeue(runtime, released)
  } catch (error) {
    state.jobs.abandon(lease)
    throw error
  }
}
