// Jobs have work items and leases as keys do, in a partition of their own.
import { asFailure, isJobKey, jobKey, type Job, type Key } from '../../contract/index.ts'
import type { Work } from '../../state/work.ts'
import { backoff } from '../../support/backoff.ts'
import { inParallel } from '../../support/batches.ts'
import { MINUTE, SECOND } from '../../support/time.ts'
import { leaseLength, printable, type Runtime } from '../runtime.ts'
import { requeue } from './mark.ts'

const RETRIES = { first: 5 * SECOND, max: 10 * MINUTE }

/** A cluster's jobs are run by the process that runs its controllers. */
export const jobFor = ({ jobs, targets }: Runtime, key: Key): Job | undefined =>
  isJobKey(key) && targets.some(({ cluster }) => cluster === key.cluster)
    ? jobs.find(({ name }) => name === key.name)
    : undefined

async function wake(runtime: Runtime, cluster: string, job: Job, by: 'hosts' | 'resync'): Promise<void> {
  const { state, clock } = runtime
  if (by === 'hosts' ? !job.followsHosts : (await job.isNeeded?.(cluster)) === false) return
  const key = jobKey(cluster, job)
  const item = (await state.jobs.get(key)) ?? { key }
  const dueAt = state.jobs.nextAttempt(item)
  if (job.periodic && dueAt !== undefined) return dueAt < clock.now() ? requeue(runtime, item) : undefined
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
  const idle = {
    dueAt: undefined,
    notBefore: undefined,
    waitingSince: undefined,
    failures: undefined,
    error: undefined,
  }
  if (outcome === false) return idle
  if (outcome === true && job.periodic) return { ...idle, dueAt: now + job.delay }
  if (outcome === true) return { dueAt: now + job.delay, waitingSince: before.waitingSince ?? now }

  const failures = (before.failures ?? 0) + 1
  const error = printable(runtime, outcome)
  const delay = Math.min(RETRIES.max, Math.max(backoff(RETRIES, failures), outcome.retryIn ?? 0))
  const dueAt = now + (job.periodic ? job.delay : delay)
  runtime.log.warn({ cluster, job: job.name, failures, error }, 'job failed')
  return { dueAt, notBefore: dueAt, failures, error }
}

/** Then repeating a queue item would keep duplicates alive for ever. One that is only a little early is no duplicate. */
function hasItsOwnItem({ periodic }: Job, { failures, leaseId, dueAt = 0 }: Work, now: number): boolean {
  return periodic ? !!leaseId || dueAt > now + SECOND : !!failures && !leaseId
}

/** Handles one queue item. It rejects only when the table or the queue fails. */
export async function runJob(runtime: Runtime, job: Job, key: Key): Promise<void> {
  const { state, clock, policy } = runtime
  const now = clock.now()
  const item = await state.jobs.get(key)
  if (!item) return
  const isDue = (state.jobs.nextAttempt(item) ?? Infinity) <= now
  const lease = isDue ? await state.jobs.acquire(key, now, now + leaseLength(policy)) : undefined
  if (!lease) return hasItsOwnItem(job, item, now) ? undefined : requeue(runtime, item)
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
