import { ingress, rule } from '../support/manifests.js'
import { ADMIN_TOKEN, WEBHOOK_TOKEN } from '../support/world.js'
import { cloudflareWorld, pair } from '../cloudflare/setup.js'
import t from '../support/tap.js'

const event = (name, more) => ({
  auditID: `audit-${name}`,
  stage: 'ResponseComplete',
  verb: 'create',
  objectRef: { apiGroup: 'networking.k8s.io', resource: 'ingresses', namespace: 'default', name },
  responseStatus: { code: 201 },
  ...more,
})

const config = { clusters: { other: { webhookToken: ['old-token-of-other', 'new-token-of-other'] } } }
const { world, dns } = await cloudflareWorld(t, { config })
const post = (payload, token = WEBHOOK_TOKEN, cluster = 'test') =>
  world.admin('POST', `/hooks/${cluster}/audit?timeout=30s`, payload, token)

t.test('a token opens its own cluster and nothing else', async (t) => {
  const batch = { items: [] }
  const wrong = await post(batch, 'wrong')
  const unknown = await post(batch, WEBHOOK_TOKEN, 'constructor')
  t.strictSame([wrong.statusCode, unknown.statusCode, unknown.body], [401, 401, wrong.body])
  t.equal((await post(batch, WEBHOOK_TOKEN, 'other')).statusCode, 401)
  t.equal((await post(batch, ADMIN_TOKEN)).statusCode, 401)
  for (const token of config.clusters.other.webhookToken) t.equal((await post(batch, token, 'other')).statusCode, 200)
  for (const url of ['/admin/api/status', '/admin/api/records?cluster=test', '/metrics']) {
    t.equal((await world.admin('GET', url, undefined, WEBHOOK_TOKEN)).statusCode, 401, url)
    t.equal((await world.admin('GET', url)).statusCode, 200, url)
  }
  t.equal((await world.admin('POST', '/admin/api/resync', undefined, WEBHOOK_TOKEN)).statusCode, 401)
  t.equal((await world.app.inject('/healthz')).statusCode, 200)
})

t.test('a bad body is refused with its cause', async (t) => {
  t.fits(await post('{"items": [').then((reply) => [reply.statusCode, reply.json().error]), [
    400,
    /not JSON: Unexpected end/,
  ])
  t.fits(await post({ kind: 'Pod' }).then((reply) => [reply.statusCode, reply.json().error]), [400, /"items" array/])
  const padded = (size) => `{"items":[],"pad":"${'x'.repeat(size - 21)}"}`
  t.equal((await post(padded(16 * 2 ** 20))).statusCode, 200)
  t.equal((await post(padded(16 * 2 ** 20 + 1))).statusCode, 413)
  t.equal((await post(padded(16 * 2 ** 20 + 1), 'wrong')).statusCode, 401, 'and not read at all without a token')
})

t.test('one bad item never loses the rest of its batch', async (t) => {
  world.dropEvents = true
  await world.apply(ingress('shop', [rule('shop.example.com')]))
  const bad = [null, 7, [], { verb: 'create', objectRef: { resource: 9 } }, event('a/b#c')]
  const reply = await post(
    JSON.stringify({ items: [...bad, event('shop', { annotations: JSON.parse('{"__proto__": "x"}') })] }),
  )
  t.strictSame([reply.statusCode, reply.json()], [200, { accepted: 1, skipped: 5 }])
  await world.drain()
  t.strictSame(dns(), pair('shop.example.com'))
  t.fits(
    world.logs.findLast(({ step }) => step),
    { cause: 'audit-shop' },
  )
  t.match(
    (await world.admin('GET', '/metrics')).body,
    /gatehouse_skipped_events_total\{cluster="test",trigger="audit"\} 5/,
  )
})

t.test('work that cannot be stored or enqueued is answered with 5xx', async (t) => {
  for (const system of ['table', 'queue']) {
    world.intercept = (call, send) => (call.system === system ? Promise.reject(new Error('down')) : send())
    t.equal((await post({ items: [event('shop')] })).statusCode, 503, system)
  }
})
