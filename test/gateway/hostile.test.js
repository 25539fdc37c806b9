import fc from 'fast-check'
import { secretData } from '../../lib/kube/objects.ts'
import t, { containing } from '../support/tap.js'
import { filter, HTTP, httpRoute, https, keyPair, to } from './manifests.js'
import { serve, startBackends } from './standalone.js'

const SEED = Number(process.env.SEED ?? 20_260_101)
const ROUTES = Number(process.env.HOSTILE_ROUTES ?? 900)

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
  hostname: (at, text) => ({
    rule: to('v1', at, [filter('URLRewrite', { hostname: text })]),
    hostnames: [text],
    check: async (ask) => [await answers(ask, [at, { host: text }], [at]), ['v1', 404]],
  }),
}

t.test(`hostile text is served literally, or fails its route alone (seed ${SEED})`, async (t) => {
  const places = Object.keys(PLACES)
  const texts = [...['default', 'a'].flatMap((text) => places.map(() => text)), ...sample(hostile, ROUTES)]
  const cases = texts.map((text, i) => {
    const place = places[i % places.length]
    return { name: `r${i}`, place, text, ...PLACES[place](`/r${i}`, text) }
  })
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
    const takesAnyText = place !== 'header name' && place !== 'hostname'
    t.ok(served > (takesAnyText ? 2 * refused : 0), `${place}: ${served} served, ${refused} refused`)
  }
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
