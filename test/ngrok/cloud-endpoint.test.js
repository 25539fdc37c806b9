import { MINUTE } from '../../lib/support/time.ts'
import t, { containing } from '../support/tap.js'
import { cloud, CLOUD, DENY, LOGIN, ngrokWorld, policy, POLICY, rules } from './setup.js'

const URL = 'https://shop.ngrok.app'
const guarded = { trafficPolicy: { targetRef: { name: 'login' } } }
const policyOf = (endpoint) => JSON.parse(endpoint.traffic_policy)
const posts = (ngrok) => ngrok.writes.filter(({ method, url }) => method === 'POST' && url === '/endpoints')

t.test('a CloudEndpoint is created, updated and deleted', async (t) => {
  const { world, ngrok, status, verdicts, reasons, online } = await ngrokWorld(t)
  await world.apply(cloud('shop', { url: 'https://Shop.ngrok.app:443' }))
  const [endpoint] = ngrok.endpoints.items
  t.strictSame([policyOf(endpoint), endpoint.description], [DENY, 'Created by the ngrok-operator'])
  t.equal(posts(ngrok).length, 1, 'it waited for its reservation')
  const domainRef = { name: 'shop-ngrok-app', namespace: 'default' }
  t.fits(await status(CLOUD, 'shop'), { id: endpoint.id, assignedURL: URL, domainRef, observedGeneration: 1 })
  t.strictSame(await verdicts(CLOUD, 'shop'), {
    DomainReady: 'True DomainActive',
    TrafficPolicyApplied: 'True TrafficPolicyApplied',
    CloudEndpointCreated: 'True CloudEndpointCreated',
    Ready: 'True CloudEndpointActive',
  })
  t.strictSame(
    (await world.counting(() => world.resync())).writes,
    [],
    "ngrok's spelling of URL and bindings is no drift",
  )
  const touch = () => world.patch(CLOUD, 'shop', { metadata: { annotations: { touched: 'yes' } } })
  t.strictSame((await world.counting(touch)).cloud, [])

  await world.apply(cloud('shop', { url: 'https://store.ngrok.app', poolingEnabled: true, metadata: { a: 'b' } }))
  t.fits(ngrok.endpoints.items, [
    { id: endpoint.id, url: 'https://store.ngrok.app', pooling_enabled: true, metadata: '{"a":"b"}' },
  ])
  await world.patch(CLOUD, 'shop', { metadata: { finalizers: ['k8s.ngrok.com/finalizer', 'ngrok.com/finalizer'] } })
  await world.delete(CLOUD, 'shop')
  t.strictSame([online(), await world.get(CLOUD, 'shop')], [[], undefined])
  t.strictSame(await reasons('shop'), ['Created', 'Creating', 'Deleted', 'Deleting', 'Updated', 'Updating'])
})

t.test('it is never published or updated without its policy', async (t) => {
  const { world, ngrok, condition, verdicts, reasons } = await ngrokWorld(t)
  await world.apply(cloud('shop', guarded))
  t.strictSame(posts(ngrok), [])
  t.fits(await condition(CLOUD, 'shop'), {
    reason: 'TrafficPolicyError',
    message: /targetRef.*default\/login does not exist/,
  })
  t.strictSame(await reasons('shop'), ['TrafficPolicyNotFound'])

  await world.apply(policy('login', DENY))
  await world.apply(policy('login', LOGIN))
  const [endpoint] = ngrok.endpoints.items
  t.strictSame(policyOf(endpoint), LOGIN, 'it follows the policy')

  const before = ngrok.writes.length
  const breakages = {
    'is not a list': () => world.apply(policy('login', { on_http_request: { actions: [] } })),
    'is empty': () => world.patch(POLICY, 'login', { spec: { policy: null } }),
    'is deleted': () => world.delete(POLICY, 'login'),
    'is missing during an edit': () => world.apply(cloud('shop', { ...guarded, description: 'edited' })),
    'is given twice': () =>
      world.apply(cloud('shop', { trafficPolicy: { inline: DENY, targetRef: { name: 'login' } } })),
    'is not given': () => world.patch(CLOUD, 'shop', { spec: { trafficPolicy: { inline: null, targetRef: null } } }),
  }
  for (const [how, breakIt] of Object.entries(breakages)) {
    await breakIt()
    await world.resync()
    t.fits(
      await verdicts(CLOUD, 'shop'),
      { TrafficPolicyApplied: /^False/, Ready: 'False TrafficPolicyError' },
      `when it ${how}`,
    )
  }
  t.strictSame(
    [ngrok.writes.length, ngrok.endpoints.items.map(policyOf)],
    [before, [LOGIN]],
    'the last good version serves',
  )
})

t.test("only ngrok's codes for a policy are blamed on the policy", async (t) => {
  const { world, ngrok, verdicts, condition } = await ngrokWorld(t)
  await world.apply(cloud('shop'))
  await world.apply(cloud('shop', { trafficPolicy: { inline: rules('no-such-action') } }))
  t.fits(await condition(CLOUD, 'shop'), { reason: 'TrafficPolicyError', message: containing('ERR_NGROK_18002') })
  t.strictSame(ngrok.endpoints.items.map(policyOf), [DENY])

  ngrok.faults.push({
    match: /^PATCH/,
    status: 400,
    body: { error_code: 'ERR_NGROK_316', msg: 'Denied by an ACL policy' },
  })
  await world.apply(cloud('shop', { trafficPolicy: { inline: LOGIN } }))
  t.fits(await verdicts(CLOUD, 'shop'), { TrafficPolicyApplied: /^True/, Ready: 'False CloudEndpointCreationFailed' })
})

t.test('the policy fields of 0.21 work, with a warning', async (t) => {
  const { world, ngrok, reasons } = await ngrokWorld(t)
  await world.apply(policy('login', LOGIN), cloud('named', { trafficPolicy: undefined, trafficPolicyName: 'login' }))
  await world.apply(cloud('nested', { trafficPolicy: { policy: DENY } }))
  t.strictSame(ngrok.endpoints.items.map(policyOf), [DENY, LOGIN])
  for (const name of ['named', 'nested']) t.ok((await reasons(name)).includes('DeprecatedField'))
})

t.test('an NgrokTrafficPolicy says what it thinks of itself', async (t) => {
  const { world, ngrok, verdicts, reasons } = await ngrokWorld(t)
  const cases = [
    ['valid', DENY, 'True TrafficPolicyValid', []],
    ['legacy', { inbound: [], enabled: true }, 'True LegacyPolicyFormat', ['PolicyDeprecation']],
    ['enabled', { ...DENY, enabled: true }, 'True EnabledFieldDeprecated', ['PolicyDeprecation']],
    ['broken', { on_http_response: 'deny' }, 'False TrafficPolicyParseFailed', ['TrafficPolicyParseFailed']],
  ]
  await world.apply(...cases.map(([name, content]) => policy(name, content)))
  await world.resync()
  for (const [name, , verdict, events] of cases)
    t.strictSame(
      [await verdicts(POLICY, name), await reasons(name)],
      [{ Ready: verdict, Valid: verdict }, events],
      name,
    )
  t.strictSame([ngrok.calls, (await world.get(POLICY, 'valid')).metadata.finalizers], [[], undefined])
})

t.test('a bad URL names the field, and what was serving keeps serving', async (t) => {
  const { world, condition, status, online } = await ngrokWorld(t)
  await world.apply(cloud('shop'))
  await world.apply(cloud('shop', { url: 'ftp://shop.ngrok.app' }))
  t.fits(await condition(CLOUD, 'shop'), {
    status: 'False',
    reason: 'NgrokAPIError',
    message: /^spec.url has the scheme ftp/,
  })
  t.fits([online(), await status(CLOUD, 'shop')], [[URL], { assignedURL: URL, domainRef: { name: 'shop-ngrok-app' } }])
})

t.test('another scheme is another endpoint', async (t) => {
  const { world, ngrok, status, online } = await ngrokWorld(t)
  await world.apply(cloud('shop', { url: 'http://shop.ngrok.app' }))
  await world.apply(cloud('shop', { trafficPolicy: { inline: rules('no-such-action') } }))
  t.strictSame(online(), ['http://shop.ngrok.app'], 'the old one serves until the new one exists')
  await world.apply(cloud('shop'))
  t.strictSame(online(), [URL])
  await world.apply(cloud('shop', { url: 'tls://shop.ngrok.app' }))
  t.strictSame(online(), ['tls://shop.ngrok.app'], 'unless both need the same port')
  t.fits(await status(CLOUD, 'shop'), { id: ngrok.endpoints.items[0].id })
})

t.test('edited before its id reaches status, it is one endpoint, and none after deletion', async (t) => {
  const { world, ngrok, status, online } = await ngrokWorld(t)
  ngrok.faults.push({ match: /^POST \/endpoints/, loseReply: true, times: 1 })
  await world.kubectl.apply(cloud('shop', { poolingEnabled: true }))
  await world.settle(0)
  t.strictSame([online(), (await status(CLOUD, 'shop')).id], [[URL], undefined])
  await world.apply(cloud('shop', { url: 'https://store.ngrok.app', poolingEnabled: true, description: 'edited' }))
  t.strictSame([online(), posts(ngrok).length], [['https://store.ngrok.app'], 1])
  await world.delete(CLOUD, 'shop')
  t.strictSame(online(), [])
})

t.test("another's endpoint on the same URL is neither taken over nor deleted", async (t) => {
  const { world, ngrok, status, condition } = await ngrokWorld(t)
  ngrok.domains.create({ domain: 'shop.ngrok.app' })
  const fields = { description: 'same', metadata: 'same' }
  const theirs = ngrok.endpoints.create({
    type: 'cloud',
    url: URL,
    traffic_policy: JSON.stringify(DENY),
    pooling_enabled: true,
    ...fields,
  })
  await world.apply(cloud('shop', fields))
  t.fits(await condition(CLOUD, 'shop'), { status: 'False', message: containing('ERR_NGROK_18017') })

  ngrok.faults.push({ match: /^POST/, status: 500, times: 1 })
  await world.apply(cloud('shop', { ...fields, poolingEnabled: true }))
  t.equal(ngrok.endpoints.items.length, 2, 'not even an identical one, after a create that may have worked')
  t.not((await status(CLOUD, 'shop')).id, theirs.id)
  await world.delete(CLOUD, 'shop')
  t.strictSame(ngrok.endpoints.items, [theirs])
})

t.test("changes in ngrok's dashboard are undone by the resync", async (t) => {
  const { world, ngrok, status, reasons } = await ngrokWorld(t)
  await world.apply(cloud('shop'))
  ngrok.endpoints.items[0].traffic_policy = 'on_http_request: []'
  await world.resync()
  t.strictSame(ngrok.endpoints.items.map(policyOf), [DENY])

  ngrok.faults.push({ match: /endpoints/, status: 404, body: 'a proxy knows no such page' })
  await world.resync()
  t.equal(posts(ngrok).length, 1, "a 404 that is not ngrok's is no absence")

  ngrok.faults = []
  ngrok.endpoints.items = []
  await world.resync()
  t.equal((await status(CLOUD, 'shop')).id, ngrok.endpoints.items[0].id)
  t.ok((await reasons('shop')).includes('EndpointNotFound'))
})

t.test("a gateway's refusal in JSON is not taken for ngrok's", async (t) => {
  const { world, ngrok, online } = await ngrokWorld(t)
  await world.apply(cloud('shop'))
  ngrok.faults.push({ match: /^PATCH/, status: 403, body: { message: 'Forbidden' }, times: 1 })
  await world.apply(cloud('shop', { description: 'edited' }))
  t.fits(ngrok.endpoints.items, [{ description: 'edited' }], 'the spec is not blamed')
  ngrok.faults.push({ match: /^DELETE/, status: 404, body: { message: 'no Route matched' }, times: 1 })
  await world.delete(CLOUD, 'shop')
  t.strictSame(online(), [], 'the delete is repeated')
})

t.test('a plan that forbids cloud endpoints or pooling is reported on one line, and not retried hotly', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t)
  Object.assign(ngrok.endpoints.plan, { pooling: false, cloudEndpoints: 0 })
  await world.apply(cloud('shop'))
  t.fits(await condition(CLOUD, 'shop'), { message: /^ERR_NGROK_18021: [^\r\n]+$/ })
  await world.advance(4 * MINUTE)
  t.equal(posts(ngrok).length, 1)

  ngrok.endpoints.plan.cloudEndpoints = 1
  await world.apply(cloud('shop', { poolingEnabled: true }))
  t.fits(await condition(CLOUD, 'shop'), { message: /^ERR_NGROK_18019: [^\r\n]+$/ })
  await world.advance(4 * MINUTE)
  await world.resync()
  t.equal(posts(ngrok).length, 2)
  await world.apply(cloud('shop', { poolingEnabled: false }))
  t.fits(await condition(CLOUD, 'shop'), { status: 'True' })
})

t.test('an API key that ngrok echoes reaches no status, Event, record or log', async (t) => {
  const apiKey = 'wrong-key-0123456789'
  const { world, condition, configure, ngrok } = await ngrokWorld(t, { settings: { apiKey } })
  await world.apply(cloud('shop'))
  t.fits(await condition(CLOUD, 'shop'), { message: /ERR_NGROK_203.*ngrok\.apiKey/ })
  const told = [await world.kubectl.list(CLOUD), await world.events('shop'), await world.records(), world.logs]
  t.notMatch(JSON.stringify([told, await world.state.work.list('test')]), apiKey)

  await configure({ apiKey: ngrok.apiKey })
  await world.advance(2 * MINUTE)
  t.fits(await condition(CLOUD, 'shop'), { status: 'True' }, 'and the right key is picked up')
})
