import { CLUSTER_ROLE, INGRESS, INGRESS_CLASS, SECRET } from '../../lib/kube/kinds.ts'
import { BACKEND_RIGHTS } from '../../lib/routes/backend-probe.ts'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { ingress, namespace, path, rule, secret } from '../support/manifests.js'
import { CLUSTER, startWorld } from '../support/world.js'
import { adminOf, deadServer, lines, site, startLegacyController, writesOf } from './setup.js'
import t from '../support/tap.js'

async function start(t, options) {
  const context = await cloudflareWorld(t, options)
  return { ...context, admin: adminOf(context.world) }
}

const checked = ({ checks }) => Object.fromEntries(checks.map(({ check, ...rest }) => [check, rest]))

t.test('plan', async (t) => {
  await t.test('on day one it lists what the first pass then does, and writes nothing anywhere', async (t) => {
    const { world, admin, cloudflare } = await start(t, {
      resync: false,
      before: ({ world }) => void (world.dropEvents = true),
    })
    await world.settle()
    cloudflare.tunnels.length = 0
    await world.kubectl.apply(site('shop'))
    let plan
    t.strictSame(await writesOf(world, async () => (plan = await admin.get('plan'))), [])
    t.equal((await world.state.clusters.get(CLUSTER)).identity, undefined, 'not even the identity is pinned')
    t.fits(plan, { counts: { create: 5 }, errors: [], next: null })
    t.fits(
      plan.items.find(({ type }) => type === 'cloudflare-route'),
      { name: 'shop.example.com', owner: { kind: 'Ingress', name: 'shop' }, why: /once .* exists/ },
    )

    await world.resync()
    const done = world.logs.flatMap(({ step }) => step ?? [])
    t.strictSame(lines({ items: done }).sort(), lines(plan).sort())
    t.strictSame((await admin.get('plan')).items, [])
  })

  await t.test('it tells changes, adoptions, deletions and conflicts apart', async (t) => {
    const { world, admin, cloudflare } = await start(t, {
      before: ({ cloudflare }) => cloudflare.addTunnel('prod'),
      resync: false,
    })
    t.fits(lines(await admin.get('plan')), [
      'adopt cloudflare-tunnel prod',
      /^create object .*-connector$/,
      /^create object .*-token$/,
    ])
    await world.apply(site('shop'), site('blog'))
    world.dropEvents = true
    await world.apply(site('shop', path('/cart')))
    await world.delete(INGRESS, 'blog')
    const plan = await admin.get('plan')
    t.strictSame(plan.counts, { delete: 2, update: 1 })
    t.fits(
      plan.items.find(({ action }) => action === 'update'),
      { name: 'shop.example.com', why: 'its source changed' },
    )

    cloudflare.faults.push({ status: 500 })
    t.fits(await admin.get('plan'), { counts: {}, errors: [/Cloudflare answered 500/] })
  })

  await t.test('its pages add up, and a plan that changes between them is refused', async (t) => {
    const { world, admin } = await start(t)
    world.dropEvents = true
    await world.apply(site('a'), site('b'))
    const whole = await admin.get('plan')
    const first = await admin.get('plan', { limit: 3 })
    const second = await admin.get('plan', { limit: 3, next: first.next })
    t.strictSame([[...first.items, ...second.items], second.next, second.hash], [whole.items, null, whole.hash])
    await world.apply(site('c'))
    await t.rejects(admin.get('plan', { limit: 3, next: first.next }), { status: 409 })
    await t.rejects(admin.get('plan', { controller: 'ngrok' }), { status: 404, message: /These are: cloudflare/ })
  })

  await t.test('a cluster that cannot be reached spoils only its own part', async (t) => {
    const gone = { server: await deadServer(t), nginxIngress: {} }
    const { world, admin } = await start(t, { config: { clusters: { gone } }, resync: false })
    await world.kubectl.apply(site('shop'))
    world.dropEvents = true
    t.fits(await admin.get('plan'), { counts: { create: 5 }, errors: [/^gone: .*cannot be reached/] })
  })
})

t.test('explain', async (t) => {
  const { world, admin, cloudflare } = await start(t, { runners: [] })
  await world.apply(site('shop'), site('broken', path('/', 'missing')), ingress('lost', [rule('lost.example.org')]))
  const about = async (subject) => (await admin.get('explain', { subject })).items

  const [shop] = await about('Ingress/default/shop')
  t.fits(shop, {
    cluster: CLUSTER,
    subject: 'Ingress/default/shop',
    healthy: true,
    object: { exists: true, finalizers: [String] },
  })
  t.strictSame(shop.records.map(({ type }) => type).sort(), [
    'cloudflare-dns',
    'cloudflare-route',
    'cloudflare-tunnel',
    'object',
    'object',
  ])
  t.fits(shop.work, [{ key: 'cloudflare/tunnel', dueAt: Number, history: { 0: { cause: String } } }])
  for (const subject of [
    'ing/shop',
    'ingresses.networking.k8s.io/shop',
    'SHOP.example.com.',
    'https://shop.example.com/a?b',
  ])
    t.fits(await about(subject), [{ subject: shop.subject, healthy: true }], subject)

  t.fits(
    await about('broken.example.com'),
    [{ subject: 'Ingress/default/broken', healthy: false, diagnosis: { 0: /is failing.*missing/ } }],
    'a host that was never published',
  )
  const [lost] = await about('ingress/lost')
  t.fits(lost.diagnosis, [/^lost.example.org is failing .*NoZone/])
  t.ok(lost.work[0].history.some(({ error }) => error?.includes('lost.example.org')))

  await world.apply(
    namespace('retail'),
    ingress('retail/shop', [rule('other.example.com')], { ingressClassName: 'theirs' }),
  )
  t.fits(await about('ingress/retail/shop'), [
    { records: [], diagnosis: [/check its class/], work: [{ key: 'cloudflare/tunnel' }] },
  ])
  t.equal((await about('ingress/shop')).length, 2, 'without a namespace, every one is searched')

  await world.apply(secret('password', { value: 'hunter2-hunter2' }))
  const [token] = await world.kubectl.list(SECRET, 'gatehouse-system')
  const told = JSON.stringify(await about(`secret/gatehouse-system/${token.metadata.name}`))
  t.match(told, /"exists":true/)
  for (const value of [...Object.values(token.data), cloudflare.apiToken]) t.notOk(told.includes(value))

  await t.rejects(about('ingress/nothing'), { status: 404 })
  await t.rejects(about('nothing.example.com'), { status: 404, message: /No object of ours names/ })
  await t.rejects(about('shop'), { status: 400, message: /KIND\/NAME/ })

  await admin.post('pause', { cluster: CLUSTER })
  await world.reconfigure({ sections: { ...world.options.sections, server: await deadServer(t) } })
  t.fits(
    await about('ingress/default/shop'),
    [{ diagnosis: { 0: /is paused/, 1: /cannot be read/ }, records: { length: 5 } }],
    'the table still answers',
  )
})

t.test('status and activity tell what fails, and since when', async (t) => {
  const { world, admin } = await start(t)
  await world.apply(site('shop'))
  t.fits(await admin.status(), {
    pending: 0,
    failingKeys: 0,
    attention: { length: 0 },
    lastEventAt: Number,
    lastResyncAt: Number,
  })
  await world.apply(ingress('lost', [rule('lost.example.org')]))
  t.fits(await admin.status(), {
    failing: [{ key: 'cloudflare/tunnel', error: /lost.example.org/, dueAt: Number }],
    attention: ['1 of 2 hosts failing', '1 key failing'],
  })
  t.fits((await admin.get('work', { state: 'failing' })).items, [{ key: 'cloudflare/tunnel' }])
  t.strictSame((await admin.get('work', { state: 'held' })).items, [])
  const { items } = await admin.get('activity')
  t.match(items[0].error, /lost.example.org/)
  t.ok(items.slice(1).some(({ did }) => did.join().includes('shop.example.com')))
  world.clock.time += 3600_000
  t.match((await admin.status()).attention.join(), /cloudflare has not resynced since/)
})

t.test('doctor', async (t) => {
  await t.test('finds nothing wrong with a working installation, and writes nothing', async (t) => {
    const { world, admin } = await start(t, { settings: { connector: { replicas: 2 } } })
    await world.apply(site('shop'))
    let report
    t.strictSame(await writesOf(world, async () => (report = await admin.get('doctor'))), [])
    t.equal(report.healthy, true)
    t.strictSame(
      report.checks.map(({ check, result }) => `${check} ${result}`),
      [
        'configuration',
        'table',
        'cluster',
        'RBAC',
        'CRDs',
        'credentials',
        'old controller',
        'plan',
        'connector',
        'resync',
        'events',
        'work',
        'hosts',
      ].map((check) => `${check} ok`),
    )
  })

  await t.test('names each fault with its fix', async (t) => {
    const { world, admin, section } = await start(t, { resync: false })
    world.dropEvents = true
    await world.reconfigure({ sections: { cloudflare: { ...section, apiToken: 'a-revoked-token' } } })
    await world.state.clusters.update(CLUSTER, { lastEventAt: undefined })
    await startLegacyController(t, world)
    world.cluster.forgetInstallation()
    const { rules } = await world.get(CLUSTER_ROLE, 'gatehouse')
    await world.kubectl.patch(CLUSTER_ROLE, 'gatehouse', {
      rules: rules.filter(({ resources }) => resources[0] !== 'ingresses/status'),
    })
    await world.kubectl.delete(INGRESS_CLASS, 'cloudflare-tunnel')
    await world.cluster.flush()

    const report = await admin.get('doctor')
    t.equal(report.healthy, false)
    t.fits(checked(report), {
      RBAC: { result: 'failed', detail: 'not allowed to patch ingresses/status', fix: /gatehouse manifests/ },
      CRDs: { result: 'warning', detail: /no IngressClass cloudflare-tunnel/ },
      credentials: { result: 'failed', detail: /403/, fix: /clusters.test.cloudflare/ },
      'old controller': { result: 'failed', detail: /still renews/, fix: /scale/ },
      events: { result: 'warning', fix: /\/hooks\/test\// },
      resync: { result: 'warning', detail: 'none has run yet' },
    })
    t.notMatch(JSON.stringify(report), 'a-revoked-token')
  })

  await t.test('a right that an earlier release did not ask for is only a warning', async (t) => {
    const optional = []
    const widgets = {
      routing: { name: 'widgets', watches: [] },
      installation: () => ({ objects: [], clusterRules: [], optional }),
      create: () => ({ drivers: [], keys: async () => [] }),
    }
    const admin = adminOf(await startWorld(t, { modules: [widgets] }))
    optional.push(BACKEND_RIGHTS)
    const report = await admin.get('doctor')
    t.equal(report.healthy, true)
    t.fits(checked(report).RBAC, {
      result: 'warning',
      detail: /^not allowed to get services; .*, which it needs to tell whether a backend has a ready endpoint$/,
      fix: /gatehouse manifests/,
    })
  })

  await t.test('a missing secret, a dead cluster, another cluster and a dead table', async (t) => {
    const { world, admin, section } = await start(t)
    await world.state.clusters.update(CLUSTER, { identity: 'an-earlier-one' })
    t.fits(checked(await admin.get('doctor')).cluster, { result: 'failed', fix: /gatehouse rebind test/ })

    await world.reconfigure({
      sections: { server: await deadServer(t), cloudflare: { ...section, apiToken: { env: 'NOT_SET' } } },
    })
    t.fits(checked(await admin.get('doctor')), {
      configuration: { result: 'failed', detail: /clusters.test.cloudflare.apiToken: .*NOT_SET is not set/ },
      cluster: { result: 'failed', detail: /cannot be reached/ },
    })
    world.intercept = () => Promise.reject(new Error('Requested resource not found'))
    t.fits(checked(await admin.get('doctor')).table, { result: 'failed', detail: /not found/, fix: /state.table/ })
  })

  await t.test('a CRD that was not applied', async (t) => {
    const objects = []
    const controller = { drivers: [], keys: async () => [] }
    const widgets = {
      routing: { name: 'widgets', watches: [] },
      installation: () => ({ objects, clusterRules: [] }),
      create: () => controller,
    }
    const world = await startWorld(t, { modules: [widgets] })
    const spec = {
      group: 'example.com',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: [{ name: 'v1', served: true }],
    }
    objects.push({ kind: 'CustomResourceDefinition', metadata: { name: 'widgets.example.com' }, spec })
    t.fits(checked(await adminOf(world).get('doctor')).CRDs, {
      result: 'failed',
      detail: 'the cluster does not serve Widget',
    })
  })
})
