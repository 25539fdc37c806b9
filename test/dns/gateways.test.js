// Which hosts get records, and what makes them lose or keep them.
import { until } from '../../infra/sandbox/processes.ts'
import { CLUSTER_ROLE, CRD } from '../../lib/kube/kinds.ts'
import { GATEWAY, GROUP, GRPC_ROUTE, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { gateway, HTTP, httpRoute, listenerSet, proxyRef, route, to } from '../gateway/manifests.js'
import { planned } from '../gateway/operator.js'
import { toolsOf } from '../hosts/tools.js'
import { may } from '../nginx-ingress/setup.js'
import { adminOf, deadServer, numbered } from '../operations/setup.js'
import t from '../support/tap.js'
import { dnsWorld, exposed, IP, published, site } from './setup.js'

const SHOP = 'shop.example.com'
const UNSERVABLE = [to('web', { path: { type: 'RegularExpression', value: '/(' } })]
const FINALIZERS = ['gatehouse.dev/dns']
const OTHER_IP = '203.0.113.20'

t.test('only accepted routes of an exposed Gateway with an address are published', async (t) => {
  const { world, lines, balance, expose } = await dnsWorld(t, { bare: true })
  const invalid = httpRoute('invalid', UNSERVABLE, { hostnames: ['invalid.example.com'] })
  await world.apply(gateway(), gateway('plain'), site('shop'), site('inner', { parent: 'plain' }), invalid)
  await balance([OTHER_IP], 'plain')
  await expose('dns')
  t.strictSame(await lines(), [])
  t.fits((await toolsOf(world).host(SHOP)).chain.at(-1), { stage: 'dns', problem: /default\/edge has no address yet/ })
  await balance([IP])
  t.strictSame(await lines(), published(IP, SHOP))
  t.strictSame((await adminOf(world).get('plan')).items, [], 'no record is planned for the refused route')
  await expose(null)
  t.strictSame(await lines(), [])
})

t.test("a listener's hostname, a ListenerSet and other kinds of route count too", async (t) => {
  const { world, lines } = await dnsWorld(t)
  const listeners = [HTTP, { ...HTTP, name: 'apps', hostname: '*.apps.example.com' }]
  await world.apply(
    exposed('edge', { listeners, allowedListeners: { namespaces: { from: 'Same' } } }),
    listenerSet('team', [{ ...HTTP, name: 'team', hostname: 'team.example.com' }]),
    httpRoute('any', [to('web')]),
    httpRoute('team', [to('web')], { parentRefs: [{ kind: 'ListenerSet', name: 'team' }] }),
    route('GRPCRoute', 'rpc', [{ backendRefs: [{ name: 'web', port: 80 }] }], { hostnames: ['rpc.example.com'] }),
  )
  t.strictSame(await lines(), published(IP, '*.apps.example.com', 'team.example.com', 'rpc.example.com'))
  t.fits(await world.events('any', 'NoHostname'), [{ type: 'Normal' }])
})

t.test('a host outside the domains, or in no zone, says so and hurts no other', async (t) => {
  const { world, zones, lines } = await dnsWorld(t, { settings: { domains: ['Example.com.', 'example.org'] } })
  const { host } = toolsOf(world)
  zones.addZone('notexample.com')
  await world.apply(site('shop', { hostnames: [SHOP, 'notexample.com', 'shop.example.org'] }))
  t.strictSame(await lines(), published(IP, SHOP))
  const message = /notexample.com gets no DNS record, because it is outside dns.domains \(example.com, example.org\)/
  t.fits(await world.events('shop', 'ExposureNotAllowed'), [{ type: 'Warning', message }])
  t.fits(await host('notexample.com'), { health: 'failing', cause: { code: 'ExposureNotAllowed', message } })
  t.fits(await host('shop.example.org'), { health: 'failing', cause: { code: 'NoZone', fix: /add its zone/ } })
  t.fits(await host(SHOP), { health: 'ready' })

  const zone = Object.assign(zones.addZone('example.org'), { status: 'pending' })
  await world.advance(2 * MINUTE)
  t.fits(await host('shop.example.org'), { health: 'failing', cause: { code: 'ZoneInactive' } })
  zone.status = 'active'
  await world.resync()
  t.fits(await host('shop.example.org'), { health: 'ready' })
})

t.test('trouble with a Gateway or a route takes no record away', async (t) => {
  const { world, zones, lines, balance, expose } = await dnsWorld(t)
  await world.apply(site('shop'))
  const elsewhere = [{ ...HTTP, hostname: 'other.example.com' }]
  const troubles = {
    'no address': [() => balance([]), () => balance([IP])],

    'an edit while the Gateway is refused': [
      async () => {
        await world.apply(exposed('edge', { infrastructure: proxyRef('missing') }))
        await world.apply(exposed('edge', { infrastructure: proxyRef('missing'), listeners: elsewhere }))
      },
      () => world.apply(exposed('edge', { infrastructure: proxyRef('missing') })).then(() => world.apply(exposed())),
    ],
    'a misspelt annotation': [() => world.apply(exposed('edge', {}, 'dsn'))],
    'an invalid route': [() => world.apply(httpRoute('shop', UNSERVABLE, { hostnames: [SHOP] }))],
    'a refused token': [() => (zones.cloudflare.refusing = 10000), () => (zones.cloudflare.refusing = undefined)],
    'a list of routes that fails': [
      () => {
        const fails = ({ system, name }) => system === 'cluster' && name.includes('httproutes')
        world.intercept = (call, send) => (fails(call) ? Promise.reject(new Error('no answer')) : send())
      },
      () => (world.intercept = (_call, send) => send()),
    ],
  }
  const before = zones.cloudflare.records
  for (const [name, [breaks, mends = () => world.apply(exposed(), site('shop'))]] of Object.entries(troubles)) {
    await breaks()
    await world.resync()
    await mends()
    await world.resync()
    t.strictSame(zones.cloudflare.records, before, name)
  }
  await world.apply(httpRoute('shop', UNSERVABLE, { hostnames: [SHOP] }))
  await balance([OTHER_IP])
  t.strictSame(await lines(), published(OTHER_IP, SHOP), 'the host of an invalid route follows the address')
  await expose(null)
  t.strictSame(await lines(), [])
})

t.test('to lose the rights to a kind of route is not to lose its routes', async (t) => {
  const { world, lines } = await dnsWorld(t)
  await world.apply(route('GRPCRoute', 'rpc', [{ backendRefs: [{ name: 'web', port: 80 }] }], { hostnames: [SHOP] }))
  const { rules } = await world.get(CLUSTER_ROLE, 'gatehouse')
  const fewer = rules.map((rule) => ({ ...rule, resources: rule.resources.map((it) => it.replace('grpc', 'other')) }))
  await world.kubectl.patch(CLUSTER_ROLE, 'gatehouse', { rules: fewer })
  world.cluster.forgetInstallation()
  await until('the role', async () => !(await may(world, 'gatehouse-system/gatehouse', `list grpcroutes.${GROUP}`)))
  await world.resync()
  t.strictSame(await lines(), published(IP, SHOP))
})

t.test('a host stays with its Gateway, and moves to another in one write', async (t) => {
  const { world, zones, lines, balance, watchForGaps } = await dnsWorld(t)
  await world.apply(exposed('next'), site('a-first', { hostnames: ['first.example.com'], parent: 'next' }))
  await world.apply(site('shop'))
  const [{ id }] = zones.zone.find({ name: SHOP })
  const gaps = watchForGaps(SHOP)
  await balance([OTHER_IP], 'next')
  await world.apply(site('a-first', { hostnames: [SHOP], parent: 'next' }))
  t.strictSame(await lines(), published(IP, SHOP), 'an older route does not take it')
  t.fits(await world.events('a-first', 'HostTaken'), [
    { message: /for the Gateway default\/edge, not for default\/next/ },
  ])
  await world.delete(HTTP_ROUTE, 'shop')
  t.strictSame(await lines(), published(OTHER_IP, SHOP))

  await balance([])
  await world.apply(site('a-first', { hostnames: [SHOP] }))
  t.strictSame(await lines(), published(OTHER_IP, SHOP), 'it waits for the address of its new Gateway')
  await balance([IP])
  t.fits(zones.zone.find({ name: SHOP }), [{ id, content: IP }])
  t.strictSame(gaps, [])
})

t.test('routes that vanish unseen are held, and those that a Gateway lets go of are not', async (t) => {
  const { world, lines, balance, expose } = await dnsWorld(t, { config: { deletionHold: { objects: 2 } } })
  const routes = numbered(4, site)
  const count = async () => (await lines()).length / 2
  await world.apply(...routes)
  await expose(null)
  t.equal(await count(), 0, 'the annotation is removed')
  await expose('dns')
  await world.delete(GATEWAY, 'edge')
  t.equal(await count(), 0, 'the Gateway is deleted')
  await world.apply(exposed())
  await balance([IP])
  t.equal(await count(), 4)

  world.dropEvents = true
  for (const { metadata } of routes) await world.kubectl.delete(HTTP_ROUTE, metadata.name)
  await world.resync()
  t.equal(await count(), 0, 'the routes are deleted, and their finalizers show it')

  await world.kubectl.apply(...routes)
  await world.resync()
  await world.resync()
  for (const { metadata } of routes) {
    await world.kubectl.patch(HTTP_ROUTE, metadata.name, { metadata: { finalizers: null } })
    await world.kubectl.delete(HTTP_ROUTE, metadata.name)
  }
  await world.resync()
  t.equal(await count(), 4, 'the routes vanish')
  await adminOf(world).agree('approve')
  await world.settle()
  t.equal(await count(), 0)
})

t.test('a route has the finalizer for as long as it has records', async (t) => {
  const { world, zones, lines, expose } = await dnsWorld(t)
  const rpc = route('GRPCRoute', 'rpc', [{ backendRefs: [{ name: 'web', port: 80 }] }], { hostnames: [SHOP] })
  const finalizers = async (kind, name) => (await world.get(kind, name)).metadata.finalizers
  const both = async () => [await finalizers(HTTP_ROUTE, 'blog'), await finalizers(GRPC_ROUTE, 'rpc')]
  await world.apply(site('blog'), rpc, site('outside', { hostnames: ['example.org'] }))
  t.strictSame([await both(), await finalizers(HTTP_ROUTE, 'outside')], [[FINALIZERS, FINALIZERS], undefined])
  await expose(null)
  t.strictSame(await both(), [undefined, undefined], 'the Gateway lets go')
  await expose('dns')

  zones.cloudflare.refusing = 10000
  await world.delete(GRPC_ROUTE, 'rpc')
  t.strictSame(await finalizers(GRPC_ROUTE, 'rpc'), FINALIZERS, 'the records cannot be deleted')
  zones.cloudflare.refusing = undefined
  await world.resync()
  t.strictSame([await lines(), await world.get(GRPC_ROUTE, 'rpc')], [published(IP, 'blog.example.com'), undefined])

  await adminOf(world).agree('drain')
  t.strictSame([await lines(), await finalizers(HTTP_ROUTE, 'blog')], [published(IP, 'blog.example.com'), undefined])
})

t.test('a record that stays for another route does not hold up a deletion', async (t) => {
  const { world, lines } = await dnsWorld(t)
  await world.apply(site('shop'))
  await world.apply(exposed('next'), site('shop-next', { hostnames: [SHOP], parent: 'next' }))
  await world.delete(HTTP_ROUTE, 'shop')
  t.strictSame([await lines(), await world.get(HTTP_ROUTE, 'shop')], [published(IP, SHOP), undefined])
})

t.test("the finalizer of another installation's route is left alone", async (t) => {
  const { world } = await dnsWorld(t)
  const theirs = site('shop', { parent: 'theirs' })
  await world.kubectl.apply(theirs)
  const conditions = [
    { type: 'Accepted', status: 'True', reason: 'Accepted', message: '', lastTransitionTime: '2026-01-01T00:00:00Z' },
  ]
  const parents = [{ parentRef: { name: 'theirs' }, controllerName: 'example.com/other', conditions }]
  await world.kubectl.patch(HTTP_ROUTE, 'shop', { status: { parents } }, 'status')
  await world.patch(HTTP_ROUTE, 'shop', { metadata: { finalizers: FINALIZERS } })
  await world.resync()
  t.strictSame((await world.get(HTTP_ROUTE, 'shop')).metadata.finalizers, FINALIZERS)
})

t.test('taking a domain out of the settings removes nothing until that is approved', async (t) => {
  const { world, dns, lines } = await dnsWorld(t)
  await world.apply(site('shop'), site('blog'))
  await world.reconfigure({ sections: { nginxGateway: {}, dns: { ...dns, domains: [SHOP] } } })
  await world.resync()
  await world.resync()
  t.strictSame(await lines(), published(IP, SHOP, 'blog.example.com'))
  t.fits(await world.events('blog', 'ExposureNotAllowed'), [{ message: /dns.domains/ }])
  await adminOf(world).agree('approve')
  await world.settle()
  t.strictSame(await lines(), published(IP, SHOP))
})

t.test('decommission removes the records of a cluster that is gone', async (t) => {
  const { world, lines } = await dnsWorld(t)
  await world.apply(site('shop'))
  await world.reconfigure({ sections: { ...world.options.sections, server: await deadServer(t) } })
  t.fits(await adminOf(world).agree('decommission', { assumeGone: true }), { finished: true })
  t.strictSame(await lines(), [])
})

t.test('with no Gateway yet, doctor tries the token, and a domain without a zone is reported', async (t) => {
  const { world, zones } = await dnsWorld(t, { bare: true, settings: { domains: ['example.org'] } })
  t.fits(JSON.stringify(await adminOf(world).status()), /example.org of dns.domains is in no zone of the Cloudflare/)
  zones.cloudflare.refusing = 10000
  const credentials = (await adminOf(world).get('doctor')).checks.find(({ check }) => check === 'credentials')
  t.fits(credentials, { controller: 'dns', result: 'failed', fix: /clusters.test.dns/ })
})

t.test('a Gateway whose spec cannot be read keeps its records', async (t) => {
  const { world, lines } = await dnsWorld(t)
  await world.apply(site('shop'))
  // A CRD that checks nothing, as some clusters have.
  const name = `gateways.${GROUP}`
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  const versions = (await world.get(CRD, name)).spec.versions.map((version) => ({ ...version, schema }))
  await world.kubectl.patch(CRD, name, { spec: { versions } })
  world.cluster.forgetInstallation()
  const elsewhere = [{ ...HTTP, hostname: 'other.example.com' }]
  for (const spec of [{ listeners: 'none' }, { listeners: elsewhere, adresses: [] }]) {
    await until('the lenient CRD', () => world.kubectl.apply(exposed('edge', spec)))
    await world.resync()
    t.strictSame(await lines(), published(IP, SHOP), JSON.stringify(spec))
  }
})

for (const updates of ['reload', 'rollout'])
  t.test(`${updates}: a plan says that the Gateway will drop a route which waits for its DNS to go`, async (t) => {
    const { world } = await dnsWorld(t, { sections: () => ({ nginxGateway: { updates } }) })
    await world.apply(site('shop'), site('blog'))
    await world.kubectl.delete(HTTP_ROUTE, 'shop')
    await world.cluster.flush()
    const listed = await planned(world)
    world.logs = []
    await world.advance(MINUTE)
    const taken = world.logs.flatMap(({ step }) => (step ? `${step.action} ${step.type} ${step.name}` : []))
    t.ok(
      taken.some((line) => line.includes('edge-nginx-config')),
      'the configuration changes',
    )
    // The route may be gone before its status is written.
    const sure = (lines) => lines.filter((line) => !line.includes('route-status')).sort()
    t.strictSame(sure(listed), sure(taken))
    t.strictSame(await planned(world), [])
  })
