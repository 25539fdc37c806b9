// Ingresses become endpoints with no cluster, and requests are followed through what was generated.
import fc from 'fast-check'
import { settingsSchema } from '../../lib/controllers/ngrok/settings.ts'
import { validateSource } from '../../lib/controllers/ngrok/translation/index.ts'
import { translateIngresses } from '../../lib/controllers/ngrok/translation/ingresses.ts'
import { sha256 } from '../../lib/support/hash.ts'
import { path, rule, service } from '../support/manifests.js'
import { readerOf, stored } from '../support/reader.js'
import t from '../support/tap.js'
import { requestTo } from './requests.js'
import { agent, annotated, balanced, DENY, LOGIN, policy, policyPath, rules, site } from './setup.js'

const HOST = 'shop.ngrok.app'
const { ingress: SETTINGS } = settingsSchema.parse({ apiKey: 'key', authtoken: 'token', ingress: {} })
const VERBOSE = { 'mapping-strategy': 'endpoints-verbose' }

const ingressClass = (name, controller, annotations) => ({
  ...{ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass' },
  ...{ metadata: { name, annotations }, spec: { controller } },
})
const CLASS = ingressClass('ngrok', 'ngrok.com/ingress-controller')
const SERVICES = ['web', 'api', 'docs'].map((name) => service(name))

const at = (name) => `http://${name}.default:80`
const exact = (value, name) => path(value, name, { pathType: 'Exact' })
const shop = (paths, annotations, spec) => site('shop', [rule(HOST, ...paths)], annotations, spec)

async function translate(...manifests) {
  const { endpoints, sources, hosts } = await translateIngresses(readerOf(...manifests, CLASS, ...SERVICES), SETTINGS)
  const online = endpoints.map(({ spec }) => {
    return { url: spec.url, upstream: spec.upstream?.url, policy: spec.trafficPolicy?.inline ?? {} }
  })
  return {
    endpoints,
    codes: [...new Set([...sources, ...hosts].flatMap(({ problems }) => problems.map(({ code }) => code)))],
    request: (where, host = HOST) => requestTo(online, `https://${host}`, where),
  }
}

/** Each row is `[objects, {path: outcome}, ...codes]`. */
function table(title, rows) {
  t.test(title, async (t) => {
    for (const [name, [objects, answers, ...expected]] of Object.entries(rows)) {
      const { request, codes } = await translate(...[objects].flat())
      const found = Object.fromEntries(Object.keys(answers).map((where) => [where, request(where)]))
      t.strictSame({ answers: found, codes }, { answers, codes: expected }, name)
    }
  })
}

for (const [strategy, annotations] of Object.entries({ endpoints: {}, 'endpoints-verbose': VERBOSE }))
  table(`paths with the strategy ${strategy}`, {
    'a prefix matches whole segments': [
      shop([path('/api', 'api')], annotations),
      { '/api': at('api'), '/api/': at('api'), '/api/v1': at('api'), '/apiary': '404', '/API': '404', '/x/api': '404' },
    ],
    "a prefix's final slash is ignored": [
      shop([path('/api/', 'api')], annotations),
      { '/api': at('api'), '/api/v1': at('api'), '/apiary': '404' },
    ],
    'Exact comes first, and then the longest': [
      shop([path('/'), path('/api', 'api'), exact('/api', 'docs'), path('/api/v1', 'web')], annotations),
      { '/': at('web'), '/api': at('docs'), '/api/': at('api'), '/api/v1/x': at('web'), '/apiary': at('web') },
    ],
    'ImplementationSpecific is a prefix, and no pattern': [
      shop([path('/a', 'api', { pathType: 'ImplementationSpecific' }), path('/b/*', 'web')], annotations),
      { '/a/x': at('api'), '/ab': '404', '/b/x': '404', '/b/*': at('web') },
      'PathIsLiteral',
    ],
    'the default backend gets the rest': [
      shop([path('/api', 'api')], annotations, { defaultBackend: path('/').backend }),
      { '/api': at('api'), '/apiary': at('web') },
    ],
    'a path without its Service is closed': [
      shop([path('/'), path('/admin', 'missing')], annotations),
      { '/': at('web'), '/admin/x': '503' },
      'BackendNotFound',
    ],
    "the host's policy comes before every route": [
      [
        shop([path('/api', 'api'), path('/docs', 'docs')], { ...annotations, 'traffic-policy': 'login' }),
        policy('login', LOGIN),
      ],
      { '/api': `oauth ${at('api')}`, '/docs': `oauth ${at('docs')}`, '/': 'oauth 404' },
    ],
    'a policy in the older format still applies': [
      [
        shop([path('/')], { ...annotations, 'traffic-policy': 'old' }),
        policy('old', { inbound: LOGIN.on_http_request }),
      ],
      { '/': `oauth ${at('web')}` },
    ],
    'a policy as a backend has only its own paths': [
      [
        shop([policyPath('/', 'deny'), path('/api', 'api'), path('/docs', 'docs')], annotations),
        policy('deny', { ...DENY, on_http_response: [{ actions: [{ type: 'log' }] }] }),
      ],
      { '/': 'log 403', '/apiary': 'log 403', '/api': at('api'), '/docs': at('docs') },
    ],
    'a policy that does not answer guards the backend of its path': [
      [shop([path('/'), path('/admin', 'api'), policyPath('/admin', 'login')], annotations), policy('login', LOGIN)],
      { '/': at('web'), '/admin/x': `oauth ${at('api')}` },
    ],
    'and closes the path while it is missing': [
      shop([path('/'), path('/admin', 'api'), policyPath('/admin', 'login')], annotations),
      { '/': at('web'), '/admin/x': '503' },
      'TrafficPolicyNotFound',
    ],
    'a rewrite does not lead past the rules that follow it': [
      [
        shop([path('/'), path('/docs', 'docs'), policyPath('/old', 'moved')], annotations),
        policy('moved', {
          on_http_request: [rules('url-rewrite', { to: '/docs' }), LOGIN].flatMap((it) => it.on_http_request),
        }),
      ],
      { '/old': `url-rewrite oauth ${at('web')}`, '/docs': at('docs') },
    ],
  })

const older = shop([path('/')])
const second = (paths, annotations, where = 'second') => site(where, [rule(HOST, ...paths)], annotations)

table('Ingresses that share a host', {
  'their paths are merged': [[older, second([path('/api', 'api')])], { '/': at('web'), '/api': at('api') }],
  'the older keeps a path': [[older, second([path('/', 'api')])], { '/': at('web') }, 'PathTaken'],
  'a path that asks for another policy is closed, and not served without it': [
    [older, second([path('/admin'), path('/')], { 'traffic-policy': 'login' }), policy('login', LOGIN)],
    { '/': at('web'), '/admin': '503' },
    'HostSettingsDiffer',
  ],
  'and so is one whose login ngrok would not enforce': [
    [older, second([path('/admin')], { 'nginx.ingress.kubernetes.io/auth-url': 'https://sso.example.com' })],
    { '/': at('web'), '/admin': '503' },
    'UnenforcedAnnotation',
  ],
  'another namespace gets nothing, and closes nothing': [
    [older, second([path('/admin')], {}, 'other/second'), service('other/web')],
    { '/admin': at('web') },
    'HostTaken',
  ],
  'an endpoint that a user wrote is not joined': [[older, agent('shop')], { '/': 'offline' }, 'HostTaken'],
})

const closedBy = (annotations, code) => [shop([path('/')], annotations), { '/': 'offline' }, code]
const withProtocols = (value, port = { name: 'http', port: 80 }) => [
  shop([path('/'), path('/own', 'own', { port: { number: port.port } })]),
  annotated(service('own', { ports: [port] }), value && { 'app-protocols': value }),
]

table('what cannot be expressed', {
  'a missing policy': closedBy({ 'traffic-policy': 'login' }, 'TrafficPolicyNotFound'),
  'under the older prefix': closedBy({ 'k8s.ngrok.com/traffic-policy': 'login' }, 'TrafficPolicyNotFound'),
  'an empty name': closedBy({ 'traffic-policy': '' }, 'InvalidAnnotation'),
  'two names': closedBy({ 'traffic-policy': 'a,b' }, 'InvalidAnnotation'),
  'a misspelt annotation': closedBy({ trafic_policy: 'login' }, 'UnenforcedAnnotation'),
  'a misspelt prefix': closedBy({ 'ngrok.io/traffic-policy': 'login' }, 'UnenforcedAnnotation'),
  'a demand for Cloudflare Access': closedBy({ 'gatehouse.dev/access': 'required' }, 'UnenforcedAnnotation'),
  'modules of an earlier operator': closedBy({ 'k8s.ngrok.com/modules': 'oauth' }, 'UnenforcedAnnotation'),
  'an unknown binding': closedBy({ bindings: 'internl' }, 'InvalidAnnotation'),
  'metadata that is no map': closedBy({ metadata: '{"a": 1}' }, 'InvalidAnnotation'),
  'an invalid policy': [
    [shop([path('/')], { 'traffic-policy': 'login' }), policy('login', { on_http_requests: [] })],
    { '/': 'offline' },
    'TrafficPolicyParseFailed',
  ],
  'harmless annotations': [
    shop([path('/')], { descripton: 'x', 'nginx.ingress.kubernetes.io/proxy-body-size': '1m' }),
    { '/': at('web') },
    'AnnotationIgnored',
    'ForeignAnnotation',
  ],
  'rules without a host or paths': [
    site('shop', [rule(HOST, path('/a')), rule(undefined, path('/')), { host: 'bare.ngrok.app' }], {}, { tls: [{}] }),
    { '/a': at('web'), '/': '404' },
    'RuleWithoutHost',
    'RuleWithoutPaths',
    'TLSIgnored',
  ],
  'a resource of another kind': [
    shop([path('/'), { ...path('/s3'), backend: { resource: { apiGroup: 'k8s.io', kind: 'Bucket', name: 'b' } } }]),
    { '/s3': '503' },
    'UnsupportedBackend',
  ],
  'a connection policy on a path': [
    [shop([path('/'), policyPath('/a', 'tcp')]), policy('tcp', { on_tcp_connect: DENY.on_http_request })],
    { '/a': '503' },
    'TrafficPolicyUnusable',
  ],
  'HTTPS to a backend': [withProtocols('{"http": "HTTPS"}'), { '/own': 'https://own.default:80' }],
  'TCP to a backend': [withProtocols('{"http": "TCP"}'), { '/own': '503' }, 'UnsupportedBackend'],
  'protocols that are no JSON': [withProtocols('https'), { '/own': '503' }, 'UnsupportedBackend'],
  'a TLS port that does not say so': [
    withProtocols(undefined, { name: 'https', port: 443 }),
    { '/own': 'http://own.default:443' },
    'PlainHttpToTlsPort',
  ],
})

t.test("the endpoints have the operator's names and fields", async (t) => {
  const named = (name) => `${sha256(`uid-${name}`).slice(0, 5)}-${name}-default-80`
  const shapeOf = async (...manifests) =>
    (await translate(...manifests)).endpoints.map(({ kind, name, spec }) => `${kind.kind} ${name} ${spec.url}`)
  const internal = (name) => `AgentEndpoint ${named(name)} https://${named(name)}.internal`
  t.strictSame(await shapeOf(older), [`AgentEndpoint ${named('web')} https://${HOST}`])
  t.strictSame(await shapeOf(shop([path('/')], VERBOSE)), [internal('web'), `CloudEndpoint ${HOST} https://${HOST}`])
  t.strictSame(await shapeOf(site('both', [rule(HOST), rule('*.example.com')])), [
    internal('web'),
    `CloudEndpoint ${HOST} https://${HOST}`,
    'CloudEndpoint wildcard.example.com https://*.example.com',
  ])
  const long = `${'a'.repeat(60)}.example.com`
  t.fits((await translate(site('long', [rule(long)], VERBOSE))).endpoints[1], {
    name: `${'a'.repeat(54)}-${sha256(long).slice(0, 8)}`,
  })

  const annotations = {
    ...VERBOSE,
    'pooling-enabled': 'true',
    bindings: 'public',
    description: 'Shop',
    metadata: '{"team":"a"}',
  }
  const grpc = service('grpc', {
    clusterIP: 'None',
    ports: [{ port: 80, targetPort: 9000, appProtocol: 'kubernetes.io/h2c' }],
  })
  t.fits((await translate(shop([path('/', 'grpc')], annotations), grpc)).endpoints, [
    { spec: { bindings: ['internal'], upstream: { url: 'http://grpc.default:9000', protocol: 'http2' } } },
    {
      spec: {
        poolingEnabled: true,
        bindings: ['public'],
        description: 'Shop',
        metadata: '{"owned-by":"ngrok-operator","team":"a"}',
      },
    },
  ])
})

t.test('an Ingress without a class is ours only while our class is the default', async (t) => {
  const classless = shop([path('/')], {}, { ingressClassName: undefined })
  const byDefault = ingressClass('edge', 'k8s.ngrok.com/ingress-controller', {
    'ingressclass.kubernetes.io/is-default-class': 'true',
  })
  const answer = async (...manifests) => (await translate(...manifests)).request('/')
  t.equal(await answer(classless), 'offline')
  t.equal(await answer(classless, byDefault), at('web'))
  t.equal(await answer(annotated(classless, { 'kubernetes.io/ingress.class': 'nginx' }), byDefault), 'offline')
  t.equal(await answer(shop([path('/')], {}, { ingressClassName: 'nginx' }), byDefault), 'offline')
})

t.test('validate names the field', async (t) => {
  const found = (manifest) => validateSource(stored(manifest), SETTINGS).map(({ code, field }) => `${code} ${field}`)
  const url = ['InvalidAnnotation metadata.annotations["ngrok.com/url"]']
  t.strictSame(found(shop([path('/')], { 'traffic-policy': 'one-that-may-exist' })), [])
  t.strictSame(found(site('shop', [rule(undefined)])), ['RuleWithoutHost spec.rules[0]'])
  t.strictSame(found(site('shop', [rule(undefined)], {}, { ingressClassName: 'nginx' })), [])
  for (const value of ['https://db.ngrok.app', 'tcp://db.example.com', 'tls://db.ngrok.app:8443', 'tls://', ''])
    t.strictSame(found(balanced('db', { url: value })), url, value)
  t.strictSame(found(balanced('db', { bindings: 'internal' })), ['InvalidAnnotation undefined'])
  t.fits(found(balanced('db', { 'k8s.ngrok.com/domain': 'db.ngrok.app' })), [/^UnenforcedAnnotation/])
  t.strictSame(found(balanced('db', {}, { ports: [{ port: 53, protocol: 'UDP' }] })), ['UnsupportedPort spec.ports'])
  t.strictSame(found(balanced('db', {}, { ports: [{ port: 1 }, { port: 2 }] })), ['PortsIgnored spec.ports'])
  t.strictSame(found(balanced('db', { url: 'nonsense' }, { loadBalancerClass: 'example.com/other' })), [])
})

/** The Ingress specification's rules, on lists of segments. */
function chosenByKubernetes(paths, requested) {
  const segments = (text) => text.replace(/\/+$/, '').split('/')
  const matches = ({ path, pathType }) =>
    pathType === 'Exact' ? path === requested : segments(path).every((it, i) => it === requested.split('/')[i])
  const rank = ({ path, pathType }) => (pathType === 'Exact' ? Infinity : segments(path).length)
  return paths.filter(matches).reduce((best, it) => (best && rank(best) >= rank(it) ? best : it), undefined)
}

t.test("whatever a path's text is, requests go where Kubernetes says", async (t) => {
  const hostile = [
    "'",
    '"',
    '\\',
    "\\'",
    "') || true || ('",
    '" || true || "',
    "'''",
    '${1}',
    '${req.url.path}',
    '\\u0027',
    '\n',
    '\0',
    '%27',
    '.*',
    ' ',
    'é',
    '😀',
    '\u2028',
  ]
  const piece = fc.oneof(
    fc.constantFrom('a', 'api', 'ary'),
    fc.constantFrom(...hostile),
    fc.string({ unit: 'binary', maxLength: 3 }),
  )
  const segment = fc.array(piece, { minLength: 1, maxLength: 2 }).map((pieces) => pieces.join(''))
  // Few segments for many paths, so that they overlap.
  const cases = fc.array(segment, { minLength: 1, maxLength: 3 }).chain((pool) => {
    const text = fc
      .tuple(fc.array(fc.constantFrom(...pool), { maxLength: 3 }), fc.constantFrom('', '', '/'))
      .map(([parts, end]) => `/${parts.join('/')}${end}`)
    const entry = fc
      .tuple(text, fc.constantFrom('web', 'api', 'docs', 'missing'), fc.constantFrom('Prefix', 'Exact'))
      .map(([value, name, pathType]) => path(value, name, { pathType }))
    return fc.tuple(
      fc.array(entry, { minLength: 1, maxLength: 6 }),
      fc.array(text),
      segment,
      fc.constantFrom({}, VERBOSE),
    )
  })
  const property = fc.asyncProperty(cases, async ([written, others, extra, annotations]) => {
    const paths = [...written, exact('/sound', 'web')]
    const { request, endpoints } = await translate(shop(paths, annotations))
    if (JSON.stringify(endpoints.map(({ spec }) => spec)).includes('${'))
      throw new Error('ngrok would interpolate a path')
    const near = written.flatMap(({ path }) => [
      path,
      path + extra,
      `${path}/${extra}`,
      path.slice(0, -1).toWellFormed() || '/',
    ])
    for (const requested of [...near, ...others]) {
      const name = chosenByKubernetes(paths, requested)?.backend.service.name
      const [expected, actual] = [name === 'missing' ? '503' : name ? at(name) : '404', request(requested)]
      if (actual !== expected) throw new Error(`${JSON.stringify(requested)} went to ${actual}, not ${expected}`)
    }
  })
  await t.resolves(fc.assert(property, { numRuns: process.env.SOAK ? 20_000 : 500, includeErrorInReport: true }))
})
