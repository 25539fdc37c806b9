// "Why is my host not up?", asked of the page.
import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { DEPLOYMENT, SECRET, SERVICE } from '../../lib/kube/kinds.ts'
import { certificate, computeWorld, naming } from '../certificates/setup.js'
import { annotated, cloudflareWorld, TUNNEL } from '../cloudflare/setup.js'
import { filter, gateway, HTTP, httpRoute, https, keyPair, tlsSecret, to } from '../gateway/manifests.js'
import { gatewayWorld } from '../gateway/setup.js'
import { toolsOf } from '../hosts/tools.js'
import { agent, cloud, CLOUD, DENY, ngrokWorld, policy, POLICY } from '../ngrok/setup.js'
import { site } from '../operations/setup.js'
import { endpoints, ingress, path, rule, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import {
  chainIn,
  follow,
  goTo,
  headlineOf,
  healthsOf,
  inBrowser,
  loaded,
  openHost,
  openOn,
  press,
  refresh,
  rowsOf,
  see,
  textsOf,
  tick,
  visit,
} from './browser.js'

const [SHOP, BLOG] = ['shop.example.com', 'blog.example.com']
const INVALID = { annotations: annotated({ 'connect-timeout': 'soon' }) }
const shop = (more) => ingress('shop', [rule(SHOP, path('/', 'store'))], more)

const search = async (page, words) => {
  await page.getByRole('searchbox').fill(words)
  await see(page, `for “${words}”`)
}

async function tunnelWorld(t, options) {
  const before = ({ world, cloudflare }) => world.kubelet.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
  const context = await cloudflareWorld(t, { runners: [], before, ...options })
  await context.world.apply(service('store'), endpoints('store'), endpoints('web'), shop(), site('blog'))
  await context.world.resync()
  return context
}

/** Breaks and mends each link. The overview must show those hosts failing, with object, cause and fix, and no others. */
async function breakEachOnPage(t, world, all, rows) {
  const page = await openOn(t, world)
  const { breakEach, host } = toolsOf(world)
  await breakEach(t, all, rows, async (t, isBroken, row) => {
    const failing = isBroken ? (row[4] ?? all.slice(0, 1)) : []
    await refresh(page)
    t.fits(
      await headlineOf(page),
      isBroken ? containing(`${failing.length} of ${all.length} hosts`) : `All ${all.length} hosts are ready`,
    )
    t.strictSame(
      await healthsOf(page),
      Object.fromEntries(all.map((name) => [name, failing.includes(name) ? 'failing' : 'ready'])),
    )
    for (const name of failing) {
      const { object, message, fix } = (await host(name)).cause
      const shown = (await rowsOf(page, 'Hosts')).find((text) => text.startsWith(name))
      t.fits(shown, containing(object.replace('/', ' ')))
      t.fits(shown, containing(`${message} Fix: ${fix}`))
    }
  })
  return page
}

t.test('a host behind a tunnel', inBrowser, async (t) => {
  const { world, cloudflare, zone } = await tunnelWorld(t)
  const { kubectl } = world
  const page = await breakEachOnPage(
    t,
    world,
    [SHOP, BLOG],
    [
      [
        'the Service is deleted',
        () => kubectl.delete(SERVICE, 'store'),
        () => kubectl.apply(service('store')),
        { code: 'BackendNotFound' },
      ],
      [
        'the tunnel is down',
        () => cloudflare.disconnect(TUNNEL),
        () => cloudflare.connect(TUNNEL),
        { code: 'TunnelDown' },
        [SHOP, BLOG],
      ],
    ],
  )

  await t.test('its dialog follows as it is mended, and Back closes it', async (t) => {
    await world.delete(SERVICE, 'store')
    await goTo(page, 'Failing')
    const dialog = await openHost(page, SHOP)
    const labels = ['Ingress', 'Service', 'Connector', 'Tunnel', 'Tunnel route', 'CNAME']
    t.strictSame(
      await chainIn(dialog),
      labels.map((label) => `${label === 'Service' ? 'failing' : 'ready'} ${label}`),
    )
    t.fits(await dialog.innerText(), /Ingress default\/shop\s+.*Service store does not exist.*\s+Fix: \w/)

    await world.apply(service('store'), shop({ annotations: annotated({ 'connect-timeout': '9s' }) }))
    await world.resync()
    await tick(page)
    await see(dialog, 'Everything that it depends on is in place')
    await see(dialog.getByRole('table', { name: 'History' }).locator('tbody tr').first(), 'Updated 1 resource')
    for (const summary of await dialog.locator('summary').all()) await summary.click()
    t.notMatch(await dialog.innerText(), /cloudflare-(route|dns)|blog\./, 'no driver type, and no other host')

    await page.goBack()
    await dialog.waitFor({ state: 'detached' })
    t.fits(page.url(), /#\/failing$/)
    await page.goForward()
    await press(dialog, 'Close')
    await page.waitForURL(/#\/failing$/)
  })

  await t.test('a link to its dialog can be pasted, and closing that stays on the page', async (t) => {
    await visit(page, `#/hosts?host=${BLOG}`)
    await page.reload()
    await see(page.getByRole('dialog', { name: BLOG }), 'Tunnel route')
    await press(page, 'Close')
    await page.getByRole('dialog').waitFor({ state: 'detached' })
    t.fits(page.url(), /#\/hosts$/)
  })

  await t.test('it is found by URL, by port and as kubectl names its object', async (t) => {
    for (const words of [`${SHOP}/api`, `${SHOP}:443`, 'Ingress/shop']) {
      await search(page, words)
      t.strictSame(await healthsOf(page), { [SHOP]: 'ready' }, words)
    }
  })

  await t.test('a filter that hides it is named', async (t) => {
    await visit(page, '#/hosts?health=failing')
    await search(page, SHOP)
    await see(page, 'The filter “failing” hides 1 matching host')
    await follow(page, 'Clear the filter')
    await see(page, '1 host for')
    t.strictSame(await healthsOf(page), { [SHOP]: 'ready' })
  })

  await t.test('a refused edit leaves it ready and out of date', async (t) => {
    await world.apply(shop(INVALID))
    await goTo(page, 'Overview')
    await refresh(page)
    await follow(page, '1 host is out of date')
    await see(page, 'Only hosts that are out of date')
    t.strictSame(await healthsOf(page), { [SHOP]: 'ready' })
    t.fits(await rowsOf(page, 'Hosts'), [/^shop\.example\.com out of date .*connect-timeout.* Fix: /])
    await world.apply(shop())
  })

  await t.test('an Ingress that was never published is listed as failing, and is found', async (t) => {
    await world.apply(ingress('new', [rule('new.example.com')], INVALID))
    await goTo(page, 'Hosts')
    await search(page, 'new.example.com')
    t.fits(await rowsOf(page, 'Hosts'), [/^new\.example\.com failing Ingress default\/new .*connect-timeout/])
  })

  await t.test('work that fails is listed with its error', async (t) => {
    zone.change({ posts: [{ type: 'A', name: 'taken.example.com', content: '192.0.2.1' }] })
    await world.apply(site('taken'))
    await goTo(page, 'Failing')
    await refresh(page)
    const { message } = (await world.records()).find(({ failure }) => failure).failure
    t.fits(await rowsOf(page, 'Failing work'), [containing(message)])
  })

  await t.test('it is not verified while the provider cannot be read', async (t) => {
    cloudflare.faults.push({})
    await world.resync()
    cloudflare.faults = []
    await visit(page, `#/hosts?host=${BLOG}`)
    await see(page.getByRole('dialog'), /This is what was last known.*500/)
    t.fits(
      (await rowsOf(page, 'Hosts')).find((row) => row.startsWith(BLOG)),
      /not verified.*500/,
    )
  })
})

t.test('a host behind a Gateway', inBrowser, async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false })
  const { kubectl } = world
  const route = (rules = [to('api')], spec) => httpRoute('shop', rules, { hostnames: [SHOP], ...spec })
  const secret = tlsSecret('shop-tls', await keyPair(SHOP))
  const edge = gateway('edge', { listeners: [HTTP, https('secure', 'shop-tls', { hostname: SHOP })] })
  await world.apply(
    endpoints('web'),
    endpoints('api'),
    secret,
    edge,
    route(),
    httpRoute('blog', [to('web')], { hostnames: [BLOG] }),
  )
  const [{ metadata }] = await kubectl.list(DEPLOYMENT, 'default')
  await world.patch(SERVICE, metadata.name, { status: { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } } }, 'status')
  await world.resync()

  const edited = (title, broken, code) => [
    title,
    () => kubectl.apply(broken),
    () => kubectl.apply(route()),
    { code, object: 'HTTPRoute/default/shop' },
  ]
  const framing = filter('RequestHeaderModifier', { remove: ['Content-Length'] })
  await breakEachOnPage(
    t,
    world,
    [SHOP, BLOG],
    [
      [
        'the TLS Secret is missing',
        () => kubectl.delete(SECRET, 'shop-tls'),
        () => kubectl.apply(secret),
        { code: 'InvalidCertificateRef' },
      ],
      edited('a missing backend', route([to('apo')]), 'BackendNotFound'),
      edited('a refused filter', route([to('api', '/', [framing])]), 'UnsupportedRule'),
      edited('a misspelt Gateway', route(undefined, { parentRefs: [{ name: 'egde' }] }), 'ParentNotFound'),
    ],
  )
})

t.test('a host on ngrok', inBrowser, async (t) => {
  const { world } = await ngrokWorld(t)
  const { kubectl } = world
  const app = agent('app', { trafficPolicy: { targetRef: { name: 'guard' } } })
  await world.apply(service('web'), endpoints('web'), policy('guard', DENY), app, cloud('edge'))
  await world.resync()
  await breakEachOnPage(
    t,
    world,
    ['app.ngrok.app', 'edge.ngrok.app'],
    [
      [
        'the policy is missing',
        () => kubectl.delete(POLICY, 'guard'),
        () => kubectl.apply(policy('guard', DENY)),
        { code: 'TrafficPolicyNotFound' },
      ],
      [
        'only the Domain is left',
        () => kubectl.delete(CLOUD, 'edge'),
        () => kubectl.apply(cloud('edge')),
        { code: 'NoEndpoint' },
        ['edge.ngrok.app'],
      ],
    ],
  )
})

t.test('a certificate says when it expires', inBrowser, async (t) => {
  const { world, provision } = await computeWorld(t)
  await world.apply(
    service('web'),
    endpoints('web'),
    certificate('shop', [SHOP]),
    naming('shop', 'shop', { rules: [rule(SHOP)] }),
  )
  await provision()
  const dialog = await openHost(await openOn(t, world), SHOP)
  t.fits((await chainIn(dialog)).join('\n'), /^ready Certificate, expires in (89|90) days$/m)
})

t.test('what is wrong with a cluster is shown as what it is', inBrowser, async (t) => {
  const bannersOf = (page) => textsOf(page.locator('main .banner'))

  await t.test('a broken watch, and a rebuilt cluster', async (t) => {
    const { world } = await tunnelWorld(t, { sections: { watch: true } })
    await world.state.clusters.update(CLUSTER, { brokenWatch: { kinds: ['Ingress'], error: 'forbidden' } })
    const page = await openOn(t, world)
    t.fits(await bannersOf(page), [/^Cluster test: watch broken The watch of Ingress .*forbidden Fix: /])

    await world.state.clusters.update(CLUSTER, { identity: 'an-earlier-one' })
    await world.resync()
    await refresh(page)
    t.fits(await bannersOf(page), [/^Cluster test: rebuilt or replaced .*gatehouse rebind test/])
    t.equal(await headlineOf(page), 'All 2 hosts were ready when last checked')
    t.fits(await (await openHost(page, SHOP)).innerText(), /rebuilt or replaced/, "and in a host's dialog")
  })

  await t.test('an outbound cluster that never connected, and a controller that never resynced', async (t) => {
    const { world } = await cloudflareWorld(t, { resync: false, config: { clusters: { shed: { outbound: true } } } })
    const page = await openOn(t, world)
    t.fits(await bannersOf(page), [
      /^Cluster shed: never connected .*gatehouse serve --cluster shed/,
      /^Cluster test: never resynced cloudflare has never resynced Fix: /,
    ])
    t.fits(await rowsOf(page, 'Clusters'), [/^shed never connected/, /^test never resynced/])
    await page.getByLabel('Cluster', { exact: true }).selectOption('shed')
    await loaded(page)
    t.fits(await bannersOf(page), [/^Cluster shed: never connected/], 'and no error when it is chosen')
  })
})
