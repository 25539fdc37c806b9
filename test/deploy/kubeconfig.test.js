import { once } from 'node:events'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { createServer } from 'node:https'
import { tmpdir } from 'node:os'
import { join, relative } from 'node:path'
import { text } from 'node:stream/consumers'
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici'
import { stringify } from 'yaml'
import { directly } from '../../lib/app/dispatcher.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { KubeApi, NoSuchCluster } from '../../lib/kube/api.ts'
import { byKubeconfig } from '../../lib/kube/connection.ts'
import { DAY, HOUR, MINUTE } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import t from '../support/tap.js'
import { TestClock } from '../support/world.js'

const root = await mkdtemp(join(tmpdir(), 'gatehouse-test-'))
const directory = join(root, 'kube')
await mkdir(directory)
const write = (name, content) => writeFile(join(directory, name), content, { mode: 0o700 })

const validity = { notBefore: Date.now() - DAY, notAfter: Date.now() + DAY, authority: true }
const certificate = (name, names = [name]) => selfSigned({ subject: `CN=${name}`, names, ...validity })
const [tls, developer] = await Promise.all([certificate('api', ['127.0.0.1', 'api.test']), certificate('developer')])

/** Says back whatever a request presented. */
const echo = createServer({ ...tls, requestCert: true, rejectUnauthorized: false }, (request, response) => {
  const { socket, url: path, headers, headersDistinct } = request
  const acting = Object.entries(headersDistinct).filter(([name]) => name.startsWith('impersonate-'))
  const seen = {
    path: path === '/version' ? undefined : path,
    authorization: headers.authorization,
    client: socket.getPeerCertificate().subject?.CN,
    servername: socket.servername || undefined,
    ...Object.fromEntries(acting),
  }
  const status = headers.authorization === 'Bearer revoked' ? 401 : 200
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(seen))
})
await once(echo.listen(0, '127.0.0.1'), 'listening')
t.teardown(() => (echo.close().closeAllConnections(), rm(root, { recursive: true })))
const server = `https://127.0.0.1:${echo.address().port}`

await Promise.all([
  write('token', '\uFEFFfrom-a-file\r\n'),
  write('empty', ''),
  write('ca.crt', tls.cert),
  write('developer.crt', developer.cert),
  write('developer.key', developer.key),
  write('plugin', '#!/bin/sh\nprintf %s "$KUBERNETES_EXEC_INFO" > "$0.info"\nprintf %s "$1$REST"\n'),
])

const configWith = (user, cluster, context) => ({
  'current-context': 'here',
  contexts: [{ name: 'here', context: { cluster: 'c', user: 'u', ...context } }],
  clusters: [{ name: 'c', cluster: { server, 'certificate-authority-data': btoa(tls.cert), ...cluster } }],
  users: [{ name: 'u', user }],
})

function open(t, source, { clock = Date, env = {}, pluginTimeout } = {}) {
  const secrets = secretsFor({ baseDirectory: root, aws: {}, state: {} }, clock, env)
  const api = new KubeApi(byKubeconfig(source, undefined, secrets, clock, pluginTimeout), directly)
  t.teardown(() => api.close())
  return () => api.request({ path: '/version' })
}

async function present(t, content) {
  await write('config', content.constructor === Object ? stringify(content) : content)
  return open(t, 'kube/config')()
}

const bearer = (token) => ({ authorization: `Bearer ${token}` })
const printing = (status, more) => ({ exec: { command: './plugin', args: [JSON.stringify({ status })], ...more } })
const encoded = (part) => Buffer.from(JSON.stringify(part)).toString('base64url')
const jwt = (exp, claims) => `${encoded({ alg: 'RS256' })}.${encoded({ exp, ...claims })}.AA`
const provider = (name, config) => ({ 'auth-provider': { name, config } })
const NO_AUTHORITY = { 'certificate-authority-data': null }

t.test('each way of signing in', async (t) => {
  const token = { token: 'plain' }
  const files = { 'client-certificate': 'developer.crt', 'client-key': 'developer.key' }
  const gcloud = {
    'cmd-path': join(directory, 'plugin'),
    'cmd-args': `'{"a":{"b":"c"}}'`,
    'token-key': '{.a.b}',
    'expiry-key': '{.e}',
  }
  for (const [user, expected, cluster] of [
    [{ tokenFile: 'token' }, bearer('from-a-file')],
    [{ token: 'stale', tokenFile: join(directory, 'token') }, bearer('from-a-file')],
    [{ ...token, tokenFile: 'missing' }, bearer('plain')],
    [{ 'token-file': join(directory, 'token') }, bearer('from-a-file')],
    [printing({ token: 'from-here' }, { command: relative('.', join(directory, 'plugin')) }), bearer('from-here')],
    [{ username: 'ann', password: 1234 }, { authorization: `Basic ${btoa('ann:1234')}` }],
    [files, { client: 'developer' }],
    [
      { 'client-certificate-data': btoa(developer.cert), 'client-key-data': btoa(developer.key) },
      { client: 'developer' },
    ],
    [
      { ...files, ...token },
      { ...bearer('plain'), client: 'developer' },
    ],
    [printing({ token: 'printed' }, { env: null }), bearer('printed')],
    [printing({ clientCertificateData: developer.cert, clientKeyData: developer.key }), { client: 'developer' }],
    [{ exec: { command: './plugin', env: [{ name: 'REST', value: '{"status":{"token":"env"}}' }] } }, bearer('env')],
    [{ ...token, exec: { command: 'never-run' } }, bearer('plain')],
    [provider('oidc', { 'id-token': jwt(4e9) }), bearer(jwt(4e9))],
    [provider('gcp', { 'access-token': 'old', expiry: '2020-01-01T00:00:00Z', ...gcloud }), bearer('c')],
    [
      { ...token, as: 'operator', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x.io/y': ['z'] } },
      {
        ...bearer('plain'),
        ...{ 'impersonate-user': ['operator'], 'impersonate-uid': ['7'], 'impersonate-group': ['a', 'b'] },
        'impersonate-extra-x.io%2fy': ['z'],
      },
    ],
    [token, bearer('plain'), { ...NO_AUTHORITY, 'certificate-authority': 'ca.crt' }],
    [token, bearer('plain'), { ...NO_AUTHORITY, 'insecure-skip-tls-verify': 'yes' }],
    [token, bearer('plain'), { server: server.replace('https://', '') }],
    [token, { ...bearer('plain'), servername: 'api.test' }, { 'tls-server-name': 'api.test' }],
    [token, { path: '/k8s/c-1/version', ...bearer('plain') }, { server: `${server}/k8s/c-1/` }],
  ])
    t.strictSame(await present(t, configWith(user, cluster)), expected, Object.keys(cluster ?? user).join())
})

t.test('what cannot sign in is named, and nothing is sent as nobody', async (t) => {
  const token = { token: 'plain' }
  for (const [content, message] of [
    [configWith({}), /users\[u\]: got neither a token/],
    [configWith({ token: '', tokenfile: 'token' }), /users\[u\]: got neither/],
    [configWith(token, {}, { user: 'uu' }), /there is no user "uu"/],
    [configWith(token, {}, { user: '' }), /the context names no user/],
    [configWith(token, {}, { cluster: 'gone' }), /there is no cluster "gone"/],
    [{ ...configWith(token), 'current-context': '' }, /current-context is not set/],
    [configWith({ tokenFile: 'missing' }), /users\[u\]\.tokenFile: .* missing or empty/],
    [configWith({ tokenFile: 'empty' }), /users\[u\]\.tokenFile: .* missing or empty/],
    [configWith({ tokenFile: 'ca.crt' }), /users\[u\]: .* one line of ASCII$/],
    [configWith({ 'client-certificate': 'developer.crt' }), /users\[u\]: .* with its client-key/],
    [
      configWith({ 'client-certificate': 'gone', 'client-key': 'developer.key' }),
      /\.client-certificate: there is no file/,
    ],
    [configWith({ 'client-certificate': 'ca.crt', 'client-key': 'developer.key' }), /users\[u\]: .*mismatch/],
    [configWith({ exec: { command: 'no-such-plugin' } }), /users\[u\]\.exec: spawn no-such-plugin ENOENT/],
    [configWith({ exec: { command: 'sh', args: ['-c', 'echo log in >&2; exit 3'] } }), /exec: sh failed. log in/],
    [configWith({ exec: { command: './plugin', args: ['canary'] } }), /users\[u\]\.exec: expected JSON$/],
    [configWith({ exec: { command: 'cat' } }), /users\[u\]\.exec: expected JSON$/],
    [configWith({ exec: {} }), /users\[u\]\.exec: No command/],
    [configWith(printing({})), /users\[u\]\.exec: got neither/],
    [configWith(printing(undefined)), /users\[u\]\.exec: /],
    [configWith(provider('oidc', { 'id-token': jwt(1) })), /users\[u\]\.auth-provider: got neither/],
    [configWith(provider('unheard-of')), /users\[u\]\.auth-provider: /],
    [configWith({ ...token, 'as-groups': ['a'] }), /users\[u\]\.as: expected one/],
    [configWith(token, { 'proxy-url': 'ftp://ann:canary@proxy.test' }), /proxy-url: expected the [^@]*$/],
    [configWith(token, { 'tls-server-name': 'other.test' }), /other\.test. is not in the cert's altnames/],
    [configWith(token, NO_AUTHORITY), /self.signed certificate/],
    ['users:\n- user: {token: "canary\n', /line \d is not valid YAML$/],
    ['', /current-context is not set/],
    ['just words', /current-context is not set/],
  ])
    await t.rejects(present(t, content), message)
})

t.test('a file in any form that kubectl reads', async (t) => {
  const config = configWith({ token: 'plain' })
  const yaml = stringify(config)
  for (const content of [
    JSON.stringify(config, null, '\t'),
    `\uFEFF${yaml.replaceAll('\n', '\r\n')}`,
    Buffer.from(`\uFEFF${yaml}`, 'utf16le'),
    `---\n${yaml}---\n`,
    `x: &x { token: plain }\n${yaml.replace('token: plain', '<<: *x')}`,
    { ...config, users: [{ name: 'odd', user: { exec: 1 } }, ...config.users], clusters: [{}, ...config.clusters] },
  ])
    t.strictSame(await present(t, content), bearer('plain'))
})

t.test('several files, as KUBECONFIG lists them', async (t) => {
  const { users, ...rest } = configWith({ tokenFile: 'token' })
  await write('users', stringify({ users, clusters: null }))
  await writeFile(join(root, 'rest'), stringify({ ...rest, users: [{ name: 'u', user: { token: 'second' } }] }))
  t.strictSame(await open(t, 'kube/users:missing:rest')(), bearer('from-a-file'))
  const fromEnv = (KUBECONFIG) => open(t, { env: 'KUBECONFIG' }, { env: { KUBECONFIG } })()
  t.strictSame(await fromEnv(`${directory}/users:${root}/rest`), bearer('from-a-file'))
  t.strictSame(await fromEnv(stringify(configWith({ token: 'inline' }))), bearer('inline'))
  await t.rejects(fromEnv(`${root}/missing`), /KUBECONFIG holds neither a kubeconfig nor the path of one/)

  const isGone = (asking) => asking.catch((error) => error instanceof NoSuchCluster)
  t.equal(await isGone(open(t, 'missing')()), true)
  t.equal(await isGone(present(t, configWith({ tokenFile: 'missing' }))), false, 'a lost token is no lost cluster')
})

t.test('a plug-in is told of the cluster when it asks', async (t) => {
  const apiVersion = 'client.authentication.k8s.io/v1'
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 1 } }]
  const told = async (provideClusterInfo) => {
    await present(t, configWith(printing({ token: 't' }, { apiVersion, provideClusterInfo }), { extensions }))
    return JSON.parse(await readFile(join(directory, 'plugin.info'), 'utf8'))
  }
  t.strictSame(await told(false), { kind: 'ExecCredential', apiVersion, spec: { interactive: false } })
  const cluster = { server, 'certificate-authority-data': btoa(tls.cert), config: { audience: 1 } }
  t.strictSame((await told(true)).spec.cluster, cluster)
})

t.test('a plug-in that hangs is ended', async (t) => {
  await write('config', stringify(configWith({ exec: { command: 'sleep', args: ['600'] } })))
  await t.rejects(open(t, 'kube/config', { pluginTimeout: 50 })(), /users\[u\]\.exec: sleep did not finish in time/)
})

// The client goes by the real time, so what is to count as expired has expired already.
t.test("a plug-in's token is kept until it expires or is refused", async (t) => {
  const clock = new TestClock()
  const offer = (token, lifetime) =>
    write('offer', JSON.stringify({ status: { token, expirationTimestamp: new Date(Date.now() + lifetime) } }))
  await write('config', stringify(configWith({ exec: { command: 'cat', args: [join(directory, 'offer')] } })))
  const ask = open(t, 'kube/config', { clock })
  await offer('brief', -MINUTE)
  t.strictSame(await ask(), bearer('brief'))
  await offer('revoked', DAY)
  clock.time += 2000
  await t.rejects(ask(), { status: 401 })
  await offer('lasting', HOUR)
  clock.time += MINUTE
  t.strictSame(await ask(), bearer('lasting'))
  await offer('unasked', DAY)
  clock.time += MINUTE
  t.strictSame(await ask(), bearer('lasting'))
})

t.test('an OIDC token is refreshed when it has expired, with the newest refresh token', async (t) => {
  const [spent, lifetimes] = [[], [-5, 3600]]
  let latest
  const issuing = createServer(tls, async (request, response) => {
    const answer = (body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body))
    if (request.method === 'GET') return answer({ issuer, token_endpoint: `${issuer}/token` })
    spent.push(new URLSearchParams(await text(request)).get('refresh_token'))
    const iat = Math.floor(Date.now() / 1000)
    latest = jwt(iat + lifetimes.shift(), { iss: issuer, aud: 'kube', sub: 'ann', iat })
    answer({ token_type: 'Bearer', access_token: 'a', id_token: latest, refresh_token: `r${spent.length}` })
  })
  await once(issuing.listen(0, '127.0.0.1'), 'listening')
  const issuer = `https://127.0.0.1:${issuing.address().port}`
  const usual = getGlobalDispatcher()
  setGlobalDispatcher(new Agent({ connect: { ca: tls.cert } }))
  t.teardown(() => (setGlobalDispatcher(usual), issuing.close().closeAllConnections()))

  const config = { 'idp-issuer-url': issuer, 'client-id': 'kube', 'id-token': jwt(1), 'refresh-token': 'r0' }
  await write('config', stringify(configWith(provider('oidc', config))))
  const clock = new TestClock()
  const ask = open(t, 'kube/config', { clock })
  for (const wait of [0, 2000, MINUTE]) {
    clock.time += wait
    t.strictSame(await ask(), bearer(latest))
  }
  t.strictSame(spent, ['r0', 'r1'])
})
