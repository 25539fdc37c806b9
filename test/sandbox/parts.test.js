import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { controlPlaneTools, envtestTools } from '../../infra/sandbox/tools.ts'
import t from '../support/tap.js'

t.test('an envtest release is used only if it matches its checksum', async (t) => {
  const directory = t.testdir({ 'controller-tools': { envtest: { etcd: 'one', 'kube-apiserver': 'two' } } })
  process.env.XDG_CACHE_HOME = join(directory, 'cache')
  const archive = execFileSync('tar', ['-cz', '-C', directory, 'controller-tools'])
  let hash = 'wrong'
  const server = createServer((request, response) => {
    const file = `envtest-v1.34.1-${process.platform}-${process.arch.replace('x64', 'amd64')}.tar.gz`
    response.end(
      request.url === '/index'
        ? JSON.stringify({ releases: { 'v1.34.1': { [file]: { hash, selfLink: `${origin}/file` } } } })
        : archive,
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close().closeAllConnections())
  const origin = `http://127.0.0.1:${server.address().port}`

  await t.rejects(envtestTools(`${origin}/index`), /does not match its checksum/)
  hash = createHash('sha512').update(archive).digest('hex')
  process.env.KUBEBUILDER_ASSETS = await envtestTools(`${origin}/index`)
  t.equal(readFileSync((await controlPlaneTools()).apiServer, 'utf8'), 'two')
})

t.test('the simulated Cloudflare is as strict as the real one is documented to be', async (t) => {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  const records = `/zones/${cloudflare.addZone('example.com').id}/dns_records`
  const configuration = `/accounts/${cloudflare.accountId}/cfd_tunnel/${cloudflare.addTunnel('t').id}/configurations`
  async function answer(method, path, body, token = cloudflare.apiToken) {
    const headers = { authorization: `Bearer ${token}`, ...(body && { 'content-type': 'application/json' }) }
    const reply = await fetch(`${cloudflare.origin}/client/v4${path}`, { method, headers, body: JSON.stringify(body) })
    return `${reply.status} ${(await reply.json()).errors[0]?.code ?? ''}`.trim()
  }
  const cname = (name) => ({ type: 'CNAME', name, content: 'x.example.net' })
  const rules = (...ingress) => ({ config: { ingress } })
  const last = { service: 'http_status:404' }

  t.equal(await answer('GET', '/zones', undefined, 'wrong'), '403 10000')
  t.equal(await answer('GET', '/zones?per_page=51'), '400 1004')
  t.equal(await answer('POST', `${records}/batch`, { posts: [cname('a'), cname('b'), cname('a')] }), '400 81058')
  t.equal(
    await answer('POST', `${records}/batch`, { posts: Array.from({ length: 201 }, (_, i) => cname(`h${i}`)) }),
    '400 1004',
  )
  t.strictSame(cloudflare.records, [], 'a batch is all or nothing')
  t.equal(await answer('GET', configuration), '404 1055')
  for (const bad of [
    rules(),
    rules(last, last),
    rules({ hostname: 'a', path: '(?=x)', service: 'http://a' }, last),
    rules({ hostname: 'a', service: 'http://a/b' }, last),
  ]) {
    t.equal(await answer('PUT', configuration, bad), '400 1056')
  }
  t.equal(await answer('PUT', configuration, rules(last)), '200')
  cloudflare.callsPerWindow = 5
  t.equal(await answer('GET', '/zones'), '429 971')
})
