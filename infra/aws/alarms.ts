import { stackName, type FleetConfig } from '../../lib/app/lambda/baked.ts'
import type { Metric } from '../../lib/contract/index.ts'
import { FAILING_KEYS, RESYNC_AGE } from '../../lib/operations/inspect/gauges.ts'
import { sha256 } from '../../lib/support/hash.ts'

/** A fault that passes within this many resyncs wakes nobody. */
const EVALUATION_PERIODS = 3

/** `period` is the time between resyncs, in seconds. Each writes the gauges once. */
export function alarms(config: FleetConfig, period: number): Record<string, object> {
  const topics = config.aws.alarmTopicArn && [config.aws.alarmTopicArn]
  const alarm = (name: string, properties: object) => ({
    Type: 'AWS::CloudWatch::Alarm',
    Properties: {
      AlarmName: `${stackName(config)} ${name}`,
      Statistic: 'Maximum',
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
      Period: 300,
      EvaluationPeriods: 1,
    }),
  }
  for (const cluster of Object.keys(config.clusters)) {
    // Names may differ only in what a logical ID cannot hold.
    const id = `${cluster.replace(/[^A-Za-z0-9]/g, '')}${sha256(cluster).slice(0, 6)}`
    const on = (metric: Metric) => ({
      Namespace: stackName(config),
      MetricName: metric.name,
      Dimensions: [{ Name: 'cluster', Value: cluster }],
      Period: period,
      EvaluationPeriods: EVALUATION_PERIODS,
    })
    resources[`FailingKeyAlarm${id}`] = alarm(`${cluster} has a failing key`, {
      AlarmDescription: `A key of ${cluster} keeps failing. "gatehouse status" names it and the cause.`,
      ...on(FAILING_KEYS),
    })
    resources[`ResyncAlarm${id}`] = alarm(`${cluster} has not resynced`, {
      AlarmDescription: `A controller of ${cluster} has not finished a resync. "gatehouse doctor" says why.`,
      ...on(RESYNC_AGE),
      Threshold: 1.5 * period,
      TreatMissingData: 'breaching',
    })
  }
  return resources
}
