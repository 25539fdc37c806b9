import {
  BatchWriteItemCommand,
  DeleteItemCommand,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  ScanCommand,
  UpdateItemCommand,
  type AttributeValue,
  type CreateTableCommandInput,
  type DynamoDBClient,
  type WriteRequest,
} from '@aws-sdk/client-dynamodb'
import { marshall, unmarshall } from '@aws-sdk/util-dynamodb'
import { Failure, type Around } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { chunks } from '../support/collections.ts'

/** Written on every item. Raise it only together with a migration from the one before. */
export const FORMAT = 1

export const TABLE_SCHEMA = {
  BillingMode: 'PAY_PER_REQUEST',
  AttributeDefinitions: [
    { AttributeName: 'pk', AttributeType: 'S' },
    { AttributeName: 'sk', AttributeType: 'S' },
  ],
  KeySchema: [
    { AttributeName: 'pk', KeyType: 'HASH' },
    { AttributeName: 'sk', KeyType: 'RANGE' },
  ],
} satisfies Omit<CreateTableCommandInput, 'TableName'>

export interface ItemKey {
  pk: string
  sk: string
}

/** Expressions write attributes as `#name` and values as `:name`. */
export interface Expression {
  condition?: string
  values?: Record<string, unknown>
}

export interface Update extends Expression {
  /** An attribute set to `undefined` is removed. */
  set?: Record<string, unknown>
  setIfAbsent?: Record<string, unknown>
  add?: Record<string, number | Set<string>>
  subtract?: Record<string, Set<string>>
  returning?: 'ALL_OLD' | 'ALL_NEW'
}

export interface Page {
  prefix?: string
  after?: string
  limit?: number
  backwards?: boolean
}

type Attributes = Record<string, AttributeValue>

const BATCH_SIZE = 25

/** The DynamoDB protocol in the few forms that we use. Reads are consistent; a failed condition is an answer. */
export class Table {
  constructor(
    private readonly client: DynamoDBClient,
    private readonly name: string,
    private readonly around: Around,
  ) {}

  async get<T>(key: ItemKey): Promise<T | undefined> {
    const command = new GetItemCommand({ TableName: this.name, Key: encode(key), ConsistentRead: true })
    const { Item } = await this.#send('GetItem', key.pk, () => this.client.send(command))
    return Item && (decode(Item) as T)
  }

  async query<T>(pk: string, { prefix, after, limit = Infinity, backwards }: Page = {}): Promise<(T & ItemKey)[]> {
    const items: (T & ItemKey)[] = []
    let start = after === undefined ? undefined : encode({ pk, sk: after })
    do {
      const command = new QueryCommand({
        TableName: this.name,
        KeyConditionExpression: prefix ? 'pk = :pk AND begins_with(sk, :prefix)' : 'pk = :pk',
        ExpressionAttributeValues: encode({ ':pk': pk, ...(prefix && { ':prefix': prefix }) }),
        ConsistentRead: true,
        ScanIndexForward: backwards ? false : undefined,
        ExclusiveStartKey: start,
        Limit: limit === Infinity ? undefined : limit - items.length,
      })
      const page = await this.#send('Query', pk, () => this.client.send(command))
      for (const item of page.Items ?? []) items.push(decode(item) as T & ItemKey)
      start = page.LastEvaluatedKey
    } while (start && items.length < limit)
    return items
  }

  /** Every item, each as it was when its page was read. Only backups use it, so no function has the right. */
  async *scan(): AsyncGenerator<ItemKey> {
    let start: Attributes | undefined
    do {
      const command = new ScanCommand({ TableName: this.name, ConsistentRead: true, ExclusiveStartKey: start })
      const page = await this.#send('Scan', '', () => this.client.send(command))
      for (const item of page.Items ?? []) yield decode(item) as ItemKey
      start = page.LastEvaluatedKey
    } while (start)
  }

  async put(item: ItemKey, expression: Expression = {}): Promise<boolean> {
    const Item = encode({ ...item, format: FORMAT })
    const command = new PutItemCommand({ TableName: this.name, Item, ...placeholders(expression) })
    return (await unlessRefused(this.#send('PutItem', item.pk, () => this.client.send(command)))) !== undefined
  }

  async delete(key: ItemKey, expression: Expression = {}): Promise<boolean> {
    const command = new DeleteItemCommand({ TableName: this.name, Key: encode(key), ...placeholders(expression) })
    return (await unlessRefused(this.#send('DeleteItem', key.pk, () => this.client.send(command)))) !== undefined
  }

  /** Returns `undefined` when the condition does not hold. */
  async update<T>(key: ItemKey, update: Update): Promise<T | undefined> {
    const { text, values } = updateExpression(update)
    const command = new UpdateItemCommand({
      TableName: this.name,
      Key: encode(key),
      UpdateExpression: text,
      ReturnValues: update.returning,
      ...placeholders({ condition: update.condition, values: { ...update.values, ...values } }, text),
    })
    const reply = await unlessRefused(this.#send('UpdateItem', key.pk, () => this.client.send(command)))
    return reply && (decode(reply.Attributes ?? {}) as T)
  }

  /** Unconditional, and not atomic. Of an item to delete, only the key counts. */
  async batch(puts: ItemKey[], deletes: ItemKey[] = []): Promise<void> {
    const requests: WriteRequest[] = [
      ...puts.map((item) => ({ PutRequest: { Item: encode({ ...item, format: FORMAT }) } })),
      ...deletes.map(({ pk, sk }) => ({ DeleteRequest: { Key: encode({ pk, sk }) } })),
    ]
    const pk = (puts[0] ?? deletes[0])?.pk ?? ''
    await inParallel(chunks(requests, BATCH_SIZE), (batch) => this.#writeBatch(pk, batch), 4)
  }

  async #writeBatch(pk: string, requests: WriteRequest[]): Promise<void> {
    const command = new BatchWriteItemCommand({ RequestItems: { [this.name]: requests } })
    const reply = await this.#send('BatchWriteItem', pk, () => this.client.send(command))
    const left = reply.UnprocessedItems?.[this.name] ?? []
    if (left.length >= requests.length) throw new Failure('retry', 'The table is throttling writes')
    if (left.length > 0) await this.#writeBatch(pk, left)
  }

  #send<T>(operation: string, pk: string, send: () => Promise<T>): Promise<T> {
    const write = !['GetItem', 'Query', 'Scan'].includes(operation)
    return this.around({ system: 'table', name: `${operation} ${pk.split('#', 1).join()}`, write }, send)
  }
}

export const encode = (value: object): Attributes => marshall(value, { removeUndefinedValues: true })

export function decode(attributes: Attributes): object {
  const { format, ...item } = unmarshall(attributes) as { format?: number }
  if (format !== undefined && format > FORMAT) {
    throw new Error(`The table holds an item of format ${format}, and this Gatehouse reads up to ${FORMAT}: upgrade it`)
  }
  return item
}

async function unlessRefused<T>(reply: Promise<T>): Promise<T | undefined> {
  try {
    return await reply
  } catch (error) {
    if (error instanceof Error && error.name === 'ConditionalCheckFailedException') return undefined
    throw error
  }
}

function updateExpression({ set = {}, add = {}, subtract = {}, ...update }: Update): { text: string; values: object } {
  const fields = Object.entries(set)
  // An item of a later format must go on saying so.
  const setIfAbsent = { ...update.setIfAbsent, format: FORMAT }
  const clauses = {
    SET: [
      ...fields.filter(([, value]) => value !== undefined).map(([name]) => `#${name} = :new_${name}`),
      ...Object.keys(setIfAbsent).map((name) => `#${name} = if_not_exists(#${name}, :new_${name})`),
    ],
    REMOVE: fields.filter(([, value]) => value === undefined).map(([name]) => `#${name}`),
    ADD: Object.keys(add).map((name) => `#${name} :new_${name}`),
    DELETE: Object.keys(subtract).map((name) => `#${name} :new_${name}`),
  }
  const assigned = [...fields, ...Object.entries({ ...setIfAbsent, ...add, ...subtract })]
  return {
    text: Object.entries(clauses)
      .flatMap(([verb, terms]) => (terms.length > 0 ? [`${verb} ${terms.join(', ')}`] : []))
      .join(' '),
    values: Object.fromEntries(assigned.map(([name, value]) => [`new_${name}`, value])),
  }
}

/** DynamoDB refuses a placeholder that is not used, so they are collected from the expressions. */
function placeholders({ condition, values = {} }: Expression, update = '') {
  const text = `${update} ${condition ?? ''}`
  const names = text.match(/#\w+/g)
  const used = text.match(/:\w+/g)
  return {
    ConditionExpression: condition,
    ExpressionAttributeNames: names ? Object.fromEntries(names.map((name) => [name, name.slice(1)])) : undefined,
    ExpressionAttributeValues: used ? encode(Object.fromEntries(used.map((n) => [n, values[n.slice(1)]]))) : undefined,
  }
}
