// What holds for the records of a host at every provider.
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { toolsOf } from '../hosts/tools.js'
import { lines as steps, loseTable, numbered } from '../operations/setup.js'
import t from '../support/tap.js'
import { dnsWorld, IP, NLB, PROVIDERS, published, site } from './setup.js'

const SHOP = 'shop.example.com'
const TAG = `TXT _gatehouse.${SHOP} ours`
const EXTERNAL = '"heritage=external-dns,external-dns/owner=blue,external-dns/resource=httproute/default/shop"'

const isWrite = (call) => /^POST|^Change/.test(call)

const TO_NLB = {
  cloudflare: [`CNAME ${SHOP} ${NLB}`],
  route53: ['A', 'AAAA'].map((type) => `${type} ${SHOP} alias Z2IFOLAFXWLO4F ${NLB}.`),
}

for (const provider of PROVIDERS) {
  const test = (title, run) => t.test(`${provider}: ${title}`, async (t) => run(t, await dnsWorld(t, { provider })))

  test('each host of a route gets its records, and loses them with the route', async (t, context) => {
    const { world, zones, lines, isSilent } = context
    await zones.put('TXT', 'example.com', '"v=spf1 -all"')
    const hostnames = [SHOP, 'example.com', '*.apps.example.com']
    await world.apply(site('shop', { hostnames }), site('cart', { hostnames: [SHOP], path: '/cart' }))
    const spf = 'TXT example.com "v=spf1 -all"'
    t.strictSame(await lines(), [...published(IP, ...hostnames), spf])
    t.fits(await world.events('shop'), [{ type: 'Normal', reason: 'DnsSynced', message: new RegExp(`at ${IP}$`) }])
    await isSilent(t)

    await world.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await lines(), [...published(IP, SHOP), spf], 'a host stays while another route has it')
    await world.delete(HTTP_ROUTE, 'cart')
    t.strictSame(await lines(), [spf])
    t.strictSame(await world.records(`${provider}-address`), [])
  })

  test('a change of address, or of its type, is one write and leaves no gap', async (t, context) => {
    const { world, lines, balance, watchForGaps, isSilent } = context
    await world.apply(site('shop'))
    const gaps = watchForGaps(SHOP)
    const changes = [
      [['203.0.113.11'], [`A ${SHOP} 203.0.113.11`]],
      [
        ['203.0.113.12', '2001:db8::1', '203.0.113.11', 'lb.example.net'],
        [`A ${SHOP} 203.0.113.11`, `A ${SHOP} 203.0.113.12`, `AAAA ${SHOP} 2001:db8::1`],
      ],
      [['lb.example.net'], [`CNAME ${SHOP} lb.example.net`]],
      [[NLB], TO_NLB[provider]],
      [[IP], [`A ${SHOP} ${IP}`]],
      [[NLB], TO_NLB[provider]],
    ]
    for (const [addresses, expected] of changes) {
      const { cloud } = await world.counting(() => balance(addresses))
      t.strictSame(await lines(), [...expected, TAG], addresses.join())
      t.equal(cloud.filter(isWrite).length, 1)
      await isSilent(t)
    }
    t.strictSame(gaps, [])
    await world.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await lines(), [])
  })

  test("others' records are conflicts, and are never changed", async (t, { world, zones, lines, tag }) => {
    const cases = {
      manual: [[['A', 'manual', '198.51.100.1']], /not ours: A 198.51.100.1. To hand it to Gatehouse, create/],
      alike: [[['A', 'alike', IP]], /already has a DNS record that is not ours/],
      external: [
        [
          ['CNAME', 'external', 'lb.example.net'],
          ['TXT', 'cname-external', EXTERNAL],
        ],
        /belongs to external-dns \(owner "blue"\), says the TXT record cname-external.example.com/,
      ],
      claimed: [[['TXT', 'claimed', EXTERNAL]], /belongs to external-dns/],
      green: [[['TXT', '_gatehouse.green', '"heritage=gatehouse,owner=test/0"']], /belongs to the cluster test\/0$/],
    }
    for (const [records] of Object.values(cases))
      for (const [type, name, value] of records) await zones.put(type, `${name}.example.com`, value)
    const before = await lines()
    await world.apply(site('shop'), ...Object.keys(cases).map((name) => site(name)))
    await world.resync()
    t.strictSame(await lines(), [...before, ...published(IP, SHOP)].sort(), 'the other host is published')
    for (const [name, [, message]] of Object.entries(cases)) {
      t.fits(await world.events(name), [{ type: 'Warning', reason: 'DnsConflict', message }], name)
      t.fits(await toolsOf(world).host(`${name}.example.com`), { health: 'failing', cause: { stage: 'dns', message } })
    }

    await zones.put('TXT', '_gatehouse.manual.example.com', tag)
    await world.advance(2 * MINUTE)
    const isManual = (line) => line.includes('manual')
    t.strictSame((await lines()).filter(isManual), published(IP, 'manual.example.com'), 'a tag hands a host over')
    for (const name of ['shop', ...Object.keys(cases)]) await world.delete(HTTP_ROUTE, name)
    t.strictSame(
      await lines(),
      before.filter((line) => !isManual(line)),
    )
  })

  test('a resync repairs drift, but not what someone else has claimed', async (t, { world, zones, lines }) => {
    await world.apply(site('shop'))
    const mishaps = {
      repointed: () => zones.put('A', SHOP, '198.51.100.1', IP),
      deleted: () => zones.remove('A', SHOP),
      untagged: () => zones.remove('TXT', `_gatehouse.${SHOP}`),
    }
    for (const [name, happen] of Object.entries(mishaps)) {
      await happen()
      await world.resync()
      t.strictSame(await lines(), published(IP, SHOP), name)
    }
    await zones.put('TXT', `a-${SHOP}`, EXTERNAL)
    await zones.put('A', SHOP, '198.51.100.1')
    await world.resync()
    await world.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await lines(), [`A ${SHOP} 198.51.100.1`, `TXT a-${SHOP} ${EXTERNAL}`])
  })

  test('the tags of a cluster that was rebuilt are rewritten', async (t, { world, zones, lines }) => {
    await world.apply(site('shop'))
    // The API server cannot be given another identity, so the past is.
    const [{ key, ...record }] = await world.records(`${provider}-address`)
    await world.state.records.save(key, { ...record, outputs: { ...record.outputs, owner: 'test/former' } })
    await zones.put('TXT', `_gatehouse.${SHOP}`, '"heritage=gatehouse,owner=test/former"')
    await world.resync()
    t.strictSame(await lines(), published(IP, SHOP))
  })

  test('a removal leaves the values that we did not write', async (t, { world, zones, lines }) => {
    await world.apply(site('shop'))
    await zones.put('A', SHOP, '198.51.100.1', IP)
    await world.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await lines(), [`A ${SHOP} 198.51.100.1`])
  })

  test('a host goes to its closest zone, and is removed from both', async (t, { world, zones, lines }) => {
    await world.apply(site('shop'))
    await zones.addZone(SHOP)
    await world.resync()
    t.strictSame(await lines(), published(IP, SHOP, SHOP))
    await world.delete(HTTP_ROUTE, 'shop')
    t.strictSame(await lines(), [])
  })

  test('a lost table causes no write, and what no route asks for is reported', async (t, { world, lines }) => {
    await world.apply(site('shop'), site('old'))
    await world.kubectl.delete(HTTP_ROUTE, 'old')
    await world.cluster.flush()
    await loseTable(world)
    t.strictSame((await world.counting(() => world.resync())).cloud.filter(isWrite), [])
    await world.resync()
    t.strictSame(await lines(), published(IP, SHOP, 'old.example.com'))
    const beats = await world.state.clusters.heartbeats('test')
    t.fits(beats.find(({ controller }) => controller === 'dns').findings, [/old.example.com have our owner tag/])
  })

  test('100 routes cost a resync at most 10 calls and no write, and an edit of paths none', async (t, context) => {
    const { world, lines } = context
    await world.apply(...numbered(100, site))
    t.equal((await lines()).length, 200)
    const resync = await world.counting(() => world.resync())
    t.ok(resync.cloud.length > 0 && resync.cloud.length <= 10, `${resync.cloud.length} calls`)
    t.strictSame(resync.writes, [])
    t.strictSame((await world.counting(() => world.apply(site('n7', { path: '/new' })))).cloud, [])
  })

  test('plan, explain, doctor and drain know the records', async (t, { world, lines }) => {
    const { admin, host } = toolsOf(world)
    const ofDns = (plan) => steps(plan).filter((line) => line.includes('-address'))
    const type = `${provider}-address`
    await world.kubectl.apply(site('shop'))
    t.strictSame(ofDns(await admin.get('plan')), [`create ${type} ${SHOP}`], 'before the Gateway has accepted it')
    await world.settle()
    t.strictSame(ofDns(await admin.get('plan')), [])

    const { chain, links } = await host(SHOP)
    t.fits(chain.at(-1), { stage: 'dns', label: 'DNS record', name: SHOP, health: 'ready' })
    t.fits(links.at(-1), { key: 'dns/gateways', type })
    t.ok(JSON.stringify(await admin.get('explain', { subject: 'httproute/default/shop' })).includes(type))
    const { checks } = await admin.get('doctor')
    const results = checks.filter(({ controller }) => controller === 'dns').map(({ result }) => result)
    t.strictSame(new Set(results), new Set(['ok']))
    t.fits(checks.find(({ check }) => check === 'credentials').detail, /accepted/)

    t.strictSame(ofDns(await admin.get('drain', { cluster: 'test' })), [], 'a plain drain leaves them')
    t.strictSame(ofDns(await admin.get('drain', { cluster: 'test', delete: true })), [`delete ${type} ${SHOP}`])
    t.fits(await admin.agree('drain', { delete: true }), { finished: true })
    t.strictSame(await lines(), [])
  })
}
