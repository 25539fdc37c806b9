// A Gateway behind the tunnel.
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { backend, pair, TUNNEL } from '../cloudflare/setup.js'
import { send } from '../gateway/client.js'
import { filter, gateway, HTTP, https, keyPair, nginxProxy, proxyRef, tlsSecret, to } from '../gateway/manifests.js'
import { messageOf, summary } from '../gateway/setup.js'
import { ingress, namespace, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { EDGE, publishingWorld, site, tunnelled, VISITOR, withAnnotations } from './setup.js'

const SHOP = 'shop.example.com'
const range = (length, make) => Array.from({ length }, (_, i) => make(i))

t.test('an HTTPRoute is published through the tunnel, and its backend sees the visitor', async (t) => {
  const { world, cloudflare, rules, dns, visit, tools, isSilent } = await publishingWorld(t, { nginx: true })
  const canary = to('api', { headers: [{ name: 'x-canary', value: 'yes' }] })
  const moved = to(undefined, '/old', [
    filter('RequestRedirect', { path: { type: 'ReplaceFullPath', replaceFullPath: '/new' } }),
  ])
  const tagged = to('web', '/tagged', [filter('RequestHeaderModifier', { add: [{ name: 'x-tag', value: 'a' }] })])
  await world.apply(site('shop', SHOP, [to('web'), canary, moved, tagged]), tunnelled())
  t.strictSame(rules(), [{ hostname: SHOP, service: EDGE }, { service: 'http_status:404' }])
  t.strictSame(dns(), pair(SHOP))
  t.equal((await world.get(SERVICE, 'edge-nginx')).spec.type, 'ClusterIP')
  const { status } = await world.get(GATEWAY, 'edge')
  t.strictSame(status.addresses, [{ type: 'Hostname', value: `${cloudflare.tunnel(TUNNEL).id}.cfargotunnel.com` }])
  t.equal(summary(status).Programmed, 'True/Programmed')

  const forwarded = {
    'x-forwarded-for': VISITOR,
    'x-real-ip': VISITOR,
    'x-forwarded-proto': 'https',
    'x-forwarded-port': '443',
  }
  for (const at of ['/', '/tagged'])
    t.fits((await visit(`https://${SHOP}${at}`, { headers: { 'x-forwarded-for': '10.0.0.1' } })).seen, {
      headers: forwarded,
    })
  t.fits((await visit(`http://${SHOP}/`)).seen, { headers: { 'x-forwarded-proto': 'http', 'x-forwarded-port': '80' } })
  t.equal((await visit(`https://${SHOP}/`, { headers: { 'x-canary': 'yes' } })).answer, 'api')
  t.equal((await visit(`https://${SHOP}/old`)).headers.location, `https://${SHOP}/new`)

  await isSilent(t)
  await tools.expectReady(t, [SHOP])
  const stages = (await tools.host(SHOP)).chain.map(({ label }) => label)
  for (const label of ['HTTPRoute', 'nginx', 'Connector', 'Tunnel', 'Tunnel route', 'CNAME'])
    t.ok(stages.includes(label), label)
  cloudflare.disconnect(TUNNEL)
  await world.resync()
  await tools.expectFailing(t, [SHOP], { stage: 'tunnel' })

  await world.delete(HTTP_ROUTE, 'shop')
  t.strictSame(
    [rules().length, dns(), await world.get(HTTP_ROUTE, 'shop')],
    [1, [], undefined],
    'it goes with its route',
  )
})

t.test('an HTTPS listener is preferred, so that a redirect to it ends', async (t) => {
  const { world, rules, visit } = await publishingWorld(t, { nginx: true })
  const on = (sectionName) => ({ parentRefs: [{ name: 'edge', sectionName }] })
  await world.apply(
    tlsSecret('tls', await keyPair(SHOP)),
    tunnelled('edge', { listeners: [HTTP, https('https', 'tls')] }),
    site('redirect', SHOP, [to(undefined, '/', [filter('RequestRedirect', { scheme: 'https' })])], on('http')),
    site('shop', [SHOP, '*.example.com'], [to('web')], on('https')),
  )
  t.fits(rules(), [{ originRequest: { originServerName: SHOP } }, { originRequest: { matchSNItoHost: true } }, {}])
  for (const host of [SHOP, 'any.example.com']) t.equal((await visit(`https://${host}/`)).answer, 'web')
})

t.test("a Gateway that can be reached from outside believes nobody's headers", async (t) => {
  const { world, runner } = await publishingWorld(t, { nginx: true })
  await world.apply(
    nginxProxy('own', { kubernetes: { service: { type: 'NodePort' } } }),
    tunnelled('edge', { infrastructure: proxyRef('own') }),
    site('shop', SHOP),
  )
  const headers = { 'cf-connecting-ip': VISITOR, 'x-forwarded-proto': 'https' }
  const { seen } = await send(runner.door('default/edge', 80), '/', { host: SHOP, headers })
  t.fits(seen.headers, { 'x-real-ip': /^127\./, 'x-forwarded-proto': 'http' })
})

t.test('a Gateway goes from a load balancer to the tunnel, and back', async (t) => {
  const { world, dns, hosts, isSilent } = await publishingWorld(t, { nginx: true })
  const now = async () => [
    (await world.get(SERVICE, 'edge-nginx')).spec.type,
    (await world.get(GATEWAY, 'edge')).status.addresses?.[0].type,
  ]
  await world.apply(gateway(), site('shop', SHOP))
  t.strictSame([await now(), hosts()], [['LoadBalancer', 'IPAddress'], []], 'nothing is published unasked')
  await world.apply(tunnelled())
  t.strictSame([await now(), dns()], [['ClusterIP', 'Hostname'], pair(SHOP)])
  await world.apply(gateway())
  t.fits([await now(), dns(), hosts()], [['LoadBalancer', undefined], [], []])
  t.equal((await world.get(HTTP_ROUTE, 'shop')).metadata.finalizers, undefined)
  await isSilent(t)
})

t.test('what cannot be published says why, and gets no public Service', async (t) => {
  const { world, hosts, tools } = await publishingWorld(t)
  const annotated = (name, annotations) => withAnnotations(gateway(name), annotations)
  await world.apply(
    ...[namespace('team'), service('team/web'), tunnelled('team/edge'), site('team/shop', SHOP)],
    annotated('value', { 'gatehouse.dev/expose': 'cloudflare_tunnel' }),
    annotated('name', { 'gatehouse.dev/exposed': 'cloudflare-tunnel' }),
    nginxProxy('proxied', {
      rewriteClientIP: { mode: 'ProxyProtocol', trustedAddresses: [{ type: 'CIDR', value: '10.0.0.0/8' }] },
    }),
    tunnelled('proxied', { infrastructure: proxyRef('proxied') }),
  )
  const why = async (where) => messageOf((await world.get(GATEWAY, where)).status, 'Programmed')
  t.match(await why('team/edge'), /team is not in the setting cloudflare\.gatewayNamespaces/)
  t.match(await why('value'), /did you mean "cloudflare-tunnel"/)
  t.match(await why('name'), /did you mean "gatehouse.dev\/expose"/)
  t.match(await why('proxied'), /PROXY protocol/)
  t.strictSame(
    [hosts(), (await world.kubectl.list(SERVICE)).filter(({ metadata }) => metadata.name.endsWith('-nginx'))],
    [[], []],
  )
  t.fits(await tools.host(SHOP), { health: 'failing', cause: { code: 'ExposureNotAllowed', fix: /gatewayNamespaces/ } })

  await world.apply(
    tunnelled(),
    site('nameless', []),
    site('stranger', 'shop.example.org'),
    site('lost', 'lost.example.com', [to('web')], { parentRefs: [{ name: 'edge', sectionName: 'none' }] }),
  )
  t.fits(await world.events('nameless', 'RuleSkipped'), [{ message: /neither it nor its listener has a hostname/ }])
  t.fits(await tools.host('shop.example.org'), { health: 'failing', cause: { stage: 'dns' } })
  t.notOk(hosts().includes('lost.example.com'), 'a route that is not accepted is not published')
})

t.test('Ingresses and routes contest a host by path, and the older wins', async (t) => {
  const { world, answer, rules } = await publishingWorld(t)
  const where = (...paths) => paths.map((at) => answer(`https://${SHOP}${at}`))
  await world.apply(ingress('a-legacy', [rule(SHOP, path('/'), path('/api', 'api'))]))
  const versioned = to('web', { path: { type: 'RegularExpression', value: '/v[0-9]+/' } })
  await world.apply(
    tunnelled(),
    site('shop', SHOP, [to('web', '/api'), to('web', '/cart'), versioned]),
    site('twin', SHOP, [to('api', '/cart')]),
  )
  t.strictSame(where('/', '/api', '/cart/1', '/v2/a', '/a/v2/'), [
    backend('web'),
    backend('api'),
    EDGE,
    EDGE,
    backend('web'),
  ])
  t.fits(await world.events('shop', 'RuleSkipped'), [
    { message: `${SHOP}/api is already routed by the older Ingress/default/a-legacy` },
  ])
  t.strictSame(await world.events('twin', 'RuleSkipped'), [], 'routes of one Gateway are for it to settle')

  await world.apply(ingress('z-late', [rule(SHOP, path('/cart', 'api'))]))
  t.fits(await world.events('z-late', 'RuleSkipped'), [{ message: /the older HTTPRoute\/default\/shop/ }])
  for (const name of ['a-legacy', 'z-late']) await world.delete(INGRESS, name)
  t.strictSame(rules().slice(0, -1), [{ hostname: SHOP, service: EDGE }])
})

t.test('with confineHosts, a host belongs to the namespace of its Gateway', async (t) => {
  const { world, answer } = await publishingWorld(t, { settings: { confineHosts: true } })
  const listeners = [{ ...HTTP, allowedRoutes: { namespaces: { from: 'All' } } }]
  await world.apply(namespace('team'), service('team/web'), tunnelled('edge', { listeners }))
  await world.apply(site('team/shop', SHOP, [to('web')], { parentRefs: [{ name: 'edge', namespace: 'default' }] }))
  await world.apply(ingress('team/grab', [rule(SHOP, path('/login'))]))
  t.equal(answer(`https://${SHOP}/login`), EDGE)
  t.fits(await world.events('grab', 'RuleSkipped'), [{ message: /belongs to the namespace default/ }])
})

t.test('a host outlasts a bad edit, and its removal by the settings waits for approval', async (t) => {
  const { world, dns, reconfigure, tools } = await publishingWorld(t)
  await world.apply(tunnelled(), site('shop', SHOP))
  const unserved = to('web', { path: { type: 'RegularExpression', value: '(' } })
  t.strictSame((await world.counting(() => world.apply(site('shop', SHOP, [unserved])))).cloud, [])
  t.equal(summary((await world.get(HTTP_ROUTE, 'shop')).status.parents[0]).Accepted.split('/')[0], 'False')
  await world.apply(site('shop', SHOP))

  await world.apply(withAnnotations(gateway(), { 'gatehouse.dev/expose': 'cloudflare' }))
  t.strictSame(dns(), pair(SHOP), 'and a slip in the annotation')
  await world.apply(tunnelled())

  await reconfigure({ gatewayNamespaces: [] })
  await world.resync()
  t.strictSame(dns(), pair(SHOP))
  await tools.admin.agree('approve')
  await world.settle()
  t.strictSame([dns(), (await world.get(HTTP_ROUTE, 'shop')).metadata.finalizers], [[], undefined])
})

t.test('when a Gateway is deleted, the deletion hold counts each of its routes', async (t) => {
  const { world, dns, tools } = await publishingWorld(t, { config: { deletionHold: { objects: 2 } } })
  const routes = range(3, (i) => site(`r${i}`, `r${i}.example.com`))
  await world.apply(tunnelled(), ...routes.slice(1))
  await world.delete(GATEWAY, 'edge')
  t.strictSame(dns(), [])

  await world.apply(tunnelled(), ...routes)
  await world.delete(GATEWAY, 'edge')
  t.equal(dns().length, 6)
  await tools.admin.agree('approve')
  await world.settle()
  t.strictSame(dns(), [])
})

t.test('100 routes cost a resync few calls and no write, and an edit of their paths none', async (t) => {
  const { world, dns } = await publishingWorld(t)
  await world.apply(tunnelled(), ...range(100, (i) => site(`r${i}`, `r${i}.example.com`)))
  t.equal(dns().length, 200)
  const { cloud, writes } = await world.counting(() => world.resync())
  t.ok(cloud.length <= 10, `${cloud.length} calls`)
  t.strictSame(writes, [])
  const edit = () => world.apply(site('r7', 'r7.example.com', [to('web', '/a'), to('api', '/b')]))
  t.strictSame((await world.counting(edit)).cloud, [])
})

t.test("a route that the tunnel's configuration has no room for is refused, and the rest stay", async (t) => {
  const { world, hosts, tools, cloudflare, isSilent } = await publishingWorld(t)
  const long = (i) => path(`/${String(i).padEnd(9_760, 'x')}`)
  await world.apply(tunnelled(), ingress('bulk', [rule('bulk.example.com', ...range(100, long))]))
  const many = (name) =>
    site(
      name,
      range(16, (i) => `${name}-${String(i).padEnd(50, 'x')}.example.com`),
    )
  await world.apply(many('a'), many('b'), site('c', SHOP))
  const published = (name) => hosts().filter((host) => host.startsWith(name)).length
  t.strictSame(['a-', 'b-', SHOP, 'bulk'].map(published), [16, 0, 1, 1])
  t.fits(await tools.host(many('b').spec.hostnames[0]), { health: 'failing', cause: { code: 'TunnelFull' } })
  t.strictSame(
    cloudflare.writes.filter(({ status }) => status >= 400),
    [],
    'Cloudflare refuses nothing',
  )
  await isSilent(t)
  await world.delete(INGRESS, 'bulk')
  t.equal(published('b-'), 16, 'it follows once there is room')
})
