import { ScanCommand } from '@aws-sdk/client-dynamodb'
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { CONFIG_MAP, DEPLOYMENT, INGRESS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { annotated, cloudflareWorld, FINALIZER, pair } from '../cloudflare/setup.js'
import { ingress, path, rule } from '../support/manifests.js'
import { CLUSTER } from '../support/world.js'
import { plot, plotWorld } from './plots.js'
import { launch } from './program.js'
import { adminOf, deadServer, lines, loseTable, site, startLegacyController, writesOf } from './setup.js'
import t from '../support/tap.js'

const cluster = CLUSTER

async function start(t, options, make = cloudflareWorld) {
  const context = await make(t, options)
  return { ...context, admin: adminOf(context.world) }
}

async function published(t) {
  const context = await start(t)
  await context.world.apply(site('shop'), site('blog'))
  context.cloudflare.calls.length = 0
  return context
}

const finalizersOf = async (world, name) => (await world.get(INGRESS, name)).metadata.finalizers

async function destroyCluster(t, world) {
  world.dropEvents = true
  await world.reconfigure({ sections: { ...world.options.sections, server: await deadServer(t) } })
}

t.test('drain', async (t) => {
  await t.test('removes our finalizers and no others, and leaves traffic running', async (t) => {
    const { world, admin, cloudflare, dns } = await published(t)
    await world.patch(INGRESS, 'blog', { metadata: { finalizers: [FINALIZER, 'example.com/theirs'] } })
    let plan
    t.strictSame(await writesOf(world, async () => (plan = await admin.get('drain', { cluster }))), [])
    t.strictSame(lines(plan), [
      'stop cluster test',
      'release finalizer Ingress/default/blog',
      'release finalizer Ingress/default/shop',
    ])
    await t.rejects(admin.post('drain', { cluster }), { status: 400, message: /hash/ })
    await t.rejects(admin.post('drain', { cluster, hash: plan.hash, delete: true }), { status: 409 })

    t.strictSame(await admin.post('drain', { cluster, hash: plan.hash }), {
      finished: true,
      done: 3,
      waiting: [],
      errors: [],
    })
    await world.resync()
    t.strictSame(
      [await finalizersOf(world, 'shop'), await finalizersOf(world, 'blog')],
      [undefined, ['example.com/theirs']],
    )
    await world.delete(INGRESS, 'shop')
    t.strictSame([cloudflare.writes, (await world.kubectl.list(DEPLOYMENT)).length], [[], 1])
    t.strictSame((await admin.get('drain', { cluster })).items, [])
    t.fits(await admin.post('pause', { cluster }), { stopped: 'drained' })

    await admin.post('resume', { cluster })
    await world.settle()
    t.strictSame(dns(), pair('blog.example.com'))
    t.ok((await finalizersOf(world, 'blog')).includes(FINALIZER))
  })

  await t.test('with delete it takes everything down but the tunnel, and goes on after a failure', async (t) => {
    const { world, admin, cloudflare, dns, hosts } = await published(t)
    t.strictSame((await admin.get('drain', { cluster, delete: true })).counts, {
      stop: 1,
      delete: 6,
      forget: 1,
      release: 2,
    })
    cloudflare.faults.push({ match: /^POST .*batch/ })
    t.fits(await admin.agree('drain', { delete: true }), { finished: false, errors: [/answered 500/, /answered 500/] })
    t.strictSame([hosts().length, await finalizersOf(world, 'shop')], [2, [FINALIZER]], 'no route goes before its DNS')

    cloudflare.faults.length = 0
    t.fits(await admin.agree('drain', { delete: true }), { finished: true })
    await world.resync()
    t.strictSame([dns(), hosts(), await world.kubectl.list(DEPLOYMENT), await world.records()], [[], [], [], []])
    t.ok(cloudflare.tunnel('prod'))
    t.equal(await finalizersOf(world, 'shop'), undefined)
  })

  await t.test('is not finished while an earlier pass may still be at work', async (t) => {
    const { world, admin } = await published(t)
    const now = world.clock.now()
    const lease = await world.state.work.acquire(
      { cluster, controller: 'cloudflare', name: 'tunnel' },
      now,
      now + MINUTE,
      true,
    )
    t.fits(await admin.agree('drain'), { finished: false, waiting: [/is running/] })
    await world.state.work.release(lease, {})
    t.fits(await admin.agree('drain'), { finished: true, done: 2 })
  })

  await t.test('leaves to the old controller what it has taken back', async (t) => {
    const { world, admin } = await published(t)
    await startLegacyController(t, world)
    await t.rejects(admin.agree('drain', { delete: true }), { status: 409, message: /uses these resources/ })
    t.fits(await admin.agree('drain'), { finished: true, done: 1 })
    t.strictSame(await finalizersOf(world, 'shop'), [FINALIZER])
  })
})

t.test('the documented escape needs only kubectl', async (t) => {
  const { world } = await published(t)
  const { plane } = world.cluster
  if (!plane.tools.kubectl) return t.pass('', { skip: 'there is no kubectl' })
  await world.kubectl.patch(INGRESS, 'blog', { metadata: { finalizers: ['example.com/theirs', FINALIZER] } })
  const manual = await readFile(new URL('../../docs/guides/operations.md', import.meta.url), 'utf8')
  const [, script] = /When Gatehouse is gone\n[^]*?```sh\n([^]*?)```/.exec(manual)
  const env = { KUBECTL: plane.tools.kubectl, KUBECONFIG: plane.path('admin.kubeconfig'), HOME: plane.directory }
  t.fits(await launch('sh', ['-c', `kubectl() { "$KUBECTL" "$@"; }\n${script}`], env).ended, { code: 0 })
  t.strictSame(
    [await finalizersOf(world, 'shop'), await finalizersOf(world, 'blog')],
    [undefined, ['example.com/theirs']],
  )
})

t.test('decommission', async (t) => {
  await t.test('cleans up with no cluster, and leaves only its history in the table', async (t) => {
    const { world, admin, cloudflare, dns, hosts } = await published(t)
    await t.rejects(admin.agree('decommission'), { status: 409, message: /still answers/ })
    await destroyCluster(t, world)
    let plan
    t.strictSame(await writesOf(world, async () => (plan = await admin.get('decommission', { cluster }))), [])
    t.strictSame(plan.counts, { forget: 4, delete: 4 })
    t.fits(cloudflare.calls, [{ url: /\/connections$/ }], 'its plan comes from the table; it only looks for life')

    t.fits(await admin.post('decommission', { cluster, hash: plan.hash }), { finished: true, done: 8 })
    t.strictSame([dns(), hosts(), !!cloudflare.tunnel('prod')], [[], [], true])
    t.fits((await admin.get('history', { cluster, limit: 1 })).items, [{ kind: 'decommission', user: 'adminToken' }])
    const { Items } = await world.client.send(new ScanCommand({ TableName: world.store.location.table }))
    t.strictSame(
      Items.map(({ pk }) => pk.S).filter((pk) => !pk.startsWith('histor')),
      [`account#cloudflare/${cloudflare.accountId}`],
    )
  })

  await t.test('respects claims, adoption and retain, and waits out no grace period', async (t) => {
    const { world, admin, registry } = await start(t, { config: { clusters: { other: {} } } }, plotWorld)
    const shared = (name) => ({ name, sharing: 'shared', removal: 'soft' })
    registry.plots.set('found', { ours: false })
    await world.apply(
      ...[
        plot('plain'),
        plot('kept', { removal: 'retain' }),
        plot('soft', { removal: 'soft' }),
        plot('adopted', shared('found')),
      ],
      ...[plot('twin1', shared('ours')), plot('twin2', shared('ours'))],
      ...[plot('here', shared('common')), plot('there', shared('common'), 'other')],
    )
    await world.delete(CONFIG_MAP, 'soft')
    await destroyCluster(t, world)
    t.strictSame([...new Set(lines(await admin.get('decommission', { cluster })))].sort(), [
      ...['delete plot ours', 'delete plot plain', 'delete plot soft'],
      ...['forget cluster test', 'forget plot common', 'forget plot found', 'forget plot kept'],
    ])

    registry.slow = true
    const first = await admin.agree('decommission')
    t.fits(first, { finished: false, errors: { length: 0 } })
    t.match(first.waiting.join(), /plot plain: it is being deleted/)
    registry.slow = false
    for (const [name, { going }] of registry.plots) if (going) registry.plots.delete(name)
    t.fits(await admin.agree('decommission'), { finished: true })
    t.strictSame(registry.names, ['common', 'found', 'kept'])

    await world.kubectl.patch(CONFIG_MAP, 'there', { metadata: { labels: null } })
    await world.resync()
    await admin.agree('purge', { cluster: 'other', name: 'common' })
    await world.settle()
    t.strictSame(registry.names, ['found', 'kept'], 'no claim was left behind')
  })

  await t.test('a drained cluster that still answers stays stopped', async (t) => {
    const { world, admin, dns } = await published(t)
    await admin.agree('drain')
    t.fits(await admin.agree('decommission'), { finished: true })
    await world.resync()
    t.strictSame([dns(), (await admin.status()).stopped], [[], 'drained'])
  })

  await t.test('leaves to the old controller what it serves again', async (t) => {
    const { world, admin, section, dns } = await published(t)
    await admin.agree('drain')
    await startLegacyController(t, world)
    for (const assumeGone of [false, true])
      await t.rejects(admin.agree('decommission', { assumeGone }), { status: 409, message: /uses these resources/ })
    await world.reconfigure({ sections: { cloudflare: section, token: 'an-expired-token' } })
    t.equal(dns().length, 4)
    t.fits(await admin.agree('decommission'), { finished: true }, 'without rights, it can go only by the drain')
    t.equal((await admin.status()).stopped, 'drained')
  })

  await t.test('tells of a recent resync, and believes that of an outbound cluster', async (t) => {
    const { world, admin, section } = await published(t)
    const reach = (more) => world.reconfigure({ sections: { cloudflare: section, ...more } })
    const plan = () => admin.get('decommission', { cluster })
    await world.state.clusters.update(cluster, { identity: 'an-earlier-one' })
    t.fits(await plan(), { warnings: [/replaced by another/] })
    await reach({ outbound: true })
    await t.rejects(plan(), { status: 409, message: /its own process/ })
    await reach({ server: await deadServer(t) })
    t.fits(await plan(), { warnings: [/passed a resync as lately as .* does not answer/] })
    world.clock.time += 20 * MINUTE
    await reach({ server: undefined, token: undefined, certificateAuthority: undefined, kubeconfig: 'gone.yaml' })
    t.fits(await plan(), { warnings: [/^test does not answer .*gone.yaml/] })
    const eks = createServer((_, response) => response.writeHead(404).end('{"message": "No cluster found"}'))
    await once(eks.listen(0, '127.0.0.1'), 'listening')
    t.teardown(() => eks.close().closeAllConnections())
    const described = { name: 'prod', region: 'us-east-1', baseUrl: `http://127.0.0.1:${eks.address().port}` }
    await reach({ server: undefined, token: undefined, certificateAuthority: undefined, eks: described })
    t.fits(await plan(), { warnings: [/does not answer .*No cluster found/] })
  })

  await t.test('does not take a cluster that it cannot ask for a dead one', async (t) => {
    const { world, admin, section, dns } = await published(t)
    const busy = createServer((_, response) => response.writeHead(503).end())
    await once(busy.listen(0, '127.0.0.1'), 'listening')
    t.teardown(() => busy.close().closeAllConnections())
    world.clock.time += 20 * MINUTE
    for (const [title, reach] of Object.entries({
      'a refused token': { token: 'an-expired-token' },
      'an unset variable': { token: { env: 'NOT_SET' } },
      'a missing token file': { token: { file: 'absent' } },
      'an unknown authority': { certificateAuthority: undefined },
      'a 503': { server: `http://127.0.0.1:${busy.address().port}` },
    })) {
      await world.reconfigure({ sections: { cloudflare: section, ...reach } })
      await t.rejects(admin.get('decommission', { cluster }), { status: 409, message: /--assume-gone/ }, title)
    }
    t.fits(await admin.agree('decommission', { assumeGone: true }), { finished: true })
    t.strictSame(dns(), [])
  })

  await t.test('does not take a silent cluster for a dead one while its tunnel has connectors', async (t) => {
    const { world, admin, cloudflare, dns } = await published(t)
    cloudflare.connect('prod', 2)
    await destroyCluster(t, world)
    await t.rejects(admin.agree('decommission'), {
      status: 409,
      message: /does not answer .* But 2 connectors .*--assume-gone/,
    })
    cloudflare.disconnect('prod')
    cloudflare.faults.push({ match: /connections/, status: 502, times: 1 })
    await t.rejects(admin.agree('decommission'), { status: 409, message: /cannot say whether it still serves/ })
    t.equal(dns().length, 4)
    cloudflare.connect('prod')
    t.fits(await admin.agree('decommission', { assumeGone: true }), { finished: true })
  })

  await t.test('without the section it changes nothing, and says what it needs', async (t) => {
    const { world, admin } = await published(t)
    await world.reconfigure({ sections: { server: await deadServer(t) } })
    const writes = await writesOf(world, () =>
      t.rejects(admin.agree('decommission'), { status: 409, message: /Put the section cloudflare of test back/ }),
    )
    t.strictSame(writes, [])
  })
})

t.test('import', async (t) => {
  await t.test('rebuilds a lost table, and nothing is written to the cloud', async (t) => {
    const { world, admin, cloudflare } = await published(t)
    const summary = async () =>
      (await world.records()).map(({ type, name, state, owner }) => [type, name, state, owner])
    const before = await summary()
    await loseTable(world)
    t.strictSame(lines(await admin.get('import', { cluster })), [
      'record cloudflare-dns blog.example.com',
      'record cloudflare-dns shop.example.com',
    ])
    t.fits(await admin.agree('import'), { finished: true, done: 2 })
    await world.settle()
    t.strictSame([await summary(), cloudflare.writes], [before, []])
    t.strictSame((await admin.get('import', { cluster })).items, [], 'a second import has nothing to do')
  })

  await t.test('lists what is not supported before it changes anything, and frees the connector', async (t) => {
    const { world, admin, cloudflare } = await published(t)
    await loseTable(world)
    await startLegacyController(t, world)
    const [{ metadata }] = await world.kubectl.list(DEPLOYMENT)
    const connector = `${metadata.namespace}/${metadata.name}`
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'old-controller', uid: 'its-uid' }]
    await world.kubectl.patch(DEPLOYMENT, connector, { metadata: { ownerReferences } })
    await world.apply(
      ingress('odd', [rule('odd.example.com', path('/api'))], { annotations: annotated({ novelty: 'on' }) }),
    )

    let plan
    t.strictSame(await writesOf(world, async () => (plan = await admin.get('import', { cluster }))), [])
    t.fits(plan, { counts: { unsupported: 1, meaning: 1, record: 2, patch: 1 }, warnings: [/only observes until/] })
    t.fits(
      plan.items.find(({ action }) => action === 'unsupported'),
      { name: 'Ingress/default/odd', why: /novelty/ },
    )
    t.fits(await admin.post('import', { cluster, hash: plan.hash }), { finished: true, done: 3 })
    await world.settle()
    t.strictSame(
      [(await world.get(DEPLOYMENT, connector)).metadata.ownerReferences, cloudflare.writes],
      [undefined, []],
    )
  })

  await t.test('a seeded shared resource is claimed, and counts as ours', async (t) => {
    const seeds = [
      { key: 'a', type: 'plot', name: 'old', removal: 'delete', sharing: 'shared', origin: 'created', outputs: {} },
    ]
    const { world, admin, registry } = await start(
      t,
      { migration: async () => ({ findings: [], patches: [], seeds }) },
      plotWorld,
    )
    registry.plots.set('old', { ours: false })
    await world.kubectl.apply(plot('a', { name: 'old', sharing: 'shared' }))
    await admin.agree('import')
    await world.settle()
    t.strictSame(registry.writes, [])
    await world.delete(CONFIG_MAP, 'a')
    t.strictSame(registry.names, [])
  })

  await t.test('a provider that fails makes it incomplete', async (t) => {
    const { admin, cloudflare } = await published(t)
    cloudflare.faults.push({ status: 500 })
    t.fits(await admin.agree('import'), { finished: false, errors: [/answered 500/] })
  })
})
