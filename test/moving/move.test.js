import { INGRESS } from '../../lib/kube/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { annotated } from '../cloudflare/setup.js'
import { writesOf } from '../operations/setup.js'
import { endpoints, ingress, path, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { batchesOf, cutOffBlue, SHOP, shop, tunnelFleet, withStandby } from './setup.js'

const TO_GREEN = { hosts: SHOP, to: 'green' }

t.test('a host moves, and moves back, with one write each and no gap', async (t) => {
  const { world, blue, green, admin, cloudflare, leadsTo, gaps, order, shown, holding, isSilent } = await withStandby(t)
  const planning = async () =>
    t.fits((await admin.get('move', TO_GREEN)).items, [
      { cluster: 'blue', action: 'move', name: SHOP, why: 'to green' },
    ])
  t.strictSame(await writesOf(world, planning), [], 'the plan writes nothing')

  t.fits(await order({ hosts: 'SHOP.example.com.', to: 'green' }), { finished: true, done: 1, started: true })
  t.fits((await shown()).green, { holder: 'green', moving: true })
  t.fits((await admin.get('plan')).items, [{ cluster: 'green', action: 'move', type: 'cloudflare-dns' }])
  await world.settle()
  t.equal(leadsTo(), 'green')
  t.fits(await shown(), { blue: { health: 'ready', standby: true }, green: { health: 'ready', moving: undefined } })
  t.fits(await blue.events('shop', 'Standby'), [{ message: /^The cluster green holds/ }])
  t.fits(await green.events('shop', 'HostMoved'), [{ message: /from the cluster blue, because it was moved/ }])
  t.fits((await admin.get('history', { host: SHOP })).items.slice(0, 2), [
    { cluster: 'green', kind: 'change', summary: 'Moved 1 resource' },
    { cluster: 'green', kind: 'move', user: String },
  ])
  await isSilent(t)
  t.fits(await admin.get('move', TO_GREEN), { items: [], warnings: [`${SHOP} is held by green already`] })

  await order({ hosts: SHOP, to: 'blue' })
  await world.settle()
  t.strictSame([leadsTo(), gaps(), (await holding()).generation], ['blue', [], 3])
  const repointing = { deletes: [], posts: [], patches: [{ type: 'CNAME' }, { type: 'TXT' }] }
  t.fits(batchesOf(cloudflare).slice(1), [repointing, repointing])
  await isSilent(t)
})

t.test('a request that cannot be met says why, and changes nothing', async (t) => {
  const { world, blue, green, admin } = await withStandby(t)
  await blue.apply(
    ingress('wiki', [rule('wiki.example.com')]),
    ingress('blog', [rule('blog.example.com')]),
    ingress('own', [rule('own.example.com')], { annotations: annotated({ 'disable-dns-management': 'true' }) }),
  )
  await green.apply(ingress('blog', [rule('blog.example.com', path('/', 'missing'))]))
  const rows = [
    [{ hosts: 'shpo.example.com', to: 'green' }, 404, `There is no host shpo.example.com; did you mean ${SHOP}?`],
    [{ hosts: SHOP, to: 'gren' }, 404, 'There is no cluster gren. Known: blue, green'],
    [{ all: true, from: 'red' }, 404, 'There is no cluster red'],
    [{ hosts: `${SHOP},wiki.example.com`, to: 'green' }, 409, 'green does not name the host wiki.example.com'],
    [{ hosts: 'wiki.example.com', to: 'green', force: true }, 409, 'green does not name the host'],
    [{ hosts: 'blog.example.com', to: 'green' }, 409, 'green has no route for blog.example.com yet: '],
    [{ hosts: 'own.example.com', to: 'blue' }, 404, 'Gatehouse does not write the DNS record of own.example.com'],
    [{ all: true, from: 'blue' }, 409, 'wiki.example.com has no standby'],
    [{ hosts: 'wiki.example.com', from: 'green', to: 'gren' }, 404, 'There is no cluster gren'],
    [{ hosts: SHOP, restoreRecord: true }, 409, 'has replaced no record'],
    [{ hosts: SHOP }, 400, 'with --to CLUSTER'],
    [{ to: 'green' }, 400, 'Name the hosts'],
    [{ all: true, to: 'green' }, 400, '--all needs --from'],
    [{ all: true, hosts: SHOP, from: 'blue' }, 400, 'not both'],
  ]
  const asking = async () => {
    for (const [query, status, message] of rows)
      for (const reply of [admin.get('move', query), admin.post('move', { ...query, hash: 'any' })].map((it) =>
        it.catch((error) => error),
      ))
        t.fits(await reply, { status, message: containing(message) }, message)
  }
  t.strictSame(await writesOf(world, asking), [])
  await admin.post('pause', { cluster: 'green' })
  await t.rejects(admin.get('move', { ...TO_GREEN, force: true }), { message: /green is paused/ })
})

t.test('a target that is not ready is refused, unless the move is forced', async (t) => {
  const { world, blue, green, admin, cloudflare, leadsTo, order } = await withStandby(t)
  const tunnel = cloudflare.tunnel('green')
  // No resync comes between the break and the move, which has to look for itself.
  const rows = [
    [() => green.apply(endpoints('web', false)), () => green.apply(endpoints('web')), 'has no ready endpoint'],
    [() => cloudflare.disconnect('green'), () => cloudflare.connect('green'), 'The tunnel green is down'],
    [() => (tunnel.loaded = 0), () => delete tunnel.loaded, 'A connector has not loaded the route yet'],
    [() => cloudflare.faults.push({ match: /cfd_tunnel/ }), () => cloudflare.faults.pop(), 'could not be checked'],
    [
      () =>
        blue.apply(ingress('shop', [rule(SHOP, path('/'), path('/api/'), path('/x', 'web', { pathType: 'Exact' }))])),
      () => {},
      'It lacks paths that blue serves: /api, /x (exact)',
    ],
  ]
  const ignored = (cluster, value) => () =>
    cluster.patch(INGRESS, 'shop', { metadata: { annotations: { 'gatehouse.dev/health': value } } })
  rows.unshift(
    [ignored(blue, 'ignore'), ignored(blue, null), 'It is not known what blue serves'],
    [ignored(green, 'ignore'), ignored(green, null), 'Its health there is not known'],
  )
  for (const [breaks, mends, why] of rows) {
    await breaks()
    t.fits(await admin.get('move', TO_GREEN), { blocked: 1, items: [{ error: containing(why) }] }, why)
    await t.rejects(order(TO_GREEN), { status: 409, message: containing(why) })
    await mends()
    await world.settle()
    t.equal(leadsTo(), 'blue')
  }
  t.fits((await admin.get('move', { ...TO_GREEN, force: true })).items, [
    { error: undefined, why: /although .* lacks/ },
  ])
  await order({ ...TO_GREEN, force: true })
  await world.settle()
  t.equal(leadsTo(), 'green')
})

t.test('a cluster that another process runs must have been resynced as a standby', async (t) => {
  const { world, admin } = await withStandby(t)
  const target = world.runtime.targets.pop()
  t.fits((await admin.get('move', TO_GREEN)).items, [{ error: containing('gatehouse resync green --wait') }])
  world.runtime.targets.push(target)
  await world.resync()
  world.runtime.targets.pop()
  t.fits(await admin.get('move', TO_GREEN), { blocked: 0, counts: { move: 1 } })
  world.runtime.targets.push(target)
})

t.test('the source need not answer, and lets go when it returns', async (t) => {
  const { world, blue, cloudflare, leadsTo, gaps, order, shown, isSilent } = await withStandby(t)
  const reconnect = await cutOffBlue(t, world)
  await order(TO_GREEN)
  await world.settle()
  t.equal(leadsTo(), 'green')
  t.fits((await shown()).blue, {
    holder: 'green',
    standby: true,
    standbys: [{ ready: false, why: /cannot be reached/ }],
  })

  const writes = batchesOf(cloudflare).length
  await reconnect()
  t.fits((await shown()).blue, { health: 'ready', standbys: [{ cluster: 'blue', ready: true }] })
  await isSilent(t)
  await blue.delete(INGRESS, 'shop')
  await world.advance(MINUTE)
  t.strictSame([leadsTo(), gaps(), batchesOf(cloudflare).length], ['green', [], writes])
})

t.test('a source that returns to find its object deleted deletes no record', async (t) => {
  const { world, blue, cloudflare, leadsTo, gaps, order } = await withStandby(t)
  const reconnect = await cutOffBlue(t, world)
  await order(TO_GREEN)
  await blue.delete(INGRESS, 'shop')
  await reconnect()
  t.strictSame([leadsTo(), gaps(), cloudflare.records.length], ['green', [], 2])
  t.equal(await blue.get(INGRESS, 'shop'), undefined)
})

for (const [title, records] of Object.entries({
  addresses: [
    { type: 'A', name: SHOP, content: '203.0.113.1', ttl: 300, comment: 'the old balancer' },
    { type: 'A', name: SHOP, content: '203.0.113.2', ttl: 300 },
    { type: 'AAAA', name: SHOP, content: '2001:db8::1', proxied: true },
  ],
  "a CNAME of external-dns's": [
    { type: 'CNAME', name: SHOP, content: 'lb.example.net', ttl: 120 },
    { type: 'TXT', name: `cname-${SHOP}`, content: '"heritage=external-dns,external-dns/owner=old"' },
  ],
}))
  t.test(`a host arrives in place of ${title}, which can be put back`, async (t) => {
    const { world, blue, admin, cloudflare, zone, leadsTo, order, shown, watchForGaps, isSilent } = await tunnelFleet(t)
    zone.change({ posts: [...records, { type: 'TXT', name: SHOP, content: 'v=spf1 -all' }] })
    const contents = () =>
      cloudflare.records.map((it) => JSON.stringify({ ...it, id: '', comment: it.comment || null })).sort()
    const before = contents()
    const gaps = watchForGaps(
      [SHOP],
      records.map(({ content }) => content),
    )
    await blue.apply(shop())
    t.fits((await shown()).blue, { health: 'failing', cause: { code: 'Conflict', fix: /--replace-record/ } })
    const query = { hosts: SHOP, to: 'blue', replaceRecord: true }
    await t.rejects(order({ hosts: SHOP, to: 'blue', force: true }), { message: /add --replace-record/ })
    cloudflare.disconnect('blue')
    await t.rejects(order(query), { message: /The tunnel blue is down/ })
    cloudflare.connect('blue')

    t.fits((await admin.get('move', query)).items, [{ why: containing(records[0].content) }])
    await order(query)
    await world.settle()
    t.strictSame([leadsTo(), batchesOf(cloudflare).length, cloudflare.records.length], ['blue', 1, 3])
    t.fits((await shown()).blue, { health: 'ready', holder: 'blue' })
    await isSilent(t)

    const reconnect = await cutOffBlue(t, world)
    t.fits(await order({ hosts: SHOP, restoreRecord: true }), { finished: true, done: 1 }, 'it needs no cluster')
    await reconnect()
    t.strictSame([contents(), batchesOf(cloudflare).length, gaps()], [before, 2, []])
    t.fits((await shown()).blue, { health: 'failing', holder: undefined, cause: { code: 'Conflict' } })
    await blue.delete(INGRESS, 'shop')
    t.strictSame(contents(), before, 'and they outlast the Ingress')
  })

t.test('a replaced record is remembered after the host is deleted, and overwrites nothing', async (t) => {
  const { world, blue, cloudflare, zone, leadsTo, order, holding } = await tunnelFleet(t)
  zone.change({ posts: [{ type: 'A', name: SHOP, content: '203.0.113.1' }] })
  await blue.apply(shop())
  await order({ hosts: SHOP, to: 'blue', replaceRecord: true })
  await world.settle()
  await blue.delete(INGRESS, 'shop')
  const { posts } = zone.change({ posts: [{ type: 'A', name: SHOP, content: '203.0.113.9' }] })
  t.fits(await order({ hosts: SHOP, restoreRecord: true }), { errors: [/not ours: A 203.0.113.9/] })
  zone.change({ deletes: posts })
  await order({ hosts: SHOP, restoreRecord: true })
  t.strictSame([leadsTo(), cloudflare.records.length, await holding()], ['203.0.113.1', 1, undefined])
})

t.test('emptying a cluster of 1,000 hosts takes at most 30 calls to Cloudflare', async (t) => {
  const { world, blue, green, cloudflare, order } = await tunnelFleet(t)
  const manifests = Array.from({ length: 10 }, (_, i) =>
    ingress(
      `site-${i}`,
      Array.from({ length: 100 }, (_, j) => rule(`host-${i}-${j}.example.com`)),
    ),
  )
  for (const cluster of [blue, green]) {
    await inParallel(manifests, (manifest) => cluster.kubectl.apply(manifest))
    await world.settle()
  }
  cloudflare.calls.length = 0
  t.fits(await order({ all: true, from: 'blue' }), { finished: true, done: 1000 })
  await world.advance(MINUTE)
  t.ok(cloudflare.calls.length <= 30, `${cloudflare.calls.length} calls`)
  const moved = cloudflare.records.filter(({ content }) => content.startsWith(cloudflare.tunnel('green').id))
  t.strictSame([moved.length, cloudflare.records.length], [1000, 2000])
})
