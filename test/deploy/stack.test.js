import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { bake, FUNCTIONS } from '../../infra/aws/bake.ts'
import { bundle } from '../../infra/aws/bundle.ts'
import { FRAME, logFilter, stackSettings } from '../../infra/aws/stack.ts'
import { parseConfig } from '../../lib/config/load.ts'
import t, { containing } from '../support/tap.js'
import { ACCOUNT } from '../../infra/sandbox/lambda/events.ts'
import { isAllowed, policiesOf, resolved, statementsOf } from './aws/iam.js'
import { lint, packageStack } from './aws/package.js'

const directory = await mkdtemp(join(tmpdir(), 'gatehouse-test-'))
t.teardown(() => rm(directory, { recursive: true }))

const cloudflare = { accountId: 'a', tunnelName: 'prod', apiToken: { env: 'CF' } }
const eks = { name: 'prod', region: 'us-east-1' }
const configOf = (prod, top) =>
  parseConfig(
    JSON.stringify({ aws: { region: 'us-east-1' }, ...top, clusters: { prod } }),
    join(directory, 'gatehouse.yaml'),
  )
const ofType = ({ Resources }, type) =>
  Object.values(Resources)
    .filter(({ Type }) => Type === `AWS::${type}`)
    .map(({ Properties }) => Properties)

t.test('the example packages offline', async (t) => {
  const { template, file, stdout } = await packageStack(join(directory, 'example'))
  const { Resources } = template
  t.equal(await lint(file), '')
  t.fits(stdout, containing('/gatehouse/prod/CLOUDFLARE_API_TOKEN'))
  t.notMatch(stdout, 'state: {')

  t.fits(
    ofType(template, 'Lambda::Function'),
    FUNCTIONS.map(() => ({ Runtime: 'nodejs24.x', Architectures: ['arm64'] })),
  )
  t.fits(
    ofType(template, 'Logs::LogGroup'),
    FUNCTIONS.map(() => ({ RetentionInDays: 30 })),
  )
  t.equal(ofType(template, 'IAM::Role').length, FUNCTIONS.length)
  t.equal(Resources.AdminLambdaFunctionUrl.Properties.AuthType, 'AWS_IAM')
  t.equal(Resources.WorkerLambdaFunction.Properties.RecursiveLoop, 'Allow')
  t.fits(ofType(template, 'Lambda::EventSourceMapping')[0], {
    FunctionResponseTypes: ['ReportBatchItemFailures'],
    ScalingConfig: { MaximumConcurrency: 10 },
  })
  t.ok(Resources.WorkQueue.Properties.VisibilityTimeout > Resources.WorkerLambdaFunction.Properties.Timeout)
  t.fits(ofType(template, 'Events::Rule'), [{ ScheduleExpression: 'rate(5 minutes)' }])
  t.fits(ofType(template, 'Logs::SubscriptionFilter'), [
    { LogGroupName: '/aws/eks/prod/cluster', FilterPattern: /"ingresses"/ },
  ])
  t.fits(Resources.Table, {
    DeletionPolicy: 'RetainExceptOnCreate',
    UpdateReplacePolicy: 'Retain',
    Properties: {
      BillingMode: 'PAY_PER_REQUEST',
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
    },
  })
  t.equal(ofType(template, 'CloudWatch::Alarm').length, 1 + 4 * 3)

  const mayDo = (action, resource, keys) =>
    FUNCTIONS.filter((name) => isAllowed(statementsOf(template, name), { action, resource, keys }))
  const arn = (service, resource) => `arn:aws:${service}:us-east-1:${ACCOUNT}:${resource}`
  const parameter = (name) => mayDo('ssm:GetParameter', arn('ssm', `parameter/gatehouse/prod/${name}`))
  t.strictSame(parameter('PROD_WEBHOOK_TOKEN'), ['webhook'])
  t.strictSame(parameter('CLOUDFLARE_API_TOKEN'), ['worker', 'resync', 'admin'])
  t.strictSame(parameter('STAGING_TOKEN'), ['worker', 'resync', 'admin'])
  t.strictSame(parameter('OTHER'), [])
  t.strictSame(mayDo('acm:DeleteCertificate', arn('acm', 'certificate/1')), ['worker', 'admin'])
  t.strictSame(
    mayDo('dynamodb:UpdateItem', arn('dynamodb', 'table/gatehouse-prod'), { 'dynamodb:LeadingKeys': ['records#prod'] }),
    ['worker', 'resync', 'admin'],
  )
  const services = new Set(
    statementsOf(template, 'webhook').flatMap(({ Action }) => Action.map((action) => action.split(':')[0])),
  )
  t.strictSame([...services].sort(), ['dynamodb', 'logs', 'sqs', 'ssm'])
})

t.test('every option of the stack passes cfn-lint', async (t) => {
  const aws = {
    ...{ region: 'eu-west-1', stage: 'edge', createTable: false, adminAuth: 'token', workers: 4, logRetentionDays: 7 },
    kmsKeyArn: `arn:aws:kms:eu-west-1:${ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab`,
    alarmTopicArn: `arn:aws:sns:eu-west-1:${ACCOUNT}:pager`,
    vpc: { subnetIds: ['subnet-0123456789abcdef0'], securityGroupIds: ['sg-0123456789abcdef0'] },
  }
  const roleArn = 'arn:aws:iam::210987654321:role/gatehouse'
  const clusters = { 'a.b': { eks: { ...eks, roleArn }, cloudflare }, 'a-b': { kubeconfig: { ssm: 'kubeconfig:3' } } }
  const config = join(directory, 'options.yaml')
  await writeFile(config, JSON.stringify({ aws, adminToken: { env: 'ADMIN' }, resyncInterval: '30s', clusters }))
  const { template, file, stdout } = await packageStack(join(directory, 'options'), config)
  t.fits(stdout, containing('state: { table: gatehouse-edge, region: eu-west-1 }'), 'it says how to share the table')
  t.equal(await lint(file), '')
  t.strictSame(
    ofType(template, 'Lambda::Function').map(({ VpcConfig }) => !!VpcConfig),
    [false, false, true, true, true],
  )
  t.strictSame([...ofType(template, 'DynamoDB::Table'), ...ofType(template, 'Logs::SubscriptionFilter')], [])
  t.equal(template.Resources.AdminLambdaFunctionUrl.Properties.AuthType, 'NONE')
  t.fits(ofType(template, 'Events::Rule'), [{ ScheduleExpression: 'rate(1 minute)' }])
  t.fits(ofType(template, 'CloudWatch::Alarm'), Array(9).fill({ AlarmActions: [aws.alarmTopicArn] }))
  const worker = statementsOf(template, 'worker')
  t.ok(isAllowed(worker, { action: 'sts:AssumeRole', resource: roleArn }))
  t.ok(
    isAllowed(worker, {
      action: 'ssm:GetParameter',
      resource: `arn:aws:ssm:eu-west-1:${ACCOUNT}:parameter/kubeconfig`,
    }),
  )
})

function fleetOf(size, settings) {
  const names = Array.from({ length: size }, (_, index) => `production-${index}`)
  const clusters = Object.fromEntries(names.map((name, index) => [name, settings(name, index)]))
  return JSON.stringify({ aws: { region: 'us-east-1' }, clusters })
}

const withOwnSecrets = (name, index) => ({
  eks: { ...eks, name },
  webhookToken: { env: `HOOK_${index}` },
  cloudflare: { ...cloudflare, tunnelName: name, apiToken: { env: `CLOUDFLARE_API_TOKEN_${index}` } },
  ngrok: { apiKey: { env: `NGROK_API_KEY_${index}` }, authtoken: { env: 'NGROK_AUTHTOKEN' } },
  nginxGateway: {},
})

t.test('200 EKS clusters with secrets of their own fit in one stack, and no right is wider for it', async (t) => {
  const config = join(directory, 'fleet.yaml')
  await writeFile(config, fleetOf(200, withOwnSecrets))
  const { template, file } = await packageStack(join(directory, 'fleet'), config)
  const count = Object.keys(template.Resources).length
  t.ok(count <= 500, `${count} resources`)
  const { length } = await readFile(file)
  t.ok(length <= 1_000_000, `${length} bytes`)
  const [own, subscriptions] = [/^AWS::(IAM|CloudWatch|DynamoDB)/, /SubscriptionFilter/]
  const added = Object.values(template.Resources).filter(({ Type }) => !own.test(Type) && !subscriptions.test(Type))
  t.ok(added.length <= FRAME.resources && JSON.stringify(added).length <= FRAME.bytes, 'what packaging allows for osls')
  t.equal(ofType(template, 'Logs::SubscriptionFilter').length, 200)
  t.ok(ofType(template, 'Lambda::Permission').length < 10, "no function's policy grows")

  const sizeOf = (policy) => JSON.stringify(policy, (_, value) => resolved(value)).length
  for (const name of FUNCTIONS) {
    const [inline, ...managed] = policiesOf(template, name).map(sizeOf)
    t.ok(inline <= 10_240 && managed.length <= 10 && Math.max(...managed) <= 6144, `${name}: ${[inline, ...managed]}`)
  }
  const readable = (name) =>
    statementsOf(template, name)
      .filter(({ Action }) => Action.includes('ssm:GetParameter'))
      .flatMap(({ Resource }) => Resource.map((arn) => resolved(arn).split('/').at(-1)))
      .sort()
  const each = (prefix) => Array.from({ length: 200 }, (_, index) => `${prefix}_${index}`).sort()
  t.strictSame(readable('webhook'), each('HOOK'))
  t.strictSame(readable('worker'), [...each('CLOUDFLARE_API_TOKEN'), ...each('NGROK_API_KEY'), 'NGROK_AUTHTOKEN'])

  const watched = ofType(template, 'CloudWatch::Alarm')
    .flatMap((alarm) => alarm.Metrics?.flatMap(({ MetricStat }) => MetricStat?.Metric ?? []) ?? alarm)
    .map(({ MetricName, Dimensions }) => [MetricName, ...(Dimensions ?? []).map(({ Value }) => Value)].join(' '))
  const covered = (metric) =>
    new Set(watched.filter((series) => series.startsWith(`gatehouse_${metric} production-`))).size
  t.strictSame(['resync_age_seconds', 'failing_keys'].map(covered), [200, 200], 'each cluster is under an alarm')
  t.strictSame(watched.slice(-2), ['gatehouse_hosts failing', 'gatehouse_held_objects'], 'and so are the totals')
  if (process.env.SOAK) t.notMatch(await lint(file), /^[EW]\d+/m)
})

t.test('as a fleet grows its clusters share alarms, and the last that fits still has every kind', async (t) => {
  const alarmsFor = async (size) => {
    const source = fleetOf(size, (name) => ({ eks: { ...eks, name } }))
    const { resources } = stackSettings(await bake(parseConfig(source, join(directory, 'gatehouse.yaml')), {}))
    return Object.entries(resources.Resources).filter(([id]) => id.includes('Alarm'))
  }
  const counts = (alarms) =>
    ['FailingKey', 'FailingHost', 'HeldRemoval'].map((kind) => alarms.filter(([id]) => id.startsWith(kind)).length)
  t.strictSame(counts(await alarmsFor(90)), [90, 90, 90])
  t.strictSame(counts(await alarmsFor(110)), [110, 110, 11])
  const crowded = await alarmsFor(218)
  t.strictSame(counts(crowded), [22, 1, 1])

  const shared = Object.fromEntries([...crowded.slice(-3), (await alarmsFor(160)).findLast(([id]) => /Host/.test(id))])
  const file = join(directory, 'shared-alarms.json')
  await writeFile(file, JSON.stringify({ Resources: shared }))
  t.equal(await lint(file), '')
})

t.test('a fleet that does not fit is refused, with the limit', async (t) => {
  const settle = (source) => bake(parseConfig(source, join(directory, 'gatehouse.yaml')), {}).then(stackSettings)
  await t.rejects(settle(fleetOf(400, withOwnSecrets)), /worker function's rights .* IAM allows a role 10/)
  await t.rejects(
    settle(fleetOf(250, (name) => ({ eks: { ...eks, name } }))),
    /about \d+ resources, and CloudFormation allows 500.*auditLog/,
  )
})

t.test('what cannot be deployed is refused by its key', async (t) => {
  const refusals = [
    [
      { eks, cloudflare: { ...cloudflare, apiToken: 'canary' } },
      {},
      /^clusters\.prod\.cloudflare\.apiToken: expected \{ssm: PARAMETER\} or \{env: NAME\}, since a secret written out would have to enter the package$/,
    ],
    [{ eks, webhookToken: [{ env: 'A' }, 'canary'] }, {}, /^clusters\.prod\.webhookToken\.1: /],
    [{ server: 'https://a.test', gke: { key: { file: 'key.json' } } }, {}, /^clusters\.prod\.gke\.key: .* a file/],
    [{ kubeconfig: './prod.yaml' }, {}, /^clusters\.prod\.kubeconfig: .* a file/],
    [{ eks, certificateAuthority: 'missing.pem' }, {}, /^clusters\.prod\.certificateAuthority: .*missing\.pem/],
    [{ inCluster: true }, {}, /outbound: true/],
    [{ eks }, { aws: {} }, /^aws\.region/],
    [{ eks }, { aws: { region: 'us-east-1', adminAuth: 'token' } }, /^adminToken/],
    [{ eks }, { state: { table: 'other', region: 'eu-west-1' } }, /^state\.region/],
    [{ eks }, { timeouts: { pass: '15m' } }, /^timeouts/],
  ]
  for (const [prod, top, message] of refusals)
    await t.rejects(bake(configOf(prod, top), {}).then(stackSettings), { message })
})

t.test('a function is told only what it needs', async (t) => {
  const tolerations = [{ key: 'no-secret' }]
  const { functions } = await bake(
    configOf({ eks, webhookToken: { env: 'HOOK' }, cloudflare: { ...cloudflare, connector: { tolerations } } }),
  )
  t.notMatch(JSON.stringify(functions.webhook), /\/CF|"eks"/)
  t.fits(functions.worker.config.clusters.prod.cloudflare, {
    apiToken: { ssm: '/gatehouse/prod/CF' },
    connector: { tolerations },
  })

  const outbound = {
    outbound: true,
    server: 'https://a.test',
    token: 'canary',
    cloudflare: { ...cloudflare, apiToken: 'canary' },
  }
  t.notMatch(JSON.stringify((await bake(configOf(outbound, { adminToken: 'canary' }))).functions), 'canary')
})

t.test('the log filter fits, however many kinds are watched', async (t) => {
  const all = {
    eks,
    cloudflare,
    certificates: { acm: { region: 'us-east-1' } },
    nginxGateway: {},
    dns: { provider: 'route53', domains: ['example.com'] },
    nginxIngress: {},
    ngrok: { apiKey: 'a', authtoken: 'b' },
  }
  t.ok(logFilter([configOf(all).clusters.prod]).length <= 1024)
})

t.test('the webhook bundle has no parser, controller, provider or Kubernetes client', async (t) => {
  const outfile = join(directory, 'webhook.mjs')
  const { outputs } = await bundle('functions/webhook.ts', outfile)
  const inputs = Object.entries(Object.values(outputs)[0].inputs).flatMap(([path, { bytesInOutput }]) =>
    bytesInOutput > 0 ? [path] : [],
  )
  const heavy =
    /node_modules\/(zod|yaml|undici|@kubernetes|dynalite|prom-client|google-auth-library)\/|^lib\/(providers|controllers|routes)\//
  t.strictSame(
    inputs.filter((path) => heavy.test(path)),
    [],
  )
  t.fits(await readFile(outfile, 'utf8'), containing('/hooks/:cluster/audit'))
})
