// What each controller finds wrong with an object alone: `[manifest, ...[code, field]]`.
import { parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { certificate } from '../certificates/setup.js'
import { annotated } from '../cloudflare/setup.js'
import { gateway, HTTP, httpRoute, nginxProxy } from '../gateway/manifests.js'
import { controller, MAIN } from '../nginx-ingress/setup.js'
import { agent, cloud, domain, policy } from '../ngrok/setup.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { stored } from '../support/reader.js'
import t from '../support/tap.js'

const sections = {
  cloudflare: { accountId: 'account', tunnelName: 'prod', apiToken: 'token' },
  certificates: { gcp: { project: 'project', accessToken: 'token' } },
  ngrok: { apiKey: 'key', authtoken: 'token' },
  nginxGateway: {},
  nginxIngress: { namespaces: ['edge'] },
}
const source = { clusters: { prod: { inCluster: true, ...sections } } }
const modules = modulesFor(parseConfig(JSON.stringify(source), 'gatehouse.yaml').clusters.prod)
const validate = (manifest) => modules.flatMap((module) => module.validate(stored(manifest)))

const shop = (paths, options) => ingress('shop', [rule('shop.example.com', ...paths)], options)
const PATH = 'spec.rules[0].http.paths'
const bucket = { path: '/', pathType: 'Prefix', backend: { resource: { kind: 'Bucket', name: 'files' } } }
const clientRefs = (...refs) => ({ clientCertificateRefs: refs })

const CASES = {
  cloudflare: [
    [shop([path('/', 'a-service-that-may-exist')])],
    [shop([], { ingressClassName: 'nginx', tls: [{}] })],
    [shop([], { tls: [{}] }), ['TLSIgnored', 'spec.tls']],
    [shop([], { defaultBackend: path('/').backend })],
    [ingress('shop', [{ host: 'shop.example.com' }], { defaultBackend: path('/').backend })],
    [ingress('shop', [], { defaultBackend: path('/').backend }), ['DefaultBackendIgnored', 'spec.defaultBackend']],
    [shop([path('/*')]), ['PathWildcard', `${PATH}[0].path`]],
    [shop([path('/api(/|$)(.*)')]), ['PathIsLiteral', `${PATH}[0].path`]],
    [shop([path('/*', 'web', { pathType: 'Exact' })]), ['PathIsLiteral', `${PATH}[0].path`]],
    [shop([path('/x')], { annotations: annotated({ 'backend-protocol': 'ssh' }) }), ['PathIgnored', `${PATH}[0].path`]],
    [shop([], { annotations: { 'nginx.org/jwt-key': 'key' } }), ['AccessControlIgnored', /jwt-key/]],
    [shop([], { annotations: { 'nginx.org/jwt-key': 'key' }, ingressClassName: 'nginx' })],
    [ingress('shop', [rule(undefined, path('/a'), path('/b'))]), ['RuleWithoutHost', 'spec.rules[0]']],
    [ingress('shop', [{ host: 'shop.example.com' }]), ['RuleWithoutPaths', 'spec.rules[0]']],
    [shop([path('/(?=x)', 'web', { pathType: 'ImplementationSpecific' })]), ['InvalidPath', `${PATH}[0]`]],
    [shop([bucket]), ['UnsupportedBackend', `${PATH}[0]`]],
    [shop([path('/a'), path('/a/')]), ['PathTaken', `${PATH}[1]`]],
    [
      shop([], { annotations: annotated({ 'tls-timeout': 'never' }) }),
      ['InvalidAnnotation', /^metadata.annotations.*\/tls-timeout/],
    ],
  ],
  certificates: [
    [certificate('web', ['a.example.com'])],
    [certificate('web', []), ['InvalidDomains', 'spec.domains']],
    [certificate('web', ['a.example.com', 'a.example.com']), ['InvalidDomains', 'spec.domains']],
    [certificate('web', ['*.example.com']), ['InvalidDomains', 'spec.domains']],
    [
      certificate('web', ['a.example.com'], { 'gatehouse.dev/certificate-provider': 'acm' }),
      ['InvalidProvider', /provider/],
    ],
    [{ ...certificate('web', []), apiVersion: 'certificates.example.com/v1' }],
  ],
  ngrok: [
    [domain('shop', 'shop.ngrok.app')],
    [domain('shop', 'not a host'), ['InvalidDomain', 'spec.domain']],
    [domain('shop', 'shop.internal'), ['InternalDomain', 'spec.domain']],
    [policy('limit', { on_http_request: {} }), ['TrafficPolicyParseFailed', 'spec.policy']],
    [policy('limit', { inbound: [] }), ['LegacyPolicyFormat', 'spec.policy']],
    [cloud('shop', { trafficPolicy: { targetRef: { name: 'one-that-may-exist' } } })],
    [cloud('shop', { url: 'tcp://shop.ngrok.app' }), ['InvalidEndpoint', 'spec.url']],
    [cloud('shop', { trafficPolicy: {} }), ['AmbiguousTrafficPolicy', 'spec.trafficPolicy']],
    [
      cloud('shop', { trafficPolicy: undefined, trafficPolicyName: 'old' }),
      ['DeprecatedField', 'spec.trafficPolicyName'],
    ],
    [agent('shop')],
    [agent('shop', { upstream: { url: 'file:///etc' } }), ['InvalidUpstream', 'spec.upstream.url']],
    [agent('shop', clientRefs({ name: 'a' })), ['ClientCertificateUnused', 'spec.clientCertificateRefs']],
    [agent('shop', clientRefs({ name: 'a' }, { name: 'b' })), ['UnsupportedTLSSetting', 'spec.clientCertificateRefs']],
    [
      agent('shop', clientRefs({ name: 'a', namespace: 'other' })),
      ['SecretNotShared', 'spec.clientCertificateRefs[0].namespace'],
    ],
    [
      agent('shop', { tlsTermination: { serverCertificateRef: { name: 'a' } } }),
      ['UnsupportedTLSSetting', 'spec.tlsTermination'],
    ],
  ],
  nginxGateway: [
    [gateway()],
    [gateway('edge', { gatewayClassName: 'another', listeners: 'nonsense' })],
    [gateway('edge', { listeners: [{ ...HTTP, port: 0 }] }), ['InvalidGateway', 'spec.listeners[0].port']],
    [gateway('edge', { listeners: [{ ...HTTP, protocol: 'SCTP' }] }), ['UnsupportedProtocol', 'spec.listeners[0]']],
    [gateway('edge', { listeners: [{ ...HTTP, protocol: 'HTTPS' }] }), ['InvalidCertificateRef', 'spec.listeners[0]']],
    [
      gateway('edge', { listeners: [HTTP, { ...HTTP, name: 'again' }] }),
      ['HostnameConflict', 'spec.listeners[0]'],
      ['HostnameConflict', 'spec.listeners[1]'],
    ],
    [gateway('edge', { addresses: [{ value: 'nowhere' }] }), ['AddressNotUsable', 'spec.addresses']],
    [httpRoute('shop', [{ backendRefs: [{ name: 'one-that-may-exist', port: 80 }] }])],
    [
      httpRoute('shop', [{ matches: [{ path: { type: 'RegularExpression', value: '(' } }] }]),
      ['UnsupportedRule', 'spec.rules[0]'],
    ],
    [
      httpRoute('shop', [{ filters: [{ type: 'ExtensionRef', extensionRef: {} }] }]),
      ['UnsupportedExtension', 'spec.rules[0].filters'],
    ],
    [httpRoute('shop', [{ sessionPersistence: {} }]), ['UnsupportedField', 'spec.rules[0].sessionPersistence']],
    [nginxProxy('tuning', { workerConnections: 0 }), ['ParametersRefInvalid', 'spec.workerConnections']],
    [nginxProxy('tuning', { telemetry: {} }), ['UnsupportedField', 'spec.telemetry']],
  ],
  nginxIngress: [
    [controller(MAIN)],
    [controller('default/main'), ['NamespaceNotAllowed', 'metadata.namespace']],
    [controller(MAIN, { replicas: -1 }), ['InvalidSpec', 'spec.replicas']],
    [controller(MAIN, { defaultSecret: 'no-namespace' }), ['InvalidSpec', 'spec.defaultSecret']],
    [
      controller(MAIN, { image: { repository: 'other/nginx', tag: '5.0.0', pullPolicy: 'Always' } }),
      ['ImageNotAllowed', 'spec.image.repository'],
    ],
  ],
}

for (const [name, cases] of Object.entries(CASES)) {
  t.test(name, async (t) => {
    for (const [manifest, ...expected] of cases) {
      const object = { kind: manifest.kind, name: manifest.metadata.name }
      const problems = expected.map(([code, field]) => ({ code, field, object, message: /\w/ }))
      t.fits(validate(manifest), problems, `${manifest.kind} ${JSON.stringify(manifest.spec).slice(0, 150)}`)
    }
  })
}

t.test("an object that is no controller's has no problems", async (t) => t.strictSame(validate(service('web')), []))

t.test('a problem names the hosts that it concerns', async (t) => {
  const hostsOf = (manifest) => validate(manifest).map(({ hosts }) => hosts)
  const two = [rule('a.example.com'), { host: 'b.example.com' }]
  t.strictSame(hostsOf(ingress('shop', two, { tls: [{}] })), [['a.example.com', 'b.example.com'], ['b.example.com']])
  t.strictSame(hostsOf(certificate('web', ['*.example.com'])), [['*.example.com']])
  t.strictSame(hostsOf(cloud('shop', { url: 'https://shop.ngrok.app', trafficPolicy: {} })), [['shop.ngrok.app']])
  t.strictSame(hostsOf(httpRoute('shop', [{ sessionPersistence: {} }], { hostnames: ['shop.example.com'] })), [
    ['shop.example.com'],
  ])
  const listeners = [HTTP, { ...HTTP, name: 'tcp', hostname: 'db.example.com', protocol: 'SCTP' }]
  t.strictSame(hostsOf(gateway('edge', { listeners })), [['db.example.com']])
})
