import { INGRESS, INGRESS_CLASS, SERVICE } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { approve } from '../faults/approve.js'
import { force } from '../faults/player.js'
import { adminOf, lines } from '../operations/setup.js'
import { path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import {
  agent,
  AGENT,
  balanced,
  DENY,
  FINALIZER,
  LOGIN,
  ngrokWorld,
  policy,
  POLICY,
  rules,
  site,
  throughout,
  translatingWorld,
} from './setup.js'

const [HOST, BLOG] = ['shop.ngrok.app', 'blog.ngrok.app']
const [WEB, API] = ['http://web.default:80', 'http://api.default:80']
const VERBOSE = { 'mapping-strategy': 'endpoints-verbose' }
const GUARDED = { 'traffic-policy': 'login' }

const shop = (paths = [], annotations, spec) => site('shop', [rule(HOST, ...paths)], annotations, spec)
const blog = site('blog', [rule(BLOG)])

async function start(t, ...manifests) {
  const context = await translatingWorld(t)
  const { world } = context
  await world.apply(service('web'), service('api'), ...manifests)
  const addresses = async (name) => (await world.get(INGRESS, name)).status.loadBalancer.ingress
  return { ...context, addresses, admin: adminOf(world) }
}

const isSilent = async (t, world) => {
  t.strictSame((await world.counting(() => world.resync())).writes, [], 'a resync writes nothing')
  t.fits((await world.state.clusters.heartbeats(CLUSTER))[0], { marked: 0 }, 'and finds nothing to do')
}

t.test('without the setting, nothing is translated', async (t) => {
  const { world, online } = await ngrokWorld(t)
  await world.apply(service('web'), shop(), balanced('db'))
  await world.resync()
  t.strictSame([online(), await world.records(), await world.kubectl.list(INGRESS_CLASS)], [[], [], []])
  // A world cleans up only the kinds that it watches.
  await Promise.all([world.kubectl.delete(SERVICE, 'db'), world.kubectl.delete(INGRESS, 'shop')])
})

for (const [strategy, annotations] of Object.entries({ endpoints: {}, 'endpoints-verbose': VERBOSE })) {
  t.test(`an Ingress comes, changes and goes, with the strategy ${strategy}`, async (t) => {
    const context = await start(t, policy('login', LOGIN), shop([], { ...annotations, ...GUARDED }))
    const { world, request, addresses, objects, online, deployments, reasons } = context
    t.equal(request(HOST), `oauth ${WEB}`)
    t.strictSame(await addresses('shop'), [{ hostname: HOST }])
    t.strictSame((await world.get(INGRESS, 'shop')).metadata.finalizers, [FINALIZER])
    await isSilent(t, world)

    const edits = [[path('/'), path('/api', 'api')], [path('/', 'api')], [path('/')]]
    const end = throughout(t, context, () => ['/', '/api'].every((it) => /^oauth http/.test(request(HOST, it))))
    for (const paths of edits) {
      await world.apply(shop(paths, { ...annotations, ...GUARDED }))
      t.equal(request(HOST, '/api'), `oauth http://${paths.at(-1).backend.service.name}.default:80`)
    }
    end('no request fails, and none skips the login')
    t.equal((await deployments()).length, 1)
    t.strictSame(await reasons('shop'), [])

    await world.apply(policy('login', DENY))
    t.equal(request(HOST), '403', 'it follows its policy')
    await world.delete(INGRESS, 'shop')
    t.strictSame(
      [online(), await objects(), await deployments(), await world.get(INGRESS, 'shop')],
      [[], [], [], undefined],
    )
  })

  t.test(`it is not published without its policy, with the strategy ${strategy}`, async (t) => {
    const context = await start(t, shop([], { ...annotations, ...GUARDED }))
    const { world, request, addresses, objects, reserved } = context
    t.strictSame([await objects(), reserved(), await addresses('shop')], [[], [], undefined])
    t.fits(await world.events('shop'), [{ reason: 'TrafficPolicyNotFound', message: /default\/login does not exist/ }])

    const end = throughout(t, context, () => request(HOST) !== WEB)
    await world.apply(policy('login', LOGIN))
    await world.delete(POLICY, 'login')
    t.equal(request(HOST), `oauth ${WEB}`, 'what was published with the policy stays')
    t.strictSame(await addresses('shop'), [{ hostname: HOST }])
    await isSilent(t, world)
    end('it is never open')

    await world.apply(shop([], annotations))
    t.equal(request(HOST), WEB)
    await world.apply(shop([], { ...annotations, 'pooling-enabled': 'maybe' }))
    t.equal(request(HOST), WEB, 'a harmless mistake keeps what serves')
    await world.apply(shop([], { ...annotations, ...GUARDED }))
    t.strictSame([request(HOST), await addresses('shop')], ['offline', undefined], 'what was published without it goes')
  })
}

t.test('a host stays up when another begins and ceases to use its Service', async (t) => {
  const context = await start(t, policy('login', LOGIN), shop([], GUARDED))
  const { world, request, objects } = context
  const end = throughout(t, context, () => request(HOST) === `oauth ${WEB}`)
  await world.apply(blog)
  t.equal(request(BLOG), WEB)
  t.fits(await objects(), [/web-default-80$/, /web-default-80-internal$/, `CloudEndpoint ${BLOG}`])
  await isSilent(t, world)
  await world.delete(INGRESS, 'blog')
  end()
  t.fits(await objects(), [/web-default-80$/])
})

t.test('a host stays up when it leaves its Service to a new host', async (t) => {
  const context = await start(t, shop([], VERBOSE))
  const { world, request, objects } = context
  const end = throughout(t, context, () => [WEB, API].includes(request(HOST)))
  await world.apply(shop([path('/', 'api')], VERBOSE), blog)
  end()
  t.strictSame([request(HOST), request(BLOG)], [API, WEB])
  t.ok((await objects()).includes(`CloudEndpoint ${BLOG}`), 'the new host does not take an agent that is forwarded to')
  await isSilent(t, world)
})

t.test('a change of strategy never drops the policy', async (t) => {
  const paths = [path('/'), path('/api', 'api')]
  const context = await start(t, policy('login', LOGIN), shop(paths, GUARDED))
  const { world, request, objects } = context
  const end = throughout(t, context, () => /^oauth|offline/.test(request(HOST, '/api')))
  for (const [annotations, count] of [
    [VERBOSE, 3],
    [{}, 2],
  ]) {
    await world.apply(shop(paths, { ...annotations, ...GUARDED }))
    await world.advance(MINUTE)
    t.strictSame(
      [request(HOST), request(HOST, '/api'), (await objects()).length],
      [`oauth ${WEB}`, `oauth ${API}`, count],
    )
  }
  end()
})

t.test('an Ingress that shares a host takes only its own paths away', async (t) => {
  const context = await start(t, shop([path('/api', 'api')]), site('rest', [rule(HOST)]))
  const { world, request, addresses } = context
  t.strictSame([request(HOST, '/api'), await addresses('rest')], [API, [{ hostname: HOST }]])
  const end = throughout(t, context, () => request(HOST) === WEB)
  const finalizers = async () => (await world.get(INGRESS, 'rest')).metadata.finalizers
  await world.delete(INGRESS, 'shop')
  end()
  t.strictSame(
    [request(HOST, '/api'), await world.get(INGRESS, 'shop'), await finalizers()],
    [WEB, undefined, [FINALIZER]],
  )
})

t.test('an agent that does not start holds up an edit for two minutes', async (t) => {
  const { world, ngrok, request } = await start(t, shop([], VERBOSE))
  ngrok.endpoints.plan.pooling = false
  await world.apply(shop([path('/', 'api')], VERBOSE))
  t.equal(request(HOST), WEB)
  t.fits(await world.events('shop'), [{ reason: 'EndpointNotReady', message: /api-default-80: .*ERR_NGROK_18019/ }])
  await world.advance(3 * MINUTE)
  t.equal(request(HOST), 'offline')
})

t.test('a Service that is made again has its requests back', async (t) => {
  const { world, request, objects } = await start(t, shop())
  const before = await objects()
  await world.delete(SERVICE, 'web')
  t.equal(request(HOST), '503')
  await world.apply(service('web'))
  t.strictSame([request(HOST), await objects()], [WEB, before])
})

t.test("a custom domain's status gives the target of its CNAME", async (t) => {
  const { world, ngrok, addresses } = await start(t, site('shop', [rule('shop.example.com')]))
  t.strictSame(await addresses('shop'), [{ hostname: ngrok.domains.items[0].cname_target }])
  t.fits(await world.events('shop'), [{ message: /shop.example.com needs a CNAME/ }])
})

t.test('an Ingress that changes its class loses its endpoints, status and finalizer', async (t) => {
  const { world, online, addresses } = await start(t, shop())
  await world.apply(shop([], {}, { ingressClassName: 'nginx' }))
  t.strictSame(
    [online(), await addresses('shop'), (await world.get(INGRESS, 'shop')).metadata.finalizers],
    [[], undefined, undefined],
  )

  const status = { loadBalancer: { ingress: [{ hostname: HOST }] } }
  await world.patch(INGRESS, 'shop', { metadata: { finalizers: [FINALIZER] } })
  await world.patch(INGRESS, 'shop', { status }, 'status')
  t.fits(
    await world.get(INGRESS, 'shop'),
    { status, metadata: { finalizers: [FINALIZER] } },
    "another installation's is left alone",
  )
})

t.test('the hosts stay up when the IngressClass is deleted', async (t) => {
  const { world, request, reasons } = await start(t, shop())
  await world.delete(INGRESS_CLASS, 'ngrok')
  t.strictSame([request(HOST), await reasons('shop')], [WEB, ['IngressClassNotFound']])
})

t.test('a generated endpoint that is edited or deleted is put back', async (t) => {
  const { world, request } = await start(t, policy('login', LOGIN), shop([], GUARDED))
  const [{ metadata, spec }] = await world.kubectl.list(AGENT)
  await world.patch(AGENT, metadata.name, { spec: { trafficPolicy: { inline: null, targetRef: { name: 'x' } } } })
  t.strictSame((await world.get(AGENT, metadata.name)).spec, spec)
  await world.delete(AGENT, metadata.name)
  await world.advance(MINUTE)
  t.equal(request(HOST), `oauth ${WEB}`)
})

t.test("a user's endpoint is never written, whatever its name", async (t) => {
  const { world, request, objects } = await start(t, shop())
  const [{ metadata }] = await world.kubectl.list(AGENT)
  await world.delete(INGRESS, 'shop')
  await world.apply(agent(metadata.name, { url: `https://${BLOG}`, upstream: { url: API } }), shop())
  t.strictSame([request(BLOG), request(HOST), (await objects()).length], [API, WEB, 3])
})

t.test('what was generated goes with its Ingress even if the table has lost it', async (t) => {
  const { world, online } = await start(t, shop())
  for (const record of await world.records('ngrok-endpoint-object'))
    await world.state.records.delete(record.key, record)
  await world.reconfigure()
  world.dropEvents = true
  await force(world, INGRESS, 'shop')
  await world.settle()
  await world.resync()
  t.strictSame(online(), [])
})

t.test('Ingresses that vanish together are held, although what was generated for them is still there', async (t) => {
  const { world, request } = await translatingWorld(t, { config: { deletionHold: { objects: 1 } } })
  await world.apply(service('web'), shop(), blog)
  await Promise.all(['shop', 'blog'].map((name) => force(world, INGRESS, name)))
  await world.settle()
  await world.resync()
  t.strictSame([request(HOST), request(BLOG)], [WEB, WEB])
  await approve(world)
  t.strictSame([request(HOST), request(BLOG)], ['offline', 'offline'])
})

t.test('removing the setting takes nothing down until that is approved', async (t) => {
  const { world, request, online, configure } = await start(t, shop(), balanced('db'))
  const [{ module }] = world.runtime.targets
  await configure({ ingress: undefined })
  // The rights stay until the manifests are applied again.
  await world.reconfigure({ modules: [{ ...world.runtime.targets[0].module, installation: module.installation }] })
  await world.resync()
  await world.advance(MINUTE)
  t.strictSame([request(HOST), online().length], [WEB, 2])
  await approve(world)
  await world.advance(MINUTE)
  const left = [await world.get(INGRESS, 'shop'), await world.get(SERVICE, 'db')]
  t.strictSame(
    [online(), ...left.map(({ metadata, status }) => [metadata.finalizers, status.loadBalancer])],
    [[], [undefined, {}], [undefined, {}]],
  )
})

t.test('a plan lists what the endpoints will need, under the Ingress', async (t) => {
  const { world, admin } = await start(t)
  world.dropEvents = true
  await world.apply(shop([], VERBOSE))
  const { items } = await admin.get('plan')
  t.fits(lines({ items }).sort(), [
    /^create ngrok-agent-endpoint /,
    `create ngrok-cloud-endpoint default/${HOST}:https`,
    `create ngrok-domain ${HOST}`,
    'create ngrok-domain-object default/shop-ngrok-app',
    /^create ngrok-endpoint-object AgentEndpoint\/default\/\w{5}-web-default-80$/,
    `create ngrok-endpoint-object CloudEndpoint/default/${HOST}`,
    /^create object apps\/v1\/Deployment/,
    /^create object core\/v1\/Secret/,
  ])
  t.strictSame([...new Set(items.map(({ owner }) => `${owner.kind} ${owner.name}`))], ['Ingress shop'])
})

t.test('a policy that ngrok refuses is reported on the Ingress', async (t) => {
  const { world, request } = await start(
    t,
    policy('login', rules('no-such-action')),
    shop([], { ...VERBOSE, ...GUARDED }),
  )
  t.equal(request(HOST), 'offline')
  t.fits(await world.events('shop'), [{ type: 'Warning', reason: 'EndpointNotReady', message: /ERR_NGROK_18002/ }])
})
