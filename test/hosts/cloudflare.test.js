import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SERVICE } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { annotated, cloudflareWorld, TUNNEL } from '../cloudflare/setup.js'
import { deadServer, numbered, site, startLegacyController } from '../operations/setup.js'
import { endpoints, ingress, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { podsReady, toolsOf } from './tools.js'

const [SHOP, BLOG] = ['shop.example.com', 'blog.example.com']
const CONNECTOR = 'gatehouse-system/controlled-cloudflared-connector'
const shop = (more, backend = path('/', 'store')) => ingress('shop', [rule(SHOP, backend)], more)
const INVALID = { annotations: annotated({ 'connect-timeout': 'soon' }) }

async function published(t, options) {
  const before = ({ world, cloudflare }) => world.kubelet.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
  const context = await cloudflareWorld(t, { runners: [], before, ...options })
  await context.world.apply(service('store'), endpoints('store'), endpoints('web'), shop(), site('blog'))
  await context.world.resync()
  return { ...context, ...toolsOf(context.world) }
}

t.test('each link of a tunnel host', async (t) => {
  const { world, cloudflare, zone, breakEach, host } = await published(t)
  const { kubectl } = world
  const object = 'Ingress/default/shop'
  const dropRecords = () => {
    for (const [id, { name }] of zone.records) if (name.endsWith(SHOP)) zone.records.delete(id)
  }
  const afterBackoff = (mend) => async () => {
    mend()
    await world.advance(HOUR)
  }
  await breakEach(
    t,
    [SHOP, BLOG],
    [
      [
        'a path that cannot be routed',
        () =>
          kubectl.apply(
            ingress('shop', [
              rule(SHOP, path('/', 'store'), path('/(', 'store', { pathType: 'ImplementationSpecific' })),
            ]),
          ),
        () => kubectl.apply(shop()),
        { code: 'InvalidPath', stage: 'object', object },
      ],
      [
        'the Service is deleted',
        () => kubectl.delete(SERVICE, 'store'),
        () => kubectl.apply(service('store')),
        { code: 'BackendNotFound', stage: 'backend', object, message: /Service store does not exist/ },
      ],
      [
        'the Service lacks the port',
        () => kubectl.apply(shop({}, path('/', 'store', { port: { number: 81 } }))),
        () => kubectl.apply(shop()),
        { code: 'BackendPortUndeclared', stage: 'backend', message: /did you mean 80/ },
      ],
      [
        'no endpoint is ready',
        () => kubectl.apply(endpoints('store', false)),
        () => kubectl.apply(endpoints('store')),
        { code: 'NoReadyEndpoint', stage: 'backend', object },
      ],
      [
        'there is no endpoint',
        () => kubectl.delete(ENDPOINT_SLICE, 'store'),
        () => kubectl.apply(endpoints('store')),
        { code: 'NoReadyEndpoint' },
      ],
      [
        'the connector has no pod',
        () => kubectl.patch(DEPLOYMENT, CONNECTOR, podsReady(false), 'status'),
        () => kubectl.patch(DEPLOYMENT, CONNECTOR, podsReady(true), 'status'),
        { code: 'NoAvailablePod', stage: 'workload' },
        [SHOP, BLOG],
      ],
      [
        'the tunnel is down',
        () => cloudflare.disconnect(TUNNEL),
        () => cloudflare.connect(TUNNEL),
        { code: 'TunnelDown', stage: 'tunnel' },
        [SHOP, BLOG],
      ],
      [
        'the route is gone, and cannot be written again',
        () => {
          const { config } = cloudflare.tunnel(TUNNEL)
          config.ingress = config.ingress.filter(({ hostname }) => hostname !== SHOP)
          cloudflare.faults.push({ match: /^PUT/ })
        },
        afterBackoff(() => (cloudflare.faults = [])),
        { stage: 'route', message: /500/ },
      ],
      [
        "someone else's record has taken the name",
        () => {
          dropRecords()
          zone.change({ posts: [{ type: 'A', name: SHOP, content: '192.0.2.1', ttl: 1 }] })
        },
        afterBackoff(dropRecords),
        { code: 'Conflict', stage: 'dns' },
      ],
      [
        'the zone is not active',
        () => (zone.status = 'moved'),
        () => (zone.status = 'active'),
        { code: 'ZoneInactive', stage: 'dns' },
        [SHOP, BLOG],
      ],
    ],
  )
  t.strictSame(
    (await host(SHOP)).chain.map(({ label }) => label),
    ['Ingress', 'Service', 'Connector', 'Tunnel', 'Tunnel route', 'CNAME'],
  )
})

t.test('an object that is not as it should be', async (t) => {
  const { world, cloudflare, host, healths, admin, expectFailing } = await published(t)

  await t.test('is listed although it was never published', async (t) => {
    await world.apply(ingress('new', [rule('new.example.com')], INVALID))
    await expectFailing(t, ['new.example.com'], { code: 'InvalidAnnotation', object: 'Ingress/default/new' })
    await world.apply(ingress('new', [{ host: 'new.example.com' }]))
    await expectFailing(t, ['new.example.com'], { code: 'RuleWithoutPaths' })
    await world.apply(ingress('new', [rule('new.elsewhere.org')]))
    await expectFailing(t, ['new.elsewhere.org'], { stage: 'dns', message: /zone/, fix: /add its zone/ })
    await world.delete(INGRESS, 'new')
  })

  await t.test('leaves its host ready, and out of date, while the earlier version serves', async (t) => {
    await world.apply(shop(INVALID))
    t.fits(await host(SHOP), { health: 'ready', cause: undefined, outdated: { code: 'InvalidAnnotation' } })
    t.match((await admin.get('explain', { subject: SHOP })).items[0].diagnosis[0], /served by an earlier version/)

    await world.apply(ingress('shop', [rule('renamed.example.com')], INVALID))
    t.strictSame(await healths(), { 'renamed.example.com': 'failing', [BLOG]: 'ready', [SHOP]: 'ready' })
    t.fits(await host(SHOP), { outdated: { code: 'InvalidAnnotation' } }, 'a host that the edit would drop')
    cloudflare.disconnect(TUNNEL)
    await world.resync()
    t.fits(await host(SHOP), { health: 'failing', cause: { code: 'TunnelDown' } })
    cloudflare.connect(TUNNEL)
    await world.resync()
    await world.apply(shop())
    t.fits(await host(SHOP), { health: 'ready', outdated: undefined })
  })

  await t.test("cannot bring down someone else's host by claiming it", async (t) => {
    await world.advance(2000)
    await world.apply(ingress('squatter', [rule(SHOP)]))
    const { health, objects } = await host(SHOP)
    t.fits([health, objects.flatMap(({ warnings }) => warnings)], ['ready', [/already routed/]])
    await world.delete(INGRESS, 'squatter')
  })

  await t.test('can be left out', async (t) => {
    await world.apply(shop({ annotations: { 'gatehouse.dev/health': 'ignore' } }, path('/', 'asleep')))
    t.strictSame(await healths(), { [BLOG]: 'ready' })
    await world.apply(shop())
  })

  await t.test('fails when its IngressClass is gone', async (t) => {
    const { apiVersion, kind, metadata, spec } = await world.get(INGRESS_CLASS, 'cloudflare-tunnel')
    t.teardown(() => world.kubectl.apply({ apiVersion, kind, metadata: { name: metadata.name }, spec }))
    await world.delete(INGRESS_CLASS, 'cloudflare-tunnel')
    await expectFailing(t, [SHOP, BLOG], { code: 'IngressClassNotFound' })
  })
})

t.test('hosts that a hold keeps after their IngressClass has gone are still looked at', async (t) => {
  const { world, cloudflare, host } = await published(t, { config: { deletionHold: { objects: 1, share: 0.1 } } })
  await world.delete(INGRESS_CLASS, 'cloudflare-tunnel')
  t.fits(await host(SHOP), { health: 'ready', outdated: { code: 'IngressClassNotFound' } })
  cloudflare.disconnect(TUNNEL)
  await world.resync()
  t.fits(await host(SHOP), { health: 'failing', cause: { code: 'TunnelDown' } })
})

t.test('a host that is being set up waits, and fails after ten minutes', async (t) => {
  const { world, cloudflare } = await cloudflareWorld(t)
  const { host } = toolsOf(world)
  await world.apply(endpoints('web'), site('blog'))
  t.fits(await host(BLOG), { health: 'waiting', cause: { code: 'NoAvailablePod' } })
  await world.advance(9 * MINUTE)
  t.fits(await host(BLOG), { health: 'waiting' })
  await world.advance(MINUTE)
  t.fits(await host(BLOG), { health: 'failing', cause: { code: 'NoAvailablePod', message: /over 10 minutes/ } })

  await world.resync()
  await world.advance(1000)
  const { generation } = (await world.get(DEPLOYMENT, CONNECTOR)).metadata
  const status = { ...podsReady(true).status, replicas: 1, updatedReplicas: 1, observedGeneration: generation }
  cloudflare.connect(TUNNEL)
  await world.patch(DEPLOYMENT, CONNECTOR, { status }, 'status')
  t.fits(await host(BLOG), { health: 'ready' }, 'what the resync found before the connector came up no longer counts')
})

t.test('what cannot be seen', async (t) => {
  const { world, cloudflare, section, host } = await published(t)

  await t.test('a failed look at the tunnel mends nothing and breaks nothing', async (t) => {
    const blind = async () => {
      cloudflare.faults.push({})
      await world.resync()
      cloudflare.faults = []
    }
    await blind()
    t.fits(await host(SHOP), { health: 'ready', unverified: /500/ })
    cloudflare.disconnect(TUNNEL)
    await world.resync()
    await blind()
    t.fits(await host(SHOP), { health: 'failing', cause: { code: 'TunnelDown' }, unverified: /500/ })
    cloudflare.connect(TUNNEL)
    await world.advance(10 * MINUTE)
    await world.resync()
    t.fits(await host(SHOP), { health: 'ready', unverified: undefined })
  })

  await t.test('nor does anything while the resyncs have stopped', async (t) => {
    await world.advance(16 * MINUTE)
    t.fits(await host(SHOP), { health: 'ready', unverified: /cloudflare has not resynced since/ })
    await world.resync()
    t.fits(await host(SHOP), { unverified: undefined })
  })

  await t.test('the tunnel is looked at while the cluster cannot be reached', async (t) => {
    await world.reconfigure({ sections: { cloudflare: section, server: await deadServer(t) } })
    await world.resync()
    t.fits(await host(SHOP), { health: 'ready', unverified: /cannot be reached/ })
    cloudflare.disconnect(TUNNEL)
    await world.resync()
    t.fits(await host(SHOP), { health: 'failing', cause: { code: 'TunnelDown' } })
  })
})

t.test('while the old controller runs, hosts wait for as long as it takes', async (t) => {
  const { world } = await cloudflareWorld(t, { before: ({ world }) => startLegacyController(t, world, 86_400) })
  await world.apply(site('blog'))
  await world.advance(11 * MINUTE)
  t.fits(await toolsOf(world).host(BLOG), { health: 'waiting', cause: { code: 'Observing' } })
})

t.test('a search', async (t) => {
  const { world, admin } = await published(t)
  await world.apply(ingress('any', [rule('*.apps.example.com')]), ingress('books', [rule('xn--bcher-kva.example.com')]))
  for (const [search, expected] of [
    ['shop.example.com/api', [SHOP]],
    ['shop.example.com:443', [SHOP]],
    ['https://SHOP.example.com./cart?id=1', [SHOP]],
    ['Ingress/shop', [SHOP]],
    ['ingress/default/blog', [BLOG]],
    ['default/store', [SHOP]],
    ['one.apps.example.com', ['*.apps.example.com']],
    ['bücher.example.com', ['xn--bcher-kva.example.com']],
    ['shop blog', []],
    ['.*', []],
  ])
    t.strictSame(
      (await admin.get('hosts', { search })).items.map(({ host }) => host),
      expected,
      search,
    )
  t.fits(
    await admin.get('hosts', { search: SHOP, health: 'failing' }),
    { matched: 0, counts: { ready: 1 } },
    'tells what the filter hides',
  )
})

t.test('what it costs', async (t) => {
  const { world, list } = await published(t)
  await world.apply(...numbered(100, site))
  const ofHosts = ({ table }) => table.filter((call) => / (hosts|health)$/.test(call))

  const resync = await world.counting(() => world.resync())
  t.ok(resync.cloud.length <= 8, `${resync.cloud.length} calls to Cloudflare for a resync of 100 Ingresses`)
  t.strictSame(resync.writes, [])

  const idle = await world.counting(() => world.patch(INGRESS, 'shop', { metadata: { labels: { team: 'a' } } }))
  t.strictSame([idle.cloud, idle.writes, ofHosts(idle)], [[], [], []], 'an event that changes nothing')
  const churn = await world.counting(() => world.apply(endpoints('store', false)))
  t.notMatch(churn.table.join(), /UpdateItem work/, 'pod churn wakes nothing')

  await list()
  const again = await world.counting(list)
  t.strictSame(ofHosts(again), ['Query health'], 'a reader that is up to date reads no host')
  t.notMatch(again.table.join(), /record/)

  await world.reconfigure()
  const together = await world.counting(() => Promise.all([list(), list()]))
  t.strictSame(ofHosts(together).sort(), ['Query health', 'Query health', 'Query hosts'], 'two readers share a read')
})
