import { fullName, isRequeue, type Failure, type Key, type ResourceRecord } from '../../contract/index.ts'
import type { Lease } from '../../state/work.ts'
import { requeue } from '../queue/mark.ts'
import { leaseLength, printable, type Runtime } from '../runtime.ts'

/** How far a task got. `waiting` will pass by itself, and `errors` will not. */
export interface TaskResult {
  done?: number
  waiting?: string[]
  errors?: string[]
}

export function unfinished(failures: Failure[], prefix = ''): { waiting: string[]; errors: string[] } {
  const willPass = (failure: Failure) => isRequeue(failure) || failure.kind === 'throttled'
  const text = ({ message }: Failure) => prefix + message
  return { waiting: failures.filter(willPass).map(text), errors: failures.filter((it) => !willPass(it)).map(text) }
}

/**
 * Changes a key's records as its one writer. It does not wait for a pass that is running. Taking the lease makes the
 * key clean, so with a `cause` a verifying pass follows; leave it out only in a cluster that is stopped.
 */
export async function underLease(
  runtime: Runtime,
  { key, cause }: { key: Key; cause?: string },
  change: (leased: { lease: Lease; records: ResourceRecord[]; startedAt: number }) => Promise<TaskResult>,
): Promise<TaskResult> {
  const { state, clock, policy } = runtime
  const startedAt = clock.now()
  const lease = await state.work.acquire(key, startedAt, startedAt + leaseLength(policy), true)
  if (!lease) return { waiting: [`A pass of ${fullName(key)} is running`] }
  try {
    return await change({ lease, startedAt, records: await state.records.load(key) })
  } catch (error) {
    return { errors: [`${fullName(key)}: ${printable(runtime, error)}`] }
  } finally {
    if (cause) await state.work.markDirty(key, { cause, verify: true }, clock.now())
    // Without a journal, no worker trusts the records that it has cached.
    const released = await state.work.release(lease, { stamps: undefined })
    if (released && cause) await requeue(runtime, released)
  }
}
