// What `check` finds between objects, and what it leaves open.
import fc from 'fast-check'
import { readdirSync, readFileSync } from 'node:fs'
import { ALL_CATALOGUES } from '../../lib/app/check.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { gateway, HTTP, httpRoute, nginxProxy } from '../gateway/manifests.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { checker, codesIn, objectsIn, SECTIONS } from './setup.js'

const { check } = checker(t)
const EXAMPLES = ['cloudflare', 'certificates', 'ngrok', 'gateway', 'nginx-ingress', 'publishing'].map((name) =>
  objectsIn(`examples/${name}.yaml`),
)
const { cert, key } = await selfSigned({
  subject: 'CN=a',
  names: ['a.example.com'],
  notBefore: 0,
  notAfter: Date.now() + DAY,
})

const object = (apiVersion, kind, name, fields, metadata) => ({
  apiVersion,
  kind,
  metadata: { name, ...metadata },
  ...fields,
})
const ofGatewayApi = (kind, name, spec, metadata) =>
  object('gateway.networking.k8s.io/v1', kind, name, { spec }, metadata)
const annotate = (it, annotations) => ({ ...it, metadata: { ...it.metadata, annotations } })
const HTTPS = {
  name: 'https',
  port: 443,
  protocol: 'HTTPS',
  hostname: 'a.example.com',
  tls: { certificateRefs: [{ name: 'tls' }] },
}
const TO_WEB = [{ backendRefs: [{ name: 'web', port: 80 }] }]
const route = (rules = TO_WEB, spec) => httpRoute('shop', rules, { hostnames: ['a.example.com'], ...spec })
const tunnelled = annotate(gateway(), { 'gatehouse.dev/expose': 'cloudflare-tunnel' })

/** One Gateway that uses every kind of reference. */
const WOVEN = [
  object('v1', 'Namespace', 'team', {}, { labels: { edge: 'open' } }),
  object('v1', 'Secret', 'tls', { stringData: { 'tls.crt': cert, 'tls.key': key } }),
  object('v1', 'Secret', 'users', { stringData: { auth: 'user:hash' } }, { namespace: 'team' }),
  object('v1', 'ConfigMap', 'ca', { data: { 'ca.crt': cert } }),
  object('v1', 'Service', 'web', { spec: { ports: [{ port: 80, appProtocol: 'https' }] } }),
  nginxProxy('tuning', { workerConnections: 512 }),
  gateway('edge', {
    listeners: [
      { ...HTTPS, allowedRoutes: { namespaces: { from: 'Selector', selector: { matchLabels: { edge: 'open' } } } } },
    ],
    infrastructure: { parametersRef: { group: 'gateway.nginx.org', kind: 'NginxProxy', name: 'tuning' } },
    tls: {
      backend: { clientCertificateRef: { name: 'tls' } },
      frontend: { default: { validation: { caCertificateRefs: [{ group: '', kind: 'ConfigMap', name: 'ca' }] } } },
    },
  }),
  ofGatewayApi('BackendTLSPolicy', 'web', {
    targetRefs: [{ group: '', kind: 'Service', name: 'web' }],
    validation: { hostname: 'a.example.com', caCertificateRefs: [{ group: '', kind: 'ConfigMap', name: 'ca' }] },
  }),
  ofGatewayApi('ReferenceGrant', 'team', {
    from: [{ group: 'gateway.networking.k8s.io', kind: 'HTTPRoute', namespace: 'team' }],
    to: [{ group: '', kind: 'Service' }],
  }),
  object(
    'gateway.nginx.org/v1alpha1',
    'AuthenticationFilter',
    'login',
    { spec: { type: 'Basic', basic: { realm: 'r', secretRef: { name: 'users' } } } },
    { namespace: 'team' },
  ),
  ofGatewayApi(
    'HTTPRoute',
    'shop',
    {
      parentRefs: [{ name: 'edge', namespace: 'default' }],
      rules: [
        {
          filters: [
            {
              type: 'ExtensionRef',
              extensionRef: { group: 'gateway.nginx.org', kind: 'AuthenticationFilter', name: 'login' },
            },
          ],
          backendRefs: [{ name: 'web', namespace: 'default', port: 80 }],
        },
      ],
    },
    { namespace: 'team' },
  ),
]

t.test('what is whole has no problem, and no part of it has an error', async (t) => {
  for (const objects of [...EXAMPLES, WOVEN]) {
    const whole = await check(objects, { complete: true })
    t.strictSame([whole.problems, whole.routes.filter(({ outcome }) => outcome !== 'served')], [[], []])
    for (const left of objects) {
      const { problems, routes } = await check(objects.filter((it) => it !== left))
      const failing = routes.filter(({ outcome, object }) => outcome === 'failing' && !object.startsWith('Gateway/'))
      t.strictSame([problems, failing], [[], []], `without the ${left.kind} ${left.metadata.name}`)
    }
  }
})

t.test('what is unknown is an error once the input is complete', async (t) => {
  for (const left of WOVEN) {
    const rest = WOVEN.filter((it) => it !== left)
    const [{ unknown }, complete] = [await check(rest), await check(rest, { complete: true })]
    t.strictSame([codesIn(complete.problems), complete.unknown], [codesIn(unknown), []])
    t.equal(unknown.length > 0, left.kind !== 'HTTPRoute', left.kind)
  }
})

t.test('mistakes that take two objects to see', async (t) => {
  const shop = (name, ...paths) => ingress(name, [rule('a.example.com', ...paths)])
  const acme = annotate(gateway('edge', { listeners: [HTTPS] }), { 'gatehouse.dev/certificate-provider': 'acme' })
  const CASES = [
    [[shop('a'), shop('b')], ['PathTaken']],
    [
      [shop('a', { ...path('/'), backend: { service: { name: 'web', port: { name: 'htp' } } } })],
      ['BackendPortNotFound'],
    ],
    [[gateway(), route([{ backendRefs: [{ name: 'web', port: 81 }] }])], ['BackendPortNotFound']],
    [[gateway(), route(TO_WEB, { parentRefs: [{ name: 'edge', sectionName: 'htps' }] })], ['NoMatchingParent']],
    [
      [gateway('edge', { listeners: [{ ...HTTP, hostname: 'b.example.com' }] }), route()],
      ['NoMatchingListenerHostname'],
    ],
    [
      [gateway('edge', { listeners: [HTTPS] }), object('v1', 'Secret', 'tls', { stringData: { 'tls.crt': 'x' } })],
      ['InvalidCertificateRef'],
    ],
    [[{ ...WOVEN[0], metadata: { name: 'team' } }, ...WOVEN.slice(1)], ['NotAllowedByListeners']],
    [[tunnelled, route(), shop('a')], ['PathTaken']],
    [[tunnelled, annotate(route(), { 'gatehouse.dev/access': 'required' })], ['AccessMissing']],
    [[gateway(), annotate(route(), { 'gatehouse.dev/access': 'required' })], ['AccessMissing']],
    [[acme, route()], []],
    [[gateway('edge', { gatewayClassName: 'istio' }), route([{ sessionPersistence: {} }])], []],
    [[route([{ sessionPersistence: {} }])], ['ParentNotFound', 'UnsupportedField']],
  ]
  for (const [objects, codes] of CASES) {
    const own = objects.some(({ kind }) => kind === 'Service') ? objects : [service('web'), ...objects]
    t.strictSame(codesIn((await check(own, { complete: true })).problems), codes, String(codes))
  }
  const withoutAcme = checker(t, { nginxGateway: SECTIONS.nginxGateway })
  t.strictSame(codesIn((await withoutAcme.check([acme], { complete: true })).problems), ['InvalidCertificateRef'])
})

t.test('the routes that would result', async (t) => {
  const broken = ingress('b', [rule('b.example.com')], {
    annotations: { 'cloudflare-tunnel-ingress-controller.strrl.dev/tls-timeout': 'never' },
  })
  const { routes } = await check([
    ...EXAMPLES.at(-1),
    broken,
    ingress('c', [rule('c.example.com', path('/api', 'api'))]),
  ])
  t.fits(routes, [
    { host: 'b.example.com', outcome: 'failing', cause: 'InvalidAnnotation' },
    { host: 'c.example.com', paths: ['/api'], outcome: 'unknown', cause: 'BackendNotFound' },
    {
      host: 'wiki.example.com',
      backends: ['wiki/wiki:80'],
      controllers: ['cloudflare', 'nginxGateway'],
      login: true,
      outcome: 'served',
    },
  ])
})

t.test('a code is suppressed by flag or by annotation', async (t) => {
  const shop = (name, annotations) => ingress(name, [rule(`${name}.example.com`)], { tls: [{}], annotations })
  const objects = [shop('a', { 'gatehouse.dev/suppress': 'BackendNotFound, TLSIgnored' }), shop('b')]
  t.fits(await check(objects), {
    suppressed: 2,
    problems: [{ object: { name: 'b' } }],
    unknown: [{ object: { name: 'b' } }],
  })
  t.fits(await check(objects, { suppress: ['TLSIgnored'] }), { suppressed: 3, problems: [] })
  await t.rejects(check(objects, { suppress: ['TlsIgnord'] }), /no code TlsIgnord; did you mean TLSIgnored/)
})

t.test('the annotation that suppresses is not taken for a slip on a ManagedCertificate', async (t) => {
  const certificate = object('networking.gke.io/v1', 'ManagedCertificate', 'web', {
    spec: { domains: ['a.example.com'] },
  })
  const { problems } = await check([annotate(certificate, { 'gatehouse.dev/suppress': 'Replacing' })])
  t.strictSame(problems, [])
})

t.test("a port that only a headless Service's pods can name is unknown, for the tunnel and for ngrok", async (t) => {
  const headless = object('v1', 'Service', 'web', {
    spec: { clusterIP: 'None', ports: [{ port: 80, targetPort: 'http' }] },
  })
  const defaultBackend = { service: { name: 'web', port: { number: 80 } } }
  for (const ingressClassName of ['cloudflare-tunnel', 'ngrok']) {
    const spec = { ingressClassName, defaultBackend, rules: [{ host: 'a.example.com' }] }
    const { problems, unknown } = await check([headless, object('networking.k8s.io/v1', 'Ingress', 'shop', { spec })])
    t.strictSame([codesIn(problems), codesIn(unknown)], [[], ['BackendPortNotFound']], ingressClassName)
  }
})

t.test('a value of the wrong type, anywhere, stops no check', async (t) => {
  const placesIn = (value, at = []) =>
    value && typeof value === 'object'
      ? Object.entries(value).flatMap(([name, inner]) => [[...at, name], ...placesIn(inner, [...at, name])])
      : []
  const spoiling = fc
    .constantFrom(...EXAMPLES, WOVEN)
    .chain((objects) =>
      fc.tuple(
        fc.constant(objects),
        fc.constantFrom(...placesIn(objects).filter(({ length }) => length > 1)),
        fc.constantFrom(null, 7, true, '', 'x', [], [null], {}, [{}]),
      ),
    )
  async function isChecked([objects, place, value]) {
    const spoilt = structuredClone(objects)
    place.slice(0, -1).reduce((inner, name) => inner[name], spoilt)[place.at(-1)] = value
    const { problems } = await check(spoilt, { complete: true })
    return problems.every(({ line, message }) => line > 0 && message)
  }
  await t.resolves(
    fc.assert(fc.asyncProperty(spoiling, isChecked), {
      numRuns: process.env.SOAK ? 8000 : 400,
      seed: Number(process.env.SOAK_SEED ?? 1),
    }),
  )
})

t.test('the manual lists every code in the source', async (t) => {
  const sources = readdirSync('lib', { recursive: true }).filter((name) => name.endsWith('.ts'))
  const makers = sources.flatMap((name) => readFileSync(`lib/${name}`, 'utf8').match(/= problemMaker\(/g) ?? [])
  t.equal(ALL_CATALOGUES.length, makers.length)
  const declared = new Map()
  for (const [code, { severity }] of ALL_CATALOGUES.flatMap(Object.entries))
    declared.set(code, new Set([...(declared.get(code) ?? []), severity]))
  const listed = [...readFileSync('docs/reference/problems.md', 'utf8').matchAll(/^\| `(\w+)` \| (.+?) \| .+ \|$/gm)]
  t.strictSame(
    listed.map(([, code, severity]) => `${code}: ${severity}`).sort(),
    [...declared].map(([code, severities]) => `${code}: ${[...severities].sort().join(' or ')}`).sort(),
  )
})
