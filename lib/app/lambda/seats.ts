import { randomInt, randomUUID } from 'node:crypto'
import { leaseLength, type Runtime } from '../../engine/runtime.ts'

const MOST_TRIES = 5

/**
 * Lets `run` go ahead if fewer than `seats` workers are busy with the cluster, and answers whether it did. A seat is a
 * lease in the table, so a worker that dies gives it up in time.
 */
export async function whileSeated(
  { state, clock, policy }: Runtime,
  cluster: string,
  seats: number,
  run: () => Promise<unknown>,
): Promise<boolean> {
  const holder = { cluster, controller: 'worker', name: randomUUID() }
  const now = clock.now()
  const until = now + leaseLength(policy)
  const first = randomInt(seats)
  for (let tries = 0; tries < Math.min(seats, MOST_TRIES); tries++) {
    const seat = `seat/${cluster}/${(first + tries) % seats}`
    if (!(await state.claims.lock(seat, holder, now, until))) continue
    try {
      await run()
      return true
    } finally {
      await state.claims.unlock(seat, holder, until, { holders: [], created: false })
    }
  }
  return false
}
