// The command line against a deployment: by token, and through a stand-in for a function URL behind IAM.
import { createHmac, hash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { Agent, getGlobalDispatcher, request as ask, setGlobalDispatcher } from 'undici'
import { regionOf, remoteClient } from '../../lib/cli/remote.ts'
import { background, gatehouse } from './program.js'
import { adminServer, record, TOKENS } from './server.js'
import { deadServer } from './setup.js'
import t from '../support/tap.js'

const AWS = {
  AWS_ACCESS_KEY_ID: 'AKIDOPERATOR',
  AWS_SECRET_ACCESS_KEY: 'operator-secret',
  AWS_SESSION_TOKEN: 'session',
}
const key = { cluster: 'prod', controller: 'plots', name: 'a' }

/** Signature Version 4, worked out from the request as it arrived. */
function isSigned({ method, url, headers }, body) {
  const [, scope, names, signature] =
    /^AWS4-HMAC-SHA256 Credential=AKIDOPERATOR\/(\d{8}\/eu-west-1\/lambda\/aws4_request), SignedHeaders=(.+), Signature=(\w+)$/.exec(
      headers.authorization,
    ) ?? []
  if (!scope || headers['x-amz-security-token'] !== AWS.AWS_SESSION_TOKEN || !names.includes('host')) return false
  const [path, query = ''] = url.split('?')
  const strictly = (part) =>
    encodeURIComponent(decodeURIComponent(part)).replace(
      /[!'()*]/g,
      (sign) => `%${sign.charCodeAt(0).toString(16).toUpperCase()}`,
    )
  const pairs = query
    .split('&')
    .filter(Boolean)
    .map((pair) => pair.split('=').map(strictly).join('='))
  const signed = names.split(';').map((name) => `${name}:${headers[name]}\n`)
  const request = [method, path, pairs.sort().join('&'), signed.join(''), names, hash('sha256', body)].join('\n')
  const toSign = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, hash('sha256', request)].join('\n')
  const hmac = (secret, data) => createHmac('sha256', secret).update(data).digest()
  return [...scope.split('/'), toSign].reduce(hmac, `AWS4${AWS.AWS_SECRET_ACCESS_KEY}`).toString('hex') === signature
}

async function behindIam(t) {
  const admin = await adminServer(t, { isTrusted: () => true })
  const arrived = []
  const front = createServer(async (request, response) => {
    const { method, url, headers } = request
    const payload = await text(request)
    arrived.push(`${method} ${url}`)
    if (!isSigned(request, payload)) return response.writeHead(403).end('{"Message":"Forbidden"}')
    const reply = await admin.app.inject({ method, url, headers, payload })
    response.writeHead(reply.statusCode, reply.headers).end(reply.rawPayload)
  })
  await once(front.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => front.close().closeAllConnections())
  return { ...admin, arrived, reach: `--url http://127.0.0.1:${front.address().port} --aws-region eu-west-1` }
}

t.test('with a token', async (t) => {
  const { app, state } = await adminServer(t)
  const url = await app.listen({ host: '127.0.0.1', port: 0 })
  const env = { GATEHOUSE_URL: url, GATEHOUSE_TOKEN: TOKENS.admin }
  t.fits(await gatehouse('pause', env), { code: 0, stdout: 'prod is paused.\n' })
  const file = `${t.testdir({ token: `${TOKENS.reader}\r\n` })}/token`
  t.fits(await gatehouse(`status --check --url ${url}/admin/ --token-file ${file}`), {
    code: 2,
    stdout: /prod +nginxIngress +paused/,
  })
  t.fits(await gatehouse(`resume prod --token ${TOKENS.reader}`, env), { code: 1, stderr: /may only read/ })
  t.fits(await gatehouse('status --token wrong', env), { code: 1, stderr: /token is missing or wrong/ })
  t.fits(await gatehouse('resync prod --wait', env), { code: 1, stdout: /is paused/ })
  t.fits(await gatehouse('resume --wait --timeout 100ms', env), {
    code: 1,
    stderr: /Gave up waiting for 1 pending key/,
  })

  await state.records.saveInBulk(key, [record('red\x1b[31m\u202e\nname')])
  const { stdout } = await gatehouse('records', { ...env, CI: 'true', FORCE_COLOR: '1' })
  t.match(stdout, /plot +red \[31m {2}name/, 'text from a cluster cannot steer the terminal')
  t.notOk(stdout.includes('\x1b'), 'and a pipe gets no colour')
})

t.test('a mistake in how Gatehouse is to be reached is named', async (t) => {
  const dead = (await deadServer(t)).replace('https', 'http')
  for (const [line, stderr] of [
    ['status', /--config FILE, or --url URL/],
    [`status --url ${dead}`, /GATEHOUSE_TOKEN/],
    [`status --url ${dead} --token t`, /cannot be reached/],
    ['status --url gatehouse --token t', /must start with https/],
    [`status --url ${dead} -c gatehouse.yaml`, /cannot be used with/],
    [`resync --url ${dead} --timeout soon`, /duration such as/],
    [`drain --yes --url ${dead} --token t`, /Name the cluster/],
  ])
    t.fits(await gatehouse(line), { code: 1, stdout: /^$/, stderr }, line)
})

t.test("a slow answer outlasts the HTTP client's own pollInterval", async (t) => {
  const usual = getGlobalDispatcher()
  setGlobalDispatcher(new Agent({ headersTimeout: 1 }))
  const slow = createServer()
  await once(slow.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => (setGlobalDispatcher(usual), slow.close().closeAllConnections()))
  const url = `http://127.0.0.1:${slow.address().port}`
  const answer = (await remoteClient(url, { token: 't' })).get('status', {}).catch(({ message }) => message)
  const [, response] = await once(slow, 'request')
  await t.rejects(ask(url), { code: 'UND_ERR_HEADERS_TIMEOUT' }, 'a later request has given up')
  response.end('{"clusters":[]}')
  t.strictSame(await answer, { clusters: [] })
})

t.test('behind IAM, every request is signed', async (t) => {
  t.equal(regionOf(new URL('https://abc.lambda-url.eu-west-1.on.aws/')), 'eu-west-1')
  t.equal(regionOf(new URL('https://gatehouse.example.com/')), undefined)
  const { reach, state } = await behindIam(t)
  await state.records.saveInBulk(key, [record('*.a+b/c'), record('other')])
  t.fits(await gatehouse(`pause prod ${reach}`, AWS), { code: 0 })
  t.fits(JSON.parse((await gatehouse(`records *.a+b/c --json ${reach}`, AWS)).stdout).items, { length: 1 })
  t.fits(await gatehouse(`status ${reach}`, { ...AWS, AWS_SECRET_ACCESS_KEY: 'stale' }), {
    code: 1,
    stderr: /lambda:InvokeFunctionUrl/,
  })
})

t.test('the dashboard command signs for the browser that has its token', async (t) => {
  const { reach, arrived, state } = await behindIam(t)
  const proxy = background(t, `dashboard ${reach}`, AWS)
  const [, origin, token] = await proxy.printed(/^(http:\/\/127\.0\.0\.1:\d+)\/admin\/#token=(\S+)\n/)
  const page = await fetch(origin)
  t.fits(
    [page.status, page.headers.get('content-security-policy'), await page.text()],
    [200, /default-src 'none'/, /<html/],
  )

  const pause = (authorization) =>
    fetch(`${origin}/admin/api/pause`, { method: 'POST', body: '{"cluster":"prod"}', headers: { authorization } })
  arrived.length = 0
  t.strictSame(
    [(await pause('')).status, (await pause('Bearer wrong')).status, (await fetch(`${origin}/metrics`)).status],
    [401, 401, 404],
  )
  t.strictSame(arrived, [], 'nothing is sent on without the token')
  t.equal((await pause(`Bearer ${token}`)).status, 200)
  t.equal((await state.clusters.get('prod')).stopped, 'paused')
  t.equal(
    (await fetch(`${origin}/admin/api/hosts?search=two+words`, { headers: { authorization: `Bearer ${token}` } }))
      .status,
    200,
  )
  t.fits(await proxy.stop(), { code: 0 })
})

t.test('every command has help with examples', async (t) => {
  const names =
    'plan status explain doctor hosts records dashboard resync pause resume approve purge import drain decommission rebind'
  for (const name of names.split(' '))
    t.fits(await gatehouse(`${name} --help`), { code: 0, stdout: new RegExp(`Examples:\n  gatehouse ${name}`) }, name)
})
