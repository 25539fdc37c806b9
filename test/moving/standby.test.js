import { explainView } from '../../lib/cli/views/explain.ts'
import { hostsView } from '../../lib/cli/views/hosts.ts'
import { recordsView } from '../../lib/cli/views/records.ts'
import { checkedStatus } from '../../lib/cli/inspect.ts'
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { unheld } from '../../lib/state/holders.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { endpoints, ingress, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { batchesOf, SHOP, shop, tunnelFleet, withStandby } from './setup.js'

const DRAIN = 10 * SECOND

t.test('a second cluster that wants a host stands by, and that is no failure', async (t) => {
  const { world, green, admin, cloudflare, leadsTo, gaps, shown, isSilent } = await withStandby(t)
  t.strictSame([leadsTo(), gaps(), batchesOf(cloudflare).length], ['blue', [], 1], 'DNS is left alone')
  t.fits(cloudflare.rules('green'), [{ hostname: SHOP }, { service: 'http_status:404' }], 'its route is in place')
  t.fits(await green.events('shop'), [{ type: 'Normal', reason: 'Standby', message: /^The cluster blue holds shop/ }])
  const standbys = [{ cluster: 'green', ready: true }]
  t.fits(await shown(), {
    blue: { health: 'ready', holder: 'blue', standby: false, standbys },
    green: { health: 'ready', holder: 'blue', standby: true, standbys },
  })
  t.equal(checkedStatus(await admin.get('status')), 0)
  t.match(
    hostsView(await admin.get('hosts')).join('\n'),
    /green .*ready, standby.*held by blue. The standby green is ready/,
  )
  const explained = await admin.get('explain', { subject: SHOP, cluster: 'blue' })
  t.match(explainView(explained).join('\n'), /It is held by blue.\n +The standby green is ready./)
  t.match(recordsView(await admin.get('records')).join('\n'), /green +cloudflare-dns .* standby for blue/)
  t.fits((await admin.get('plan')).items, [])
  await isSilent(t)

  await green.apply(endpoints('web', false))
  await world.resync()
  const why = 'The Service default/web has no ready endpoint'
  t.fits(await shown(), { blue: { health: 'ready', standbys: [{ ready: false, why }] }, green: { health: 'failing' } })

  await green.delete(INGRESS, 'shop')
  t.strictSame([await green.get(INGRESS, 'shop'), leadsTo(), gaps()], [undefined, 'blue', []], 'it leaves at once')
  t.fits((await shown()).blue.standbys, [])
})

t.test("when the holder's object goes, the record is repointed in one write", async (t) => {
  const { world, blue, green, admin, cloudflare, leadsTo, gaps, holding, isSilent } = await withStandby(t)
  const ids = cloudflare.records.map(({ id }) => id).sort()
  await blue.delete(INGRESS, 'shop')
  t.equal(leadsTo(), 'green')
  t.fits(batchesOf(cloudflare).slice(1), [{ deletes: [], posts: [], patches: [{ type: 'CNAME' }, { type: 'TXT' }] }])
  t.strictSame(cloudflare.records.map(({ id }) => id).sort(), ids)
  t.fits(await green.events('shop', 'HostMoved'), [{ message: containing('it comes from the cluster blue') }])

  t.ok((await blue.get(INGRESS, 'shop')) && cloudflare.rules('blue').length === 2, 'the old route drains')
  await world.advance(DRAIN)
  t.strictSame([await blue.get(INGRESS, 'shop'), cloudflare.rules('blue').length, gaps()], [undefined, 1, []])
  const { items } = await admin.get('history', { host: SHOP })
  t.strictSame(
    items.slice(0, 3).map(({ cluster, summary }) => `${cluster}: ${summary}`),
    ['blue: Deleted 1 resource', 'green: Moved 1 resource', 'blue: Began to move 1 resource'],
  )
  await isSilent(t)

  await green.delete(INGRESS, 'shop')
  t.strictSame([cloudflare.records, await holding()], [[], undefined], 'the last one takes everything along')
})

t.test('a standby that cannot act keeps the old route serving, and that is reported', async (t) => {
  const { world, blue, admin, leadsTo, gaps, shown } = await withStandby(t)
  await admin.post('pause', { cluster: 'green' })
  await blue.delete(INGRESS, 'shop')
  await world.advance(15 * MINUTE)
  t.strictSame([leadsTo(), gaps()], ['blue', []])
  t.fits((await shown()).blue, { health: 'leaving', holder: 'green', moving: true })
  t.fits((await admin.get('status', { cluster: 'blue' })).clusters[0].failing, [
    { error: containing('The cluster green has not taken shop.example.com over') },
  ])
  await admin.post('resume', { cluster: 'green' })
  await world.advance(MINUTE)
  t.strictSame([leadsTo(), gaps(), await blue.get(INGRESS, 'shop')], ['green', [], undefined])
})

t.test('a host that is handed to a cluster which is leaving too is deleted, and nothing is left', async (t) => {
  const { world, blue, green, admin, cloudflare, holding } = await withStandby(t)
  await admin.post('pause', { cluster: 'green' })
  await blue.delete(INGRESS, 'shop')
  await green.delete(INGRESS, 'shop')
  await admin.post('resume', { cluster: 'green' })
  await world.advance(MINUTE)
  const objects = [await blue.get(INGRESS, 'shop'), await green.get(INGRESS, 'shop')]
  t.strictSame([cloudflare.records, await holding(), objects], [[], undefined, [undefined, undefined]])
})

t.test('a drained cluster is handed nothing', async (t) => {
  const { blue, admin, cloudflare } = await withStandby(t)
  await admin.agree('drain', { cluster: 'green' })
  await blue.delete(INGRESS, 'shop')
  t.strictSame([cloudflare.records, await blue.get(INGRESS, 'shop')], [[], undefined])
})

t.test('decommissioning the holder hands its hosts over', async (t) => {
  const { world, admin, cloudflare, leadsTo, gaps, holding } = await withStandby(t)
  await admin.agree('drain', { cluster: 'blue' })
  const { items } = await admin.get('decommission', { cluster: 'blue' })
  t.fits(
    items.filter(({ type }) => type === 'cloudflare-dns'),
    [{ action: 'move', why: /green stands by/ }],
  )
  t.fits(await admin.agree('decommission', { cluster: 'blue' }), {
    finished: false,
    waiting: [/on its way to .* green/],
  })
  await world.advance(DRAIN + SECOND)
  t.fits(await admin.agree('decommission', { cluster: 'blue' }), { finished: true })
  t.strictSame([leadsTo(), gaps(), cloudflare.rules('blue').length], ['green', [], 1])
  t.fits(await holding(), { holder: 'green', offers: [{ key: { cluster: 'green' } }], former: [] })
})

t.test('hosts from before there were holders get theirs with no write to the cloud', async (t) => {
  const { world, blue, green, holding, shown } = await tunnelFleet(t)
  const WIKI = 'wiki.example.com'
  await blue.apply(shop(), ingress('wiki', [rule(WIKI)]))
  await green.apply(ingress('wiki', [rule(WIKI)]))
  // Without its Service, a host's record is only kept, and is not looked at.
  await blue.delete(SERVICE, 'web')
  await world.state.holders.change(await world.state.holders.read(), unheld)
  const [target] = world.runtime.targets.splice(0, 1)
  const { writes } = await world.counting(async () => {
    await world.resync()
    t.equal((await holding(WIKI)).holder, undefined, 'the cluster that looks first does not take it')
    world.runtime.targets.unshift(target)
    await world.resync()
  })
  t.strictSame(
    writes.filter((name) => !name.includes('/events')),
    [],
  )
  t.strictSame([(await holding()).holder, (await holding(WIKI)).holder], ['blue', 'blue'])
  t.fits((await shown(WIKI)).green, { health: 'ready', standby: true })
})

t.test('an offer that a crash has left is withdrawn', async (t) => {
  const { world, blue, holding } = await tunnelFleet(t)
  await blue.apply(shop())
  const stray = { key: { cluster: 'green', controller: 'cloudflare', name: 'tunnel' }, tag: 'tunnel green', since: 0 }
  await world.state.holders.change([await holding()], (it) => ({ ...it, offers: [...it.offers, stray] }))
  await world.resync()
  t.fits((await holding()).offers, [{ key: { cluster: 'blue' } }])
})
