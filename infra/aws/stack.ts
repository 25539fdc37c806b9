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

/** CloudFormation's limits for a template, in resources and in bytes. */
const MOST_RESOURCES = 500
const LARGEST_TEMPLATE = 1_000_000
/** At most what serverless.yml and osls add: once, and to each log subscription. */
export const FRAME = { resources: 30, bytes: 20_000, bytesPerSubscription: 250 }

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
  // It is the only record of what there is to clean up. But one that a failed first deployment left would block the next.
  DeletionPolicy: 'RetainExceptOnCreate',
  UpdateReplacePolicy: 'Retain',
  Properties: { TableName, ...TABLE_SCHEMA, PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true } },
})

/** The table, the roles and the alarms. It refuses a fleet that CloudFormation would. */
function resourcesFor(deployment: Deployment, period: number, subscriptions: object[]): Record<string, object> {
  const { config } = deployment
  const base = { ...(config.aws.createTable && { Table: table(config.state.table) }), ...roles(deployment) }
  const countWith = (own: object) => FRAME.resources + subscriptions.length + Object.keys(own).length
  const resources = { ...base, ...alarms(config, period, MOST_RESOURCES - countWith(base)) }
  const bytes =
    FRAME.bytes + subscriptions.length * FRAME.bytesPerSubscription + JSON.stringify([resources, subscriptions]).length
  const refuse = (needed: string, limit: number) =>
    new ConfigError(
      `clusters: the stack would have ${needed}, and CloudFormation allows ${limit}. Divide the clusters among ` +
        `stacks with aws.stage${subscriptions.length > 0 ? ', or set eks.auditLog: false for some' : ''}`,
    )
  if (countWith(resources) > MOST_RESOURCES) throw refuse(`about ${countWith(resources)} resources`, MOST_RESOURCES)
  if (bytes > LARGEST_TEMPLATE) throw refuse(`a template of about ${bytes} bytes`, LARGEST_TEMPLATE)
  return resources
}

const limits = (timeout: number) => ({ timeout, visibility: timeout + MARGIN })

/** What serverless.yml takes from the configuration. */
export function stackSettings(deployment: Deployment): object {
  const { config } = deployment
  const { stage, region, memory, workers, vpc, logRetentionDays, adminAuth } = config.aws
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
  const subscriptions = logSubscriptions(deployment)
  return {
    ...{ stage, region, memory, workers, vpc, logRetentionDays },
    adminUrl: adminAuth === 'iam' ? { authorizer: 'aws_iam' } : true,
    logSubscriptions: subscriptions,
    worker: limits(lease + MARGIN),
    resync: {
      ...limits(Math.min(LONGEST_INVOCATION, 2 * lease + MARGIN)),
      schedule: `rate(${counted(minutes, 'minute')})`,
      // Room for all at once, so that a cluster which does not answer holds up no other.
      concurrency: Math.min(1000, Math.max(2, targets.length)),
    },
    resources: {
      Resources: resourcesFor(deployment, minutes * 60, subscriptions),
      Outputs: { TableName: { Value: config.state.table }, ...Object.fromEntries(roleArns) },
    },
  }
}
