import { SQSClient } from '@aws-sdk/client-sqs'
import { messageOf, type Clock, type Meter } from '../../contract/index.ts'
import { connect } from '../../state/connect.ts'
import { stateIn } from '../../state/index.ts'
import { Table } from '../../state/table.ts'
import { awsTransport } from '../../support/agents.ts'
import { EmbeddedFormatMeter } from '../../telemetry/embedded-format.ts'
import { createLog } from '../../telemetry/log.ts'
import { directly } from '../dispatcher.ts'
import type { RuntimeParts } from '../runtime.ts'
import { secretsFor } from '../secrets.ts'
import { stackName, type BaseConfig } from './baked.ts'
import { SqsQueue, WorkQueue } from './queue.ts'

/** What a function has from AWS. It lasts as long as the instance does. */
export interface Platform {
  parts: RuntimeParts & { queue: WorkQueue }
  resyncQueue: SqsQueue
  /** Written whatever `aws.metrics` says. */
  alarmMeter: Meter
  /** Makes a handler that writes its metrics before it answers, and lets no secret out in an error. */
  handler<Event, Context, Reply>(
    handle: (event: Event, context: Context) => Promise<Reply>,
  ): (event: Event, context: Context) => Promise<Reply>
}

export interface Surroundings {
  env?: NodeJS.ProcessEnv
  clock?: Clock
  write?: (line: string) => void
}

export function platformFor(config: BaseConfig, surroundings: Surroundings = {}): Platform {
  const { env = process.env, clock = Date, write = (line: string) => void process.stdout.write(line) } = surroundings
  const { region, metrics } = config.aws
  const secrets = secretsFor({ ...config, state: {} }, clock, env)
  const meter = new EmbeddedFormatMeter(stackName(config), clock, write)
  const sqs = new SQSClient({ ...awsTransport(region), useQueueUrlAsEndpoint: false })
  return {
    parts: {
      state: stateIn(new Table(connect({ ...config.state, region }), config.state.table, directly)),
      queue: new WorkQueue(new SqsQueue(sqs, env.WORK_QUEUE_URL), clock),
      log: createLog(config.logLevel, secrets, { write }),
      meter: metrics === 'all' ? meter : { record: () => undefined },
      ...{ clock, secrets, around: directly },
    },
    resyncQueue: new SqsQueue(sqs, env.RESYNC_QUEUE_URL),
    alarmMeter: meter,
    handler: (handle) => (event, context) =>
      handle(event, context)
        .catch((error: unknown) => {
          // Lambda logs an error with all its causes, and past our redaction.
          throw new Error(secrets.redact(messageOf(error)))
        })
        .finally(() => meter.flush()),
  }
}
