import type { SQSBatchResponse, SQSEvent } from 'aws-lambda'
import type { z } from 'zod'
import { messageOf, type Log } from '../../contract/index.ts'
import { parseItem } from '../../triggers/json.ts'

export interface Received<Body> {
  id: string
  body: Body
}

/** One invocation's messages. Those that fail come back, and end in the dead-letter queue; the others do not. */
export class Batch<Body> {
  readonly messages: Received<Body>[] = []
  readonly #failed = new Set<string>()

  constructor(
    { Records }: SQSEvent,
    shape: z.ZodType<Body>,
    private readonly log: Log,
  ) {
    for (const { messageId: id, body } of Records) {
      const parsed = shape.safeParse(parseItem(body))
      if (parsed.success) this.messages.push({ id, body: parsed.data })
      else this.#fail([{ id }], 'It is not a message of ours')
    }
  }

  /** If `handle` rejects, these messages have failed. */
  async attempt(messages: Received<Body>[], handle: () => Promise<unknown>): Promise<void> {
    await handle().catch((error: unknown) => this.#fail(messages, messageOf(error)))
  }

  response(): SQSBatchResponse {
    return { batchItemFailures: [...this.#failed].map((itemIdentifier) => ({ itemIdentifier })) }
  }

  #fail(messages: { id: string }[], error: string): void {
    for (const { id } of messages) this.#failed.add(id)
    this.log.error({ messages: messages.map(({ id }) => id), error }, 'messages go back to the queue')
  }
}
