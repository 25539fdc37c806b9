import type { SQSEvent } from 'aws-lambda'
import { z } from 'zod'
import { fullName } from '../../contract/index.ts'
import { jobFor, targetFor, work } from '../../engine/index.ts'
import { backoff } from '../../support/backoff.ts'
import { all } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import { centralClusters } from '../clusters.ts'
import { createRuntime } from '../runtime.ts'
import type { FleetConfig } from './baked.ts'
import { Batch, type Received } from './batch.ts'
import { platformFor } from './platform.ts'
import type { QueuedItem } from './queue.ts'
import { withSlot } from './slots.ts'

const WAIT_FOR_A_SLOT = { first: SECOND, max: 30 * SECOND }

const queuedItem = z.object({
  key: z.object({ cluster: z.string(), controller: z.string(), name: z.string() }),
  at: z.number(),
  since: z.number(),
  turnedAway: z.int().optional(),
})

/** Handles queue items. All passes of a batch start together, so the invocation is no longer than one of them. */
export function workerHandler(config: FleetConfig, platform = platformFor(config)) {
  const { state, queue, clock, log } = platform.parts
  const clusters = centralClusters(config)
  const runtime = createRuntime(config, platform.parts, { only: clusters })

  // An item that was due when it was sent is due, even if the sender's clock is ahead of ours.
  const isEarly = ({ at, since }: QueuedItem): boolean => at > since && at > clock.now()

  /** SQS delays for 15 minutes at most. A later pass has enqueued its own item, so earlier ones end here. */
  async function passOn(item: QueuedItem): Promise<void> {
    const stored = await state.work.get(item.key)
    if (stored && (stored.history?.[0]?.at ?? 0) <= item.since) await queue.forward([item])
  }

  function turnAway(items: QueuedItem[]): Promise<void> {
    return queue.forward(
      items.map(({ key, turnedAway = 0 }) => ({
        key,
        since: clock.now(),
        at: clock.now() + backoff(WAIT_FOR_A_SLOT, turnedAway + 1),
        turnedAway: turnedAway + 1,
      })),
    )
  }

  async function handle(batch: Batch<QueuedItem>, cluster: string, messages: Received<QueuedItem>[]): Promise<void> {
    const byKey = [...groupBy(messages, ({ body }) => fullName(body.key)).values()]
    const distinct = byKey.flatMap((same) => (same[0] ? [{ same, item: same[0].body }] : []))
    const run = () => all(distinct.map(({ same, item }) => batch.attempt(same, () => work(runtime, item.key))))
    // In a fleet, a cluster that is noisy, or dead and slow to say so, gets half of the workers at most.
    if (clusters.length === 1) await run()
    else if (!(await withSlot(runtime, cluster, Math.floor(config.aws.workers / 2), run)))
      await turnAway(distinct.map(({ item }) => item))
  }

  return platform.handler(async (event: SQSEvent) => {
    const batch = new Batch<QueuedItem>(event, queuedItem, log)
    // The work of an outbound cluster is in the table, where its own process looks for it.
    const ours = batch.messages.filter(({ body }) => targetFor(runtime, body.key))
    // A job takes no slot from the passes. If it comes early, it enqueues itself again.
    const jobs = batch.messages.filter(({ body }) => jobFor(runtime, body.key))
    const early = ours.filter(({ body }) => isEarly(body))
    const due = groupBy(
      ours.filter((message) => !early.includes(message)),
      ({ body }) => body.key.cluster,
    )
    await all([
      ...jobs.map((message) => batch.attempt([message], () => work(runtime, message.body.key))),
      ...early.map((message) => batch.attempt([message], () => passOn(message.body))),
      ...[...due].map(([cluster, messages]) => batch.attempt(messages, () => handle(batch, cluster, messages))),
    ])
    return batch.response()
  })
}
