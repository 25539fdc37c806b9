import { sliceFor } from '../../infra/sandbox/endpoints.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, SERVICE } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import {
  AGENT,
  agent,
  balanced,
  cloud,
  CLOUD,
  DENY,
  domain,
  ngrokWorld,
  OURS,
  policy,
  POLICY,
  rules,
  site,
  translatingWorld,
} from '../ngrok/setup.js'
import { endpoints, namespace, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { podsReady, toolsOf } from './tools.js'

const [APP, EDGE] = ['app.ngrok.app', 'edge.ngrok.app']
const app = (spec) => agent('app', { trafficPolicy: { targetRef: { name: 'guard' } }, ...spec })

async function online(t) {
  const context = await ngrokWorld(t)
  await context.world.apply(service('web'), endpoints('web'), policy('guard', DENY), app(), cloud('edge'))
  await context.world.resync()
  return { ...context, ...toolsOf(context.world) }
}

t.test('each link of an ngrok host', async (t) => {
  const { world, ngrok, breakEach, deployments, host } = await online(t)
  const { kubectl } = world
  const object = 'AgentEndpoint/default/app'
  const pods = async (ready) =>
    kubectl.patch(DEPLOYMENT, `${OURS}/${(await deployments())[0].metadata.name}`, podsReady(ready), 'status')
  let closed
  await breakEach(
    t,
    [APP, EDGE],
    [
      [
        'the policy is deleted',
        () => kubectl.delete(POLICY, 'guard'),
        () => kubectl.apply(policy('guard', DENY)),
        { code: 'TrafficPolicyNotFound', stage: 'policy', object },
      ],
      [
        'the Service is deleted',
        () => kubectl.delete(SERVICE, 'web'),
        () => kubectl.apply(service('web')),
        { code: 'BackendNotFound', object },
      ],
      [
        'no endpoint is ready',
        () => kubectl.apply(endpoints('web', false)),
        () => kubectl.apply(endpoints('web')),
        { code: 'NoReadyEndpoint', object },
      ],
      ['the agent has no pod', () => pods(false), () => pods(true), { code: 'NoAvailablePod', stage: 'workload' }],
      [
        'ngrok no longer lists the agent',
        () => ngrok.endpoints.close((closed = ngrok.endpoints.ofType('ephemeral')[0])),
        async () => {
          ngrok.endpoints.items.push(closed)
          await world.advance(MINUTE)
        },
        { code: 'EndpointOffline', stage: 'route', object },
      ],
      [
        'the cloud endpoint is deleted, and the plan allows no other',
        () => {
          ngrok.endpoints.close(ngrok.endpoints.ofType('cloud')[0])
          ngrok.endpoints.plan.cloudEndpoints = 0
        },
        async () => {
          ngrok.endpoints.plan.cloudEndpoints = Infinity
          await world.advance(HOUR)
        },
        { stage: 'route', object: 'CloudEndpoint/default/edge' },
        [EDGE],
      ],
      [
        'only the Domain is left',
        () => kubectl.delete(CLOUD, 'edge'),
        () => kubectl.apply(cloud('edge')),
        { code: 'NoEndpoint', object: 'Domain/default/edge-ngrok-app' },
        [EDGE],
      ],
    ],
  )
  t.strictSame((await host(APP)).chain.map(({ label }) => label).sort(), [
    'Agent endpoint',
    'AgentEndpoint',
    'Domain',
    'Reserved domain',
    'Service',
    'Traffic policy',
    'ngrok agent',
  ])
})

t.test('an endpoint that ngrok will not take', async (t) => {
  const { world, ngrok, host, expectFailing } = await online(t)

  await t.test("on someone else's name", async (t) => {
    ngrok.domains.foreign.add('taken.ngrok.app')
    await world.apply(cloud('taken'))
    await expectFailing(t, ['taken.ngrok.app'], { stage: 'dns', object: 'Domain/default/taken-ngrok-app' })
  })

  await t.test('with a bad policy', async (t) => {
    const trafficPolicy = { inline: rules('no-such-action') }
    await world.apply(
      cloud('edge', { trafficPolicy }),
      cloud('fresh', { trafficPolicy }),
      agent('raw', { trafficPolicy }),
    )
    await world.advance(MINUTE)
    t.fits(await host(EDGE), { health: 'ready', outdated: { stage: 'policy' } })
    t.fits(await host('fresh.ngrok.app'), { health: 'failing', cause: { stage: 'policy' } })
    t.fits(await host('raw.ngrok.app'), { health: 'failing', cause: { stage: 'policy', code: 'ERR_NGROK_2201' } })
    await world.delete(AGENT, 'raw')
  })

  await t.test("with a certificate that waits for the user's CNAME", async (t) => {
    const own = 'www.example.org'
    await world.apply(domain('own', own), cloud('own', { url: `https://${own}` }))
    t.fits(await host(own), { health: 'waiting', cause: { code: 'CertificatePending', fix: /Create the CNAME/ } })
    world.clock.time += 2 * HOUR
    t.fits(await host(own), { health: 'failing', cause: { stage: 'certificate', message: /over 2 hours/ } })
    ngrok.domains.issueCertificate(own)
    await world.resync()
    t.fits(await host(own), { health: 'ready' })
  })
})

t.test('an upstream is a backend only if it names a Service', async (t) => {
  const { world, host } = await online(t)
  for (const [url, health] of [
    ['https://example.com', 'ready'],
    ['https://www.example.com', 'ready'],
    ['http://web:80', 'ready'],
    ['http://web.default.svc.cluster.local', 'ready'],
    ['http://web:81', 'failing'],
    ['http://web.kube-system', 'failing'],
  ]) {
    await world.apply(app({ upstream: { url } }))
    await world.advance(MINUTE)
    await world.resync()
    t.equal((await host(APP)).health, health, url)
  }
})

t.test('without the right to read backends, hosts are published and marked as not verified', async (t) => {
  const { world, host } = await online(t)
  const withoutOptional = (module) => ({
    ...module,
    installation: (namespace) => ({ ...module.installation(namespace), optional: [] }),
  })
  await world.reconfigure({ modules: world.runtime.targets.map(({ module }) => withoutOptional(module)) })
  await until('the narrower role', async () => (await world.resync(), (await host(APP)).unverified))
  await world.apply(agent('other'))
  await world.resync()
  t.fits(await host('other.ngrok.app'), { health: 'ready', unverified: /cannot get resource "services"/ })
  t.fits(await host(EDGE), { health: 'ready', unverified: undefined })
  t.fits((await world.state.clusters.heartbeats(CLUSTER))[0], { error: undefined })
})

t.test('stored hosts that were lost, or left behind, are put right by a resync', async (t) => {
  const { world, healths } = await online(t)
  const before = await healths()
  const key = { cluster: CLUSTER, controller: 'ngrok', name: 'agentendpoints/default/app' }
  const gone = { ...key, name: 'agentendpoints/default/gone' }
  const [shard] = await world.state.hosts.shardsOf(key)
  await world.state.hosts.write(key, [], [shard.bucket])
  await world.state.hosts.write(gone, [{ ...shard, key: gone, chains: [{ host: 'gone.ngrok.app', links: [] }] }], [])
  t.strictSame(await healths(), { [APP]: 'failing', [EDGE]: 'ready', 'gone.ngrok.app': 'ready' })
  await world.resync()
  t.strictSame(await healths(), before)
})

t.test('each link of an Ingress is blamed on the Ingress', async (t) => {
  const { world, ngrok, deployments } = await translatingWorld(t)
  const { breakEach, host, admin } = toolsOf(world)
  const { kubectl } = world
  const shop = (annotations) =>
    site('shop', [rule(APP, path('/'), path('/api/v1', 'api'))], { 'traffic-policy': 'guard', ...annotations })
  await world.apply(
    ...['web', 'api'].flatMap((name) => [service(name), endpoints(name)]),
    policy('guard', DENY),
    shop(),
  )
  await world.resync()
  const object = 'Ingress/default/shop'
  const internal = (await deployments()).find(({ metadata }) => metadata.name.includes('-web-')).metadata.name
  const pods = (ready) => kubectl.patch(DEPLOYMENT, `${OURS}/${internal}`, podsReady(ready), 'status')
  let closed
  await breakEach(
    t,
    [APP],
    [
      [
        'the policy is deleted',
        () => kubectl.delete(POLICY, 'guard'),
        () => kubectl.apply(policy('guard', DENY)),
        { code: 'TrafficPolicyNotFound', stage: 'policy', object },
      ],
      [
        'no endpoint is ready',
        () => kubectl.apply(endpoints('web', false)),
        () => kubectl.apply(endpoints('web')),
        { code: 'NoReadyEndpoint', object },
      ],
      [
        'an internal agent has no pod',
        () => pods(false),
        () => pods(true),
        { code: 'NoAvailablePod', stage: 'workload', object },
      ],
      [
        'ngrok no longer lists the internal agent',
        () => ngrok.endpoints.close((closed = ngrok.endpoints.items.find(({ url }) => url.endsWith('.internal')))),
        async () => {
          ngrok.endpoints.items.push(closed)
          await world.advance(MINUTE)
        },
        { code: 'EndpointOffline', stage: 'route', object },
      ],
      [
        'a Service is deleted',
        () => kubectl.delete(SERVICE, 'web'),
        () => kubectl.apply(service('web')),
        { code: 'BackendNotFound', object },
      ],
      [
        'it asks for a binding that does not exist',
        () => kubectl.apply(shop({ bindings: 'private' })),
        () => kubectl.apply(shop()),
        { code: 'InvalidAnnotation', object },
      ],
    ],
  )
  t.strictSame((await host(APP)).objects.map(({ name }) => name).sort(), ['Domain/default/app-ngrok-app', object])
  t.fits((await admin.get('explain', { subject: 'ingress/shop' })).items, [{ healthy: true, hosts: [{ host: APP }] }])

  await t.test('an edit is no outage', async (t) => {
    // In a burst of edits, a new agent may be looked for in a listing that is two seconds old.
    await world.advance(MINUTE)
    const seen = new Set()
    world.afterPass = async () => seen.add((await host(APP)).cause?.message ?? 'ready')
    await world.apply(service('docs'), endpoints('docs'))
    await world.apply(site('shop', [rule(APP, path('/', 'docs'), path('/api', 'api'))], { 'traffic-policy': 'guard' }))
    world.afterPass = () => {}
    t.strictSame([...seen], ['ready'])
  })

  await world.apply(namespace('other'), service('other/web'), site('other/rival', [rule(APP)]))
  t.fits(await host(APP), { health: 'ready' }, 'a rival for the host is no outage')
  t.fits((await admin.get('explain', { subject: 'ingress/rival' })).items, [{ diagnosis: [/^HostTaken/] }])
  await world.apply(shop({ 'pooling-enabled': 'maybe' }))
  t.fits(await host(APP), { health: 'ready', outdated: { code: 'InvalidAnnotation', object } })
  await world.apply(shop({ 'gatehouse.dev/health': 'ignore' }))
  t.notOk((await host(APP))?.objects.some(({ name }) => name === object))
})

t.test('a LoadBalancer Service is listed under its address, or until then under its name', async (t) => {
  const { world, ngrok } = await translatingWorld(t)
  const { expectFailing, expectReady } = toolsOf(world)
  const object = 'Service/default/db'
  ngrok.addresses.quota = 0
  await world.apply(balanced('db'), sliceFor(balanced('db'), true))
  await world.resync()
  await expectFailing(t, ['db.default.svc'], { code: 'ERR_NGROK_508', object })
  ngrok.addresses.quota = 1
  await world.resync()
  await expectReady(t, ['5.tcp.ngrok.io'])
  await world.apply(sliceFor(balanced('db'), false))
  await world.resync()
  await expectFailing(t, ['5.tcp.ngrok.io'], { code: 'NoReadyEndpoint', object })
  await world.kubectl.delete(ENDPOINT_SLICE, sliceFor(balanced('db')).metadata.name)
})
