import { stackName, type FleetConfig } from '../../lib/app/lambda/baked.ts'
import type { Metric } from '../../lib/contract/index.ts'
import { FAILING_KEYS, HELD_OBJECTS, HOSTS, RESYNC_AGE } from '../../lib/operations/inspect/gauges.ts'
import { chunks } from '../../lib/support/collections.ts'
import { sha256 } from '../../lib/support/hash.ts'

/** A fault that passes within this many resyncs wakes nobody. */
const EVALUATION_PERIODS = 3

/** The most metrics that one alarm can read. */
const SHARING = 10

/** Names may differ only in what a logical ID cannot hold. */
const idOf = (cluster: string): string => `${cluster.replace(/[^A-Za-z0-9]/g, '')}${sha256(cluster).slice(0, 6)}`

/** A gauge that should be zero in every cluster. */
interface Concern {
  id: string
  metric: Metric
  labels?: Record<string, string>
  /** Follows the cluster's name in the alarm's. */
  title: string
  describe(clusters: string): string
  periods: number
}

const FAILING_KEY: Concern = {
  id: 'FailingKeyAlarm',
  metric: FAILING_KEYS,
  title: 'has a failing key',
  describe: (clusters) => `A key of ${clusters} keeps failing. "gatehouse status" names it and the cause.`,
  periods: EVALUATION_PERIODS,
}

const FAILING_HOST: Concern = {
  id: 'FailingHostAlarm',
  metric: HOSTS,
  labels: { health: 'failing' },
  title: 'has a failing host',
  describe: (clusters) => `A host of ${clusters} is failing. "gatehouse status" names it, the cause and the fix.`,
  periods: 2,
}

const HELD_REMOVAL: Concern = {
  id: 'HeldRemovalAlarm',
  metric: HELD_OBJECTS,
  title: 'has held removals',
  describe: (clusters) => `Removals in ${clusters} are held. Restore the objects, or run "gatehouse approve".`,
  periods: 1,
}

/**
 * `period` is the time between resyncs, in seconds. Each writes the gauges once. `room` is how many resources the stack
 * has left: if that is too few for four alarms a cluster, clusters share some.
 */
export function alarms(config: FleetConfig, period: number, room: number): Record<string, object> {
  const topics = config.aws.alarmTopicArn && [config.aws.alarmTopicArn]
  const alarm = (name: string, properties: object) => ({
    Type: 'AWS::CloudWatch::Alarm',
    Properties: {
      AlarmName: `${stackName(config)} ${name}`,
      ComparisonOperator: 'GreaterThanThreshold',
      Threshold: 0,
      TreatMissingData: 'notBreaching',
      AlarmActions: topics,
      OKActions: topics,
      ...properties,
    },
  })

  const resources: Record<string, object> = {
    DeadLetterAlarm: alarm('dead letters', {
      AlarmDescription: 'Messages failed again and again. The resync makes up for them; the logs say why they failed.',
      Namespace: 'AWS/SQS',
      MetricName: 'ApproximateNumberOfMessagesVisible',
      Dimensions: [{ Name: 'QueueName', Value: { 'Fn::GetAtt': ['DeadLetterQueue', 'QueueName'] } }],
      Statistic: 'Maximum',
      Period: 300,
      EvaluationPeriods: 1,
    }),
  }
  const series = ({ name }: Metric, labels: Record<string, string>) => ({
    Namespace: stackName(config),
    MetricName: name,
    ...(Object.keys(labels).length > 0 && {
      Dimensions: Object.entries(labels).map(([Name, Value]) => ({ Name, Value })),
    }),
  })
  const on = (metric: Metric, labels: Record<string, string>) => ({
    ...series(metric, labels),
    Statistic: 'Maximum',
    Period: period,
  })
  const onAny = ({ metric, labels }: Concern, group: string[]) => ({
    Metrics: [
      { Id: 'worst', Expression: 'MAX(METRICS())', ReturnData: true },
      ...group.map((cluster, index) => ({
        Id: `cluster${index}`,
        MetricStat: { Metric: series(metric, { cluster, ...labels }), Period: period, Stat: 'Maximum' },
        ReturnData: false,
      })),
    ],
  })

  const clusters = Object.keys(config.clusters)
  const left = () => room - Object.keys(resources).length

  function addForGroups(concern: Concern, size: number): void {
    for (const group of chunks(clusters, size)) {
      const [first = '', ...others] = group
      const name = others.length > 0 ? `one of ${first} to ${others.at(-1) ?? ''}` : first
      resources[`${concern.id}${idOf(first)}`] = alarm(`${name} ${concern.title}`, {
        AlarmDescription: concern.describe(group.join(' or ')),
        EvaluationPeriods: concern.periods,
        ...(others.length > 0 ? onAny(concern, group) : on(concern.metric, { cluster: first, ...concern.labels })),
      })
    }
  }

  /** An alarm that is shared stays silent about a second cluster, so as few share one as `spare` resources allow. */
  function addWithin(spare: number, concern: Concern): void {
    const size = [1, SHARING].find((one) => Math.ceil(clusters.length / one) <= spare)
    if (size) return addForGroups(concern, size)
    resources[concern.id] = alarm(`a cluster ${concern.title}`, {
      AlarmDescription: concern.describe('some cluster'),
      EvaluationPeriods: concern.periods,
      ...on(concern.metric, { ...concern.labels }),
    })
  }

  // These cannot be shared: one cluster's silence would be hidden by the others' figures.
  for (const cluster of clusters) {
    resources[`ResyncAlarm${idOf(cluster)}`] = alarm(`${cluster} has not resynced`, {
      AlarmDescription: `A controller of ${cluster} has not finished a resync. "gatehouse doctor" says why.`,
      ...on(RESYNC_AGE, { cluster }),
      EvaluationPeriods: EVALUATION_PERIODS,
      Threshold: 1.5 * period,
      TreatMissingData: 'breaching',
    })
  }
  // Each leaves room for one alarm of every kind that follows.
  addForGroups(FAILING_KEY, clusters.length <= left() - 2 ? 1 : SHARING)
  addWithin(left() - 1, FAILING_HOST)
  addWithin(left(), HELD_REMOVAL)
  return resources
}
