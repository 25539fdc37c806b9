// A packaged stack, run as AWS would run it: its table and queues in moto, each instance a Node 24 process.
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import {
  CreateQueueCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as pause } from 'node:timers/promises'
import { ACCOUNT, REGION, resolved, startGate } from './iam.js'
import { LOOPBACK_ONLY, node24, unpack } from './package.js'

const INSTANCES = { webhook: 1, logs: 1, worker: 3, resync: 2, admin: 1 }

export const secretKeyOf = (accessKey) => `secret-of-${accessKey}`

/** The event of a function URL. */
export function urlEvent(method, url, { headers, body, signed } = {}) {
  const { pathname: path, search, searchParams } = new URL(url, 'https://function')
  const iam = { accessKey: 'AKIA', accountId: ACCOUNT, userArn: `arn:aws:iam::${ACCOUNT}:role/operator` }
  return {
    ...{ version: '2.0', routeKey: '$default', rawPath: path, rawQueryString: search.slice(1) },
    ...(search && { queryStringParameters: Object.fromEntries(searchParams) }),
    headers: { 'content-type': 'application/json', 'x-forwarded-proto': 'https', ...headers },
    requestContext: {
      stage: '$default',
      http: { method, path, sourceIp: '127.0.0.1' },
      ...(signed && { authorizer: { iam } }),
    },
    ...(body && { body: Buffer.from(body).toString('base64') }),
    isBase64Encoded: !!body,
  }
}

export const SCHEDULED = {
  version: '0',
  'detail-type': 'Scheduled Event',
  source: 'aws.events',
  region: REGION,
  detail: {},
}

export class Stack {
  /** Every line that a function has written: `{name, pid, line}`. */
  output = []
  queues = {}
  #instances = {}
  #pollers = []
  #stopped = false

  static async deploy({ out, template, moto, eksClusters }) {
    const stack = Object.assign(new Stack(), { template, sqs: new SQSClient({ endpoint: moto.endpoint }) })
    const { TableName, BillingMode, AttributeDefinitions, KeySchema } = template.Resources.Table.Properties
    await new DynamoDBClient({ endpoint: moto.endpoint }).send(
      new CreateTableCommand({ TableName, BillingMode, AttributeDefinitions, KeySchema }),
    )
    for (const QueueName of ['DeadLetterQueue', 'WorkQueue', 'ResyncQueue']) await stack.#createQueue(QueueName)
    stack.gate = await startGate(template, moto.endpoint, eksClusters)
    await Promise.all(Object.keys(INSTANCES).map((name) => stack.#start(out, name)))
    for (const { Type, Properties } of Object.values(template.Resources)) {
      if (Type !== 'AWS::Lambda::EventSourceMapping') continue
      const name = Properties.FunctionName['Fn::GetAtt'][0].replace('LambdaFunction', '').toLowerCase()
      stack.#pollers.push(...stack.#instances[name].map((instance) => stack.#poll(instance, Properties)))
    }
    return stack
  }

  async #createQueue(QueueName) {
    const { RedrivePolicy: redrive } = this.template.Resources[QueueName].Properties
    const RedrivePolicy =
      redrive && JSON.stringify({ ...redrive, deadLetterTargetArn: resolved(redrive.deadLetterTargetArn) })
    const Attributes = redrive && { RedrivePolicy, VisibilityTimeout: '120' }
    this.queues[QueueName] = (await this.sqs.send(new CreateQueueCommand({ QueueName, Attributes }))).QueueUrl
  }

  async #start(out, name) {
    const { Handler, Environment } =
      this.template.Resources[`${name[0].toUpperCase()}${name.slice(1)}LambdaFunction`].Properties
    const environment = {
      ...Object.fromEntries(Object.entries(Environment.Variables).map(([key, { Ref }]) => [key, this.queues[Ref]])),
      ...{ AWS_ENDPOINT_URL: this.gate.endpoint, AWS_ACCESS_KEY_ID: name, AWS_SECRET_ACCESS_KEY: secretKeyOf(name) },
    }
    const cwd = await unpack(out, name)
    const options = {
      ...{ cwd, env: {}, stdio: ['ignore', 'pipe', 'inherit', 'ipc'] },
      execPath: await node24(),
      execArgv: [LOOPBACK_ONLY],
    }
    this.#instances[name] = Array.from({ length: INSTANCES[name] }, () => {
      const child = fork(
        new URL('instance.js', import.meta.url),
        [join(cwd, Handler), JSON.stringify(environment)],
        options,
      )
      createInterface(child.stdout).on('line', (line) => {
        this.output.push({ name, pid: child.pid, line })
        if (process.env.GATEHOUSE_TEST_LOG) console.error(name, line)
      })
      return { child, idle: this.#nextMessage(child) }
    })
    ;[{ version: this.nodeVersion }] = await Promise.all(this.#instances[name].map(({ idle }) => idle))
  }

  #nextMessage(child) {
    return new Promise((resolve, reject) => {
      child.once('exit', reject).once('message', (message) => {
        child.off('exit', reject)
        resolve(message)
      })
    })
  }

  /** An instance takes one event at a time. */
  async invoke(name, event, instance = this.#instances[name][0]) {
    instance.idle = instance.idle.then(() => instance.child.send(event)).then(() => this.#nextMessage(instance.child))
    const { reply, error } = await instance.idle
    if (error) throw new Error(error)
    return reply
  }

  async #poll(instance, { EventSourceArn, BatchSize }) {
    const QueueUrl = this.queues[EventSourceArn['Fn::GetAtt'][0]]
    while (!this.#stopped) {
      const { Messages = [] } = await this.sqs.send(
        new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: BatchSize }),
      )
      if (Messages.length === 0) {
        await pause(400)
        continue
      }
      const Records = Messages.map(({ MessageId: messageId, ReceiptHandle: receiptHandle, Body: body }) => {
        return {
          messageId,
          receiptHandle,
          body,
          eventSource: 'aws:sqs',
          eventSourceARN: resolved(EventSourceArn),
          awsRegion: REGION,
        }
      })
      const { batchItemFailures } = await this.invoke(undefined, { Records }, instance)
      for (const { MessageId, ReceiptHandle } of Messages) {
        if (batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === MessageId)) continue
        await this.sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }))
      }
    }
  }

  /** Whether no message is waiting or being worked on. */
  async isQuiet(queue) {
    const { Attributes } = await this.sqs.send(
      new GetQueueAttributesCommand({ QueueUrl: this.queues[queue], AttributeNames: ['All'] }),
    )
    return Attributes.ApproximateNumberOfMessages === '0' && Attributes.ApproximateNumberOfMessagesNotVisible === '0'
  }

  async close() {
    this.#stopped = true
    await Promise.allSettled(this.#pollers)
    const running = Object.values(this.#instances)
      .flat()
      .filter(({ child }) => child.connected)
    await Promise.all(running.map(({ child }) => child.kill() && once(child, 'exit')))
    this.gate.close()
  }
}
