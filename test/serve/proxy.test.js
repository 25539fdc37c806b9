// The names under .test exist only in the proxy's table, so a call that reaches one has gone through the proxy.
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { mkdir } from 'node:fs/promises'
import { createServer, request } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { createConnection } from 'node:net'
import { pipeline } from 'node:stream'
import { goOffline, installerEnv } from '../../infra/sandbox/offline.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { proxyFor } from '../../lib/support/agents.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { sharedCluster } from '../support/cluster.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { gatehouse } from './command.js'

t.test('which proxy a URL gets', async (t) => {
  const HTTPS_PROXY = 'http://proxy.test:3128'
  const via = (url, env) => proxyFor(new URL(url), env)?.origin
  for (const env of [
    { HTTPS_PROXY },
    { https_proxy: HTTPS_PROXY, HTTPS_PROXY: '' },
    { HTTPS_PROXY: 'proxy.test:3128' },
  ])
    t.equal(via('https://a.test', env), HTTPS_PROXY)
  t.equal(via('http://a.test', { http_proxy: HTTPS_PROXY }), HTTPS_PROXY)
  t.equal(via('http://a.test', { HTTPS_PROXY }), undefined)
  t.throws(() => via('https://a.test', { HTTPS_PROXY: 'ftp://ann:canary@proxy.test' }), /^HTTPS_PROXY: expected [^@]+$/)

  for (const [no_proxy, direct, proxied] of [
    ['', ['localhost', '127.0.0.1:8000', '127.1.2.3', '[::1]'], ['a.test']],
    ['*', ['a.test', '192.0.2.1'], []],
    ['other.test, A.Test.', ['a.test', 'b.a.test', 'a.test.:6443'], ['ba.test', 'a.test.b.test']],
    ['.a.test *.b.test', ['x.a.test', 'x.b.test'], ['a.test']],
    ['a.test:443,b.test:6443', ['a.test', 'b.test:6443'], ['a.test:6443', 'b.test']],
    ['192.0.2.0/25,198.51.100.7', ['192.0.2.127:6443', '198.51.100.7'], ['192.0.2.128', '198.51.100.70']],
    ['2001:db8::/48,[2001:db8:1::1]:443', ['[2001:db8::5]', '[2001:db8:1::1]'], ['[2001:db8:1::2]', '192.0.2.1']],
    ['192.0.2.0/99,192.0.2.0/,/8,,:', [], ['192.0.2.1', 'a.test']],
  ]) {
    const isDirect = (host) => !via(`https://${host}`, { HTTPS_PROXY, no_proxy })
    t.strictSame([...direct, ...proxied].filter(isDirect), direct, `NO_PROXY=${no_proxy}`)
  }
})

t.test("a developer's proxy is for installers only", async (t) => {
  const proxies = { HTTPS_PROXY: 'http://proxy.test', no_proxy: 'a.test', ALL_PROXY: 'socks5://proxy.test' }
  Object.assign(process.env, proxies)
  goOffline()
  goOffline()
  t.strictSame(
    Object.keys(proxies).filter((name) => name in process.env),
    [],
  )
  t.fits(installerEnv(), { ...proxies, PATH: process.env.PATH })
})

async function listen(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  return server.address().port
}

/** Tunnels to the loopback port that `portOf` gives for a name, for those who know the password. */
async function startProxy(t, portOf) {
  const tunnels = new Set()
  const server = createServer().on('connect', ({ url, headers }, socket) => {
    const [host] = url.split(':')
    socket.on('error', () => {})
    if (headers['proxy-authorization'] !== `Basic ${btoa('ann:p@ss')}`) return socket.end('HTTP/1.1 407 No\r\n\r\n')
    if (!portOf(host)) return socket.end('HTTP/1.1 403 No\r\n\r\n')
    tunnels.add(host)
    socket.write('HTTP/1.1 200 OK\r\n\r\n')
    pipeline(socket, createConnection(portOf(host), '127.0.0.1'), socket, () => {})
  })
  return { tunnels, url: `http://ann:p%40ss@127.0.0.1:${await listen(t, server)}` }
}

/** The loopback guard clears AWS's and the proxy's variables as it loads, so a module that is loaded after it sets them. */
const setting = (variables) => `Object.assign(process.env, ${JSON.stringify(variables)})`

t.test('every call goes through the proxy, but none to the store, an API server or --url on loopback', async (t) => {
  const cluster = await sharedCluster()
  const { plane, kubectl } = cluster
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => Promise.all([cloudflare.close(), cluster.clean()]))
  cloudflare.addZone('example.com')
  const account = cloudflare.settings('prod')

  // One server speaks TLS for all the names. It passes a call on to a loopback origin, or has the answer itself.
  const origins = { 'cloudflare.test': cloudflare.origin }
  const answers = {
    'ssm.test': { Parameter: { Value: account.apiToken } },
    'sso.test': { roleCredentials: { accessKeyId: 'a', secretAccessKey: 'b', sessionToken: 'c', expiration: 4e12 } },
    'keys.test': { keys: [] },
    ...Object.fromEntries(['eks', 'google', 'dynamodb', 'alerts'].map((name) => [`${name}.test`, {}])),
  }
  const names = ['admin.test', ...Object.keys({ ...origins, ...answers })]
  const validity = { notBefore: Date.now() - DAY, notAfter: Date.now() + DAY }
  const tls = await selfSigned({ subject: 'CN=front', names, ...validity, authority: true })
  const called = new Set()
  const front = createTlsServer(tls, (incoming, response) => {
    const { url, method, headers } = incoming
    called.add(headers.host)
    if (!origins[headers.host])
      return response.setHeader('content-type', 'application/json').end(JSON.stringify(answers[headers.host]))
    const passBack = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))
    pipeline(incoming, request(origins[headers.host] + url, { method, headers }, passBack), () => {})
  })
  const [frontPort, apiPort] = [await listen(t, front), Number(new URL(plane.server).port)]
  const proxy = await startProxy(t, (host) => (host === 'kube.test' ? apiPort : names.includes(host) && frontPort))
  const ownProxy = await startProxy(t, (host) => host === 'own.test' && apiPort)

  const audience = '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/aws/providers/lambda'
  const baseUrl = account.baseUrl.replace(cloudflare.origin, 'https://cloudflare.test')
  const unused = (tunnelName) => ({ mode: 'observe', cloudflare: { ...account, baseUrl, tunnelName } })
  const clusters = {
    prod: {
      kubeconfig: 'proxied.kubeconfig',
      watch: true,
      pubsub: { serviceAccount: 'a', audience: 'a', keysUrl: 'https://keys.test' },
      cloudflare: { ...account, baseUrl, apiToken: { ssm: '/token' } },
    },
    near: { kubeconfig: 'proxied.kubeconfig', context: 'near', ...unused('near') },
    own: { kubeconfig: 'proxied.kubeconfig', context: 'own', ...unused('own') },
    eks: { eks: { name: 'eks', region: 'us-east-1', baseUrl: 'https://eks.test' }, ...unused('eks') },
    gke: { server: plane.server, gke: { federation: { audience, tokenUrl: 'https://google.test' } }, ...unused('gke') },
  }
  const notifications = [{ url: 'https://alerts.test/hook' }]
  const config = {
    listen: { port: 0 },
    state: { directory: 'proxied' },
    adminToken: 'admin-token',
    notifications,
    clusters,
  }
  const file = await plane.write('proxied.yaml', config)
  const token = await cluster.prepareFor(modulesFor(parseConfig(JSON.stringify(config), file).clusters.prod))
  const trust = { 'certificate-authority': 'tls.crt', 'tls-server-name': 'localhost' }
  await plane.write('proxied.kubeconfig', {
    'current-context': 'kube',
    contexts: ['kube', 'own', 'near'].map((name) => ({ name, context: { cluster: name, user: 'u' } })),
    clusters: [
      { name: 'kube', cluster: { server: 'https://kube.test', ...trust } },
      { name: 'near', cluster: { server: plane.server, ...trust } },
      { name: 'own', cluster: { server: 'https://own.test', 'proxy-url': ownProxy.url, ...trust } },
    ],
    users: [{ name: 'u', user: { token } }],
  })

  const proxies = { HTTPS_PROXY: proxy.url.replace('http://', ''), http_proxy: proxy.url }
  const env = { NODE_EXTRA_CA_CERTS: await plane.write('front.crt', tls.cert) }
  const preload = setting({ ...proxies, AWS_ENDPOINT_URL_SSM: 'https://ssm.test' })
  const url = await gatehouse(t, ['serve', '-c', file], { env, preload }).listening()
  origins['admin.test'] = url
  await kubectl.apply(
    service('web'),
    ingress('web', [rule('web.example.com'), rule('lost.example.com', path('/', 'missing'))]),
  )
  await until('the host to be published', () => cloudflare.records.length > 0)

  const jwt = `${Buffer.from('{"alg":"RS256"}').toString('base64url')}.e30.AA`
  const push = await fetch(`${url}/hooks/prod/pubsub`, { method: 'POST', headers: { authorization: `Bearer ${jwt}` } })
  t.equal(push.status, 401, 'the keys were read, and none of them signed it')

  // An operator who signs in to AWS by SSO, whose client the SDK makes by itself.
  const sso = { start_url: 'https://start.test', region: 'us-east-1', account_id: '1', role_name: 'a' }
  const profile = ['[default]', ...Object.entries(sso).map(([key, value]) => `sso_${key} = ${value}`)].join('\n')
  await mkdir(plane.path('.aws/sso/cache'), { recursive: true })
  const session = `.aws/sso/cache/${createHash('sha1').update(sso.start_url).digest('hex')}.json`
  await plane.write(session, { accessToken: 'a', expiresAt: '2099-01-01T00:00:00Z' })
  const bySso = setting({
    ...{ ...proxies, HOME: plane.directory, AWS_CONFIG_FILE: await plane.write('.aws/config', profile) },
    ...{ AWS_ACCESS_KEY_ID: '', AWS_ENDPOINT_URL_SSO: 'https://sso.test' },
  })
  const state = { table: 'fleet', region: 'us-east-1', endpoint: 'https://dynamodb.test' }
  const run = (...args) => gatehouse(t, args, { env: { ...env, GATEHOUSE_TOKEN: 'admin-token' }, preload: bySso }).ended
  const [near, status, refused] = await Promise.all([
    run('plan', 'near', '--json', '--url', url),
    run('status', '--url', 'https://admin.test'),
    run('status', '--url', 'https://forbidden.test'),
    run('status', '-c', await plane.write('shared.yaml', { state, clusters: {} })),
  ])
  t.fits(JSON.parse(near.stdout), { errors: [] })
  t.fits(status, { code: 0, stdout: /prod/ })
  t.fits(refused, { code: 1, stderr: /cannot be reached through the proxy 127\.0\.0\.1:\d+: / })

  const expected = ['admin', 'alerts', 'cloudflare', 'dynamodb', 'eks', 'google', 'keys', 'ssm', 'sso'].map(
    (name) => `${name}.test`,
  )
  await until('every call', () => expected.every((name) => called.has(name)) && ownProxy.tunnels.size > 0)
  t.strictSame([...proxy.tunnels].sort(), [...expected, 'kube.test'].sort())
})

t.test('a provider on loopback is proxied too, unless NO_PROXY lists it', async (t) => {
  const cluster = await sharedCluster()
  const { plane, kubectl } = cluster
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => Promise.all([cloudflare.close(), cluster.clean()]))
  cloudflare.addZone('example.com')
  await kubectl.apply(service('web'), ingress('web', [rule('web.example.com')]))
  const proxy = await startProxy(t, (host) => host === '127.0.0.1' && Number(new URL(cloudflare.origin).port))
  const prod = { kubeconfig: 'near.kubeconfig', cloudflare: cloudflare.settings('prod') }
  const config = { state: { directory: 'near' }, clusters: { prod } }
  const file = await plane.write('near.yaml', config)
  const token = await cluster.prepareFor(modulesFor(parseConfig(JSON.stringify(config), file).clusters.prod))
  await plane.writeKubeconfig('near.kubeconfig', token)
  for (const [NO_PROXY, tunnels] of [
    ['127.0.0.1', []],
    ['', ['127.0.0.1']],
  ]) {
    const preload = setting({ HTTP_PROXY: proxy.url, HTTPS_PROXY: proxy.url, NO_PROXY })
    const { stdout } = await gatehouse(t, ['plan', '--json', '-c', file], { preload }).ended
    t.fits(JSON.parse(stdout), { errors: [] })
    t.strictSame([...proxy.tunnels], tunnels)
  }
})
