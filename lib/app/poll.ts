import { setTimeout as pause } from 'node:timers/promises'
import { messageOf } from '../contract/index.ts'
import type { Runtime } from '../engine/index.ts'
import { POLL_INTERVAL_A_KEY } from '../state/clusters.ts'
import { backoff } from '../support/backoff.ts'
import { all } from '../support/batches.ts'
import { MINUTE, SECOND } from '../support/time.ts'

const SHORTEST_INTERVAL = 2 * SECOND

/**
 * Other processes mark keys dirty too: the stack's webhook and admin functions, and the CLI. They cannot enqueue in this
 * one, and its own timers do not outlive it, so it asks the table what is due.
 */
export async function pollTable(
  { state, queue, clock, log, jobs }: Runtime,
  cluster: string,
  { stop, requestResync }: { stop: AbortSignal; requestResync: (cluster: string) => void },
): Promise<void> {
  let served: number | undefined
  let interval = SHORTEST_INTERVAL
  let failures = 0
  do {
    try {
      const [items, woken, { resyncRequestedAt }] = await all([
        state.work.list(cluster),
        jobs.some(({ followsHosts, periodic }) => followsHosts ?? periodic) ? state.jobs.list(cluster) : [],
        state.clusters.get(cluster),
      ])
      interval = Math.max(SHORTEST_INTERVAL, items.length * POLL_INTERVAL_A_KEY)
      const horizon = clock.now() + interval
      const due = [...items, ...woken].map((item) => ({ key: item.key, at: state.work.nextAttempt(item) ?? Infinity }))
      await queue.enqueue(due.filter(({ at }) => at <= horizon))
      if (resyncRequestedAt !== served) requestResync(cluster)
      served = resyncRequestedAt
      failures = 0
    } catch (error) {
      failures++
      log.error({ cluster, error: messageOf(error) }, 'the table cannot be reached')
    }
  } while (
    await pause(backoff({ first: interval, max: Math.max(interval, MINUTE) }, failures + 1), true, {
      signal: stop,
    }).catch(() => false)
  )
}
