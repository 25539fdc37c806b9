import { originOf } from '../../lib/controllers/cloudflare-tunnel/annotations.ts'
import { parseIngress } from '../../lib/controllers/cloudflare-tunnel/source.ts'
import { ingress, rule } from '../support/manifests.js'
import { annotated } from './setup.js'
import t from '../support/tap.js'

const requestFor = (values) => originOf(annotated(values)).originRequest

t.test('each annotation sets its field', async (t) => {
  const values = {
    ...{
      'backend-protocol': 'https',
      'http-host-header': 'inner',
      'origin-server-name': 'sni',
      'connect-timeout': '1m30s',
    },
    ...{ 'tls-timeout': '5s', 'tcp-keepalive': '1.5m', 'keepalive-timeout': '2000ms', 'keepalive-connections': '0' },
    ...{ 'no-happy-eyeballs': 'true', 'disable-chunked-encoding': 'false', 'http2-origin': 'true' },
  }
  t.strictSame(requestFor(values), {
    ...{
      httpHostHeader: 'inner',
      originServerName: 'sni',
      connectTimeout: 90,
      tlsTimeout: 5,
      tcpKeepAlive: 90,
      keepAliveTimeout: 2,
    },
    ...{
      keepAliveConnections: 0,
      noHappyEyeballs: true,
      disableChunkedEncoding: false,
      http2Origin: true,
      noTLSVerify: true,
    },
  })
})

t.test('verification and the server name apply to https only', async (t) => {
  t.equal(requestFor({}), undefined)
  t.equal(requestFor({ 'proxy-ssl-verify': 'on', 'origin-server-name': 'sni' }), undefined)
  t.strictSame(requestFor({ 'backend-protocol': 'HTTPS', 'proxy-ssl-verify': 'on' }), { noTLSVerify: false })
  t.strictSame(requestFor({ 'backend-protocol': 'https', 'no-tls-verify': 'false' }), { noTLSVerify: false })
  t.strictSame(requestFor({ 'no-tls-verify': 'true' }), { noTLSVerify: true })
})

t.test('a bad value is named', async (t) => {
  const bad = [
    ['connect-timeout', '30'],
    ['connect-timeout', '0s'],
    ['tls-timeout', '1500ms'],
    ['keepalive-connections', '-1'],
    ['no-happy-eyeballs', 'True'],
    ['proxy-ssl-verify', 'constructor'],
    ['backend-protocol', 'http://elsewhere/'],
    ['http-host-header', 'a\r\nX: y'],
    ['disable-dns-management', 'yes'],
    ['http2-origin', 'true'],
  ]
  for (const [name, value] of bad)
    t.throws(() => requestFor({ [name]: value }), new RegExp(name), `${name}: ${JSON.stringify(value)}`)
  t.throws(() => requestFor({ 'no-tls-verify': 'true', 'proxy-ssl-verify': 'off' }), /cannot both be set/)
})

const problemsWith = (annotations) =>
  parseIngress(ingress('shop', [rule('shop.example.com')], { annotations })).problems
const naming = (name) => ({ field: `metadata.annotations["${name}"]`, message: new RegExp(name) })

t.test("another controller's access control is an error that names it", async (t) => {
  const controls = {
    'nginx.ingress.kubernetes.io': `auth-url auth-type auth-tls-secret whitelist-source-range denylist-source-range
      configuration-snippet server-snippet enable-modsecurity`,
    'ingress.kubernetes.io': 'auth-secret allowlist-source-range',
    'nginx.org': 'basic-auth-secret location-snippets policies',
    'nginx.com': 'jwt-key',
    'appprotect.f5.com': 'app-protect-enable',
    'traefik.ingress.kubernetes.io': 'router.middlewares router.tls.options router.entrypoints',
    'haproxy.org': 'allow-list deny-list whitelist client-ca backend-config-snippet',
    'haproxy-ingress.github.io': 'oauth config-backend waf',
    'haproxy.router.openshift.io': 'ip_whitelist',
    'alb.ingress.kubernetes.io':
      'auth-idp-oidc inbound-cidrs security-groups wafv2-acl-arn mutual-authentication scheme',
    'ingress.example.com': 'auth-url allowlist-source-range',
    'konghq.com': 'plugins',
    'k8s.ngrok.com': 'traffic-policy modules bindings',
    'ingress.pomerium.io': 'policy allowed_users',
    'k8s.apisix.apache.org': 'blocklist-source-range',
    'cloudflare-tunnel-ingress-controller.strrl.dev': 'whitelist-source-range access-policy',
  }
  for (const [domain, suffixes] of Object.entries(controls)) {
    for (const name of suffixes.split(/\s+/).map((suffix) => `${domain}/${suffix}`)) {
      const expected = { code: 'AccessControlIgnored', severity: 'error', ...naming(name) }
      t.fits(problemsWith({ [name]: 'internal' }), [expected], name)
    }
  }
  t.notMatch(problemsWith({ 'nginx.org/server-snippets': 'hunter2' })[0].message, /hunter2/, 'no value is quoted')
})

t.test('any other annotation that has no effect is a warning, with a suggestion if there is one', async (t) => {
  const [ours] = Object.keys(annotated({ '': '' }))
  const cases = [
    [`${ours}backend-protocl`, 'https', 'UnknownAnnotation', /did you mean ".*dev.backend-protocol"/],
    [`${ours}colour`, 'red', 'UnknownAnnotation', /expected one of backend-protocol/],
    ['cloudflare-tunnel-ingress-controller.strl.dev/http2-origin', 'true', 'UnknownAnnotation', /mean ".*strrl.dev/],
    ['backend-protocol', 'https', 'UnknownAnnotation', /mean ".*strrl.dev/],
    [`${ours}backend-protocol`, 'htps', 'UnknownProtocol', /did you mean "https"/],
    [`${ours}origin-server-name`, 'sni', 'AnnotationUnused', /without backend-protocol: https/],
    ['nginx.ingress.kubernetes.io/backend-protocol', 'HTTPS', 'ForeignAnnotation', /mean ".*dev.backend-protocol"/],
    ['nginx.ingress.kubernetes.io/rewrite-target', '/', 'ForeignAnnotation', /ignored/],
    ['nginx.ingress.kubernetes.io/cors-allow-origin', '*', 'ForeignAnnotation', /ignored/],
    ['nginx.ingress.kubernetes.io/enable-global-auth', 'false', 'ForeignAnnotation', /ignored/],
    ['alb.ingress.kubernetes.io/scheme', 'internet-facing', 'ForeignAnnotation', /ignored/],
  ]
  for (const [name, value, code, hint] of cases) {
    const problems = problemsWith({ [name]: value })
    t.fits([problems, problems[0]?.message], [[{ code, severity: 'warning', ...naming(name) }], hint], name)
  }
  t.fits(problemsWith(annotated({ 'no-tls-verify': 'ture' })), [{ message: /did you mean "true"/ }])
  const harmless = ['kubernetes.io/ingress.class', 'argocd.argoproj.io/tracking-id', 'example.com/author', 'team']
  t.strictSame(problemsWith(Object.fromEntries(harmless.map((name) => [name, 'x']))), [])
})
