// What the two sources of routes yield. No cluster and no proxy is involved.
import { parentId } from '../../lib/routes/gateway-api/attachment.ts'
import { parseRoute } from '../../lib/routes/gateway-api/parse-route.ts'
import { attachRoutes } from '../../lib/routes/gateway-api/routes.ts'
import { ingressRules } from '../../lib/routes/ingress.ts'
import { httpRoute } from '../gateway/manifests.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { readerOf, stored } from '../support/reader.js'
import t from '../support/tap.js'

const WEB = { group: '', kind: 'Service', name: 'web', port: 80, weight: 1 }
const prefix = (value) => [{ path: { type: 'PathPrefix', value } }]

t.test('an Ingress and an HTTPRoute that say the same yield the same rule', async (t) => {
  const written = [{ matches: [{ path: { value: '/cart' } }], backendRefs: [{ name: 'web', port: 80 }] }]
  const expected = [{ hosts: ['shop.example.com'], matches: prefix('/cart'), filters: [], backends: [WEB] }]
  t.fits(ingressRules(ingress('shop', [rule('shop.example.com', path('/cart'))])), expected)
  t.fits(parseRoute(httpRoute('shop', written, { hostnames: ['shop.example.com'] })).rules, expected)
})

t.test("an Ingress's rules", async (t) => {
  const bucket = {
    path: '/',
    pathType: 'Prefix',
    backend: { resource: { apiGroup: 'k8s.io', kind: 'Service', name: 'b' } },
  }
  const cases = {
    'each path is a rule, and knows its place': [
      ingress('a', [rule('a.test'), rule('b.test', path('/x'), path('/y', 'web', { pathType: 'Exact' }))]),
      [
        { field: 'spec.rules[0].http.paths[0]', hosts: ['a.test'] },
        { field: 'spec.rules[1].http.paths[0]', matches: prefix('/x') },
        { field: 'spec.rules[1].http.paths[1]', matches: [{ path: { type: 'Exact', value: '/y' } }] },
      ],
    ],
    'the default backend takes every host and path': [
      ingress('a', undefined, { defaultBackend: path('/').backend }),
      [{ field: 'spec.defaultBackend', hosts: [], matches: prefix('/'), backends: [WEB] }],
    ],
    'an entry without http matches nothing': [
      ingress('a', [{ host: 'a.test' }]),
      [{ field: 'spec.rules[0]', matches: [], backends: [] }],
    ],
    'a port may be named': [
      ingress('a', [rule('a.test', path('/', 'web', { port: { name: 'http' } }))]),
      [{ backends: [{ port: undefined, portName: 'http' }] }],
    ],
    'a resource backend is never taken for a Service': [
      ingress('a', [rule('a.test', bucket)]),
      [{ backends: [{ group: 'k8s.io', kind: '' }] }],
    ],
  }
  for (const [name, [object, expected]] of Object.entries(cases)) t.fits(ingressRules(object), expected, name)
})

t.test("an HTTPRoute's defaults are filled in, and its mistakes name their field", async (t) => {
  const parse = (rules, spec) => parseRoute(stored(httpRoute('shop', rules, spec)))
  t.fits(parse([]), { rules: [{ hosts: [], matches: prefix('/'), backends: [] }], ignored: [] })
  t.fits(parse([{ matches: [] }]), { rules: [{ matches: prefix('/') }] })
  t.fits(parse([{ sessionPersistence: {} }]).ignored, [
    { code: 'UnsupportedField', field: 'spec.rules[0].sessionPersistence' },
  ])
  t.fits(parse([], { hostnames: ['No_Host'] }), {
    rules: [],
    invalid: { code: 'InvalidRoute', field: 'spec.hostnames[0]' },
  })
})

t.test("an HTTPRoute's backends", async (t) => {
  const grant = {
    kind: 'ReferenceGrant',
    metadata: { namespace: 'open', name: 'routes' },
    spec: {
      from: [{ group: 'gateway.networking.k8s.io', kind: 'HTTPRoute', namespace: 'default' }],
      to: [{ group: '', kind: 'Service' }],
    },
  }
  const kube = readerOf(service('web'), service('open/web'), service('closed/web'), grant)
  const parents = new Map([[parentId({ kind: 'Gateway', namespace: 'default', name: 'edge' }), []]])
  const cases = [
    [{}, { service: { metadata: { namespace: 'default' } }, port: { port: 80 } }],
    [{ namespace: 'open' }, { service: { metadata: { namespace: 'open' } } }],
    [{ namespace: 'closed' }, { code: 'RefNotPermitted' }],
    [{ namespace: 'closed', name: 'absent' }, { code: 'RefNotPermitted' }],
    [{ name: 'absent' }, { code: 'BackendNotFound' }],
    [{ port: 81 }, { code: 'BackendPortNotFound' }],
    [{ kind: 'Bucket' }, { code: 'BackendNotAService' }],
  ]
  for (const [ref, expected] of cases) {
    const route = stored(httpRoute('shop', [{ backendRefs: [{ name: 'web', port: 80, ...ref }] }]))
    const [{ backends }] = await attachRoutes(kube, [route], parents)
    t.fits([...backends.values()], [expected], JSON.stringify(ref))
  }
})
