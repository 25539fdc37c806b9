import { stackName } from '../../lib/app/lambda/baked.ts'
import type { ClusterSettings } from '../../lib/config/cluster.ts'
import { ConfigError } from '../../lib/config/load.ts'
import { awsPermissionsFor } from '../../lib/controllers/index.ts'
import { unique } from '../../lib/support/collections.ts'
import { FUNCTIONS, type Deployment, type FunctionName } from './bake.ts'
import { MOST_MANAGED, policy, spread, type Statement } from './policies.ts'

/** `${AWS::Partition}` and the like are filled in by CloudFormation. */
const arn = (rest: string): object => ({ 'Fn::Sub': `arn:\${AWS::Partition}:${rest}` })
const ownArn = (service: string, region: string, resource: string): object =>
  arn(`${service}:${region}:\${AWS::AccountId}:${resource}`)
const arnOf = (resource: string): object => ({ 'Fn::GetAtt': [resource, 'Arn'] })

function allow(service: string, actions: string[], Resource: Statement['Resource'], Condition?: object): Statement[] {
  const Action = actions.map((action) => `${service}:${action}`)
  return Resource.length > 0 ? [{ Effect: 'Allow', Action, Resource, Condition }] : []
}

const send = (queue: string) => allow('sqs', ['SendMessage'], [arnOf(queue)])
const consume = (queue: string) =>
  allow('sqs', ['ReceiveMessage', 'DeleteMessage', 'GetQueueAttributes'], [arnOf(queue)])
const partitions = (...keys: string[]) => ({ 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': keys } })

function tableRights({ config }: Deployment, name: FunctionName): Statement[] {
  const table = [ownArn('dynamodb', config.aws.region, `table/${config.state.table}`)]
  if (name === 'webhook' || name === 'logs') {
    return [
      ...allow('dynamodb', ['Query'], table, partitions('reads#*')),
      ...allow('dynamodb', ['UpdateItem'], table, partitions('work#*', 'clusters')),
    ]
  }
  const writes = name === 'resync' ? [] : ['PutItem', 'DeleteItem', 'BatchWriteItem']
  return allow('dynamodb', ['GetItem', 'Query', 'UpdateItem', ...writes], table)
}

function secretRights({ config: { aws }, functions }: Deployment, name: FunctionName): Statement[] {
  // A name may end in a version or a label, which is no part of the ARN.
  const parameters = unique(
    functions[name].parameters.map((id) => id.replace(/^((?:arn:(?:[^:]*:){4})?[^:]+):.*/, '$1')),
  )
  const arns = parameters.map((id) =>
    id.startsWith('arn:') ? id : ownArn('ssm', aws.region, `parameter/${id.replace(/^\//, '')}`),
  )
  const keys = aws.kmsKeyArn && arns.length > 0 ? [aws.kmsKeyArn] : []
  return [
    ...allow('ssm', ['GetParameter'], arns),
    ...allow('kms', ['Decrypt'], keys, { StringLike: { 'kms:ViaService': 'ssm.*.amazonaws.com' } }),
  ]
}

function clusterRights(clusters: ClusterSettings[]): Statement[] {
  const described = clusters.flatMap(({ eks, server }) =>
    eks && !eks.roleArn && !server ? [ownArn('eks', eks.region, `cluster/${eks.name}`)] : [],
  )
  const roles = unique(clusters.flatMap(({ eks }) => eks?.roleArn ?? []))
  return [...allow('eks', ['DescribeCluster'], described), ...allow('sts', ['AssumeRole'], roles)]
}

const controllerRights = (clusters: ClusterSettings[], access: 'read' | 'write'): Statement[] =>
  awsPermissionsFor(clusters, access).flatMap(({ service, actions, resources, condition }) => {
    const arns = resources.map((resource) => (resource === '*' ? resource : { 'Fn::Sub': resource }))
    return allow(service, actions, arns, condition)
  })

/** Lambda makes the network interfaces with the function's role. The function's own code is denied the same. */
function vpcRights(): Statement[] {
  const actions = [
    'CreateNetworkInterface',
    'DeleteNetworkInterface',
    'DescribeNetworkInterfaces',
    'DescribeSubnets',
    'AssignPrivateIpAddresses',
    'UnassignPrivateIpAddresses',
  ]
  const fromCode = { Null: { 'lambda:SourceFunctionArn': 'false' } }
  return allow('ec2', actions, ['*']).flatMap((granted) => [
    granted,
    { ...granted, Effect: 'Deny', Condition: fromCode },
  ])
}

export const logicalName = (name: FunctionName): string => `${name.charAt(0).toUpperCase()}${name.slice(1)}`

function rightsOf(deployment: Deployment, name: FunctionName): Statement[] {
  const { clusters, aws } = deployment.config
  const central = Object.values(clusters).filter(({ outbound }) => !outbound)
  const reach = (access: 'read' | 'write') => [
    ...clusterRights(central),
    ...controllerRights(central, access),
    ...(aws.vpc ? vpcRights() : []),
  ]
  const own: Record<FunctionName, Statement[]> = {
    webhook: [],
    logs: send('DeadLetterQueue'),
    worker: [...consume('WorkQueue'), ...reach('write')],
    resync: [...consume('ResyncQueue'), ...send('ResyncQueue'), ...reach('read')],
    admin: [...send('ResyncQueue'), ...reach('write')],
  }
  return [
    ...allow('logs', ['CreateLogStream', 'PutLogEvents'], [arnOf(`${logicalName(name)}LogGroup`)]),
    ...tableRights(deployment, name),
    ...send('WorkQueue'),
    ...secretRights(deployment, name),
    ...own[name],
  ]
}

const TRUST = { Effect: 'Allow', Principal: { Service: 'lambda.amazonaws.com' }, Action: 'sts:AssumeRole' }

function roleOf(deployment: Deployment, name: FunctionName): [id: string, resource: object][] {
  const { config } = deployment
  const [inline, ...rest] = spread(rightsOf(deployment, name))
  if (rest.length > MOST_MANAGED)
    throw new ConfigError(
      `clusters: the ${name} function's rights name too many secrets and clusters. They need ${rest.length} managed ` +
        `policies, and IAM allows a role ${MOST_MANAGED}. Let clusters share provider secrets, shorten the parameters' ` +
        'names, or divide the clusters among stacks with aws.stage',
    )
  const managed = rest.map((statements, index): [string, object] => [
    `${logicalName(name)}Policy${index + 1}`,
    { Type: 'AWS::IAM::ManagedPolicy', Properties: { PolicyDocument: policy(statements) } },
  ])
  const Properties = {
    RoleName: `${stackName(config)}-${config.aws.region}-${name}`,
    AssumeRolePolicyDocument: policy([TRUST]),
    Policies: [{ PolicyName: name, PolicyDocument: policy(inline) }],
    ManagedPolicyArns: managed.length > 0 ? managed.map(([Ref]) => ({ Ref })) : undefined,
  }
  return [[`${logicalName(name)}Role`, { Type: 'AWS::IAM::Role', Properties }], ...managed]
}

/** One role a function. The names are fixed, since clusters and Google Cloud are told them. */
export const roles = (deployment: Deployment): Record<string, object> =>
  Object.fromEntries(FUNCTIONS.flatMap((name) => roleOf(deployment, name)))
