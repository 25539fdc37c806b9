// The hosts of Gateways, behind load balancers and tunnels, move between clusters with no gap.
import { CLOUDFLARE_ACCESS } from '../../lib/routes/access.ts'
import { HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { exposed, NLB, PROVIDERS, site } from '../dns/setup.js'
import { HTTP, httpRoute, https, keyPair, tlsSecret, to } from '../gateway/manifests.js'
import { access, demanding } from '../publishing/setup.js'
import { ingress, path, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { ADDRESSES, bothServing, gatewayFleet, TUNNEL } from './balancers.js'
import { batchesOf, SHOP } from './setup.js'

const DRAIN = MINUTE + SECOND
const shop = (...paths) =>
  httpRoute(
    'shop',
    paths.map((it) => to('web', it)),
    { hostnames: [SHOP] },
  )
const secure = (way) => exposed('edge', { listeners: [HTTP, https('https', 'shop')] }, way)
const certificate = async (name) => tlsSecret('shop', await keyPair(name))

const TUNNELS = { blue: TUNNEL, green: TUNNEL }
const SETUPS = {
  'load balancers in Cloudflare': { nginx: true },
  'load balancers in Route 53': { provider: 'route53' },
  tunnels: { ways: TUNNELS },
}

for (const [name, options] of Object.entries(SETUPS)) {
  t.test(`${name}: a standby, a move, a move back, and a deletion on the holder`, async (t) => {
    const { world, blue, green, zones, order, shown, leadsTo, serves, watchForGaps, isSilent } = await gatewayFleet(
      t,
      options,
    )
    await blue.apply(site('shop'))
    const [before, gaps] = [await zones.all(), watchForGaps()]
    const { writes } = await world.counting(() => green.apply(site('shop')))
    t.strictSame([await zones.all(), writes.filter((it) => /dns_records|ChangeResource/.test(it))], [before, []])
    t.fits(await green.events('shop', 'Standby'), [{ type: 'Normal', message: /^The cluster blue holds shop/ }])
    await world.resync()
    t.fits((await shown()).green, { health: 'ready', holder: 'blue', standbys: [{ cluster: 'green', ready: true }] })

    for (const to of ['green', 'blue']) {
      await order({ hosts: SHOP, to })
      await world.settle()
      t.strictSame([await leadsTo(), gaps], [to, []], `the move to ${to}`)
    }

    await blue.delete(HTTP_ROUTE, 'shop')
    t.strictSame([await leadsTo(), await serves('blue')], ['green', true], 'the old route drains')
    await world.advance(DRAIN)
    t.strictSame([await blue.get(HTTP_ROUTE, 'shop'), await serves('blue'), gaps], [undefined, false, []])
    await isSilent(t)
  })
}

t.test('a deleted route stays behind its login until its host has left', async (t) => {
  const fleet = await gatewayFleet(t, { ways: TUNNELS, nginx: true })
  const { world, blue, green, cloudflare, leadsTo, serves, watchForGaps } = fleet
  for (const cluster of [blue, green]) await cluster.apply(demanding(site('shop')), access('login', 'HTTPRoute/shop'))
  const [{ aud }, gaps] = [cloudflare.access.applicationFor(SHOP), watchForGaps()]
  await blue.delete(HTTP_ROUTE, 'shop')
  await blue.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame(
    [await leadsTo(), await serves('blue'), cloudflare.access.applicationFor(SHOP).aud],
    ['green', true, aud],
  )
  t.fits(cloudflare.rules('blue')[0].originRequest.access, { required: true, audTag: [aud] })
  await world.advance(DRAIN)
  t.strictSame([await blue.get(HTTP_ROUTE, 'shop'), await serves('blue'), gaps], [undefined, false, []])
})

t.test("routes that are deleted together all wait, also where the host is their listener's", async (t) => {
  const listeners = [{ ...HTTP, hostname: SHOP }]
  const routes = ['api', 'web'].map((name) => httpRoute(name, [to('web', `/${name}`)]))
  const { world, blue, leadsTo } = await bothServing(t, [exposed('edge', { listeners }), ...routes])
  const left = async () => (await blue.kubectl.list(HTTP_ROUTE)).length
  for (const { metadata } of routes) await blue.kubectl.delete(HTTP_ROUTE, metadata.name)
  await world.settle()
  t.strictSame([await leadsTo(), await left()], ['green', 2])
  await world.advance(DRAIN)
  t.equal(await left(), 0)
})

t.test('a host goes from a load balancer to a tunnel and back, in one batch each', async (t) => {
  const fleet = await bothServing(t, [shop('/', '/api/')], { ways: { green: TUNNEL } })
  const { world, blue, green, cloudflare, zones, order, shown, leadsTo, watchForGaps } = fleet
  await blue.apply(await certificate(SHOP), secure())
  const gaps = watchForGaps()
  const types = { green: { type: 'CNAME', proxied: true }, blue: { type: 'A', proxied: false, ttl: 60 } }
  for (const [to, record] of Object.entries(types)) {
    const batches = batchesOf(cloudflare).length
    await order({ hosts: SHOP, to })
    await world.settle()
    t.strictSame([await leadsTo(), batchesOf(cloudflare).length - batches, gaps], [to, 1, []], `the move to ${to}`)
    t.fits(zones.zone.find({ name: SHOP }), [record])
    t.equal(cloudflare.records.length, 2, 'with one owner tag')
  }

  const paths = [path('/', 'web'), path('/api', 'web')]
  await green.kubectl.delete(HTTP_ROUTE, 'shop')
  await green.apply(ingress('shop', [rule(SHOP, ...paths)]))
  await world.advance(DRAIN)
  await world.resync()
  t.fits((await shown()).blue.standbys, [{ cluster: 'green', ready: true }], "an Ingress's paths count as a route's")
})

t.test('a move to a Gateway that lacks a path or a certificate is refused', async (t) => {
  const { world, blue, green, order, leadsTo } = await gatewayFleet(t)
  const move = () => order({ hosts: SHOP, to: 'green' })
  await blue.apply(await certificate(SHOP), secure(), shop('/', '/api'))
  await green.apply(shop('/api'))
  await t.rejects(move(), { message: /green is not ready.* \/.*HTTPS/ }, 'no path, and no listener')
  await green.apply(await certificate('other.example.com'), secure(), shop('/', '/api'))
  await t.rejects(move(), { message: /green is not ready.*HTTPS/ }, "another host's certificate")
  t.equal(await leadsTo(), 'blue')

  await green.apply(await certificate('*.example.com'))
  await move()
  await world.settle()
  t.equal(await leadsTo(), 'green')
})

const EXTERNAL_DNS = '"heritage=external-dns,external-dns/owner=old"'
const inCloudflare = (...posts) => ({ provider: 'cloudflare', make: ({ zone }) => zone.change({ posts }) })
const inRoute53 = (...sets) => ({
  provider: 'route53',
  async make({ change }) {
    for (const set of sets) await change('CREATE', { Name: SHOP, ...set })
  },
})
const values = (...all) => all.map((Value) => ({ Value }))
const AliasTarget = { HostedZoneId: 'Z2IFOLAFXWLO4F', DNSName: `${NLB}.`, EvaluateTargetHealth: true }

const FOREIGN = {
  'A records': [
    inCloudflare(
      ...['198.51.100.1', '198.51.100.2'].map((content) => ({
        type: 'A',
        name: SHOP,
        content,
        ttl: 3600,
        comment: 'Old',
      })),
    ),
    inRoute53({ Type: 'A', TTL: 3600, ResourceRecords: values('198.51.100.1', '198.51.100.2') }),
  ],
  'an alias': [inRoute53({ Type: 'A', AliasTarget })],
  "external-dns's records": [
    inCloudflare(
      { type: 'CNAME', name: SHOP, content: 'lb.example.net', proxied: true },
      { type: 'TXT', name: `cname-${SHOP}`, content: EXTERNAL_DNS, ttl: 300 },
    ),
    inRoute53(
      { Type: 'A', TTL: 300, ResourceRecords: values('198.51.100.1') },
      { Type: 'TXT', Name: `a-${SHOP}`, TTL: 300, ResourceRecords: values(EXTERNAL_DNS) },
    ),
  ],
}

for (const provider of PROVIDERS) {
  t.test(`${provider}: a record that is not ours is replaced, and comes back as it was`, async (t) => {
    const { world, blue, zones, order, leadsTo, isSilent } = await gatewayFleet(t, { provider })
    for (const [name, variants] of Object.entries(FOREIGN)) {
      const foreign = variants.find((it) => it.provider === provider)
      if (!foreign) continue
      await foreign.make(zones)
      const before = await zones.inFull()
      await blue.apply(site('shop'))
      await t.rejects(order({ hosts: SHOP, to: 'blue' }), { message: containing('--replace-record') })
      await order({ hosts: SHOP, to: 'blue', replaceRecord: true })
      await world.settle()
      t.fits(
        (await zones.all()).toSorted((a, b) => a.type.localeCompare(b.type)),
        [{ type: 'A', value: ADDRESSES.blue }, { name: `_gatehouse.${SHOP}` }],
        `${name}: replaced`,
      )
      await order({ hosts: SHOP, restoreRecord: true })
      await world.resync()
      t.strictSame(await zones.inFull(), before, `${name}: restored`)
      await isSilent(t)

      await blue.delete(HTTP_ROUTE, 'shop')
      t.strictSame([await zones.inFull(), await blue.get(HTTP_ROUTE, 'shop')], [before, undefined], `${name}: left`)
      for (const { type, name } of new Map((await zones.all()).map((it) => [it.type, it])).values())
        await zones.remove(type, name)
      t.equal(await leadsTo(), '')
    }
  })
}
