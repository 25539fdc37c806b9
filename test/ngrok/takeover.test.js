// Ingresses and Services as ngrok-operator leaves them, with its agent still online.
import { controlledBy } from '../../lib/contract/index.ts'
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { sha256 } from '../../lib/support/hash.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { adminOf, lines } from '../operations/setup.js'
import { path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import {
  agent,
  AGENT,
  balanced,
  cloud,
  CLOUD,
  domain,
  DOMAIN,
  FINALIZER,
  LOGIN,
  policy,
  site,
  throughout,
  translatingWorld,
} from './setup.js'

const [SHOP, BLOG] = ['shop.ngrok.app', 'blog.ngrok.app']
const [WEB, API, DOCS] = ['web', 'api', 'docs'].map((name) => `http://${name}.default:80`)
const DB = 'tcp://db.default.svc.cluster.local:5432'
const LABELS = {
  'k8s.ngrok.com/controller-name': 'ngrok-operator-manager',
  'k8s.ngrok.com/controller-namespace': 'ngrok-operator',
}

const step = (expression, type, config) => ({
  expressions: expression ? [expression] : [],
  actions: [{ type, config }],
})
const notFound = (expression) => step(expression, 'custom-response', { status_code: 404 })

async function leftByTheOperator(t) {
  const context = await translatingWorld(t, { settings: { mode: 'observe' } })
  const { world, ngrok } = context
  const { kubectl } = world
  const agents = []
  const finalized = (object, more) => ({
    ...object,
    metadata: { ...object.metadata, finalizers: [FINALIZER], ...more },
  })
  async function generate(manifest, more) {
    const created = await kubectl.create(finalized(manifest, { labels: LABELS, ...more }))
    const { url, upstream, bindings, trafficPolicy, description, metadata } = created.spec
    const fields = { url, bindings, description, metadata, traffic_policy: JSON.stringify(trafficPolicy?.inline ?? {}) }
    if (upstream)
      agents.push(ngrok.endpoints.open('ephemeral', { ...fields, pooling_enabled: true, upstream_url: upstream.url }))
    else
      await kubectl.patch(
        CLOUD,
        created.metadata.name,
        { status: { id: ngrok.endpoints.create({ ...fields, type: 'cloud' }).id } },
        'status',
      )
  }
  const nameFor = async (name) =>
    `${sha256((await world.get(SERVICE, name)).metadata.uid).slice(0, 5)}-${name}-default-80`
  const internal = async (name, upstream) => {
    const url = `https://${await nameFor(name)}.internal`
    await generate(agent(await nameFor(name), { url, bindings: ['internal'], upstream: { url: upstream } }))
    return { url }
  }

  await kubectl.apply(...['web', 'api', 'docs'].map((name) => service(name)), policy('login', LOGIN))
  for (const host of [SHOP, BLOG]) {
    const name = host.replaceAll('.', '-')
    await kubectl.create(finalized(domain(name, host), { labels: LABELS }))
    await kubectl.patch(
      DOMAIN,
      name,
      { status: { id: ngrok.domains.create({ domain: host }).id, domain: host } },
      'status',
    )
  }
  const annotations = { 'k8s.ngrok.com/traffic-policy': 'login' }
  await kubectl.create(finalized(site('shop', [rule(SHOP, path('/'), path('/api', 'api'))], annotations)))
  await kubectl.create(
    finalized(site('blog', [rule(BLOG, path('/', 'docs'))], { 'mapping-strategy': 'endpoints-verbose' })),
  )
  for (const [name, hostname] of [
    ['shop', SHOP],
    ['blog', BLOG],
  ])
    await kubectl.patch(INGRESS, name, { status: { loadBalancer: { ingress: [{ hostname }] } } }, 'status')

  // It has chosen the agent of the shorter path for the host, where Gatehouse would choose the other.
  const routes = [step("req.url.path.startsWith('/api')", 'forward-internal', await internal('api', API))]
  const inline = { on_http_request: [...LOGIN.on_http_request, ...routes, notFound("!req.url.path.startsWith('/')")] }
  await generate(agent(await nameFor('web'), { url: `https://${SHOP}`, trafficPolicy: { inline } }))
  const forwarded = {
    on_http_request: [
      step("req.url.path.startsWith('/')", 'forward-internal', await internal('docs', DOCS)),
      notFound(),
    ],
  }
  await generate(cloud(BLOG, { url: `https://${BLOG}`, trafficPolicy: { inline: forwarded, policy: forwarded } }))

  const address = `tcp://${ngrok.addresses.create({ metadata: '{"namespace":"default","name":"db"}' }).addr}`
  const db = await kubectl.create(finalized(balanced('db', { 'k8s.ngrok.com/computed-url': address })))
  await generate(agent('db-x7k2p', { url: address, upstream: { url: DB }, trafficPolicy: { inline: {} } }), {
    ownerReferences: [controlledBy(db)],
  })
  await world.settle()

  return {
    ...{ ...context, address, generate },
    admin: adminOf(world),
    async activate() {
      await context.configure({ mode: 'active' })
      await world.resync()
      await world.advance(MINUTE)
    },
    stopItsAgent: () => agents.forEach((endpoint) => ngrok.endpoints.close(endpoint)),
  }
}

const identities = async ({ kubectl }) =>
  (await Promise.all([AGENT, CLOUD].map((kind) => kubectl.list(kind))))
    .flat()
    .map(({ metadata: { name, uid, labels } }) => ({ name, uid, labels }))

for (const imported of [true, false])
  t.test(
    `what the operator generated is taken over with no gap, ${imported ? 'after' : 'without'} import`,
    async (t) => {
      const context = await leftByTheOperator(t)
      const { world, ngrok, admin, request, address, activate, stopItsAgent, online, objects } = context
      const [before, [{ id }]] = [await identities(world), ngrok.endpoints.ofType('cloud')]
      t.equal(request(SHOP, '/apiary'), `oauth ${API}`)
      const end = throughout(
        t,
        context,
        () =>
          request(SHOP) === `oauth ${WEB}` &&
          request(SHOP, '/api') === `oauth ${API}` &&
          request(BLOG) === DOCS &&
          request(address).startsWith('tcp://db.'),
      )
      if (imported) await admin.agree('import')
      await activate()
      stopItsAgent()
      await world.resync()
      end('every request is served throughout')

      t.strictSame(await identities(world), before, 'the same objects serve, and no others')
      t.strictSame(
        ngrok.writes.map(({ method, url }) => `${method} ${url}`),
        [`PATCH /endpoints/${id}`],
      )
      t.equal(request(SHOP, '/apiary'), `oauth ${WEB}`)
      t.strictSame((await world.get(INGRESS, 'shop')).status.loadBalancer.ingress, [{ hostname: SHOP }])
      t.strictSame((await world.counting(() => world.resync())).writes, [])

      for (const [kind, name] of [
        [INGRESS, 'shop'],
        [INGRESS, 'blog'],
        [SERVICE, 'db'],
      ])
        await world.delete(kind, name)
      await world.advance(2 * DAY)
      t.strictSame(
        [online(), await objects(), await world.kubectl.list(INGRESS)],
        [[], [], []],
        'and they go with their objects',
      )
      t.equal(ngrok.addresses.items.length, 1, "the operator's address is never released")
    },
  )

t.test('import says what it records, and what would change', async (t) => {
  const { world, admin, generate, activate, objects, request } = await leftByTheOperator(t)
  await generate(agent('abcde-gateway-default-80', { url: 'https://abcde-gateway-default-80.internal' }))
  await world.apply(site('new', [rule('new.ngrok.app')]))
  await world.patch(INGRESS, 'blog', {
    metadata: { annotations: { 'nginx.ingress.kubernetes.io/auth-type': 'basic' } },
  })
  await world.patch(SERVICE, 'db', { spec: { loadBalancerSourceRanges: ['192.0.2.0/24'] } })

  const { items } = await admin.get('import', { cluster: CLUSTER })
  const findings = items.filter(({ action, owner }) => action !== 'record' && owner.kind !== 'Domain')
  t.fits(findings.map(({ action, name, why }) => `${action} ${name}: ${why}`).sort(), [
    /^meaning AgentEndpoint\/default\/abcde-gateway-default-80: .*stays as it is/,
    'meaning Ingress/default/new: new.ngrok.app has no endpoint, and will get one',
    'meaning Ingress/default/shop: shop.ngrok.app/api no longer matches /apix',
    /^meaning Service\/default\/db: .*only 192.0.2.0\/24/,
    /^unsupported Ingress\/default\/blog: .*auth-type/,
  ])
  t.equal(lines({ items }).filter((line) => line.startsWith('record ngrok-endpoint-object')).length, 5)

  await admin.agree('import')
  await activate()
  t.ok((await objects()).includes('AgentEndpoint abcde-gateway-default-80'))
  t.equal(request(BLOG), DOCS, 'an Ingress that is refused goes on as the operator left it')
})

t.test('objects that were deleted between the two controllers still go offline', async (t) => {
  const { world, activate, stopItsAgent, objects, online } = await leftByTheOperator(t)
  await world.delete(INGRESS, 'blog')
  await world.delete(SERVICE, 'db')
  await activate()
  stopItsAgent()
  t.strictSame([await world.get(INGRESS, 'blog'), await world.get(SERVICE, 'db')], [undefined, undefined])
  t.fits((await objects()).map((name) => name.replace(/\w{5}-/, '')).sort(), [
    'AgentEndpoint api-default-80',
    'AgentEndpoint web-default-80',
  ])
  t.fits(online(), { length: 2 })
})
