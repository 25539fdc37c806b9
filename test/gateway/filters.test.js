// What a rule can ask for beyond routing: timeouts, retries, CORS and mirrors.
import { until } from '../../infra/sandbox/processes.ts'
import t, { containing } from '../support/tap.js'
import { expectAnswers } from './client.js'
import { filter, httpRoute, to } from './manifests.js'
import { serving, startBackends } from './standalone.js'

const backends = await startBackends(t)

t.test('a timeout ends a silent request, and a bad one is reported', async (t) => {
  const limited = (path, timeouts) => ({ ...to('v1', path), timeouts })
  const { ask, routeOf, config } = await serving(t, backends, [
    httpRoute('a', [
      limited('/request', { request: '100ms' }),
      limited('/backend', { request: '1h', backendRequest: '100ms' }),
      limited('/none', { request: '0s' }),
      limited('/long', { request: '1h30m' }),
      limited('/bad', { request: '60' }),
    ]),
  ])
  await expectAnswers(t, ask, [
    ['/request?delay=30s', 504],
    ['/backend?delay=30s', 504],
    ['/none?delay=200ms', 'v1'],
    ['/bad', 'v1'],
  ])
  t.fits(config, containing('proxy_read_timeout 5400000ms;'))
  t.fits(routeOf('a').ignored, [{ message: containing('spec.rules[4].timeouts.request (not a duration') }])
})

t.test('a request is tried again, with its body, as often as the rule says', async (t) => {
  const { ask, routeOf } = await serving(t, backends, [
    httpRoute('a', [
      {
        ...to('v1', '/retried'),
        retry: { codes: [503, 418], attempts: 2, backoff: '1s' },
        timeouts: { backendRequest: '500ms' },
      },
      to('v1', '/once'),
    ]),
  ])
  let id = 0
  const failing = (path, times, how = '&responseCode=503') => `${path}?uuid=${id++}&succeedAfter=${times}${how}`
  await expectAnswers(t, ask, [
    [failing('/retried', 2), 'v1'],
    [failing('/retried', 3), 503],
    [failing('/retried', 1, '&responseCode=500'), 500],
    [failing('/retried', 2, ''), 'v1'],
    [failing('/retried', 1, '&responseCode=500&delayRetry=30s'), 'v1'],
    [failing('/retried', 1), 503, { method: 'POST' }],
    [failing('/once', 1), 503],
  ])
  t.equal((await ask(failing('/retried', 2), { method: 'PUT', body: 'x'.repeat(100_000) })).seen.bytes, 100_000)
  t.fits(routeOf('a').ignored, [{ message: /retry.backoff/ }, { message: /retry.codes\[1\] \(418\)/ }])
})

t.test('CORS answers preflights, and alone decides who may read a response', async (t) => {
  const cors = filter('CORS', {
    allowOrigins: ['https://shop.example.com', 'https://*.partner.test', 'http://localhost:3000'],
    ...{ allowMethods: ['PUT'], allowHeaders: ['*'], exposeHeaders: ['X-Total'], allowCredentials: true },
  })
  const marked = filter('ResponseHeaderModifier', { set: [{ name: 'X-Mark', value: 'on' }] })
  const { ask } = await serving(t, backends, [httpRoute('a', [to('v1', '/', [cors, marked])])])
  const from = async (origin, more, method) => {
    const { answer, headers } = await ask('/', { method, headers: { origin, ...more } })
    const names = Object.keys(headers).filter((name) => /^(access-control|x-mark|vary)/.test(name))
    return [answer, Object.fromEntries(names.map((name) => [name.replace('access-control-', ''), headers[name]]))]
  }
  const always = { 'x-mark': 'on', vary: 'Origin' }
  const allowed = (origin) => ({
    ...always,
    'allow-origin': origin,
    'allow-credentials': 'true',
    'expose-headers': 'X-Total',
  })
  for (const origin of ['https://shop.example.com', 'https://a.b.partner.test', 'http://localhost:3000'])
    t.strictSame(await from(origin), ['v1', allowed(origin)])
  const generous = { 'x-echo-set-header': 'Access-Control-Allow-Origin: *' }
  for (const origin of [
    'https://shop.example.com.evil.test',
    'https://shopxexample.com',
    'http://shop.example.com',
    'https://partner.test',
    'http://localhost',
  ])
    t.strictSame(await from(origin, generous), ['v1', always], origin)

  const asking = { 'access-control-request-method': 'PUT', 'access-control-request-headers': 'x-a' }
  t.strictSame(await from('https://shop.example.com', asking, 'OPTIONS'), [
    204,
    { ...allowed('https://shop.example.com'), 'allow-methods': 'PUT', 'allow-headers': 'x-a', 'max-age': '5' },
  ])
  t.strictSame(await from('https://evil.test', asking, 'OPTIONS'), [204, always])
  t.equal((await from('https://shop.example.com', {}, 'OPTIONS'))[0], 'v1', 'any other OPTIONS is for the backend')
})

t.test('a mirror gets its share of the requests, and a broken one harms none', async (t) => {
  const seen = { all: [], some: [] }
  for (const name of Object.keys(seen)) await backends.add(name, { log: (line) => seen[name].push(line) })
  const mirror = (name, share) => filter('RequestMirror', { backendRef: { name, port: 80 }, ...share })
  const { ask, routeOf } = await serving(t, backends, [
    httpRoute('a', [
      to('v1', '/', [mirror('some', { fraction: { numerator: 1, denominator: 4 } }), mirror('absent'), mirror('all')]),
    ]),
  ])
  const answers = new Set()
  for (let i = 0; i < 200; i++) answers.add((await ask(`/a%20b?n=${i}`, { method: 'POST', body: 'x' })).answer)
  await until('the copies', () => seen.all.length === 200)
  t.strictSame([...answers], ['v1'])
  t.fits(seen.all[0], containing('/a%20b?n=0 '))
  t.ok(seen.some.length > 15 && seen.some.length < 90, `${seen.some.length} of 200`)
  t.fits(routeOf('a').unresolved, [{ reason: 'BackendNotFound' }])
})

t.test('a header value has variables only from the list, and only with the setting', async (t) => {
  const value = '$remote_addr ${scheme}s $server_port $uri $hostname $ $request_body'
  const routes = [httpRoute('a', [to('v1', '/', [filter('RequestHeaderModifier', { set: [{ name: 'X-V', value }] })])])]
  const sent = async (settings) =>
    (await (await serving(t, backends, routes, { settings })).ask('/')).seen.headers['x-v']
  t.equal(await sent({}), value)
  t.equal(await sent({ headerVariables: true }), '127.0.0.1 https 80 $uri $hostname $ $request_body')
})

t.test('a cookie of 16 KB passes in both directions', async (t) => {
  const { ask } = await serving(t, backends, [httpRoute('a', [to('v1')])])
  const cookie = `session=${'x'.repeat(16 * 1024)}`
  const { seen, headers } = await ask('/', { headers: { cookie, 'x-echo-set-header': `Set-Cookie: ${cookie}` } })
  t.ok(seen?.headers.cookie === cookie && headers['set-cookie'][0] === cookie)
})
