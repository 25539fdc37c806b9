import { parse } from 'yaml'
import { agentConfig } from '../../lib/controllers/ngrok/agent-config.ts'
import { settingsSchema } from '../../lib/controllers/ngrok/settings.ts'
import { validate } from '../../lib/controllers/ngrok/validate.ts'
import { namespace } from '../support/manifests.js'
import t from '../support/tap.js'
import { agent, AGENT, cloud, CLOUD, DENY, domain, DOMAIN, LOGIN, ngrokWorld, policy, POLICY } from './setup.js'

const HOST = 'shop.ngrok.app'
const annotated = (object, annotations) => ({ ...object, metadata: { ...object.metadata, annotations } })

t.test('fields that the spec never set are left alone, and one that it stops setting is reset', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t, { agents: false })
  const theirs = { description: 'theirs', metadata: 'theirs', resolves_to: [{ value: 'eu' }] }
  const pinned = ngrok.domains.create({ domain: HOST, ...theirs })
  ngrok.domains.fixed.add(ngrok.domains.create({ domain: 'free.ngrok-free.app' }).domain)
  await world.apply(domain('shop', HOST), domain('free', 'free.ngrok-free.app'))
  await world.resync()
  t.fits([ngrok.writes, await condition(DOMAIN, 'free')], [[], { status: 'True' }])

  await world.apply(domain('free', 'free.ngrok-free.app', { description: 'mine' }))
  t.fits(await condition(DOMAIN, 'free'), { status: 'False', message: /ERR_NGROK_454/ })
  await world.apply(domain('free', 'free.ngrok-free.app'))
  t.fits(await condition(DOMAIN, 'free'), { status: 'True' }, 'what never took effect needs no reset')

  await world.apply(domain('shop', HOST, { description: 'mine' }))
  t.fits(pinned, { ...theirs, description: 'mine' })
  await world.apply(domain('shop', HOST))
  t.fits(pinned, { ...theirs, description: 'Created by ngrok-operator' })
  await world.apply(domain('shop', HOST, { resolvesTo: [] }))
  t.strictSame(pinned.resolves_to, [], 'an empty list is an order')

  await world.apply(cloud('page', { url: `https://${HOST}` }))
  const [endpoint] = ngrok.endpoints.items
  const edits = { description: 'theirs', metadata: 'theirs', bindings: ['kubernetes'], pooling_enabled: true }
  Object.assign(endpoint, edits)
  await world.apply(cloud('page', { url: `https://${HOST}`, trafficPolicy: { inline: LOGIN } }))
  await world.resync()
  t.fits(endpoint, { ...edits, traffic_policy: /oauth/ })
  await world.apply(cloud('page', { url: `https://${HOST}`, poolingEnabled: false, bindings: ['kubernetes'] }))
  await world.apply(cloud('page', { url: `https://${HOST}` }))
  t.fits(endpoint, { ...edits, bindings: ['public'], pooling_enabled: false })

  await world.apply(domain('shop', HOST, { resolvesTo: [{ value: 'us' }], description: 'mine', metadata: 'mine' }))
  await world.apply(cloud('page', { url: `https://${HOST}`, description: 'mine', metadata: 'a', poolingEnabled: true }))
  for (const { key, ...record } of await world.records())
    await world.state.records.save(key, { ...record, outputs: { ...record.outputs, asked: undefined } })
  await world.reconfigure()
  await world.apply(domain('shop', HOST), cloud('page', { url: `https://${HOST}` }))
  t.strictSame([pinned.resolves_to, endpoint.pooling_enabled], [[], false], 'also with the records of a release')
})

t.test('what would be ignored is named', async (t) => {
  const termination = { serverCertificateRef: { name: 'a' }, mutualTls: { clientCAsRef: { name: 'ca' } } }
  const cases = [
    [agent('a', { trafficPolcy: {} }), 'error', /^spec.trafficPolcy .* "trafficPolicy"\?/],
    [cloud('a', { binding: ['internal'] }), 'error', /^spec.binding .* "bindings"\?/],
    [cloud('a', { bindings: ['internl'] }), 'error', /^spec.bindings\[0\] is "internl".* "internal"\?/],
    [agent('a', { tlsTermination: termination }), 'error', /mutualTls .* "mutualTLS"\?/],
    [agent('a', { clientCertificateRef: [] }), 'error', /"clientCertificateRefs"\?/],
    [agent('a', { trafficPolicy: { targetRef: { name: 'a', namespace: 'b' } } }), 'error', /targetRef.namespace/],
    [agent('a', { trafficPolicy: { inline: { on_http_reqest: [] } } }), 'error', /"on_http_request"\?/],
    [agent('a', { upstream: undefined }), 'error', /^spec.upstream.url is missing/],
    [annotated(agent('a'), { 'k8s.ngrok.com/traffic-policy': 'login' }), 'error', /use spec.trafficPolicy/],
    [policy('a', { on_http_request: [{ expresions: [], actions: [] }] }), 'error', /\[0\].expresions .* "expressions"/],
    [policy('a', { on_http_request: ['deny'] }), 'error', /on_http_request\[0\] is not valid/],
    [cloud('a', { trafficPolicy: undefined }), 'error', /ngrok requires a cloud endpoint to have a traffic policy/],
    [cloud('a', { trafficPolicyName: 'login' }), 'warning', /^spec.trafficPolicyName is ignored/],
    [cloud('a', { descripton: 'x' }), 'warning', /"description"\?/],
    [agent('a', { upstream: { url: '8080' } }), 'warning', /the agent's own pod/],
    [domain('a', HOST, { resolveTo: [] }), 'warning', /"resolvesTo"\?/],
    [domain('a', HOST, { region: 'eu' }), 'warning', /^spec.region is ignored/],
  ]
  for (const [object, severity, message] of cases)
    t.fits(validate(object, { sharedSecretNamespaces: [] })[0], { severity, message }, String(message))
})

t.test('an endpoint with an unknown field or no policy is not published, and what served stays', async (t) => {
  const { world, ngrok, condition, entry, online, reserved } = await ngrokWorld(t, {
    config: { softDeleteGrace: '0s' },
  })
  const guard = { targetRef: { name: 'login' } }
  await world.apply(policy('login', LOGIN), agent('app', { trafficPolicy: guard }), cloud('page'))
  const before = [online(), reserved()]
  // A plain create does not refuse an unknown field, as an apply would.
  await world.kubectl.create(agent('open', { trafficPolcy: guard }))
  await world.kubectl.create(cloud('inside', { binding: ['internal'] }))
  await world.apply(agent('app', { trafficpolicy: guard }), cloud('page', { trafficPolicy: undefined }))
  t.fits(await condition(AGENT, 'open'), { status: 'False', message: /trafficPolcy .* "trafficPolicy"/ })
  t.fits(await condition(CLOUD, 'inside'), { status: 'False', message: /"bindings"/ })
  t.fits(await condition(CLOUD, 'page'), { status: 'False', reason: 'TrafficPolicyError', message: /requires/ })
  t.fits(await world.events('app', 'ConfigError'), [{ message: /trafficpolicy/ }])

  await world.apply(policy('login', { on_http_requests: [] }), agent('app', { trafficPolicy: guard }))
  t.fits([await condition(POLICY, 'login'), await condition(AGENT, 'app')], [{ status: 'False' }, { status: 'False' }])
  t.strictSame([online(), reserved(), entry().traffic_policy], [...before, LOGIN])
  t.strictSame(JSON.parse(ngrok.endpoints.ofType('cloud')[0].traffic_policy), DENY)

  await world.kubectl.create(domain('kept', HOST, { reclaimPolcy: 'Retain' }))
  await world.settle()
  t.fits(await world.events('kept', 'FieldIgnored'), [{ message: /"reclaimPolicy"/ }])
  await world.delete(DOMAIN, 'kept')
  t.ok(reserved().includes(HOST), 'a misspelt reclaim policy releases nothing')
})

t.test("a bare upstream name is a Service in the endpoint's namespace", async (t) => {
  const configured = (url, more, clients = []) => {
    const spec = { url: 'https://', upstream: { url }, ...more }
    return agentConfig({ uid: 'uid', spec, certificates: { clients }, serviceNamespace: 'shop' }).files
  }
  const upstreamFor = (url) => parse(configured(url)['ngrok.yml']).endpoints[0].upstream.url
  const completed = { 'http://web:80': 'http://web.shop:80', 'Web:8080': 'web.shop:8080', web: 'web.shop' }
  for (const [url, expected] of Object.entries(completed)) t.equal(upstreamFor(url), expected)
  for (const url of ['8080', 'http://LocalHost:80', 'http://10.0.0.1', 'http://[fd00::1]:80', 'web.other', 'web.:80'])
    t.equal(upstreamFor(url), url)
  const sidecar = configured('https://web', { clientCertificateRefs: [{}] }, [{ cert: 'a', key: 'b' }])['nginx.conf']
  t.fits(sidecar, /https:\/\/web\.shop:443[^]*proxy_ssl_name "?web\.shop/)
})

t.test('a name in another spelling is the same name', async (t) => {
  const { world, ngrok, online, entry, condition } = await ngrokWorld(t)
  ngrok.domains.create({ domain: 'other.ngrok.app' }).domain = 'Other.ngrok.app.'
  await world.apply(namespace('shop'), domain('other', 'other.ngrok.app'))
  t.fits([ngrok.writes, await condition(DOMAIN, 'other')], [[], { status: 'True' }])
  await world.apply(
    cloud('page', { url: 'https://Bücher.ngrok.app.:443' }),
    agent('shop/app', { url: 'https://app.ngrok.app.', upstream: { url: 'http://web:80' } }),
  )
  t.strictSame(online(), ['https://app.ngrok.app', 'https://xn--bcher-kva.ngrok.app'])
  t.equal(entry().upstream.url, 'http://web.shop:80')
  ngrok.calls = []
  await world.apply(cloud('page', { url: 'xn--bcher-kva.ngrok.app' }))
  t.strictSame(ngrok.writes, [])
})

t.test('Kubernetes names in the settings are checked', async (t) => {
  const accepts = (agent) => settingsSchema.safeParse({ apiKey: 'key', authtoken: 'token', agent }).success
  t.ok(accepts({ priorityClassName: 'edge.high', podAnnotations: { 'Example.com/a': 'any text' } }))
  for (const agent of [
    { priorityClassName: 'High' },
    { podLabels: { team: 'a b' } },
    { podAnnotations: { 'a b': '' } },
    { imagePullSecrets: [{ nmae: 'registry' }] },
  ])
    t.notOk(accepts(agent), JSON.stringify(agent))
})
