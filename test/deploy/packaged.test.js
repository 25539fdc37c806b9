// The zips that `npm run package` makes, on two real clusters: `east` with a token and the audit webhook, `west` as EKS.
import { ACMClient, ListCertificatesCommand } from '@aws-sdk/client-acm'
import { CreateHostedZoneCommand, ListResourceRecordSetsCommand, Route53Client } from '@aws-sdk/client-route-53'
import { PutParameterCommand, SSMClient } from '@aws-sdk/client-ssm'
import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { REGION, SCHEDULED, urlEvent } from '../../infra/sandbox/lambda/events.ts'
import { startMoto } from '../../infra/sandbox/moto.ts'
import { freePort, until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { startReceiver } from '../notifications/receiver.js'
import { TestCluster } from '../support/cluster.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { compressed, logsEvent, review } from '../triggers/samples.js'
import { startFront, verifyToken } from './aws/eks.js'
import { packageStack } from './aws/package.js'
import { secretKeyOf, Stack } from './aws/stack.js'
import t from '../support/tap.js'

const HOOK_TOKEN = 'canary-webhook-token'
const FROM_WEST = { logGroup: '/aws/eks/west-eks/cluster' }

const cleanUps = []
const closing = (thing) => cleanUps.unshift(thing) && thing
t.teardown(async () => {
  for (const thing of cleanUps) await thing.close()
})

const [east, west] = (await Promise.all([TestCluster.create(), TestCluster.create()])).map(closing)
const cloudflare = closing(await new CloudflareSimulator().start())
cloudflare.addZone('example.com')
const tunnel = (name) => ({ ...cloudflare.settings(name), apiToken: { env: 'CLOUDFLARE' } })
const receiver = await startReceiver(t)
const source = {
  notifications: [{ url: { env: 'ALERT_URL' } }],
  aws: { region: REGION, stage: 'test' },
  logLevel: 'debug',
  softDeleteGrace: '0s',
  clusters: {
    east: {
      ...{ server: east.plane.server, certificateAuthority: 'tls.crt', token: { ssm: '/east/token' } },
      webhookToken: { env: 'HOOK' },
      cloudflare: tunnel('east'),
      certificates: { acm: { region: REGION } },
    },
    west: { eks: { name: 'west-eks', region: REGION }, cloudflare: tunnel('west') },
    dead: {
      server: `https://127.0.0.1:${await freePort()}`,
      token: { ssm: '/east/token' },
      cloudflare: tunnel('dead'),
    },
  },
}
const { clusters } = parseConfig(JSON.stringify(source), 'gatehouse.yaml')
const out = east.plane.path('package')
const { template } = await packageStack(out, await east.plane.write('gatehouse.yaml', source))
const moto = closing(await startMoto(east.plane.path('moto.log'), { MOTO_ACM_VALIDATION_WAIT: '0' }))
const eastToken = await east.prepareFor(modulesFor(clusters.east))
const westToken = await west.prepareFor(modulesFor(clusters.west))
const front = closing(await startFront(west.plane, westToken, (token) => verifyToken(token, 'west-eks', secretKeyOf)))

const parameters = {
  '/east/token': eastToken,
  '/gatehouse/test/ALERT_URL': receiver.url,
  '/gatehouse/test/HOOK': HOOK_TOKEN,
  '/gatehouse/test/CLOUDFLARE': cloudflare.apiToken,
}
const [ssm, acm, route53] = [SSMClient, ACMClient, Route53Client].map(
  (Client) => new Client({ endpoint: moto.endpoint }),
)
for (const [Name, Value] of Object.entries(parameters))
  await ssm.send(new PutParameterCommand({ Name, Value, Type: 'SecureString' }))

const stack = closing(await Stack.deploy({ out, template, moto, eksClusters: { 'west-eks': front.description } }))
const hook = (path, body, token = HOOK_TOKEN) =>
  stack.invoke('webhook', urlEvent('POST', `/hooks/${path}`, { body, headers: { authorization: `Bearer ${token}` } }))
const admin = (method, path, body) => stack.invoke('admin', urlEvent(method, `/admin/${path}`, { body, signed: true }))
east.listeners.add((body) => hook('east/audit?timeout=30s', body))
west.listeners.add((body) =>
  stack.invoke(
    'logs',
    logsEvent(
      JSON.parse(body).items.map((item) => JSON.stringify(item)),
      FROM_WEST,
    ),
  ),
)
closing({ close: () => Promise.all([east, west].map((cluster) => (cluster.listeners.clear(), cluster.flush()))) })

const tunnelOf = (host) => {
  const record = cloudflare.records.find(({ type, name }) => type === 'CNAME' && name === host)
  return cloudflare.tunnels.find(({ id }) => record?.content.startsWith(id))?.name
}
const metrics = (name) =>
  stack.output.map(({ line }) => JSON.parse(line)).filter((entry) => entry._aws && name in entry)
const resynced = async () => (await stack.isQuiet('ResyncQueue')) && stack.isQuiet('WorkQueue')

t.test('two clusters with the same names share the table and the zone', async (t) => {
  t.match(stack.nodeVersion, /^v24\./)
  await east.kubectl.apply(service('web'), ingress('web', [rule('east.example.com'), rule('both.example.com')]))
  await until('the hosts of east', () => tunnelOf('east.example.com') && tunnelOf('both.example.com'))
  const ofEast = structuredClone(cloudflare.records)

  await west.kubectl.apply(service('web'), ingress('web', [rule('west.example.com'), rule('both.example.com')]))
  await until('the host of west', () => tunnelOf('west.example.com'))
  await until('its status', async () => (await west.kubectl.get(INGRESS, 'web')).status.loadBalancer.ingress)
  t.strictSame(
    ['east', 'west', 'both'].map((name) => tunnelOf(`${name}.example.com`)),
    ['east', 'west', 'east'],
  )

  await west.kubectl.delete(INGRESS, 'web')
  await until('the finalizer to go', async () => !(await west.kubectl.get(INGRESS, 'web')))
  t.strictSame(cloudflare.records, ofEast, 'west took its own records away, and no others')
  const { items } = JSON.parse((await admin('GET', 'api/records?cluster=east')).body)
  t.ok(items.some(({ owner, state }) => owner?.name === 'web' && state === 'active'))
})

t.test('a certificate is issued, validated, attached and purged', async (t) => {
  const { HostedZone } = await route53.send(new CreateHostedZoneCommand({ Name: 'shop.test', CallerReference: 'shop' }))
  const certificate = {
    apiVersion: 'networking.gke.io/v1',
    kind: 'ManagedCertificate',
    metadata: { name: 'shop' },
    spec: { domains: ['www.shop.test'] },
  }
  const annotations = { 'networking.gke.io/managed-certificates': 'shop' }
  await east.kubectl.apply(
    certificate,
    ingress('shop', [rule('www.shop.test')], { ingressClassName: 'alb', annotations }),
  )
  const attached = await until('the certificate to be attached', async () => {
    return (await east.kubectl.get(INGRESS, 'shop')).metadata.annotations['alb.ingress.kubernetes.io/certificate-arn']
  })
  const { CertificateSummaryList } = await acm.send(new ListCertificatesCommand({}))
  t.strictSame(
    CertificateSummaryList.map(({ CertificateArn }) => CertificateArn),
    [attached],
  )
  await until('the validation record', async () => {
    const { ResourceRecordSets } = await route53.send(
      new ListResourceRecordSetsCommand({ HostedZoneId: HostedZone.Id }),
    )
    return ResourceRecordSets.some(({ Type }) => Type === 'CNAME')
  })

  await east.kubectl.delete(INGRESS, 'shop')
  await east.kubectl.delete(await east.kubectl.kindOf(certificate), 'shop')
  await until(
    'the purge',
    async () => (await acm.send(new ListCertificatesCommand({}))).CertificateSummaryList.length === 0,
  )
})

t.test('the schedule repairs drift beside a dead cluster, and feeds the alarms', async (t) => {
  for (const zone of cloudflare.zones) zone.records.clear()
  await stack.invoke('resync', SCHEDULED)
  await until('the record to be back', () => tunnelOf('east.example.com'))
  await until('the resyncs', resynced)
  await stack.invoke('resync', SCHEDULED)

  const readBy = (alarm) => {
    const { Namespace, MetricName, Dimensions } = Object.values(template.Resources).find(
      ({ Properties }) => Properties.AlarmName === `gatehouse-test ${alarm}`,
    ).Properties
    return metrics(MetricName).findLast(
      ({
        _aws: {
          CloudWatchMetrics: [directive],
        },
        ...labels
      }) =>
        directive.Namespace === Namespace &&
        directive.Dimensions.join() === Dimensions.map(({ Name }) => Name).join() &&
        Dimensions.every(({ Name, Value }) => labels[Name] === Value),
    )?.[MetricName]
  }
  await until('the gauges', () => readBy('east has not resynced') > 0 && readBy('west has not resynced') > 0)
  t.equal(readBy('dead has not resynced'), undefined, 'missing, which its alarm takes for a breach')
  t.equal(readBy('east has a failing key'), 0)
  await until('the totals', () => metrics('gatehouse_held_objects').some(({ cluster }) => !cluster))
  t.type(readBy('east has a failing host'), 'number')
  t.equal(readBy('east has held removals'), 0)
  t.ok(metrics('gatehouse_pass_duration_seconds').length)
  await until('the resyncs', resynced)
})

t.test('the webhook function serves the hooks and nothing else', async (t) => {
  t.equal((await hook('east/audit', '{"items":[]}', 'wrong')).statusCode, 401)
  t.fits(JSON.parse((await hook(`east/admission/${HOOK_TOKEN}?timeout=3s`, JSON.stringify(review()))).body), {
    response: { allowed: true },
  })
  t.equal((await stack.invoke('webhook', urlEvent('GET', '/healthz'))).statusCode, 200)
  t.equal((await stack.invoke('webhook', urlEvent('GET', '/admin/api/status', { signed: true }))).statusCode, 404)
})

t.test('the webhook function warns of an object, with no right beyond its own', async (t) => {
  const warningsAbout = async (object) =>
    JSON.parse((await hook(`east/admission/${HOOK_TOKEN}`, JSON.stringify(review({ object, dryRun: true })))).body)
      .response.warnings
  // The first review loads the controllers, and a busy machine may answer before that is done.
  const warned = ingress('shop', [rule('shop.example.com')], { tls: [{}] })
  t.fits(await until('a warning', () => warningsAbout(warned)), [/TLSIgnored/])
  t.equal(await warningsAbout({ kind: 'Ingress', spec: 7 }), undefined, 'what cannot be checked is allowed')
})

t.test('the logs function counts what it skips, and refuses what inflates too far', async (t) => {
  t.strictSame(await stack.invoke('logs', logsEvent(['{"verb":"cre', '{}'], FROM_WEST)), [{ accepted: 0, skipped: 2 }])
  t.fits(await until('the count', () => metrics('gatehouse_skipped_events_total')[0]), {
    cluster: 'west',
    gatehouse_skipped_events_total: 2,
  })
  await t.rejects(stack.invoke('logs', compressed(' '.repeat(17 * 2 ** 20))), /16 MiB when inflated/)
})

t.test('the admin function trusts what IAM has checked', async (t) => {
  t.equal((await stack.invoke('admin', urlEvent('GET', '/admin/api/status'))).statusCode, 401)
  t.fits(
    JSON.parse((await admin('GET', 'api/status')).body).clusters.map(({ name }) => name),
    ['dead', 'east', 'west'],
  )
  t.fits(await admin('GET', ''), { statusCode: 200, body: /<!doctype html>/i })
  for (const path of ['plan', 'doctor']) t.equal((await admin('GET', `api/${path}?cluster=east`)).statusCode, 200, path)

  for (const zone of cloudflare.zones) zone.records.clear()
  t.equal((await admin('POST', 'api/resync', '{"cluster":"east"}')).statusCode, 202)
  await until('the record to be back', () => tunnelOf('east.example.com'))
})

t.test('a failing host is told, and the history names the audit user and the IAM caller', async (t) => {
  await east.kubectl.apply(ingress('lost', [rule('lost.example.com', path('/', 'missing'))]))
  const isAboutIt = ({ failing }) => failing.some(({ host }) => host === 'lost.example.com')
  t.fits(await until('the notification', () => receiver.messages.find(isAboutIt)), { cluster: 'east' })

  await admin('POST', 'api/pause', '{"cluster":"dead"}')
  const history = async (query) => JSON.parse((await admin('GET', `api/history?${query}`)).body).items
  t.fits(await history('kind=pause'), [{ cluster: 'dead', user: /^arn:aws:iam::\d+:role\/operator$/ }])
  t.fits((await history('host=west.example.com')).at(-1), { cluster: 'west', kind: 'change', user: String })
})

t.test('every call was allowed by the role of the function that made it', async (t) => {
  const { calls } = stack.gate
  t.strictSame(
    calls.filter(({ allowed }) => !allowed),
    [],
  )
  const made = new Set(calls.map(({ caller, action }) => `${caller} ${action}`))
  const some = [
    'webhook ssm:GetParameter',
    'logs sqs:SendMessage',
    'worker eks:DescribeCluster',
    'worker route53:ChangeResourceRecordSets',
    'worker acm:DeleteCertificate',
    'resync dynamodb:UpdateItem',
    'admin dynamodb:Query',
  ]
  for (const call of some) t.ok(made.has(call), call)
  const workers = new Set(stack.output.filter(({ name }) => name === 'worker').map(({ instance }) => instance))
  t.ok(workers.size > 1, 'several workers took part')
  t.strictSame(
    stack.output.filter(({ line }) => line.includes('"level":"error"')),
    [],
  )
})

t.test('no secret is in the package or the logs', async (t) => {
  const files = (await readdir(out, { recursive: true })).filter((name) => /\.(json|mjs)$/.test(name))
  const texts = [
    ...(await Promise.all(files.map((name) => readFile(join(out, name), 'utf8')))),
    JSON.stringify(stack.output),
  ]
  t.ok(files.length > 10)
  for (const [name, value] of Object.entries(parameters))
    t.notOk(
      texts.some((text) => text.includes(value)),
      name,
    )
})
