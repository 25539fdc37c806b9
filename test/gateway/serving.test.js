import { once } from 'node:events'
import { CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { namespace, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { begin, expectAnswers, replyTo, tally } from './client.js'
import {
  CONTROLLER,
  filter,
  gateway,
  gatewayClass,
  HTTP,
  httpRoute,
  https,
  keyPair,
  tlsSecret,
  to,
} from './manifests.js'
import { gatewayWorld, messageOf, ROLLOUT, summary } from './setup.js'

const HEALTHY = { Accepted: 'True/Accepted', ResolvedRefs: 'True/ResolvedRefs' }

t.test('a Gateway serves its route, and everything says so', async (t) => {
  const { world, ask, status, parents, isSilent } = await gatewayWorld(t)
  await world.apply(gatewayClass(), gateway(), httpRoute('shop', [to('web'), to('api', '/v2')]))

  await expectAnswers(t, ask, [
    ['/', 'web'],
    ['/v2/x', 'api'],
    ['/v2example', 'web'],
  ])
  t.fits((await ask('/a%2Fb?c=d', { host: 'shop.example.com:80' })).seen, {
    path: '/a%2Fb?c=d',
    headers: { host: 'shop.example.com:80', 'x-forwarded-proto': 'http', 'x-forwarded-for': '127.0.0.1' },
  })
  t.equal((await ask('/', { method: 'POST', body: Buffer.alloc(3e6) })).seen.bytes, 3e6, 'a large body gets through')

  const { listeners, addresses, ...own } = await status()
  t.strictSame(summary(own), { Accepted: 'True/Accepted', Programmed: 'True/Programmed' })
  t.strictSame(addresses, [{ type: 'IPAddress', value: '127.0.0.1' }])
  t.fits(listeners, [
    { name: 'http', attachedRoutes: 1, supportedKinds: [{ kind: 'HTTPRoute' }, { kind: 'GRPCRoute' }] },
  ])
  t.strictSame(summary(listeners[0]), { ...HEALTHY, Programmed: 'True/Programmed', Conflicted: 'False/NoConflicts' })
  t.strictSame((await parents('shop')).map(summary), [HEALTHY])
  t.strictSame(summary((await world.get(GATEWAY_CLASS, 'nginx')).status), {
    Accepted: 'True/Accepted',
    SupportedVersion: 'True/SupportedVersion',
  })
  await isSilent(t)
})

t.test('by rollout, a route edit replaces the pod, and a request in flight is finished', async (t) => {
  const { world, ask, door, names } = await gatewayWorld(t, { settings: ROLLOUT })
  await world.apply(gateway(), httpRoute('shop', [to('web')]))
  const [before] = await names(CONFIG_MAP)
  const upload = begin(door('edge', 80), '/', { method: 'POST', headers: { expect: '100-continue' } })
  await once(upload, 'continue')
  upload.write('first')

  await world.apply(httpRoute('shop', [to('api')]))
  t.equal((await ask('/')).answer, 'api')
  t.fits((await replyTo(upload.end('last'))).seen, { service: 'web', bytes: 9 })
  const after = await names(CONFIG_MAP)
  t.ok(after.length === 1 && after[0] !== before, 'only the new configuration is left')
  const { spec } = await world.get(DEPLOYMENT, 'edge-nginx')
  t.equal(spec.strategy.rollingUpdate.maxUnavailable, 0)
  t.match(spec.template.spec.containers[0].lifecycle.preStop.exec.command[2], /QUIT/)
})

t.test('until a rollout ends, the old configuration stays and the Gateway is not Programmed', async (t) => {
  const { world, ask, status, names } = await gatewayWorld(t, { settings: ROLLOUT })
  await world.apply(gateway(), httpRoute('shop', [to('web')]))
  const { kubelet } = world
  world.kubelet = undefined
  await world.apply(httpRoute('shop', [to('api')]))
  t.strictSame([(await names(CONFIG_MAP)).length, (await ask('/')).answer], [2, 'web'])
  t.equal(summary(await status()).Programmed, 'False/Pending')

  world.kubelet = kubelet
  await world.settle()
  t.strictSame([(await names(CONFIG_MAP)).length, summary(await status()).Programmed], [1, 'True/Programmed'])
})

t.test('HTTPS: a certificate for each name, followed as it changes', async (t) => {
  const { world, ask, status, names } = await gatewayWorld(t)
  const [a, b, renewed] = await Promise.all(['a', 'b', 'renewed'].map(keyPair))
  const listeners = [https('a', 'a', { hostname: 'a.example.com' }), https('b', 'b', { hostname: '*.example.com' })]
  await world.apply(
    tlsSecret('a', a),
    tlsSecret('b', b),
    gateway('edge', { listeners }),
    httpRoute('shop', [to('web')]),
  )
  const at = (sni, host = sni) => ask('/', { sni, host })

  t.fits(await at('a.example.com'), {
    answer: 'web',
    certificate: 'a',
    seen: { headers: { 'x-forwarded-proto': 'https' } },
  })
  t.fits(await at('x.example.com', 'y.example.com'), { answer: 'web', certificate: 'b' })
  t.equal((await at('x.example.com', 'a.example.com')).answer, 421, "another listener's host is misdirected")
  t.equal((await at('x.example.com', 'example.org')).answer, 404)
  await t.rejects(at('example.org'), /unrecognized name/)

  await world.apply(tlsSecret('a', renewed))
  t.equal((await at('a.example.com')).certificate, 'renewed')
  t.equal((await names(SECRET)).length, 3, 'the old copy is gone')
  t.notMatch(JSON.stringify([await world.records(), world.logs]), renewed.key.split('\n')[2])

  await world.delete(SECRET, 'a')
  await t.rejects(at('a.example.com'), /unrecognized name/, 'its name does not fall to the wildcard')
  t.equal(summary(await status()).Accepted, 'True/ListenersNotValid')
  const { uid } = (await world.get(SERVICE, 'edge-nginx')).metadata
  await world.delete(SECRET, 'b')
  t.equal(summary(await status()).Accepted, 'False/ListenersNotValid')
  t.equal(
    (await world.get(SERVICE, 'edge-nginx')).metadata.uid,
    uid,
    'the load balancer outlasts a missing certificate',
  )
})

t.test('backends weighted 0 and 90, in a namespace that starts with a digit', async (t) => {
  const { world, ask } = await gatewayWorld(t)
  const backendRefs = [
    { name: 'old', port: 80, weight: 0 },
    { name: 'new', port: 80, weight: 90 },
  ]
  await world.apply(
    namespace('1st'),
    service('1st/old'),
    service('1st/new'),
    gateway('1st/edge'),
    httpRoute('1st/shop', [{ backendRefs }]),
  )
  t.strictSame(await tally(40, () => ask('/', { through: '1st/edge' })), { new: 40 })
})

t.test('a backend that comes, has no endpoints, and goes', async (t) => {
  const { world, runner, ask, parents } = await gatewayWorld(t)
  await world.apply(gateway(), httpRoute('shop', [to('late')]))
  t.equal((await ask('/')).answer, 500)
  const [{ spec }] = await world.apply(service('late'))
  t.equal((await ask('/')).answer, 'late')
  runner.backends.stop(spec.clusterIP, 80)
  t.equal((await ask('/')).answer, 503)
  await world.delete(SERVICE, 'late')
  t.strictSame(
    [(await ask('/')).answer, summary((await parents('shop'))[0]).ResolvedRefs],
    [500, 'False/BackendNotFound'],
  )
})

t.test("a route's status keeps the entries of other Gateways and controllers", async (t) => {
  const { world, parents, isSilent } = await gatewayWorld(t, { nginx: false })
  const parentRefs = [{ name: 'edge' }, { name: 'second' }, { name: 'theirs' }]
  const theirs = { parentRef: { name: 'theirs' }, controllerName: 'example.com/other', conditions: [] }
  const stale = { parentRef: { name: 'edge', namespace: 'default' }, controllerName: CONTROLLER, conditions: [] }
  await world.kubectl.apply(httpRoute('shop', [to('web')], { parentRefs }), httpRoute('left', [], { parentRefs: [] }))
  await world.kubectl.patch(HTTP_ROUTE, 'shop', { status: { parents: [theirs] } }, 'status')
  await world.kubectl.patch(HTTP_ROUTE, 'left', { status: { parents: [stale] } }, 'status')
  await world.apply(gateway(), gateway('second'), gateway('theirs', { gatewayClassName: 'other' }))
  const named = async () => (await parents('shop')).map(({ parentRef }) => parentRef.name).sort()

  t.strictSame(await named(), ['edge', 'second', 'theirs'])
  t.strictSame(await parents('left'), [], 'an entry for a Gateway that the route has left is cleared')
  t.equal(summary((await world.get(GATEWAY, 'theirs')).status).Accepted, 'Unknown/Pending')
  await isSilent(t)
  await world.patch(HTTP_ROUTE, 'shop', { spec: { parentRefs: parentRefs.slice(1) } })
  t.strictSame(await named(), ['second', 'theirs'])
  await world.delete(GATEWAY, 'second')
  t.strictSame(await parents('shop'), [theirs])
})

t.test('what cannot be expressed fails its own rule or route, and says why', async (t) => {
  const { world, ask, parents, status } = await gatewayWorld(t)
  const regex = to('api', { path: { type: 'RegularExpression', value: '/(?!a)' } })
  const external = to('api', '/external', [filter('ExternalAuth', {})])
  const guarded = to('api', '/admin', [filter('ExtensionRef', { group: 'example.com', kind: 'Auth', name: 'x' })])
  await world.apply(
    gateway(),
    httpRoute('good', [{ ...to('web'), sessionPersistence: {} }, guarded]),
    httpRoute('bad', [regex]),
    httpRoute('half', [to('api', '/half'), external]),
  )
  await expectAnswers(t, ask, [
    ['/x', 'web'],
    ['/half', 'api'],
    ['/external', 500],
    ['/admin', 500],
  ])

  const [[good], [bad], [half]] = await Promise.all(['good', 'bad', 'half'].map(parents))
  t.fits(summary(good), { Accepted: 'True/Accepted', ResolvedRefs: 'False/InvalidKind' })
  t.fits(messageOf(good, 'gatehouse.dev/FieldsHonoured'), containing('spec.rules[0].sessionPersistence'))
  t.equal(summary(bad).Accepted, 'False/UnsupportedValue')
  t.strictSame(summary(half), { ...HEALTHY, PartiallyInvalid: 'True/UnsupportedValue' })
  t.match(messageOf(half, 'PartiallyInvalid'), /^Dropped Rule spec.rules\[1\].filters: the filter ExternalAuth/)
  t.equal((await status()).listeners[0].attachedRoutes, 2)
})

t.test('listeners that conflict, or ask for what is not there, leave the others serving', async (t) => {
  const { world, ask, status } = await gatewayWorld(t)
  const on = (name, port, more) => ({ ...HTTP, name, port, ...more })
  const listeners = [
    ...[HTTP, on('twin-1', 81), on('twin-2', 81), on('plain', 443), https('secure', 'none'), on('probe', 8081)],
    on('tcp', 82, { allowedRoutes: { kinds: [{ kind: 'TCPRoute' }] } }),
    on('both', 83, { allowedRoutes: { kinds: [{ kind: 'TCPRoute' }, { kind: 'HTTPRoute' }] } }),
    https('mutual', 'none', { port: 444 }),
  ]
  await world.apply(gateway('edge', { listeners }), httpRoute('shop', [to('web')]))
  const reported = async () =>
    Object.fromEntries((await status()).listeners.map((it) => [it.name, { ...it, ...summary(it) }]))
  const conflict = (reason) => ({
    Accepted: `False/${reason}`,
    Conflicted: `True/${reason}`,
    Programmed: 'False/Invalid',
  })
  t.fits(await reported(), {
    'twin-1': conflict('HostnameConflict'),
    'twin-2': conflict('HostnameConflict'),
    plain: conflict('ProtocolConflict'),
    secure: conflict('ProtocolConflict'),
    probe: { Accepted: 'False/PortUnavailable' },
    tcp: { ResolvedRefs: 'False/InvalidRouteKinds', attachedRoutes: 0 },
    both: { ResolvedRefs: 'False/InvalidRouteKinds', attachedRoutes: 1, supportedKinds: [{ kind: 'HTTPRoute' }] },
  })
  t.strictSame((await reported()).tcp.supportedKinds, [])
  await expectAnswers(t, ask, [
    ['/', 'web'],
    ['/', 'web', { port: 83 }],
    ['/', 404, { port: 82 }],
  ])

  await world.patch(GATEWAY, 'edge', { spec: { tls: { frontend: { default: { validation: {} } } } } })
  t.equal(
    (await reported()).mutual.Accepted,
    'False/NoValidCACertificate',
    'client certificates are never silently skipped',
  )
})

t.test('a namespace selector follows the labels', async (t) => {
  const { world, ask, parents } = await gatewayWorld(t)
  const selector = { matchExpressions: [{ key: 'tier', operator: 'In', values: ['public'] }] }
  const listeners = [{ ...HTTP, allowedRoutes: { namespaces: { from: 'Selector', selector } } }]
  const route = httpRoute('tenant/shop', [to('shop')], { parentRefs: [{ name: 'edge', namespace: 'default' }] })
  await world.apply(namespace('tenant'), service('tenant/shop'), gateway('edge', { listeners }), route)
  t.equal(summary((await parents('tenant/shop'))[0]).Accepted, 'False/NotAllowedByListeners')
  await world.apply({ ...namespace('tenant'), metadata: { name: 'tenant', labels: { tier: 'public' } } })
  t.equal((await ask('/')).answer, 'shop')
})

t.test('certificates that outgrow a Secret say so, and the old configuration keeps serving', async (t) => {
  const { world, ask, status, parents, isSilent } = await gatewayWorld(t, { settings: ROLLOUT })
  await world.apply(gateway(), httpRoute('shop', [to('web')]))
  const pairs = await Promise.all(['a', 'b'].map((name) => keyPair(name)))
  const [a, b] = pairs.map(({ cert, key }) => ({ cert: cert.repeat(Math.ceil(600_000 / cert.length)), key }))
  const listeners = [HTTP, https('a', 'a'), https('b', 'b', { port: 444 })]
  await world.apply(tlsSecret('a', a), tlsSecret('b', b), gateway('edge', { listeners }))

  t.equal(summary(await status()).Programmed, 'False/ConfigurationTooLarge')
  t.fits(await world.events('edge'), [{ message: /a Secret holds 1048576. The last configuration keeps serving/ }])
  t.strictSame([(await ask('/')).answer, (await parents('shop')).map(summary)], ['web', [HEALTHY]])
  await isSilent(t)

  await world.apply(gateway())
  t.equal(summary(await status()).Programmed, 'True/Programmed')
})
