// From Ingresses to tunnel rules, as tables. No cluster is involved.
import { serviceFor } from '../../infra/sandbox/simulators/cloudflare/rules.ts'
import { NO_RECORDS } from '../../lib/contract/index.ts'
import { publishHosts } from '../../lib/controllers/cloudflare-tunnel/hosts.ts'
import { settingsSchema } from '../../lib/controllers/cloudflare-tunnel/settings.ts'
import { translate } from '../../lib/controllers/cloudflare-tunnel/translate.ts'
import { ingress, metadata, path, rule, service } from '../support/manifests.js'
import { readerOf, stored } from '../support/reader.js'
import { annotated, backend } from './setup.js'
import t from '../support/tap.js'

const exact = (value, name) => path(value, name, { pathType: 'Exact' })
const regex = (value, name) => path(value, name, { pathType: 'ImplementationSpecific' })
const settings = settingsSchema.parse({ accountId: 'account', tunnelName: 'prod', apiToken: 'token' })

/** The rules of shop.example.com and the problems, beside the Services `web`, `a` and `b`. */
async function translated(object, ...others) {
  const kube = readerOf(service('web'), service('a'), service('b'), ...others)
  const sources = await translate(kube, [stored(object)], settings)
  const tunnel = { resourceId: 'tunnel', spec: { tunnelId: 'id', tunnelName: 'prod' } }
  const resources = publishHosts(sources, { records: NO_RECORDS, confineHosts: false, tunnel })
  const rules = resources.flatMap(({ name, spec }) => spec.rules?.map((one) => ({ hostname: name, ...one })) ?? [])
  const answer = (at) => serviceFor([...rules, { service: 'http_status:404' }], `https://shop.example.com${at}`)
  return { rules, answer, problems: sources[0].problems }
}

const shop = (paths, options) => ingress('shop', [rule('shop.example.com', ...paths)], options)

t.test('paths mean what Kubernetes says they mean', async (t) => {
  const prefixes = [path('/'), path('/aaa', 'a'), path('/bbb/', 'b'), path('/v1.0', 'a'), path('/a%20b', 'b')]
  const { answer } = await translated(
    shop([...prefixes, regex('/img/.*\\.png$', 'b'), exact('/install.sh', 'a'), exact('/bbb', 'a')]),
  )
  const expected = {
    ...{ '/aaa': 'a', '/aaa/x': 'a', '/aaax': 'web', '/x/aaa': 'web', '/bbb/aaa/ccc': 'b', '/bbb': 'a', '/bbb/': 'b' },
    ...{ '/v1.0': 'a', '/v1x0': 'web', '/a%20b': 'b', '/img/x.png': 'b', '/install.sh': 'a', '/install.sh/x': 'web' },
  }
  for (const [request, name] of Object.entries(expected)) t.equal(answer(request), backend(name), request)
})

t.test('backends', async (t) => {
  const ports = [
    { name: 'http', port: 80, targetPort: 8080 },
    { name: 'admin', port: 81, targetPort: 'console' },
    { name: 'debug', port: 82, targetPort: 'unused' },
  ]
  const cluster = [
    service('pods', { clusterIP: 'None', ports }),
    service('outside', { type: 'ExternalName', externalName: 'origin.example.net' }),
    {
      kind: 'EndpointSlice',
      metadata: metadata('pods-1', { labels: { 'kubernetes.io/service-name': 'pods' } }),
      ports: [{ name: 'admin', port: 9901 }],
    },
  ]
  const cases = [
    ['a port by name', 'web', { name: 'http' }, backend('web')],
    ["a headless Service, at its pods' port", 'pods', { number: 80 }, backend('pods', 8080)],
    ['a headless Service whose target port has a name', 'pods', { name: 'admin' }, backend('pods', 9901)],
    ['an ExternalName', 'outside', { number: 80 }, 'http://origin.example.net:80'],
    ['a missing Service', 'absent', { number: 80 }, 'http_status:503', 'BackendNotFound'],
    ['a missing port', 'web', { name: 'nope' }, 'http_status:503', 'BackendPortNotFound'],
    ['a port that no pod has', 'pods', { name: 'debug' }, 'http_status:503', 'BackendPortNotFound'],
  ]
  for (const [title, name, port, expected, code] of cases) {
    const { answer, problems } = await translated(shop([path('/'), path('/x', name, { port })]), ...cluster)
    const problem = {
      code,
      reason: 'TransformFailed',
      field: 'spec.rules[0].http.paths[1].backend',
      hosts: ['shop.example.com'],
    }
    t.fits([answer('/x'), problems], [expected, code ? [problem] : []], title)
  }
})

t.test('a protocol other than HTTP has no paths', async (t) => {
  const annotations = annotated({ 'backend-protocol': 'ssh' })
  const { rules } = await translated(shop([path('/x', 'web', { port: { number: 2222 } })], { annotations }))
  t.fits(rules, [{ path: undefined, service: 'ssh://web.default.svc.cluster.local:2222' }])
})

t.test('a doubtful port is routed to, with a warning that names the field', async (t) => {
  const ports = [
    { name: 'http', port: 80, targetPort: 3000 },
    { name: 'https', port: 443 },
    { name: 'api', port: 8443, appProtocol: 'https' },
    { name: 'https-offloaded', port: 444, appProtocol: 'http' },
    { name: 'dns', port: 53, protocol: 'UDP' },
  ]
  const cluster = [service('many', { ports }), service('outside', { type: 'ExternalName', externalName: 'x.test' })]
  const cases = [
    ['web', 8080, 'BackendPortUndeclared', /service.port: the Service web has no TCP port 8080; did you mean 80\?/],
    ['many', 3000, 'BackendPortUndeclared', /did you mean 80\?/],
    ['many', 53, 'BackendPortUndeclared', /no TCP port 53/],
    ['many', 443, 'PlainHttpToTlsPort', /port https of the Service many.*backend-protocol: https/],
    ['many', 8443, 'PlainHttpToTlsPort', /port api/],
    ['many', 444],
    ['outside', 8080],
  ]
  const field = 'spec.rules[0].http.paths[0].backend.service.port'
  for (const [name, number, code, message] of cases) {
    const { answer, problems } = await translated(shop([path('/', name, { port: { number } })]), ...cluster)
    const expected = code ? [{ code, message, field, severity: 'warning' }] : []
    t.fits([answer('/'), problems], [new RegExp(`:${number}$`), expected], `${name}:${number}`)
  }
  const annotations = annotated({ 'backend-protocol': 'https' })
  const named = (name) => translated(shop([path('/', 'many', { port: { name } })], { annotations }), ...cluster)
  t.strictSame((await named('https')).problems, [])
  t.fits((await named('htps')).problems, [{ code: 'BackendPortNotFound', message: /did you mean "https"/ }])
})

t.test('a Prefix that ends in a wildcard is served without it, unless a rule has that very path', async (t) => {
  const { answer, problems } = await translated(shop([path('/*'), path('/api/*', 'a'), path('/b/.*', 'b')]))
  t.strictSame(
    ['/x', '/api/x', '/apiary', '/b'].map(answer),
    ['web', 'a', 'web', 'b'].map((name) => backend(name)),
  )
  t.fits(problems, [{ code: 'PathWildcard', message: /served as \/,/ }, { message: /served as \/api,/ }, {}])
  const both = await translated(shop([path('/*', 'a'), path('/')]))
  t.fits([both.answer('/'), both.problems], [backend('web'), [{ code: 'PathWildcard' }, { code: 'PathTaken' }]])
})

t.test("the default backend serves what no rule matches, on its Ingress's hosts", async (t) => {
  const defaultBackend = path('/', 'b').backend
  const cases = [
    [shop([path('/api', 'a')], { defaultBackend }), 'a', 'b'],
    [shop([path('/')], { defaultBackend }), 'web', 'web'],
    [ingress('shop', [{ host: 'shop.example.com' }], { defaultBackend }), 'b', 'b'],
  ]
  for (const [object, api, rest] of cases) {
    const { answer, problems } = await translated(object)
    t.strictSame([answer('/api'), answer('/x'), problems], [backend(api), backend(rest), []])
  }

  const older = stored(shop([path('/api', 'a')], { defaultBackend }), 0)
  const newer = stored(ingress('newer', [rule('shop.example.com')]), 1)
  const sources = await translate(readerOf(service('web'), service('a'), service('b')), [older, newer], settings)
  const [route] = publishHosts(sources, { records: NO_RECORDS, tunnel: { spec: { tunnelId: 'id' } } })
  t.fits(route, { owner: { name: 'shop' }, spec: { rules: [{ service: backend('a') }, { service: backend('web') }] } })
})

t.test('Kubernetes names in the settings are checked', async (t) => {
  const cases = [
    [{ ingressClass: 'Tunnel.' }, 'ingressClass'],
    [{ controllerClass: 'tunnel' }, 'controllerClass'],
    [{ clusterDomain: 'cluster local' }, 'clusterDomain'],
    [{ connector: { priorityClassName: 'High' } }, 'connector.priorityClassName'],
    [{ connector: { podLabels: { team: 'a b' } } }, 'connector.podLabels.team'],
    [{ connector: { nodeSelector: { 'a b': 'c' } } }, 'connector.nodeSelector.a b'],
    [{ connector: { podAnnotations: { 'a b': 'c' } } }, 'connector.podAnnotations.a b'],
    [{ clusterDomain: 'cluster.local.', connector: { podAnnotations: { 'Example.com/note': 'a b' } } }],
  ]
  for (const [more, field] of cases) {
    const { error } = settingsSchema.safeParse({ accountId: 'a', tunnelName: 'prod', apiToken: 'token', ...more })
    t.equal(error?.issues[0].path.join('.'), field, JSON.stringify(more))
  }
})
