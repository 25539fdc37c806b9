import { readOnlyContext } from '../../lib/engine/index.ts'
import { DEPLOYMENT, INGRESS } from '../../lib/kube/kinds.ts'
import { ingress, metadata, path, rule } from '../support/manifests.js'
import { annotated, backend, cloudflareWorld, pair, TUNNEL } from './setup.js'
import t from '../support/tap.js'

const mark = (tunnel) => JSON.stringify({ controller: 'strrl.dev/cloudflare-tunnel-ingress-controller', tunnel })
const cname = (name, tunnel, more) => ({
  type: 'CNAME',
  name,
  content: `${tunnel.id}.cfargotunnel.com`,
  proxied: true,
  ...more,
})
const txt = (name, content) => ({ type: 'TXT', name: `_ctic_managed.${name}`, content })
const publish = (...names) => names.map((name) => ingress(name, [rule(`${name}.example.com`)]))
const dnsWrites = ({ writes }) => writes.filter(({ url }) => url.includes('dns_records'))

/** What the controller before us leaves behind. */
async function existingInstallation({ world, cloudflare, zone }) {
  const tunnel = cloudflare.addTunnel(TUNNEL)
  const ours = ['plain', 'quoted'].map((name) => ({
    hostname: `${name}.example.com`,
    path: '/api',
    service: backend('web'),
  }))
  tunnel.config = {
    'warp-routing': { enabled: true },
    originRequest: { connectTimeout: 7 },
    ingress: [...ours, { service: 'http_status:404' }],
  }
  const records = [cname('plain.example.com', tunnel), txt('plain.example.com', mark(TUNNEL))]
  zone.change({
    posts: [...records, cname('quoted.example.com', tunnel), txt('quoted.example.com', JSON.stringify(mark(TUNNEL)))],
  })
  const labels = {
    app: 'controlled-cloudflared-connector',
    'strrl.dev/cloudflare-tunnel-ingress-controller': 'controlled-cloudflared-connector',
  }
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'old-controller', uid: '1' }]
  await world.kubectl.apply(
    ...['plain', 'quoted'].map((name) => ingress(name, [rule(`${name}.example.com`, path('/api'))])),
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: metadata(`gatehouse-system/${labels.app}`, { labels, ownerReferences }),
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: labels.app, image: 'fork' }] } },
      },
    },
  )
}

t.test('an existing installation is adopted with no DNS write', async (t) => {
  const { world, cloudflare, dns } = await cloudflareWorld(t, { before: existingInstallation })
  t.strictSame(dnsWrites(cloudflare), [])
  t.fits(cloudflare.tunnel(TUNNEL).config, {
    'warp-routing': { enabled: true },
    originRequest: { connectTimeout: 7 },
    ingress: [
      { path: '^/api(/|$)' },
      { hostname: 'quoted.example.com', path: '^/api(/|$)' },
      { service: 'http_status:404' },
    ],
  })
  t.fits(await world.kubectl.list(DEPLOYMENT), [
    { spec: { template: { spec: { containers: [{ image: /^cloudflare\// }] } } } },
  ])
  await world.delete(INGRESS, 'quoted')
  t.strictSame([dns(), cloudflare.tunnels.length], [pair('plain.example.com'), 1])
})

t.test('a migration lists changed meanings, marks in every zone, and the connector to free', async (t) => {
  const { world, cloudflare } = await cloudflareWorld(t, { before: existingInstallation, resync: false })
  cloudflare.addZone('example.org').change({ posts: [txt('left.example.org', mark(TUNNEL))] })
  const [target] = world.runtime.targets
  const context = readOnlyContext(world.runtime, target)
  const { findings, seeds, patches } = await target.controller.migration([], context)
  t.fits(findings, [
    { kind: 'meaning', message: /plain.example.com\/api matched anywhere/ },
    {},
    { message: /left.example.org is marked/ },
  ])
  t.strictSame(
    seeds.map(({ name, owner }) => [name, owner?.name]),
    [
      ['plain.example.com', 'plain'],
      ['quoted.example.com', 'quoted'],
      ['left.example.org', undefined],
    ],
  )
  t.fits(patches, [
    { at: { name: 'controlled-cloudflared-connector' }, patch: { metadata: { ownerReferences: null } } },
  ])
})

t.test('marked leftovers go, by either mark, and nothing else does', async (t) => {
  const { world, cloudflare, zone, dns } = await cloudflareWorld(t)
  const tunnel = cloudflare.tunnel(TUNNEL)
  const comment = 'managed by strrl.dev/cloudflare-tunnel-ingress-controller, tunnel [prod]'
  const posts = [
    cname('old.example.com', tunnel, { comment }),
    txt('orphan.example.com', mark(TUNNEL)),
    cname('byhand.example.com', tunnel),
  ]
  zone.change({ posts })
  await world.apply(...publish('shop'))
  await world.resync()
  t.strictSame(dns(), ['CNAME byhand.example.com', ...pair('shop.example.com')])
})

t.test("what is someone else's is reported and left alone", async (t) => {
  const { world, cloudflare, zone } = await cloudflareWorld(t)
  const other = cloudflare.addTunnel('staging')
  const foreign = [
    { type: 'A', name: 'a.example.com', content: '192.0.2.1' },
    { type: 'CNAME', name: 'b.example.com', content: 'cdn.example.net' },
  ]
  const before = zone.change({
    posts: [...foreign, cname('c.example.com', other), txt('c.example.com', mark('staging'))],
  }).posts
  await world.apply(...publish('a', 'b', 'c', 'free'))
  t.fits(await world.events('a'), [{ reason: 'CloudflareSyncFailed', message: /not ours: A 192.0.2.1/ }])
  t.fits(await world.events('c'), [{ message: /belongs to the tunnel "staging"/ }])
  t.strictSame((await world.get(INGRESS, 'b')).status.loadBalancer, {})
  t.strictSame((await world.counting(() => world.resync())).writes, [])
  for (const name of ['a', 'c', 'free']) await world.delete(INGRESS, name)
  t.strictSame(cloudflare.records, before)

  zone.change({ deletes: [before[1]] })
  await world.resync()
  t.ok((await world.get(INGRESS, 'b')).status.loadBalancer.ingress, 'it is published once the way is clear')
})

t.test('a CNAME that was pointed elsewhere survives its Ingress', async (t) => {
  const { world, cloudflare, zone, dns } = await cloudflareWorld(t)
  await world.apply(...publish('shop'))
  zone.change({ patches: [{ id: cloudflare.records[0].id, content: 'new-home.example.net' }] })
  await world.delete(INGRESS, 'shop')
  t.strictSame(dns(), ['CNAME shop.example.com'])
})

t.test('a host in no zone gets a warning, holds up nothing, and can be deleted', async (t) => {
  const { world, dns, hosts } = await cloudflareWorld(t)
  await world.apply(ingress('shop', [rule('shop.example.com'), rule('shop.elsewhere.net')]))
  t.strictSame(dns(), pair('shop.example.com'))
  t.fits(await world.events('shop', 'CloudflareSyncFailed'), [
    { message: 'shop.elsewhere.net is in no zone of the Cloudflare account' },
  ])
  await world.delete(INGRESS, 'shop')
  t.strictSame([dns(), hosts(), await world.get(INGRESS, 'shop')], [[], [], undefined])
})

t.test('the longest zone wins, on whichever page it is, and an emptied zone is cleaned', async (t) => {
  let inner
  const before = ({ cloudflare }) => {
    for (let i = 0; i < 60; i++) cloudflare.addZone(`filler${i}.net`)
    inner = cloudflare.addZone('int.example.com')
  }
  const { world, zone } = await cloudflareWorld(t, { before })
  await world.apply(ingress('shop', [rule('app.int.example.com')]))
  t.strictSame([inner.records.size, zone.records.size], [2, 0])
  await world.apply(ingress('shop', [rule('example.com')]))
  t.strictSame([inner.records.size, zone.records.size], [0, 2])
})

t.test('disable-dns-management keeps the route, needs no zone, and withdraws our records', async (t) => {
  const { world, dns, hosts } = await cloudflareWorld(t)
  await world.apply(...publish('shop'))
  await world.apply(
    ingress('shop', [rule('shop.example.com'), rule('x.elsewhere.net')], {
      annotations: annotated({ 'disable-dns-management': 'true' }),
    }),
  )
  t.strictSame(
    [dns(), hosts(), await world.events('shop', 'CloudflareSyncFailed')],
    [[], ['shop.example.com', 'x.elsewhere.net'], []],
  )
})

t.test('a rejected batch is split until the culprit stands alone', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  // Kubernetes takes this host, and its ownership record is too long for DNS.
  const long = `${`${'x'.repeat(59)}.`.repeat(4)}example.com`
  await world.apply(...publish('a', 'b', 'c'), ingress('long', [rule(long)]))
  t.strictSame(dns(), pair('a.example.com', 'b.example.com', 'c.example.com'))
  t.fits(await world.events('long'), [{ reason: 'CloudflareSyncFailed', message: /code 1004/ }])
  t.strictSame((await world.counting(() => world.advance(60_000))).cloud, [], 'and is not retried hotly')
})

t.test('a full zone publishes what fits', async (t) => {
  const { world, zone } = await cloudflareWorld(t)
  zone.quota = 6
  await world.apply(...publish('a', 'b', 'c', 'd', 'e'))
  t.equal(zone.records.size, 6)
  zone.quota = 200
  await world.resync()
  t.equal(zone.records.size, 10)
})

t.test('a new tunnel name moves the hosts, and a long one fits the comment', async (t) => {
  const { world, cloudflare, section } = await cloudflareWorld(t)
  await world.apply(...publish('shop'))
  const tunnelName = 'n'.repeat(80)
  await world.reconfigure({ sections: { cloudflare: { ...section, tunnelName } } })
  await world.resync()
  cloudflare.connect(tunnelName)
  await world.advance(2000)
  const tunnel = cloudflare.tunnel(tunnelName)
  t.fits(cloudflare.records, [cname('shop.example.com', tunnel), txt('shop.example.com', mark(tunnelName))])
  t.equal(cloudflare.records[0].comment.length, 100)
  t.equal(cloudflare.rules(tunnelName)[0].hostname, 'shop.example.com')
})

t.test('resync repairs drift in routes and DNS, and a deleted tunnel', async (t) => {
  const { world, cloudflare, zone, rules, dns } = await cloudflareWorld(t)
  await world.apply(...publish('a', 'b', 'c'), ingress('any', [rule('*.example.com')]))
  const expected = structuredClone(rules())
  const named = (name) => cloudflare.records.find((record) => record.name === name)
  zone.change({
    deletes: [named('a.example.com')],
    patches: [{ id: named('b.example.com').id, content: 'x.example.net', proxied: false }],
  })
  cloudflare.tunnel(TUNNEL).config.ingress = [
    expected[3],
    { hostname: 'rogue.example.com', service: 'http://x' },
    expected[0],
    { service: 'http://y' },
  ]
  await world.resync()
  t.strictSame([rules(), dns().length], [expected, 8])
  t.fits(named('b.example.com'), cname('b.example.com', cloudflare.tunnel(TUNNEL)))

  cloudflare.tunnel(TUNNEL).deleted = true
  await world.resync()
  t.strictSame(rules(), expected)
  t.fits(named('c.example.com'), cname('c.example.com', cloudflare.tunnel(TUNNEL)))
})

t.test('marks and targets are known in every spelling', async (t) => {
  const before = async ({ world, cloudflare, zone }) => {
    const tunnel = cloudflare.addTunnel(TUNNEL)
    const cut = [mark(TUNNEL).slice(0, 20), mark(TUNNEL).slice(20)].map((part) => JSON.stringify(part)).join(' ')
    const posts = [
      cname('a.example.com', tunnel, { content: `${tunnel.id}.cfargotunnel.com.`.toUpperCase() }),
      txt('a.example.com', cut),
      cname('b.example.com', tunnel),
      txt('b.example.com', `"${mark(TUNNEL)}"`),
      cname('*.example.com', tunnel),
      txt('_wildcard.example.com', JSON.stringify(mark(TUNNEL))),
    ]
    zone.change({ posts })
    await world.kubectl.apply(...publish('a', 'b'), ingress('any', [rule('*.example.com')]))
  }
  const { world, cloudflare, dns } = await cloudflareWorld(t, { before, resync: false })
  const [target] = world.runtime.targets
  const { seeds, findings } = await target.controller.migration([], readOnlyContext(world.runtime, target))
  t.strictSame([seeds.map(({ owner }) => owner.name), findings], [['a', 'b', 'any'], []])
  await world.resync()
  t.strictSame(dnsWrites(cloudflare), [])
  for (const name of ['any', 'a', 'b']) await world.delete(INGRESS, name)
  t.strictSame(dns(), [])
})
