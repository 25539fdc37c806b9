import { until } from '../../infra/sandbox/processes.ts'
import { DEPLOYMENT, NAMESPACE, SECRET } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import t, { containing } from '../support/tap.js'
import { agent, AGENT, DENY, DOMAIN, LOGIN, ngrokWorld, OURS, policy, POLICY, rules } from './setup.js'

const URL = 'https://shop.ngrok.app'
const guarded = { trafficPolicy: { targetRef: { name: 'login' } } }
const secrets = (world) => world.kubectl.list(SECRET, OURS)

t.test('an AgentEndpoint gets an agent in our namespace, and loses it when deleted', async (t) => {
  const { world, ngrok, runner, status, verdicts, reasons, online, entry, deployments } = await ngrokWorld(t)
  const upstream = { url: 'web.default:8080', protocol: 'http2', proxyProtocolVersion: '2' }
  await world.apply(
    agent('shop', { upstream, trafficPolicy: { inline: DENY }, description: 'no', metadata: { a: 'b' } }),
  )
  t.fits(await status(AGENT, 'shop'), {
    assignedURL: URL,
    trafficPolicy: 'inline',
    domainRef: { name: 'shop-ngrok-app', namespace: 'default' },
    observedGeneration: 1,
  })
  t.strictSame(await verdicts(AGENT, 'shop'), {
    DomainReady: 'True DomainActive',
    TrafficPolicyApplied: 'True TrafficPolicyApplied',
    EndpointCreated: 'True EndpointCreated',
    Ready: 'True EndpointActive',
  })
  const { name, ...fields } = entry()
  t.fits(name, containing((await world.get(AGENT, 'shop')).metadata.uid))
  t.strictSame(fields, {
    ...{ url: URL, description: 'no', metadata: '{"a":"b"}', pooling_enabled: true, traffic_policy: DENY },
    upstream: { url: 'web.default:8080', protocol: 'http2', proxy_protocol: 2 },
  })
  t.strictSame(await reasons('shop'), ['Updated', 'Updating'])

  const [deployment] = await deployments()
  t.fits(deployment.spec, {
    strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
    template: { spec: { automountServiceAccountToken: false, containers: [{ securityContext: { runAsUser: 1000 } }] } },
  })
  t.strictSame([await deployments('default'), await world.kubectl.list(SECRET, 'default')], [[], []])
  t.notMatch(JSON.stringify([deployment, await world.records(), world.logs]), ngrok.authtoken)

  await world.patch(AGENT, 'shop', { metadata: { labels: { touched: 'yes' } } })
  await world.reconfigure()
  t.strictSame((await world.counting(() => world.resync())).writes, [])
  t.strictSame([runner.starts, (await deployments())[0].metadata.generation], [1, 1], 'unchanged, it never restarts')

  await world.delete(AGENT, 'shop')
  t.strictSame(
    [online(), await deployments(), await secrets(world), await world.get(AGENT, 'shop')],
    [[], [], [], undefined],
  )
})

t.test('Ready needs the current pod to be available, and ngrok to list that very endpoint', async (t) => {
  const { world, ngrok, runner, status, condition } = await ngrokWorld(t)
  const { kubelet } = world
  await world.apply(agent('shop'))
  t.fits(await status(AGENT, 'shop'), { trafficPolicy: 'none' })
  t.equal(await condition(AGENT, 'shop', 'TrafficPolicyApplied'), undefined)

  world.kubelet = undefined
  await world.apply(agent('shop', { description: 'second' }))
  t.fits(await condition(AGENT, 'shop'), {
    status: 'False',
    reason: 'Pending',
    message: containing('Waiting for the pod'),
  })
  t.equal((await secrets(world)).length, 2, 'the old pod keeps its configuration meanwhile')

  await kubelet.sync()
  const [{ endpoint }] = runner.running
  ngrok.endpoints.items = [{ ...endpoint, name: 'an earlier member of the pool' }]
  await world.settle()
  t.fits(await condition(AGENT, 'shop'), {
    status: 'False',
    reason: 'Pending',
    message: containing('Waiting for ngrok'),
  })
  ngrok.endpoints.items.push({ ...endpoint, type: 'agent' })
  world.kubelet = kubelet
  await world.advance(10_000)
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
  t.equal((await secrets(world)).length, 1)

  ngrok.faults.push({ status: 503 })
  await world.resync()
  t.fits(await condition(AGENT, 'shop'), { status: 'True' }, 'an API that is down changes nothing')
  ngrok.faults = []
  ngrok.endpoints.items = []
  await world.resync()
  t.fits(await condition(AGENT, 'shop'), { status: 'False' }, 'an agent that has lost its session is noticed')
})

t.test('it never runs without its policy', async (t) => {
  const { world, runner, status, condition, reasons, entry, deployments } = await ngrokWorld(t)
  await world.apply(agent('shop', guarded))
  t.strictSame([await deployments(), await reasons('shop')], [[], ['TrafficPolicyNotFound']])
  await world.apply(policy('login', DENY))
  await world.apply(policy('login', LOGIN))
  t.strictSame([entry().traffic_policy, (await status(AGENT, 'shop')).trafficPolicy], [LOGIN, 'login'])

  await world.delete(POLICY, 'login')
  t.fits(await condition(AGENT, 'shop'), { status: 'False', reason: 'TrafficPolicyError' })
  await world.apply(agent('shop', { trafficPolicy: { inline: DENY, ...guarded.trafficPolicy } }))
  t.fits(await world.events('shop', 'ConfigError'), [{ message: /both inline and targetRef/ }])
  t.strictSame(
    await world.counting(() => world.advance(60 * MINUTE)),
    { cloud: [], table: [], writes: [] },
    'which is terminal',
  )

  await world.apply(policy('login', LOGIN), agent('shop', guarded))
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
  t.strictSame([runner.starts, entry().traffic_policy], [2, LOGIN], 'the last good version served throughout')
})

t.test('a bad URL names its field, and what was serving keeps serving', async (t) => {
  const { world, runner, status, condition } = await ngrokWorld(t)
  await world.apply(agent('shop'))
  const cases = [
    [{ url: 'tls://shop.ngrok.app:8443' }, 'NgrokAPIError', 'spec.url'],
    [{ upstream: { url: 'file:///etc/ngrok' } }, 'ConfigurationError', 'spec.upstream.url'],
    [{ upstream: { url: '40404' } }, 'ConfigurationError', 'spec.upstream.url has the port 40404'],
  ]
  for (const [spec, reason, message] of cases) {
    await world.apply(agent('shop', spec))
    t.fits(await condition(AGENT, 'shop'), { status: 'False', reason, message: containing(message) })
  }
  await world.resync()
  t.strictSame([runner.starts, runner.running.size, (await status(AGENT, 'shop')).assignedURL], [1, 1, URL])
})

t.test("the agent's error code reaches the condition", async (t) => {
  const { world, condition, entry } = await ngrokWorld(t)
  await world.apply(agent('shop', { trafficPolicy: { inline: DENY } }))
  await world.apply(agent('shop', { trafficPolicy: { inline: rules('no-such-action') } }))
  t.fits(await condition(AGENT, 'shop'), {
    reason: 'TrafficPolicyError',
    message: /^ERR_NGROK_2201: The traffic policy/,
  })
  t.strictSame([entry().traffic_policy, (await secrets(world)).length], [DENY, 2], 'while the old pod serves')
  await world.apply(agent('shop', { trafficPolicy: { inline: LOGIN } }))
  t.fits([await condition(AGENT, 'shop'), (await secrets(world)).length], [{ status: 'True' }, 1])
})

t.test('pooling can be switched off for a plan that forbids it', async (t) => {
  const { world, ngrok, condition, configure, entry, deployments } = await ngrokWorld(t)
  ngrok.endpoints.plan.pooling = false
  await world.apply(agent('shop'))
  t.fits(await condition(AGENT, 'shop'), { reason: 'NgrokAPIError', message: /^ERR_NGROK_18019: [^\r\n]+$/ })
  t.fits(await world.counting(() => world.advance(MINUTE)), { cloud: { length: 0 }, writes: { length: 0 } })

  await configure({ agent: { pooling: false } })
  await world.resync()
  await world.apply(agent('shop', { description: 'second' }))
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
  t.strictSame([entry().pooling_enabled, (await deployments())[0].spec.strategy], [undefined, { type: 'Recreate' }])
})

t.test('an authtoken that the agent echoes is not shown, and a new one restarts the agent', async (t) => {
  const authtoken = 'wrong-token-0123456789'
  const { world, ngrok, condition, configure } = await ngrokWorld(t, { settings: { authtoken } })
  await world.apply(agent('shop'))
  t.fits(await condition(AGENT, 'shop'), { message: /^ERR_NGROK_107.*ngrok\.authtoken/ })
  const told = [await world.get(AGENT, 'shop'), await world.events('shop'), await world.records('notice'), world.logs]
  t.notMatch(JSON.stringify(told), authtoken)
  await configure({ authtoken: ngrok.authtoken })
  await world.resync()
  t.fits(await condition(AGENT, 'shop'), { status: 'True' })
})

t.test('endpoints that need no reservation get no Domain', async (t) => {
  const { world, ngrok, status, verdicts } = await ngrokWorld(t)
  ngrok.addresses.create({})
  const cases = {
    random: [{ url: 'https://' }, /^https:\/\/\w+\.ngrok\.app$/],
    'random-tcp': [{ url: 'tcp://' }, /^tcp:\/\/.+:\d+$/],
    tcp: [
      { url: 'tcp://5.tcp.ngrok.io:20002', upstream: { url: 'tcp://db.default:5432' } },
      'tcp://5.tcp.ngrok.io:20002',
    ],
    suffix: [{ url: 'https://db.Internal' }, 'https://db.internal'],
    internal: [{ url: 'https://api.internal', bindings: ['internal'] }, 'https://api.internal'],
    kubernetes: [{ url: 'http://api.shop', bindings: ['kubernetes'] }, 'http://api.shop'],
  }
  await world.apply(...Object.entries(cases).map(([name, [spec]]) => agent(name, spec)))
  for (const [name, [, assignedURL]] of Object.entries(cases)) {
    t.fits(await verdicts(AGENT, name), { DomainReady: 'True DomainReady', Ready: 'True EndpointActive' }, name)
    t.fits(await status(AGENT, name), { assignedURL, domainRef: undefined })
  }
  t.strictSame([await world.kubectl.list(DOMAIN), ngrok.writes], [[], []])
  t.strictSame(ngrok.endpoints.items.find(({ url }) => url === 'http://api.shop').bindings, ['kubernetes'])
})

t.test('an agent that is deleted comes back, and one that nothing asks for is swept up', async (t) => {
  const { world, condition, deployments } = await ngrokWorld(t)
  await world.apply(agent('shop'))
  await world.delete(DEPLOYMENT, `${OURS}/${(await deployments())[0].metadata.name}`)
  t.fits([await condition(AGENT, 'shop'), (await deployments()).length], [{ status: 'True' }, 1])

  const { state } = world
  for (const record of await world.records()) await state.records.delete(record.key, record)
  world.dropEvents = true
  await world.patch(AGENT, 'shop', { metadata: { finalizers: null } })
  await world.delete(AGENT, 'shop')
  await world.resync()
  t.strictSame([await deployments(), await secrets(world)], [[], []])
})

t.test('when the namespace of the agents is deleted, no finalizer is stranded', async (t) => {
  const { world, condition, deployments } = await ngrokWorld(t, { settings: { agent: { namespace: 'agents' } } })
  await world.apply(agent('shop'))
  t.equal((await deployments('agents')).length, 1)
  await world.cluster.withControllerManager()
  await world.kubectl.delete(NAMESPACE, 'agents')
  await until('the namespace to go', async () => !(await world.get(NAMESPACE, 'agents')))
  await world.settle()
  t.fits(await condition(AGENT, 'shop'), { status: 'False', message: containing('The agent cannot be deployed') })
  await world.delete(AGENT, 'shop')
  t.equal(await world.get(AGENT, 'shop'), undefined)
})
