// A packaged stack, run as AWS would run it: its table and queues in moto, each instance a Node 24 process.
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb'
import {
  CreateQueueCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  ReceiveMessageCommand,
  SQSClient,
} from '@aws-sdk/client-sqs'
import { join } from 'node:path'
import { setTimeout as pause } from 'node:timers/promises'
import { queueEvent } from '../../../infra/sandbox/lambda/events.ts'
import { Instance, node24 } from '../../../infra/sandbox/lambda/instance.ts'
import { resolved, startGate } from './iam.js'
import { LOOPBACK_ONLY, unpack } from './package.js'

const INSTANCES = { webhook: 1, logs: 1, worker: 3, resync: 2, admin: 1 }

export const secretKeyOf = (accessKey) => `secret-of-${accessKey}`

export class Stack {
  /** Every line that a function has written: `{name, instance, line}`. */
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
    const handler = join(await unpack(out, name), Handler)
    const options = { node: await node24(), handler, environment, execArgv: [LOOPBACK_ONLY] }
    this.#instances[name] = Array.from({ length: INSTANCES[name] }, (_, instance) => {
      const onLine = (line) => {
        this.output.push({ name, instance, line })
        if (process.env.GATEHOUSE_TEST_LOG) console.error(name, line)
      }
      return new Instance({ ...options, onLine })
    })
    ;[this.nodeVersion] = await Promise.all(this.#instances[name].map(({ started }) => started))
  }

  invoke(name, event) {
    return this.#instances[name][0].invoke(event)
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
      const { batchItemFailures } = await instance.invoke(queueEvent(Messages))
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
    await Promise.all(Object.values(this.#instances).flatMap((instances) => instances.map((one) => one.stop())))
    this.gate.close()
  }
}
