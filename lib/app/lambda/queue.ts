import { SendMessageBatchCommand, type SQSClient } from '@aws-sdk/client-sqs'
import type { Queue, Clock, Key, QueueItem } from '../../contract/index.ts'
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

export class SqsQueue {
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

/** A queue item on its way through SQS. */
export interface QueuedItem {
  key: Key
  at: number
  /** When it was first sent. */
  since: number
  /** How often it has found its cluster's share of the workers taken. */
  turnedAway?: number
}

export class WorkQueue implements Queue {
  constructor(
    private readonly sqs: SqsQueue,
    private readonly clock: Clock,
  ) {}

  enqueue(items: QueueItem[]): Promise<void> {
    const since = this.clock.now()
    return this.forward(items.map(({ key, at }) => ({ key, at, since })))
  }

  forward(items: QueuedItem[]): Promise<void> {
    const now = this.clock.now()
    return this.sqs.send(items.map((item) => ({ cluster: item.key.cluster, body: item, delay: item.at - now })))
  }
}
