import { SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs'
import type { Bell, Clock, Key, Ring } from '../../contract/index.ts'
import { inParallel } from '../../support/batches.ts'
import { chunks } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'

const BATCH_SIZE = 10
const LONGEST_DELAY_SECONDS = 900

export interface Message {
  cluster: string
  body: object
  /** In milliseconds. Beyond what SQS allows, the message comes early. */
  delay?: number
}

export class Queue {
  constructor(
    private readonly client: SQSClient,
    private readonly url: string | undefined,
  ) {}

  async send(messages: Message[]): Promise<void> {
    await inParallel(chunks(messages, BATCH_SIZE), async (batch) => {
      const Entries = batch.map(({ cluster, body, delay = 0 }, index) => ({
        Id: String(index),
        MessageBody: JSON.stringify(body),
        // On a standard queue this orders nothing. It lets quiet clusters' messages pass a noisy one's backlog.
        MessageGroupId: cluster,
        DelaySeconds: Math.min(LONGEST_DELAY_SECONDS, Math.max(0, Math.ceil(delay / SECOND))),
      }))
      const { Failed: [failed] = [] } = await this.client.send(
        new SendMessageBatchCommand({ QueueUrl: this.url, Entries }),
      )
      if (failed) throw new Error(`The queue refused a message: ${failed.Message ?? failed.Code ?? ''}`)
    })
  }
}

/** A ring on its way through the queue. */
export interface QueuedRing {
  key: Key
  at: number
  /** When it was first sent. */
  since: number
  /** How often it has found its cluster's share of the workers taken. */
  turnedAway?: number
}

export class QueueBell implements Bell {
  constructor(
    private readonly queue: Queue,
    private readonly clock: Clock,
  ) {}

  ring(rings: Ring[]): Promise<void> {
    const since = this.clock.now()
    return this.forward(rings.map(({ key, at }) => ({ key, at, since })))
  }

  forward(rings: QueuedRing[]): Promise<void> {
    const now = this.clock.now()
    return this.queue.send(rings.map((ring) => ({ cluster: ring.key.cluster, body: ring, delay: ring.at - now })))
  }
}
