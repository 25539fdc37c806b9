// Clusters with no audit webhook, installed from what `gatehouse manifests` prints.
import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { parse } from 'yaml'
import { manifestsIn } from '../../infra/sandbox/kubectl.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { manifestsFor } from '../../lib/app/manifests.ts'
import { startService } from '../../lib/app/service.ts'
import { watchesFor } from '../../lib/app/watches.ts'
import { loadConfig, parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { CLUSTER_ROLE, INGRESS, kindOf } from '../../lib/kube/kinds.ts'
import { installManifests } from '../../lib/manifests/install.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { startReceiver } from '../notifications/receiver.js'
import { launch } from '../operations/program.js'
import { sharedCluster } from '../support/cluster.js'
import { ingress, path, rule, secret, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'

const WEBHOOK = kindOf(
  'admissionregistration.k8s.io/v1',
  'ValidatingWebhookConfiguration',
  'validatingwebhookconfigurations',
  'cluster',
)
const ADMIN = { authorization: 'Bearer admin-token' }
const cluster = await sharedCluster()
const { plane, kubectl } = cluster

/** A cluster named `prod`, with a table, a Cloudflare account, and no resync but the first. */
async function prepare(t, settings, top) {
  const [cloudflare, store] = await Promise.all([new CloudflareSimulator().start(), emptyStore()])
  cloudflare.addZone('example.com')
  // To `serve` the store is a DynamoDB like any other, whose credentials are in the environment.
  const { accessKeyId, secretAccessKey } = store.location.credentials
  Object.assign(process.env, { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey })
  const configWith = (token, more) => {
    const prod = {
      server: plane.server,
      certificateAuthority: 'tls.crt',
      token,
      cloudflare: cloudflare.settings('prod'),
      ...settings,
    }
    const { table, region, endpoint } = store.location
    const source = {
      adminToken: 'admin-token',
      resyncInterval: '24h',
      state: { table, region, endpoint },
      clusters: { prod, ...more },
      ...top,
    }
    return parseConfig(JSON.stringify(source), plane.path('gatehouse.yaml'))
  }
  const token = await cluster.prepareFor(modulesFor(configWith('unknown').clusters.prod))
  const services = new Set()
  t.teardown(async () => {
    await kubectl.delete(WEBHOOK, 'gatehouse')
    await Promise.all([...services].map((running) => running.close()))
    await Promise.all([cluster.clean(), cloudflare.close(), store.close()])
  })
  async function serve({ only, others } = {}) {
    const logTo = { write: (line) => process.env.GATEHOUSE_TEST_LOG && process.stderr.write(line) }
    const running = await startService(configWith(token, others), { only, logTo })
    services.add(running)
    const url = await running.listen({ host: '127.0.0.1', port: 0 })
    const status = async () => (await (await fetch(`${url}/admin/api/status`, { headers: ADMIN })).json()).clusters[0]
    const isIdle = async () => status().then(({ lastResyncAt, pending }) => lastResyncAt && pending === 0)
    const close = () => (services.delete(running), running.close())
    return { ...running, url, status, close, idle: () => until('the work to be done', isIdle) }
  }
  const hosts = () => cloudflare.rules('prod').flatMap(({ hostname }) => hostname ?? [])
  const published = (...expected) => until(`the hosts [${expected}]`, () => hosts().sort().join() === expected.join())
  return { config: configWith(token), cloudflare, serve, hosts, published }
}

t.test('gatehouse manifests needs no secret, and prints what the tests run under', async (t) => {
  const args = [
    '--import=tsx',
    'lib/cli/main.ts',
    'manifests',
    '--config',
    'examples/gatehouse.yaml',
    '--cluster',
    'prod',
  ]
  const { stdout } = await promisify(execFile)(process.execPath, args)
  const config = await loadConfig('examples/gatehouse.yaml')
  t.strictSame(
    manifestsIn(stdout),
    JSON.parse(JSON.stringify(installManifests(modulesFor(config.clusters.prod), 'gatehouse-system'))),
  )
  t.fits(stdout, containing('managedcertificates'))
  t.notMatch(await manifestsFor(config, { cluster: 'staging' }), 'managedcertificates', 'only the enabled controllers')

  config.clusters.staging.rbacUsers = ['1234']
  t.match(await manifestsFor(config, { cluster: 'staging' }), /kind: User\s+name: "1234"/)

  const policy = parse(await manifestsFor(config, { cluster: 'staging', auditPolicy: true }))
  t.strictSame(
    policy.rules.map(({ level }) => level),
    ['Metadata', 'None'],
  )
  const request = { cluster: 'staging', auditWebhook: true, url: 'https://hooks.test/' }
  await t.rejects(manifestsFor(config, request), /STAGING_WEBHOOK_TOKEN is not set/)
  await t.rejects(manifestsFor(config, { ...request, url: undefined }), /--url/)
  await t.rejects(
    manifestsFor(config, { cluster: 'constructor' }),
    /no cluster "constructor"; it has prod, staging, factory/,
  )
  config.clusters.staging.admissionToken = ['a//b']
  await t.rejects(manifestsFor(config, { ...request, auditWebhook: false, admissionWebhook: true }), /slashes/)
  config.clusters.staging.webhookToken = ['newer', 'older']
  const kubeconfig = await manifestsFor(config, request)
  t.fits(kubeconfig, containing('--audit-webhook-batch-max-wait'))
  t.fits(parse(kubeconfig), {
    clusters: [{ cluster: { server: 'https://hooks.test/hooks/staging/audit' } }],
    users: [{ user: { token: 'newer' } }],
  })
})

t.test('only the certificates of --ca-file are printed', async (t) => {
  const config = await loadConfig('examples/gatehouse.yaml')
  config.clusters.staging.webhookToken = ['a-token']
  const { cert, key } = plane.tls
  const directory = t.testdir({ both: key + cert, key })
  for (const form of ['auditWebhook', 'admissionWebhook']) {
    const print = (file) =>
      manifestsFor(config, { cluster: 'staging', [form]: true, url: 'https://a.test', caFile: `${directory}/${file}` })
    const [, bundle] = /(?:caBundle|authority-data): (\S+)/.exec(await print('both'))
    t.ok(atob(bundle) === cert, form)
    await t.rejects(print('key'), /--ca-file: expected a PEM certificate/)
  }
})

t.test("the API server's admission webhook", async (t) => {
  const { config, serve, published } = await prepare(t, { webhookToken: 'hook+token/for=tests' })
  const running = await serve()
  await running.idle()
  const url = await running.listen({ host: '127.0.0.1', port: 0, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } })
  await kubectl.apply(
    await manifestsFor(config, { cluster: 'prod', admissionWebhook: true, url, caFile: plane.path('tls.crt') }),
  )
  await until(
    'the webhook to take effect',
    async () => (await kubectl.apply(service('web'))) && (await running.status()).lastEventAt,
  )

  const { metadata } = await kubectl.create({
    ...ingress('', [rule('a.example.com')]),
    metadata: { generateName: 'web-' },
  })
  await published('a.example.com')
  await kubectl.patch(INGRESS, metadata.name, { spec: { rules: [rule('b.example.com')] } })
  await published('b.example.com')
  await kubectl.api.request({ method: 'DELETE', path: '/apis/networking.k8s.io/v1/namespaces/default/ingresses' })
  await until('the finalizer to go', async () => !(await kubectl.get(INGRESS, metadata.name)))
  await published()

  // The API server counts its calls, and the conditions that it could not evaluate.
  const counted = async (metric, labels = '') => {
    const lines = (await kubectl.api.request({ path: '/metrics', accept: 'text/plain' })).split('\n')
    const ours = lines.filter(
      (line) =>
        line.startsWith(`apiserver_admission_${metric}{`) && line.includes('gatehouse') && line.includes(labels),
    )
    return ours.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
  }
  const before = await counted('webhook_request_total', 'CREATE')
  t.ok(before > 0)
  await kubectl.apply(secret('private', { key: 'value' }))
  await kubectl.create(service('ours'), { fieldManager: 'gatehouse' })
  t.equal(await counted('webhook_request_total', 'CREATE'), before, 'Secrets and our own writes are not sent')
  t.equal(await counted('match_condition_evaluation_errors_total'), 0)

  await running.close()
  await t.resolves(kubectl.apply(ingress('late', [rule('late.example.com')])), 'with Gatehouse gone, writes go ahead')
})

t.test('kubectl shows what is wrong with an object', { skip: !plane.tools.kubectl && 'no kubectl' }, async (t) => {
  const { config, serve, published } = await prepare(t, { webhookToken: 'hook-token' })
  const running = await serve()
  await running.idle()
  const url = await running.listen({ host: '127.0.0.1', port: 0, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } })
  await kubectl.apply(service('web'))
  await kubectl.apply(
    await manifestsFor(config, { cluster: 'prod', admissionWebhook: true, url, caFile: plane.path('tls.crt') }),
  )
  const env = { HOME: plane.directory, KUBECONFIG: plane.path('admin.kubeconfig') }
  const run = (...args) => launch(plane.tools.kubectl, args, env).ended
  const apply = async (manifest, ...flags) => run('apply', '-f', await plane.write('applied.json', manifest), ...flags)
  const dry = (manifest) => apply(manifest, '--dry-run=server')
  const shop = (annotations, name = 'shop') =>
    ingress(name, [rule('shop.example.com')], { annotations, tls: [{ secretName: 'a' }] })
  const guarded = shop({ 'nginx.ingress.kubernetes.io/auth-url': 'https://secret.test' })

  const before = await running.runtime.state.work.list('prod')
  const { code, stderr } = await until('the webhook to take effect', () => dry(guarded).then((it) => it.stderr && it))
  t.fits(
    [code, ...stderr.trimEnd().split('\n')],
    [
      0,
      /^Warning: gatehouse \(AccessControlIgnored\): .*auth-url is not enforced.* Fix: Protect the hosts/,
      /^Warning: gatehouse \(TLSIgnored\): .* Fix: Remove spec.tls.$/,
    ],
  )
  t.strictSame(await running.runtime.state.work.list('prod'), before, 'a dry run marks no work')
  t.equal((await running.status()).lastEventAt, undefined, 'and leaves no trace')

  t.fits(await apply(guarded), { code: 0, stdout: /created/, stderr }, 'the write is warned of, and goes ahead')
  await published('shop.example.com')
  t.fits(await dry(shop({ 'gatehouse.dev/suppress': 'PathTaken, TLSIgnored' })), { code: 0, stderr: '' })
  const rival = ingress('rival', [rule('shop.example.com'), rule('other.example.com', path('/', 'missing'))])
  t.fits(await dry(rival), { code: 0, stderr: '' }, 'nothing is told of other objects')

  const many = Object.fromEntries(Array.from({ length: 40 }, (_, i) => [`nginx.org/jwt-${i}`, 'on']))
  t.fits(
    (await dry(shop(many, 'many'))).stderr,
    /^(Warning: .*AccessControlIgnored.*\n){6}Warning: .* and 35 more.*\n$/,
  )
  const odd = ingress('odd', [
    rule('odd.example.com', path('/(\u001b[2J\n', 'web', { pathType: 'ImplementationSpecific' })),
  ])
  t.fits(
    (await dry(odd)).stderr,
    /^Warning: gatehouse \(InvalidPath\)[^\p{Cc}]+\n$/u,
    'a warning stays one line of text',
  )
  t.fits(await run('delete', 'ingress', 'shop'), { code: 0, stderr: '' })
})

t.test('watch: true needs no set-up, and outlives the API server', async (t) => {
  const { config, serve, published, cloudflare } = await prepare(t, { watch: true })
  t.notOk(watchesFor('prod', config.clusters.prod).some(({ kind }) => kind.kind === 'Secret'))
  const running = await serve()
  await running.idle()
  await kubectl.apply(service('web'), ingress('web', [rule('a.example.com')]))
  await published('a.example.com')
  await running.idle()

  await kubectl.apply(ingress('web', [rule('b.example.com')]))
  await published('b.example.com')
  const [{ history }] = await running.runtime.state.work.list('prod')
  t.ok(history.some(({ cause }) => cause.endsWith(': a watch')))

  await cluster.restart()
  await kubectl.delete(INGRESS, 'web')
  await published()
  await until('the DNS records to go', () => cloudflare.records.length === 0)
})

t.test('a watch that is broken shows in status until it works again', async (t) => {
  const { serve } = await prepare(t, { watch: true })
  const { rules } = await kubectl.get(CLUSTER_ROLE, 'gatehouse')
  const unwatchable = (rule) => ({ ...rule, verbs: rule.verbs.filter((verb) => verb !== 'watch') })
  cluster.forgetInstallation()
  await kubectl.patch(CLUSTER_ROLE, 'gatehouse', {
    rules: rules.map((rule) => (rule.resources[0] === 'ingresses' ? unwatchable(rule) : rule)),
  })
  await cluster.flush()
  const running = await serve()
  await running.idle()
  const troubles = async () => (await running.status()).troubles
  t.fits(await until('the trouble', async () => (await troubles())[0]), {
    code: 'WatchBroken',
    message: /^The watch of Ingress is broken.*cannot watch resource "ingresses"/,
  })
  const metrics = await (await fetch(`${running.url}/metrics`, { headers: ADMIN })).text()
  t.fits(metrics, containing('gatehouse_cluster_trouble{cluster="prod",code="WatchBroken"} 1'))

  await kubectl.patch(CLUSTER_ROLE, 'gatehouse', { rules })
  await until('the trouble to end', async () => (await troubles()).length === 0)
})

t.test('what changed while serve was not running is not blamed on the trigger', async (t) => {
  const { serve, published } = await prepare(t, { webhookToken: 'hook-token' })
  const first = await serve()
  await first.idle()
  await first.close()
  await kubectl.apply(service('web'), ingress('web', [rule('a.example.com')]))
  const before = Date.now()
  const second = await serve()
  await published('a.example.com')
  await until('the resync', async () => (await second.status()).lastResyncAt >= before)
  t.strictSame((await second.status()).troubles, [])
})

t.test("an outbound cluster's own process sends its notifications", async (t) => {
  const receiver = await startReceiver(t)
  const { serve } = await prepare(t, { outbound: true }, { notifications: [{ url: receiver.url }] })
  await kubectl.apply(ingress('web', [rule('a.example.com')]))
  const [centre, edge] = [await serve(), await serve({ only: ['prod'] })]
  const sent = async ({ url }) =>
    /^gatehouse_notifications_total/m.test(await (await fetch(`${url}/metrics`, { headers: ADMIN })).text())
  await until('a notification', () => sent(edge))
  t.fits(receiver.messages, [{ cluster: 'prod', failing: [{ host: 'a.example.com', code: 'BackendNotFound' }] }])
  t.notOk(await sent(centre))
})

t.test('an outbound cluster is run by its own process, through the table', async (t) => {
  const { serve, published, hosts, cloudflare } = await prepare(t, { outbound: true, webhookToken: 'hook-token' })
  const centre = await serve()
  t.strictSame(centre.runtime.targets, [])
  t.fits((await centre.status()).troubles, [{ code: 'NeverConnected' }])
  const { checks } = await (await fetch(`${centre.url}/admin/api/doctor`, { headers: ADMIN })).json()
  t.fits(
    checks.find(({ check }) => check === 'cluster'),
    { result: 'warning', detail: /never connected/ },
  )
  const others = { elsewhere: { server: plane.server, token: { env: 'NOT_SET_HERE' } } }
  const edge = await serve({ only: ['prod'], others })
  await edge.idle()
  t.fits(
    await centre.status(),
    { name: 'prod', identity: String, troubles: [], controllers: [{ controller: 'cloudflare' }] },
    'it shows at the centre',
  )

  const post = (path, headers, body) =>
    fetch(`${centre.url}${path}`, { method: 'POST', headers, body: JSON.stringify(body) })
  await kubectl.apply(service('web'), ingress('web', [rule('a.example.com')]))
  t.strictSame(hosts(), [])
  const event = { involvedObject: { kind: 'Ingress', namespace: 'default', name: 'web' } }
  await post('/hooks/prod/events', { authorization: 'Bearer hook-token' }, event)
  await published('a.example.com')
  await edge.idle()

  cloudflare.zones[0].records.clear()
  t.equal((await post('/admin/api/resync', ADMIN, { cluster: 'prod' })).status, 202)
  await until('the records to be back', () => cloudflare.records.length === 2)
  await t.rejects(serve({ only: ['nowhere'] }), /no cluster "nowhere"/)
})
