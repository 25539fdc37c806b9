// What NGINX Gateway Fabric's own kinds do to requests.
import { createHash } from 'node:crypto'
import { Agent } from 'node:http'
import { secret } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { expectAnswers } from './client.js'
import { basicAuth, extension, httpRoute, policy, to } from './manifests.js'
import { serving, startBackends } from './standalone.js'

const backends = await startBackends(t)
const routes = ['a', 'b'].map((name) =>
  httpRoute(name, [to('v1', `/${name}`), to('v2', { path: { value: `/${name}` }, method: 'PUT' })]),
)

t.test("a route's client settings override its Gateway's, field by field", async (t) => {
  const client = (...parameters) => policy('ClientSettingsPolicy', ...parameters)
  const { ask, problemOf } = await serving(t, backends, [
    ...routes,
    client('edge', 'Gateway/edge', {
      body: { maxSize: '1k' },
      keepAlive: { timeout: { server: '70s', header: '1500ms' } },
    }),
    client('b', 'HTTPRoute/b', { body: { maxSize: '10k' } }),
    client('rival', 'HTTPRoute/b', { body: { maxSize: '1m' } }),
    client('other', 'HTTPRoute/b', { keepAlive: { requests: 1 } }),
  ])
  const sending = (kibibytes, method = 'POST') => ({ method, body: 'x'.repeat(1024 * kibibytes) })
  await expectAnswers(t, (path, [size, method]) => ask(path, sending(size, method)), [
    ['/a', 'v1', [1]],
    ['/a', 413, [2]],
    ['/b', 'v1', [10]],
    ['/b', 'v2', [10, 'PUT']],
    ['/b', 413, [11]],
  ])
  const agent = new Agent({ keepAlive: true })
  t.teardown(() => agent.destroy())
  t.equal((await ask('/a', { agent })).headers['keep-alive'], 'timeout=2')
  t.equal((await ask('/b', { agent })).headers.connection, 'close')
  t.fits(
    [problemOf('rival'), problemOf('other')],
    [{ reason: 'Conflicted', message: containing('b sets spec.body.maxSize') }, undefined],
  )
})

t.test('proxy settings change buffers and timeouts, and sizes that nginx would refuse fail their policy', async (t) => {
  const proxy = (...parameters) => policy('ProxySettingsPolicy', ...parameters)
  const { ask, problemOf } = await serving(t, backends, [
    ...routes,
    httpRoute('c', [{ ...to('v1', '/c'), timeouts: { request: '1m' } }]),
    proxy('edge', 'Gateway/edge', { timeout: { read: '100ms' }, buffering: { bufferSize: '64k' } }),
    proxy('a', 'HTTPRoute/a', { timeout: { read: '1m' }, buffering: { disable: true, bufferSize: '4k' } }),
    proxy('b', 'HTTPRoute/b', { timeout: { read: '1m' }, buffering: { buffers: { number: 2, size: '4k' } } }),
  ])
  const large = { headers: { 'x-echo-set-header': `X-Large: ${'x'.repeat(20_000)}` } }
  await expectAnswers(t, ask, [
    ['/a?delay=300ms', 'v1'],
    ['/b?delay=30s', 504],
    ['/c?delay=300ms', 'v1'],
  ])
  t.strictSame([(await ask('/a', large)).answer, (await ask('/c', large)).answer], [503, 'v1'])
  t.fits(problemOf('b'), { reason: 'Invalid', field: 'spec.buffering' })
})

t.test("a route cannot lift its Gateway's rate limit, and a dry run limits nothing", async (t) => {
  const limit = (name, target, rule, more) =>
    policy('RateLimitPolicy', name, target, {
      rateLimit: { local: { rules: [{ rate: '1r/m', noDelay: true, ...rule }] }, ...more },
    })
  const { ask, problemOf } = await serving(t, backends, [
    ...routes,
    limit('edge', 'Gateway/edge', { key: '$http_x_user', burst: 2 }, { rejectCode: 429 }),
    limit('a', 'HTTPRoute/a', { key: '$binary_remote_addr$uri' }),
    limit('b', 'HTTPRoute/b', { key: '$binary_remote_addr' }, { dryRun: true }),
    limit('misspelt', 'HTTPRoute/b', { key: '$remote_adr' }),
  ])
  async function answers(path, user) {
    const all = []
    for (let i = 0; i < 4; i++) all.push((await ask(path, { headers: { 'x-user': user } })).answer)
    return all
  }
  t.strictSame(await answers('/b', 'first'), ['v1', 'v1', 'v1', 429])
  t.strictSame(await answers('/a/1', 'second'), ['v1', 429, 429, 429])
  t.strictSame(await answers('/a/2', 'third'), ['v1', 429, 429, 429])
  t.fits(problemOf('misspelt'), { reason: 'Invalid', message: containing('$remote_adr is not supported') })
})

t.test('a balancing method makes nginx choose among the pods itself', async (t) => {
  const slice = {
    kind: 'EndpointSlice',
    metadata: { name: 'v1' },
    ports: [{ name: 'main', port: 80 }],
    endpoints: [2, 3].map((n) => ({ addresses: [`127.0.1.${n}`] })),
  }
  const answers = async (spec) => {
    const { ask, problemOf } = await serving(t, backends, [
      ...routes,
      slice,
      policy('UpstreamSettingsPolicy', 'p', 'Service/v1', spec),
    ])
    const seen = new Set()
    for (let i = 0; i < 6; i++) seen.add((await ask('/a/same')).answer)
    return [[...seen].sort(), problemOf('p')?.reason]
  }
  t.strictSame(
    await answers({ keepAlive: { connections: 0, requests: 5, time: '1m', timeout: '5s' }, zoneSize: '1k' }),
    [['v1'], undefined],
  )
  t.strictSame(await answers({ loadBalancingMethod: 'round_robin' }), [['v2', 'v3'], undefined])
  t.fits(await answers({ loadBalancingMethod: 'hash consistent', hashMethodKey: '$request_uri' }), [
    [/^v[23]$/],
    undefined,
  ])
  t.strictSame(await answers({ loadBalancingMethod: 'least_time header' }), [['v1'], 'Invalid'])
})

t.test('basic authentication lets in the users of its file, and fails closed', async (t) => {
  const hashed = `{SHA}${createHash('sha1').update('sesame').digest('base64')}`
  const guarded = (name, kind) => to('v1', `/${name}`, [extension(name, kind)])
  const { ask, routeOf } = await serving(t, backends, [
    httpRoute('a', [
      to('v2'),
      ...['staff', 'absent', 'empty', 'jwt', 'off'].map((name) => guarded(name)),
      guarded('snippet', 'SnippetsFilter'),
    ]),
    secret('users', { auth: `\uFEFFreader:${hashed}\r\n# a comment\r\n\r\nwriter:${hashed}` }),
    secret('nobody', { users: `reader:${hashed}` }),
    ...[basicAuth('staff', 'users'), basicAuth('empty', 'nobody'), basicAuth('off', 'users', 'off')],
    { ...basicAuth('jwt'), spec: { type: 'JWT', jwt: {} } },
  ])
  await expectAnswers(t, ask, [
    ['/staff', 401],
    ['/staff', 401, { auth: 'reader:wrong' }],
    ['/staff', 'v1', { auth: 'reader:sesame' }],
    ['/staff', 'v1', { auth: 'writer:sesame' }],
    ...['absent', 'empty', 'jwt', 'off', 'snippet'].map((name) => [`/${name}`, 500, { auth: 'reader:sesame' }]),
    ['/', 'v2'],
  ])
  t.equal((await ask('/staff')).headers['www-authenticate'], 'Basic realm="Staff"')
  const reasons = [
    /only AuthenticationFilter/,
    /does not exist/,
    /no line of the form/,
    /only Basic/,
    /cannot be "off"/,
  ]
  t.fits(
    routeOf('a').unresolved,
    reasons.map((message) => ({ message })),
  )
})

t.test('a route that a WAFPolicy or a SnippetsPolicy targets answers 500', async (t) => {
  for (const kind of ['WAFPolicy', 'SnippetsPolicy']) {
    const { ask, refusalOf, problemOf } = await serving(t, backends, [
      ...routes,
      httpRoute('all', [to('v3')]),
      policy(kind, 'guard', 'HTTPRoute/a', {}),
    ])
    await expectAnswers(t, ask, [
      ['/a', 500],
      ['/b', 'v1'],
    ])
    t.fits(
      [refusalOf('a').message, problemOf('guard').message],
      [containing(`${kind} default/guard`), containing('not supported')],
    )
  }
})
