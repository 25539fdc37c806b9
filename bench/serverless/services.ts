// The AWS services that the functions call. moto would take longer over a call than the delay that is being modelled.
import type { ConsumedCapacity } from '@aws-sdk/client-dynamodb'
import { createHash, randomUUID } from 'node:crypto'
import { request } from 'undici'
import type { TableLocation } from '../../lib/state/connect.ts'
import type { Usage } from '../prices.ts'
import type { Handler, Network } from './network.ts'

export interface Message {
  MessageId: string
  Body: string
  queue: string
  delay: number
}

interface Batch {
  QueueUrl: string
  Entries: { Id: string; MessageBody: string; DelaySeconds: number }[]
}

interface Services {
  network: Network
  table: TableLocation
  parameters: Record<string, string>
  count: (usage: Partial<Usage>) => void
  onMessage: (message: Message) => void
}

/** One endpoint for DynamoDB, SQS and SSM. */
export function awsEndpoint({ network, table, parameters, count, onMessage }: Services): Handler {
  async function askTable(target: string, authorization: string | undefined, input: object) {
    const headers = { authorization, 'x-amz-target': target, 'content-type': 'application/x-amz-json-1.0' }
    const body = JSON.stringify({ ...input, ReturnConsumedCapacity: 'TOTAL' })
    const reply = await request(table.endpoint ?? '', { method: 'POST', headers: { ...headers, date: 'now' }, body })
    const output = (await reply.body.json()) as { ConsumedCapacity?: ConsumedCapacity | ConsumedCapacity[] }
    // A write that is refused, and a query that finds nothing, cost a unit too.
    const units = [output.ConsumedCapacity ?? []].flat().reduce((sum, it) => sum + (it.CapacityUnits ?? 0), 0) || 1
    count(/GetItem|Query/.test(target) ? { readUnits: units } : { writeUnits: units })
    return { status: reply.statusCode, output }
  }

  function send({ QueueUrl: queue, Entries }: Batch) {
    count({ queueRequests: 1 })
    const Successful = Entries.map(({ Id, MessageBody: Body, DelaySeconds }) => {
      const MessageId = randomUUID()
      // After the sender's round trip has ended.
      setImmediate(onMessage, { MessageId, Body, queue, delay: DelaySeconds * 1000 })
      return { Id, MessageId, MD5OfMessageBody: createHash('md5').update(Body).digest('hex') }
    })
    return Promise.resolve({ status: 200, output: { Successful } })
  }

  function read({ Name }: { Name: string }) {
    count({ secretReads: 1 })
    return Promise.resolve({ status: 200, output: { Parameter: { Value: parameters[Name] } } })
  }

  return async ({ headers }, body, response) => {
    const target = String(headers['x-amz-target'])
    const action = target.split('.').at(-1) ?? ''
    const input = JSON.parse(body) as Batch & { Name: string }
    const partition = /"S":"(work|record|reads|claim|account|clusters|holders|h\w+|job|resync)\b/.exec(body)?.[1] ?? ''
    const { status, output } = await (action === 'SendMessageBatch'
      ? network.delayed('queue', action, () => send(input))
      : action === 'GetParameter'
        ? network.delayed('secrets', action, () => read(input))
        : network.delayed<{ status: number; output: object }>('table', `${action} ${partition}`, () =>
            askTable(target, headers.authorization, input),
          ))
    response.writeHead(status, { 'content-type': 'application/x-amz-json-1.0' }).end(JSON.stringify(output))
  }
}
