import { fullName, isPostponed, type Failure, type Key, type ResourceRecord } from '../contract/index.ts'
import { leaseLength, type Runtime } from '../engine/runtime.ts'
import { ringFor } from '../engine/worker.ts'
import type { Lease } from '../state/work.ts'
import { printable } from './context.ts'
import type { PartialResult } from './proposal.ts'

export interface Leased {
  lease: Lease
  records: ResourceRecord[]
  startedAt: number
}

export const willPass = (failure: Failure): boolean => isPostponed(failure) || failure.kind === 'throttled'

/**
 * Changes a key's records as its one writer. It does not wait for a pass that is running. The lease takes the key's
 * marks, so with a `cause` a verifying pass follows; leave it out only in a cluster that is stopped.
 */
export async function underLease(
  runtime: Runtime,
  { key, cause }: { key: Key; cause?: string },
  change: (leased: Leased) => Promise<PartialResult>,
): Promise<PartialResult> {
  const { state, clock, policy } = runtime
  const startedAt = clock.now()
  const lease = await state.work.acquire(key, startedAt, startedAt + leaseLength(policy), true)
  if (!lease) return { waiting: [`A pass of ${fullName(key)} is running`] }
  try {
    return await change({ lease, startedAt, records: await state.records.load(key) })
  } catch (error) {
    return { errors: [`${fullName(key)}: ${printable(runtime, error)}`] }
  } finally {
    if (cause) await state.work.mark(key, { cause, verify: true }, clock.now())
    // Without stamps, no worker trusts the summary, or the records that it has in memory.
    const released = await state.work.release(lease, { stamps: undefined })
    if (released && cause) await ringFor(runtime, released)
  }
}
