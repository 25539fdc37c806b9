import type { SQSEvent } from 'aws-lambda'
import { z } from 'zod'
import { fullName } from '../../contract/index.ts'
import { doubling } from '../../engine/backoff.ts'
import { targetFor } from '../../engine/runtime.ts'
import { work } from '../../engine/worker.ts'
import { all } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import { centralClusters } from '../clusters.ts'
import { createRuntime } from '../runtime.ts'
import type { FleetConfig } from './baked.ts'
import { Batch, type Received } from './batch.ts'
import { platformFor } from './platform.ts'
import type { QueuedRing } from './queue.ts'
import { whileSeated } from './seats.ts'

const LONGEST_WAIT_FOR_A_SEAT = 30 * SECOND

const queuedRing = z.object({
  key: z.object({ cluster: z.string(), controller: z.string(), name: z.string() }),
  at: z.number(),
  since: z.number(),
  turnedAway: z.int().optional(),
})

/** Answers rings. All passes of a batch start together, so the invocation is no longer than one of them. */
export function workerHandler(config: FleetConfig, platform = platformFor(config)) {
  const { state, bell, clock, log } = platform.parts
  const clusters = centralClusters(config)
  const runtime = createRuntime(config, platform.parts, { only: clusters })

  // A ring that was due when it was sent is due, even if the sender's clock is ahead of ours.
  const isEarly = ({ at, since }: QueuedRing): boolean => at > since && at > clock.now()

  /** SQS delays for 15 minutes at most. A later pass has rung for itself, so its forerunners' rings end here. */
  async function passOn(ring: QueuedRing): Promise<void> {
    const item = await state.work.get(ring.key)
    if (item && (item.history?.[0]?.at ?? 0) <= ring.since) await bell.forward([ring])
  }

  function turnAway(rings: QueuedRing[]): Promise<void> {
    return bell.forward(
      rings.map(({ key, turnedAway = 0 }) => ({
        key,
        since: clock.now(),
        at: clock.now() + doubling(SECOND, LONGEST_WAIT_FOR_A_SEAT, turnedAway + 1),
        turnedAway: turnedAway + 1,
      })),
    )
  }

  async function answer(batch: Batch<QueuedRing>, cluster: string, messages: Received<QueuedRing>[]): Promise<void> {
    const byKey = [...groupBy(messages, ({ body }) => fullName(body.key)).values()]
    const distinct = byKey.flatMap((same) => (same[0] ? [{ same, ring: same[0].body }] : []))
    const run = () => all(distinct.map(({ same, ring }) => batch.attempt(same, () => work(runtime, ring.key))))
    // In a fleet, a cluster that is noisy, or dead and slow to say so, gets half of the workers at most.
    if (clusters.length === 1) await run()
    else if (!(await whileSeated(runtime, cluster, Math.floor(config.aws.workers / 2), run)))
      await turnAway(distinct.map(({ ring }) => ring))
  }

  return platform.handler(async (event: SQSEvent) => {
    const batch = new Batch<QueuedRing>(event, queuedRing, log)
    // The work of an outbound cluster is in the table, where its own process looks for it.
    const ours = batch.messages.filter(({ body }) => targetFor(runtime, body.key))
    const early = ours.filter(({ body }) => isEarly(body))
    const due = groupBy(
      ours.filter((message) => !early.includes(message)),
      ({ body }) => body.key.cluster,
    )
    await all([
      ...early.map((message) => batch.attempt([message], () => passOn(message.body))),
      ...[...due].map(([cluster, messages]) => batch.attempt(messages, () => answer(batch, cluster, messages))),
    ])
    return batch.response()
  })
}
