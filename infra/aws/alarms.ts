import { stackName, type FleetConfig } from '../../lib/app/lambda/baked.ts'
import type { Metric } from '../../lib/contract/index.ts'
import { FAILING_KEYS, RESYNC_AGE } from '../../lib/operations/inspect/gauges.ts'
import { chunks } from '../../lib/support/collections.ts'
import { sha256 } from '../../lib/support/hash.ts'

/** A fault that passes within this many resyncs wakes nobody. */
const EVALUATION_PERIODS = 3

/** The most metrics that one alarm can read. */
const SHARING = 10

/** Names may differ only in what a logical ID cannot hold. */
const idOf = (cluster: string): string => `${cluster.replace(/[^A-Za-z0-9]/g, '')}${sha256(cluster).slice(0, 6)}`

/**
 * `period` is the time between resyncs, in seconds. Each writes the gauges once. `room` is how many resources the stack
 * has left: if that is too few for two alarms a cluster, clusters share the alarms for failing keys.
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
  const series = ({ name }: Metric, cluster: string) => ({
    Namespace: stackName(config),
    MetricName: name,
    Dimensions: [{ Name: 'cluster', Value: cluster }],
  })
  const on = (metric: Metric, cluster: string) => ({
    ...series(metric, cluster),
    Statistic: 'Maximum',
    Period: period,
    EvaluationPeriods: EVALUATION_PERIODS,
  })
  const onAny = (metric: Metric, group: string[]) => ({
    EvaluationPeriods: EVALUATION_PERIODS,
    Metrics: [
      { Id: 'worst', Expression: 'MAX(METRICS())', ReturnData: true },
      ...group.map((cluster, index) => ({
        Id: `cluster${index}`,
        MetricStat: { Metric: series(metric, cluster), Period: period, Stat: 'Maximum' },
        ReturnData: false,
      })),
    ],
  })

  const clusters = Object.keys(config.clusters)
  for (const group of chunks(clusters, 1 + 2 * clusters.length > room ? SHARING : 1)) {
    const [first = '', ...others] = group
    const name = others.length > 0 ? `one of ${first} to ${others.at(-1) ?? ''}` : first
    resources[`FailingKeyAlarm${idOf(first)}`] = alarm(`${name} has a failing key`, {
      AlarmDescription: `A key of ${group.join(' or ')} keeps failing. "gatehouse status" names it and the cause.`,
      ...(others.length > 0 ? onAny(FAILING_KEYS, group) : on(FAILING_KEYS, first)),
    })
  }
  // These cannot be shared: one cluster's silence would be hidden by the others' figures.
  for (const cluster of clusters) {
    resources[`ResyncAlarm${idOf(cluster)}`] = alarm(`${cluster} has not resynced`, {
      AlarmDescription: `A controller of ${cluster} has not finished a resync. "gatehouse doctor" says why.`,
      ...on(RESYNC_AGE, cluster),
      Threshold: 1.5 * period,
      TreatMissingData: 'breaching',
    })
  }
  return resources
}
