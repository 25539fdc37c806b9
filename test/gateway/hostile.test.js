import fc from 'fast-check'
import { RE2JS } from 're2js'
import { nginxProgram } from '../../infra/sandbox/nginx-program.ts'
import { secretData } from '../../lib/kube/objects.ts'
import { secret, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import {
  backendTls,
  basicAuth,
  extension,
  filter,
  HTTP,
  httpRoute,
  https,
  keyPair,
  listenerSet,
  policy,
  route,
  to,
} from './manifests.js'
import { serve, startBackends } from './standalone.js'

const SEED = Number(process.env.SEED ?? 20_260_101)
const ROUTES = Number(process.env.HOSTILE_ROUTES ?? 1200)

const backends = await startBackends(t)
const sample = (arbitrary, numRuns) => fc.sample(arbitrary, { seed: SEED, numRuns })

const PIECES = [
  ...'"\'\\;{}#$~*+?()[]|^.&=%:,` aZ0é',
  ...['$host', '${uri}', '$1', '${dollar}', '\\n', '\\"', '\\z', '.*', '(?i)', '\\E', '%0A', '%22', '%zz', '😀'],
  ...['"; return 200 "owned', "'; } server { listen 1;", 'include /etc/passwd;', 'default'],
]
const RARE = [
  '\n',
  '\r\n',
  '\0',
  '\t',
  '\x7f',
  '/',
  '//',
  '/../',
  '$'.repeat(500),
  'x'.repeat(3900),
  '"'.repeat(2100),
  'y'.repeat(4096),
]
const piece = fc.oneof(
  { arbitrary: fc.constantFrom(...PIECES), weight: 14 },
  { arbitrary: fc.constantFrom(...RARE), weight: 1 },
)
const hostile = fc.array(piece, { minLength: 1, maxLength: 5 }).map((pieces) => pieces.join(''))

// Node reads and writes header values as Latin-1, whatever their bytes mean.
const wire = (text) => Buffer.from(text).toString('latin1')
const bytesOf = (path) => wire(path).replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)))
const encoded = (path) => bytesOf(path).replace(/[^\w/]/g, (byte) => `%${Buffer.from(byte, 'latin1').toString('hex')}`)
const header = (name, value) => [{ name, value }]
const answers = async (ask, ...requests) =>
  (await Promise.all(requests.map((request) => ask(...request)))).map(({ answer }) => answer)

/** For each place that takes a tenant's text: the route that puts it there, and what nginx did beside what it should do. */
const PLACES = {
  path: (at, text) => ({
    rule: to('v1', { path: { type: 'Exact', value: `${at}/x${text}` } }),
    check: async (ask) => [
      await answers(ask, [encoded(`${at}/x${text}`)], [`${encoded(`${at}/x${text}`)}x`], [`${at}/x`]),
      ['v1', 404, 404],
    ],
  }),
  'header value to match': (at, text) => ({
    rule: to('v1', { path: { value: at }, headers: header('X-Key', `<${text}>`) }),
    check: async (ask) => [
      await answers(
        ask,
        ...[`<${text}>`, `<${text}>>`, '<>'].map((value) => [at, { headers: { 'x-key': wire(value) } }]),
      ),
      ['v1', 404, 404],
    ],
  }),
  'header name': (at, text) => ({
    rule: to('v1', { path: { value: at }, headers: header(text, 'on') }, [
      filter('RequestHeaderModifier', { add: header(text, 'too') }),
    ]),
    check: async (ask) => [(await ask(at, { headers: { [text]: 'on' } })).seen?.headers[text.toLowerCase()], 'on,too'],
  }),
  query: (at, text) => ({
    rule: to('v1', { path: { value: at }, queryParams: header(text, text) }),
    check: async (ask) => {
      const query = `${at}?${new URLSearchParams([[text, text]])}`
      return [await answers(ask, [query], [`${query}x`]), ['v1', 404]]
    },
  }),
  'header value to send': (at, text) => ({
    rule: to('v1', at, [
      filter('RequestHeaderModifier', { set: header('X-Set', `<${text}>`), add: header('X-Add', `<${text}>`) }),
      filter('ResponseHeaderModifier', { set: header('X-Set', `<${text.slice(0, 999).toWellFormed()}>`) }),
    ]),
    check: async (ask) => {
      const { seen, headers } = await ask(at)
      return [
        [seen?.headers['x-set'], seen?.headers['x-add'], headers['x-set']],
        [text, text, text.slice(0, 999).toWellFormed()].map((value) => wire(`<${value}>`)),
      ]
    },
  }),
  'rewritten path': (at, text) => ({
    rule: to('v1', at, [
      filter('URLRewrite', { path: { type: 'ReplacePrefixMatch', replacePrefixMatch: `x${text}x` } }),
    ]),
    check: async (ask) => [bytesOf((await ask(`${at}/rest`)).seen?.path ?? ''), bytesOf(`/x${text}x/rest`)],
  }),
  'redirect path': (at, text) => ({
    rule: to(undefined, at, [
      filter('RequestRedirect', { path: { type: 'ReplaceFullPath', replaceFullPath: `/${text}` } }),
    ]),
    check: async (ask) => [bytesOf((await ask(at)).headers.location ?? ''), bytesOf(`http://example.com/${text}`)],
  }),
  'regular expression': (at, text) => ({
    rule: to('v1', {
      path: { value: at },
      headers: [{ type: 'RegularExpression', name: 'X-Key', value: `^${RE2JS.quote(`<${text}>`)}$` }],
    }),
    check: async (ask) => [
      await answers(ask, ...[`<${text}>`, `<${text}>>`].map((value) => [at, { headers: { 'x-key': wire(value) } }])),
      ['v1', 404],
    ],
    // No header can hold one.
    unfit: /[\0\n\r\x7f]/.test(text),
  }),
  'CORS origin': (at, text) => ({
    rule: to('v1', at, [filter('CORS', { allowOrigins: [`https://${text}`] })]),
    check: async (ask) => {
      const allowed = async (origin) => (await ask(at, { headers: { origin } })).headers['access-control-allow-origin']
      return [
        [await allowed(`https://${text.replace('*', 'x')}`), await allowed('http://other.test')],
        [`https://${text.replace('*', 'x')}`, undefined],
      ]
    },
  }),
  'CORS names': (at, text) => ({
    rule: to('v1', at, [
      filter('CORS', {
        allowOrigins: ['*'],
        allowMethods: [`x${text}`],
        allowHeaders: [`x${text}`],
        exposeHeaders: [`x${text}`],
      }),
    ]),
    check: async (ask) => {
      const { headers } = await ask(at, {
        method: 'OPTIONS',
        headers: { origin: 'https://a.test', 'access-control-request-method': 'PUT' },
      })
      return [
        ['allow-methods', 'allow-headers', 'expose-headers'].map((name) => headers[`access-control-${name}`]),
        Array(3).fill(`x${text}`),
      ]
    },
  }),
  hostname: (at, text) => ({
    rule: to('v1', at, [filter('URLRewrite', { hostname: text })]),
    hostnames: [text],
    check: async (ask) => [await answers(ask, [at, { host: text }], [at]), ['v1', 404]],
  }),
}

t.test(`hostile text is served literally, or fails its route alone (seed ${SEED})`, async (t) => {
  const places = Object.keys(PLACES)
  const texts = [...['default', 'a'].flatMap((text) => places.map(() => text)), ...sample(hostile, ROUTES)]
  const all = texts.map((text, i) => {
    const place = places[i % places.length]
    return { name: `r${i}`, place, text, ...PLACES[place](`/r${i}`, text) }
  })
  const cases = all.filter(({ unfit }) => !unfit)
  const routes = cases.map(({ name, rule, hostnames }) => httpRoute(name, [rule], { hostnames }))
  const { nginx, ask, refusalOf } = await serve(backends, [...routes, httpRoute('bystander', [to('v2', '/bystander')])])
  t.teardown(() => nginx.stop())

  const counts = Object.fromEntries(places.map((place) => [place, { served: 0, refused: 0 }]))
  for (const { name, place, text, check } of cases) {
    const refusal = refusalOf(name)
    counts[place][refusal ? 'refused' : 'served']++
    const [found, expected] = refusal
      ? [
          [refusal.reason, (await ask(`/${name}`)).answer],
          ['UnsupportedValue', refusal.message.includes('.filters:') ? 500 : 404],
        ]
      : await check(ask)
    if (JSON.stringify(found) !== JSON.stringify(expected))
      t.strictSame(found, expected, `${place}: ${JSON.stringify(text).slice(0, 200)}`)
  }
  t.equal((await ask('/bystander')).answer, 'v2')
  t.strictSame([...nginx.ports.keys()].sort(), [80, 8081])
  for (const [place, { served, refused }] of Object.entries(counts)) {
    const takesAnyText = !/name|origin/.test(place)
    t.ok(served > (takesAnyText ? 2 * refused : 0), `${place}: ${served} served, ${refused} refused`)
  }
})

/** Each string in a value replaced, one at a time. */
function* withEachString(value, text) {
  if (typeof value === 'string') yield text
  if (typeof value !== 'object') return
  for (const [key, inner] of Object.entries(value))
    for (const changed of withEachString(inner, text))
      yield Array.isArray(value) ? value.with(Number(key), changed) : { ...value, [key]: changed }
}

/** For each kind, objects that use all of its text fields. The first is the one to spoil, and `n` keeps the rest apart. */
const KINDS = (n) => {
  const [own, plain] = [httpRoute(`r${n}`, [to(`s${n}`, `/r${n}`)]), service(`s${n}`, { clusterIP: '127.0.1.1' })]
  const onRoute = (kind, spec) => [policy(kind, `p${n}`, `HTTPRoute/r${n}`, spec), own, plain]
  const backendRefs = [{ name: 'v1', port: 80 }]
  const mirror = filter('RequestMirror', { backendRef: { name: 'v1', port: 80 } })
  const regex = { type: 'RegularExpression', name: 'q', value: 'a' }
  const method = (type) => ({ method: { type, service: `s${n}`, method: 'm' }, headers: [regex] })
  const here = { hostnames: [`h${n}.test`] }
  return [
    [
      httpRoute(
        `r${n}`,
        [
          {
            ...to('v1', { path: { type: 'RegularExpression', value: '/a' }, queryParams: [regex] }, [mirror]),
            timeouts: { request: '1s', backendRequest: '1s' },
          },
        ],
        here,
      ),
    ],
    [
      route(
        'GRPCRoute',
        `r${n}`,
        [{ matches: [method('Exact'), method('RegularExpression'), { method: { method: 'm' } }], backendRefs }],
        here,
      ),
    ],
    [route('TLSRoute', `r${n}`, [{ backendRefs }], here)],
    [route('TCPRoute', `r${n}`, [{ backendRefs }])],
    [listenerSet(`l${n}`, [{ ...HTTP, hostname: `h${n}.test` }])],
    [
      backendTls(
        `p${n}`,
        { name: `s${n}` },
        {
          hostname: 'a.test',
          wellKnownCACertificates: 'System',
          subjectAltNames: [{ type: 'Hostname', hostname: 'a.test' }],
        },
      ),
      own,
      plain,
    ],
    onRoute('ClientSettingsPolicy', {
      body: { maxSize: '1m', timeout: '1s' },
      keepAlive: { time: '1s', minTimeout: '1s', timeout: { server: '1s', header: '1s' } },
    }),
    onRoute('ProxySettingsPolicy', {
      buffering: { bufferSize: '4k', buffers: { number: 8, size: '4k' }, busyBuffersSize: '8k' },
      timeout: { connect: '1s', read: '1s', send: '1s' },
    }),
    onRoute('RateLimitPolicy', {
      rateLimit: { logLevel: 'warn', local: { rules: [{ key: '$host', rate: '1r/s', zoneSize: '32k' }] } },
    }),
    [
      policy('UpstreamSettingsPolicy', `p${n}`, `Service/s${n}`, {
        zoneSize: '1k',
        loadBalancingMethod: 'hash',
        hashMethodKey: '$host',
        keepAlive: { time: '1s', timeout: '1s' },
      }),
      own,
      plain,
      {
        kind: 'EndpointSlice',
        metadata: { name: `s${n}` },
        ports: [{ name: 'http', port: 80 }],
        endpoints: [{ addresses: ['127.0.1.1'] }],
      },
    ],
    [basicAuth(`f${n}`, 'users'), httpRoute(`r${n}`, [to('v1', `/r${n}`, [extension(`f${n}`)])])],
  ]
}

t.test(`hostile text in any field of any kind leaves nginx and its other routes alone (seed ${SEED})`, async (t) => {
  const texts = ['', '0', '9999g', '1ms', 'off', '$undefined', '"; return 200 "owned', ...sample(hostile, 8)]
  const fields = KINDS(0).flatMap(([{ spec }], kind) =>
    [...withEachString(spec, '')].map((_, field) => ({ kind, field })),
  )
  const tls = (await nginxProgram()).routesTls
    ? [{ name: 'tls', port: 443, protocol: 'TLS', tls: { mode: 'Passthrough' } }]
    : []
  for (const text of texts) {
    const objects = fields.flatMap(({ kind, field }, n) => {
      const [first, ...others] = KINDS(n)[kind]
      return [{ ...first, spec: [...withEachString(first.spec, text)][field] }, ...others]
    })
    const { nginx, ask } = await serve(
      backends,
      [
        ...objects,
        secret('users', { auth: 'a:{PLAIN}b' }),
        httpRoute('bystander', [to('v2', '/bystander')], { hostnames: ['example.com'] }),
      ],
      {
        listeners: [HTTP, ...tls, { name: 'tcp', port: 53, protocol: 'TCP' }],
        spec: { allowedListeners: { namespaces: { from: 'Same' } } },
        settings: { headerVariables: true },
      },
    )
    const found = [(await ask('/bystander')).answer, nginx.ports.size]
    await nginx.stop()
    t.strictSame(found, ['v2', 3 + tls.length], `${JSON.stringify(text).slice(0, 60)} in ${fields.length} fields`)
  }
})

t.test(`a realm, a rate limit's key and a header beside variables stay text (seed ${SEED})`, async (t) => {
  const texts = sample(hostile, 60).filter((text) => !text.includes('$host'))
  const objects = texts.flatMap((text, i) => [
    httpRoute(`auth${i}`, [to('v1', `/auth${i}`, [extension(`f${i}`)])]),
    basicAuth(`f${i}`, 'users', `<${text}>`),
    httpRoute(`key${i}`, [
      to('v1', `/key${i}`, [filter('RequestHeaderModifier', { set: header('X-Set', `<${text}>$scheme`) })]),
    ]),
    policy('RateLimitPolicy', `p${i}`, `HTTPRoute/key${i}`, {
      rateLimit: { local: { rules: [{ key: `<${text}>`, rate: '1r/m', zoneSize: '64k' }] } },
    }),
  ])
  const { nginx, ask, refusalOf, problemOf } = await serve(
    backends,
    [...objects, secret('users', { auth: 'a:{PLAIN}b' })],
    { settings: { headerVariables: true } },
  )
  t.teardown(() => nginx.stop())
  const [found, expected] = [[], []]
  for (const [i, text] of texts.entries()) {
    const [challenge, first, second] = [await ask(`/auth${i}`), await ask(`/key${i}`), await ask(`/key${i}`)]
    found.push([
      challenge.headers['www-authenticate'] ?? challenge.answer,
      first.seen?.headers['x-set'] ?? first.answer,
      second.answer,
    ])
    const realm = problemOf(`f${i}`) ? 500 : wire(`Basic realm="<${text.replace(/["\\]/g, '\\$&')}>"`)
    expected.push(
      refusalOf(`key${i}`) ? [realm, 500, 500] : [realm, wire(`<${text}>http`), problemOf(`p${i}`) ? 'v1' : 503],
    )
  }
  t.strictSame(found, expected)
  t.ok(found.filter(([realm, , limited]) => realm !== 500 && limited === 503).length > texts.length / 3)
})

t.test('the longest values that the Gateway API allows do not stop nginx', async (t) => {
  const deepest = '/a'.repeat(512)
  const longNames = Array.from({ length: 16 }, (_, i) => ({ name: `${i}`.padEnd(256, 'n'), value: 'v' }))
  const changes = { set: longNames, add: longNames, remove: longNames.map(({ name }) => name) }
  const { nginx, ask, refusalOf } = await serve(backends, [
    httpRoute('deep', [
      to('v1', deepest, [filter('URLRewrite', { path: { type: 'ReplacePrefixMatch', replacePrefixMatch: '/b' } })]),
    ]),
    httpRoute('changed', [
      to('v2', '/changed', [filter('RequestHeaderModifier', changes), filter('ResponseHeaderModifier', changes)]),
    ]),
    httpRoute('matched', [to('v3', { headers: longNames })]),
  ])
  t.teardown(() => nginx.stop())
  t.equal((await ask(`${deepest}/c`)).seen?.path, '/b/c')
  t.equal((await ask('/changed')).answer, 'v2')
  t.fits(refusalOf('matched').message, containing('matches[0]: it is too long for nginx'))
})

t.test(`a damaged certificate is loaded, or fails its listener alone (seed ${SEED})`, async (t) => {
  const [good, other] = await Promise.all(['good', 'other'].map(keyPair))
  const pem = (label, body) => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`
  const extra = fc.oneof(
    hostile,
    fc.constantFrom(
      other.cert,
      other.key,
      pem('CERTIFICATE', 'AAAA'),
      pem('X509 CRL', '!'),
      '-----BEGIN CERTIFICATE-----\n',
    ),
  )
  const damaged = (text) =>
    fc.oneof(
      fc.constantFrom(text, text, text.replaceAll('\n', '\r\n'), other.cert, other.key, ''),
      extra.map((more) => text + more),
      extra.map((more) => `${more}\n${text}`),
      fc.tuple(fc.nat(text.length), hostile).map(([at, more]) => text.slice(0, at) + more + text.slice(at + 1)),
    )
  const pairs = [good, ...sample(fc.record({ cert: damaged(good.cert), key: damaged(good.key) }), 60)]
  const { nginx, ask, listeners } = await serve(backends, [httpRoute('all', [to('v1')])], {
    listeners: [...pairs.map((_, i) => https(`l${i}`, `s${i}`, { hostname: `h${i}.test` })), HTTP],
    secrets: pairs.map(({ cert, key }, i) => ({
      kind: 'Secret',
      metadata: { name: `s${i}` },
      data: secretData({ 'tls.crt': cert, 'tls.key': key }),
    })),
  })
  t.teardown(() => nginx.stop())

  const outcomes = []
  for (const { hostname, unresolved } of listeners.slice(0, -1)) {
    const reply = await ask('/', { sni: hostname, host: hostname }).catch(() => ({ answer: 'no handshake' }))
    outcomes.push(`${unresolved?.reason ?? 'valid'}: ${reply.answer}`)
    t.notMatch(unresolved?.message ?? '', /[A-Za-z0-9+/]{40}/, 'the message quotes no key')
  }
  t.strictSame([...new Set(outcomes)].sort(), ['InvalidCertificateRef: no handshake', 'valid: v1'])
  t.equal((await ask('/')).answer, 'v1')
})
