import { once } from 'node:events'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { secretData } from '../../lib/kube/objects.ts'
import t, { containing } from '../support/tap.js'
import { expectAnswers, tally } from './client.js'
import { filter, HTTP, httpRoute, https, keyPair, to } from './manifests.js'
import { serve, startBackends } from './standalone.js'

const backends = await startBackends(t)

async function serving(t, routes, options) {
  const served = await serve(backends, routes, options)
  t.teardown(() => served.nginx.stop())
  return served
}

const exact = (value) => ({ path: { type: 'Exact', value } })
const pairs = (values) => Object.entries(values).map(([name, value]) => ({ name, value }))
const on = (host) => ({ host })
const prefixTo = (replacePrefixMatch) => ({ type: 'ReplacePrefixMatch', replacePrefixMatch })
const pathTo = (replaceFullPath) => ({ type: 'ReplaceFullPath', replaceFullPath })

t.test('paths: exact first, then the longest prefix, by whole segments', async (t) => {
  const rules = [
    to('v1', '/match/'),
    to('v2', '/match/prefix'),
    to('v3', '/match/prefix/one'),
    to('v3', exact('/match')),
  ]
  const { ask } = await serving(t, [httpRoute('a', [...rules, to('v2', exact('/caf%C3%A9'))])])
  await expectAnswers(t, ask, [
    ['/match', 'v3'],
    ['/match/', 'v1'],
    ['/match/prefixed', 'v1'],
    ['/match/prefix', 'v2'],
    ['/match/prefix/one/any', 'v3'],
    ['/caf%c3%a9', 'v2'],
    ['/caf%c3%a9%0A', 404],
    ['/MATCH', 404],
    ['/matches', 404],
    ['/500', 404],
  ])
})

t.test('precedence: path, method, headers, query, age, then rule order', async (t) => {
  const [headers, queryParams] = [pairs({ version: 'one' }), pairs({ animal: 'whale' })]
  const { ask } = await serving(t, [
    httpRoute('old', [
      to('v1', { queryParams }),
      to('v2', { headers }),
      to('v3', { method: 'PATCH' }),
      to('v1', '/path'),
      to('v2', '/path'),
    ]),
    httpRoute('a-younger', [to('v3', '/path'), to('v2', { path: { value: '/path/deep' }, method: 'PUT' })]),
  ])
  await expectAnswers(t, ask, [
    ['/?animal=whale', 'v1'],
    ['/?animal=whale', 'v2', { headers: { Version: 'one' } }],
    ['/?animal=whale', 'v3', { headers: { version: 'one' }, method: 'PATCH' }],
    ['/path', 'v1', { method: 'PATCH' }],
    ['/path/deep', 'v2', { method: 'PUT' }],
    ['/path/deep', 'v1'],
    ['/', 404, { headers: { version: 'ONE' } }],
    ['/%0Aversion:one%0A%0A/', 404],
    ['/x%0A%0A/path', 404],
  ])
})

t.test('query parameters: by exact name, decoded, the first of each', async (t) => {
  const rules = [{ animal: 'whale' }, { animal: 'dolphin', color: 'deep blue' }, { ANIMAL: 'a&b' }]
  const { ask } = await serving(t, [
    httpRoute(
      'a',
      rules.map((query, i) => to(`v${i + 1}`, { queryParams: pairs(query) })),
    ),
  ])
  await expectAnswers(t, ask, [
    ['/?x=1&animal=whale&y=2', 'v1'],
    ['/?%61nimal=wh%61le', 'v1'],
    ['/?color=deep+blue&animal=dolphin', 'v2'],
    ['/?animal=dolphin&color=deep%20blue', 'v2'],
    ['/?ANIMAL=a%26b', 'v3'],
    ['/?ANIMAL=a&b', 404],
    ['/?animal=dolphin', 404],
    ['/?animal=whaledolphin', 404],
    ['/?animal=dog&animal=whale', 404],
    ['/?xanimal=whale', 404],
    ['/?Animal=whale', 404],
  ])
})

t.test('hostnames: the narrowest first, then the wider ones', async (t) => {
  const longest = ['a', 'b', 'c', 'd']
    .map((letter) => letter.repeat(63))
    .join('.')
    .slice(0, 253)
  const listeners = [HTTP, { ...HTTP, name: 'long', port: 81, hostname: longest }]
  const { ask } = await serving(
    t,
    [
      httpRoute('any', [to('v1', '/any'), to('v1', '/shared/longer')]),
      httpRoute('wild', [to('v2', '/wild'), to('v2', '/shared')], { hostnames: ['*.example.com'] }),
      httpRoute('one', [to('v3', '/shared')], { hostnames: ['a.b.example.com', longest, 'default', 'include'] }),
    ],
    { listeners },
  )
  await expectAnswers(t, ask, [
    ['/shared/longer', 'v3', on('A.b.example.com:8000')],
    ['/wild', 'v2', on('a.b.example.com')],
    ['/any', 'v1', on('a.b.example.com')],
    ['/shared', 'v2', on('x.y.example.com')],
    ['/wild', 404, on('example.com')],
    ['/shared', 404, on('example.org')],
    ['/shared', 'v3', on(longest)],
    ['/shared', 'v3', { host: longest, port: 81 }],
    ['/shared', 'v3', on('default')],
  ])
})

t.test(
  'a route has on a listener only the hostnames that both name, and the narrowest listener alone answers',
  async (t) => {
    const named = { exact: 'very.specific.com', wild: '*.wildcard.io', narrow: '*.foo.wildcard.io' }
    const listeners = Object.entries(named).map(([name, hostname]) => ({ ...HTTP, name, hostname }))
    const under = (sectionName, hostnames) => ({ parentRefs: [{ name: 'edge', sectionName }], hostnames })
    const { ask, refusalOf } = await serving(
      t,
      [
        httpRoute('wider', [to('v1')], under('exact', ['non.matching.com', '*.specific.com'])),
        httpRoute('narrower', [to('v2')], under('wild', ['wildcard.io', 'a.wildcard.io', 'a.foo.wildcard.io'])),
        httpRoute('none', [to('v3')], under(undefined, ['specific.but.wrong.com', 'wildcard.io'])),
        httpRoute('section', [to('v3')], under('absent')),
        httpRoute('port', [to('v3')], { parentRefs: [{ name: 'edge', port: 81 }] }),
      ],
      { listeners },
    )
    await expectAnswers(t, ask, [
      ['/', 'v1', on('very.specific.com')],
      ['/', 404, on('foo.specific.com')],
      ['/', 404, on('non.matching.com')],
      ['/', 'v2', on('a.wildcard.io')],
      ['/', 404, on('wildcard.io')],
      ['/', 404, on('a.foo.wildcard.io')],
    ])
    t.strictSame(
      ['none', 'section', 'port'].map((name) => refusalOf(name).reason),
      ['NoMatchingListenerHostname', 'NoMatchingParent', 'NoMatchingParent'],
    )
  },
)

t.test('rewrites keep the query and the encoding of the rest', async (t) => {
  const rewriting = (path, urlRewrite) => to('v1', path, [filter('URLRewrite', urlRewrite)])
  const { ask } = await serving(t, [
    httpRoute('a', [
      rewriting('/prefix/one', { path: prefixTo('/one/') }),
      rewriting('/strip/', { path: prefixTo('/') }),
      rewriting('/empty', { path: prefixTo('') }),
      rewriting('/full', { path: pathTo('/whole'), hostname: 'other.example.org' }),
      rewriting('/', { path: prefixTo('/root') }),
    ]),
  ])
  for (const [sent, expected] of [
    ['/prefix/one/two?q=%26', '/one/two?q=%26'],
    ['/prefix/one', '/one'],
    ['/prefix/one/', '/one/'],
    ['/strip', '/'],
    ['/strip/', '/'],
    ['/strip?q', '/?q'],
    ['/%73trip/a%2Fb%20c', '/a%2Fb%20c'],
    ['//strip/x', '/x'],
    ['/empty/x', '/x'],
    ['/full/x?q=1', '/whole?q=1'],
    ['/other', '/root/other'],
    ['/strip/..a/b?/../', '/..a/b?/../'],
  ])
    t.equal((await ask(sent)).seen?.path, expected, `${sent} becomes ${expected}`)
  t.equal((await ask('/full')).seen.headers.host, 'other.example.org')
  await expectAnswers(t, ask, [
    ['/prefix/one/../one/x', 400],
    ['/prefix/one/%2e%2E/one', 400],
    ['/strip%2Fx', 400],
  ])
})

t.test('redirects take from the request and the listener what they do not say', async (t) => {
  const cases = [
    [{}, 'http://example.com', 'http://example.com:8080', 'https://example.com'],
    [{ scheme: 'https' }, 'https://example.com', 'https://example.com', 'https://example.com'],
    [{ scheme: 'http', port: 443, statusCode: 308 }, ...Array(3).fill('http://example.com:443')],
    [
      { port: 80, hostname: 'example.org', statusCode: 301 },
      'http://example.org',
      'http://example.org',
      'https://example.org:80',
    ],
    [{ port: 443, statusCode: 307 }, 'http://example.com:443', 'http://example.com:443', 'https://example.com'],
  ]
  const redirecting = (path, redirect) => to(undefined, path, [filter('RequestRedirect', redirect)])
  const rules = cases.map(([redirect], i) => redirecting(`/${i}`, redirect))
  const { cert, key } = await keyPair('example.com')
  const { ask } = await serving(
    t,
    [
      httpRoute('a', [
        ...rules,
        redirecting('/old', { path: prefixTo('/new') }),
        redirecting('/all', { path: pathTo('/one') }),
      ]),
    ],
    {
      listeners: [HTTP, { ...HTTP, name: 'high', port: 8080 }, https('https', 'tls')],
      secrets: [{ kind: 'Secret', metadata: { name: 'tls' }, data: secretData({ 'tls.crt': cert, 'tls.key': key }) }],
    },
  )
  for (const [i, [{ statusCode = 302 }, ...origins]] of cases.entries()) {
    const replies = await Promise.all([{}, { port: 8080 }, { sni: 'example.com' }].map((way) => ask(`/${i}?q`, way)))
    t.strictSame(
      replies.map(({ answer, headers }) => [answer, headers.location]),
      origins.map((origin) => [statusCode, `${origin}/${i}?q`]),
    )
  }
  t.equal((await ask('/old/x%0D%0A?q')).headers.location, 'http://example.com/new/x%0D%0A?q')
  t.equal((await ask('/all/x')).headers.location, 'http://example.com/one')
  t.equal((await ask('/0', { sni: '' })).answer, 302, 'a client that names no server is not misdirected')
})

t.test('response headers are set, added and removed', async (t) => {
  const changes = { set: pairs({ 'X-Set': 'new' }), add: pairs({ 'X-Add': 'more' }), remove: ['x-gone'] }
  const { ask } = await serving(t, [httpRoute('a', [to('v1', '/', [filter('ResponseHeaderModifier', changes)])])])
  const { headers } = await ask('/', {
    headers: { 'x-echo-set-header': 'x-set: old,X-Add: first,X-Gone: 1,X-Kept: 1' },
  })
  t.strictSame(
    ['x-set', 'x-add', 'x-gone', 'x-kept'].map((name) => headers[name]),
    ['new', 'first, more', undefined, '1'],
  )
  t.fits((await ask('/')).headers, { 'x-set': 'new', 'x-add': 'more' })
  t.equal((await ask('/', { headers: { 'x-echo-set-header': 'X-Accel-Redirect: /404' } })).answer, 'v1')
})

t.test("an invalid backend's share gets 500, and each backend its own filters", async (t) => {
  const marked = (name) => ({
    name,
    port: 80,
    filters: [filter('RequestHeaderModifier', { add: pairs({ Via: name }) })],
  })
  const rule = {
    filters: [filter('RequestHeaderModifier', { set: pairs({ Via: 'rule' }) })],
    backendRefs: [marked('v1'), marked('v2')],
  }
  const backendRefs = [
    { name: 'v1', port: 80, weight: 1_000_000 },
    { name: 'absent', port: 80, weight: 1_000_000 },
    { name: 'v2', port: 80 },
  ]
  const { ask } = await serving(t, [httpRoute('a', [rule, { ...to('v1', '/half'), backendRefs }])])
  const counts = await tally(400, () => ask('/half'))
  t.ok(counts.v1 > 130 && counts[500] > 130, JSON.stringify(counts))
  const marks = await tally(60, async () => {
    const { seen } = await ask('/')
    return { answer: `${seen.service} ${seen.headers.via}` }
  })
  t.strictSame(Object.keys(marks).sort(), ['v1 rule,v1', 'v2 rule,v2'])
})

t.test('a thousand routes load, fit a ConfigMap, and grow the configuration in proportion', async (t) => {
  const routes = (count) =>
    Array.from({ length: count }, (_, i) =>
      i % 2
        ? httpRoute(`r${i}`, [to('v1', `/p${i}`, [filter('URLRewrite', { path: prefixTo(`/${i}`) })])], {
            hostnames: [`h${i}.example.com`],
          })
        : httpRoute(`r${i}`, [to('v2', { headers: pairs({ [`x-tenant-${i}`]: 'yes' }) })]),
    )
  const [small, large] = [await serving(t, routes(100)), await serving(t, routes(1000))]
  t.ok(large.config.length < 10 * small.config.length && large.config.length < 2 ** 20, `${large.config.length} bytes`)
  await expectAnswers(t, large.ask, [
    ['/p999', 'v1', on('h999.example.com')],
    ['/', 'v2', { host: 'h999.example.com', headers: { 'x-tenant-998': 'yes' } }],
    ['/p997', 404, on('h999.example.com')],
  ])
  t.notMatch(large.nginx.log(), /\[(warn|error)\]/)
})

t.test("a NginxProxy's settings reach nginx", async (t) => {
  const routes = [httpRoute('a', [to('v1')])]
  const trustedAddresses = [{ value: '127.0.0.0/8' }]
  const usual = await serving(t, routes)
  t.equal((await usual.ask('/')).headers.server, 'nginx')
  await expectAnswers(t, usual.ask, [
    ['/readyz', 200, { port: 8081 }],
    ['/', 404, { port: 8081 }],
  ])

  const behind = await serving(t, routes, {
    proxy: { serverTokens: 'on', rewriteClientIP: { mode: 'XForwardedFor', trustedAddresses } },
  })
  const { seen, headers } = await behind.ask('/', { headers: { 'x-forwarded-for': '192.0.2.7' } })
  t.fits([seen.headers['x-real-ip'], headers.server], ['192.0.2.7', /^nginx\/\d/])

  const proxied = await serving(t, routes, { proxy: { rewriteClientIP: { mode: 'ProxyProtocol', trustedAddresses } } })
  const socket = connect(proxied.door(80))
  await once(socket, 'connect')
  socket.write('PROXY TCP4 192.0.2.9 192.0.2.1 1234 80\r\nGET / HTTP/1.0\r\nHost: example.com\r\n\r\n')
  t.fits(await text(socket), containing('"x-real-ip": "192.0.2.9"'))
})
