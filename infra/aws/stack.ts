import { centralClusters } from '../../lib/app/clusters.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { ConfigError } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { leaseLength } from '../../lib/engine/index.ts'
import { TABLE_SCHEMA } from '../../lib/state/table.ts'
import { groupBy, unique } from '../../lib/support/collections.ts'
import { counted } from '../../lib/support/text.ts'
import { DAY, MINUTE, SECOND } from '../../lib/support/time.ts'
import { WRITE_VERBS } from '../../lib/triggers/audit.ts'
import { alarms } from './alarms.ts'
import { subscribedGroup, type Deployment } from './bake.ts'
import { logicalName, roles } from './roles.ts'

const LONGEST_INVOCATION = 900
/** Seconds for what comes before and after the work itself. */
const MARGIN = 30
const LONGEST_FILTER = 1024

/** Nearly all of an audit log is reads and Lease renewals, and each delivery is an invocation. */
export function logFilter(clusters: ClusterSettings[]): string {
  const anyOf = (path: string, values: string[]) => `(${values.map((value) => `$.${path}="${value}"`).join(' || ')})`
  const watched = clusters.flatMap(modulesFor).flatMap(({ routing }) => routing.watches.map(({ resource }) => resource))
  const filter = (resources: string) =>
    `{ $.stage="ResponseComplete" && ${anyOf('verb', WRITE_VERBS)} && ${resources} }`
  const exact = filter(anyOf('objectRef.resource', unique(watched)))
  return watched.length > 0 && exact.length <= LONGEST_FILTER ? exact : filter('$.objectRef.resource!="leases"')
}

function logSubscriptions({ config }: Deployment): object[] {
  const groups = groupBy(Object.values(config.clusters), (settings) => subscribedGroup(settings, config.aws.region))
  return [...groups].flatMap(([logGroup, clusters]) =>
    logGroup ? [{ cloudwatchLog: { logGroup, filter: logFilter(clusters) } }] : [],
  )
}

const table = (TableName: string): object => ({
  Type: 'AWS::DynamoDB::Table',
  // It is the only record of what there is to clean up.
  DeletionPolicy: 'Retain',
  UpdateReplacePolicy: 'Retain',
  Properties: { TableName, ...TABLE_SCHEMA, PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
})

const limits = (timeout: number) => ({ timeout, visibility: timeout + MARGIN })

/** What serverless.yml takes from the configuration. */
export function stackSettings(deployment: Deployment): object {
  const { config } = deployment
  const { stage, region, memory, workers, vpc, logRetentionDays, adminAuth, createTable } = config.aws
  const lease = Math.ceil(leaseLength(config) / SECOND)
  if (lease + MARGIN > LONGEST_INVOCATION)
    throw new ConfigError(
      `timeouts: expected a pass and two calls to take ${LONGEST_INVOCATION - MARGIN}s at most, for Lambda`,
    )
  if (config.resyncInterval > DAY) throw new ConfigError('resyncInterval: expected 24h at most, for the alarms')
  const minutes = Math.ceil(config.resyncInterval / MINUTE)
  const targets = Object.entries(config.clusters).flatMap(([name, settings]) =>
    centralClusters(config).includes(name) ? modulesFor(settings) : [],
  )
  const roleArns = (['worker', 'resync', 'admin'] as const).map(logicalName).map((name) => {
    return [`${name}RoleArn`, { Value: { 'Fn::GetAtt': [`${name}Role`, 'Arn'] } }] as const
  })
  return {
    ...{ stage, region, memory, workers, vpc, logRetentionDays },
    adminUrl: adminAuth === 'iam' ? { authorizer: 'aws_iam' } : true,
    logSubscriptions: logSubscriptions(deployment),
    worker: limits(lease + MARGIN),
    resync: {
      ...limits(Math.min(LONGEST_INVOCATION, 2 * lease + MARGIN)),
      schedule: `rate(${counted(minutes, 'minute')})`,
      // Room for all at once, so that a cluster which does not answer holds up no other.
      concurrency: Math.min(1000, Math.max(2, targets.length)),
    },
    resources: {
      Resources: {
        ...(createTable && { Table: table(config.state.table) }),
        ...roles(deployment),
        ...alarms(config, minutes * 60),
      },
      Outputs: { TableName: { Value: config.state.table }, ...Object.fromEntries(roleArns) },
    },
  }
}
