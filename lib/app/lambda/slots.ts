import { randomInt, randomUUID } from 'node:crypto'
import { leaseLength, type Runtime } from '../../engine/index.ts'

const MOST_TRIES = 5

/**
 * Calls `run` if one of the cluster's concurrency slots is free, and returns whether it did. A slot is a lease in
 * the table, so a worker that dies gives it up in time.
 */
export async function withSlot(
  { state, clock, policy }: Runtime,
  cluster: string,
  slots: number,
  run: () => Promise<unknown>,
): Promise<boolean> {
  const holder = { cluster, controller: 'worker', name: randomUUID() }
  const now = clock.now()
  const until = now + leaseLength(policy)
  const first = randomInt(slots)
  for (let tries = 0; tries < Math.min(slots, MOST_TRIES); tries++) {
    // Workers of an earlier release share the slots under this name.
    const slot = `seat/${cluster}/${(first + tries) % slots}`
    if (!(await state.claims.lock(slot, holder, now, until))) continue
    try {
      await run()
      return true
    } finally {
      await state.claims.unlock(slot, holder, until, { holders: [], created: false })
    }
  }
  return false
}
