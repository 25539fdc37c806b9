// `serve` reads its configuration and its TLS files again on SIGHUP.
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Agent, request } from 'undici'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { loadConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { sharedCluster } from '../support/cluster.js'
import { ingress, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { gatehouse } from './command.js'

const cluster = await sharedCluster()
const { plane, kubectl } = cluster
const BASE = { listen: { port: 0 }, adminToken: 'first-token', clusters: {} }
const REFUSED = 'the configuration was not reloaded, and the earlier one stays'

async function start(t, config = {}, files = {}) {
  const directory = await mkdtemp(plane.path('reload-'))
  const write = (name, text) => writeFile(join(directory, name), text)
  const file = join(directory, 'gatehouse.yaml')
  const configure = (changes) => writeFile(file, JSON.stringify({ ...BASE, ...config, ...changes }))
  await Promise.all([configure(), ...Object.entries(files).map((entry) => write(...entry))])
  const { child, output, ended, listening } = gatehouse(t, ['serve', '--config', file])
  const url = await listening()
  const lines = () => output.stdout.split('\n').slice(0, -1).map(JSON.parse)
  const outcomes = () => lines().filter(({ msg }) => msg === 'reloaded' || msg === REFUSED)
  async function reload() {
    const before = outcomes().length
    child.kill('SIGHUP')
    return until('the reload', () => outcomes()[before])
  }
  const get = (path, token = 'first-token') => fetch(url + path, { headers: { authorization: `Bearer ${token}` } })
  const gauge = async (token) => /^gatehouse_reload_failed (\d)$/m.exec(await (await get('/metrics', token)).text())[1]
  return { child, ended, url, file, lines, write, configure, reload, get, gauge }
}

/** The settings of a cluster whose Ingresses go to a Cloudflare account of their own. */
async function tunnelled(t) {
  const cloudflare = await new CloudflareSimulator().start()
  cloudflare.addZone('example.com')
  const sections = { watch: true, cloudflare: cloudflare.settings('prod') }
  const settings = { server: plane.server, certificateAuthority: plane.path('tls.crt'), token: 'unknown', ...sections }
  const { clusters } = await loadConfig(await plane.write('reload.yaml', { clusters: { prod: settings } }))
  const prod = { ...settings, token: await cluster.prepareFor(modulesFor(clusters.prod)) }
  t.teardown(() => Promise.all([cluster.clean(), cloudflare.close()]))
  const names = () => cloudflare.records.flatMap(({ type, name }) => (type === 'CNAME' ? name : [])).sort()
  const published = (...hosts) => until(`the hosts [${hosts}]`, () => String(names()) === String(hosts))
  await kubectl.apply(service('web'), ingress('a', [rule('a.example.com')]))
  return { cloudflare, prod, published }
}

t.test('a token is replaced', async (t) => {
  const serve = await start(t)
  await serve.configure({ adminToken: 'second-token' })
  t.fits(await serve.reload(), { level: 'info', msg: 'reloaded' })
  t.equal((await serve.get('/admin/api/status')).status, 401)
  t.equal((await serve.get('/admin/api/status', 'second-token')).status, 200)
  t.equal(await serve.gauge('second-token'), '0')
  serve.child.kill('SIGTERM')
  t.fits(await serve.ended, { code: 0, stderr: '' })
})

t.test('a configuration that is wrong is refused, and the earlier one stays', async (t) => {
  const serve = await start(t)
  const changed = (changes) => () => serve.configure({ adminToken: 'second-token', ...changes })
  const cases = [
    [changed({ resyncInterval: 'soon' }), /resyncInterval/],
    [changed({ readOnlyToken: { file: 'missing' } }), /readOnlyToken.*missing/],
    [changed({ listen: { port: 1 } }), /^It takes a restart to change listen.port$/],
    [changed({ state: { directory: 'other' } }), /^It takes a restart to change state$/],
    [changed({ listen: { port: 0, tls: { certFile: 'a', keyFile: 'b' } } }), /whether there is a listen.tls$/],
    [() => serve.write('gatehouse.yaml', 'clusters: {'), /gatehouse.yaml/],
    [() => serve.write('gatehouse.yaml', ''), /gatehouse.yaml/],
    [() => rm(serve.file), /gatehouse.yaml/],
  ]
  for (const [spoil, error] of cases) {
    await spoil()
    t.fits(await serve.reload(), { level: 'error', msg: REFUSED, error })
    t.equal(await serve.gauge(), '1', 'the first token still works')
  }
  await serve.configure()
  t.fits(await serve.reload(), { msg: 'reloaded' })
  t.equal(await serve.gauge(), '0')
})

t.test('a renewed certificate is served, and one without its key is not', async (t) => {
  const issue = (name) =>
    selfSigned({
      subject: `CN=${name}`,
      names: ['127.0.0.1'],
      notBefore: 0,
      notAfter: Date.now() + DAY,
      authority: true,
    })
  const [first, second] = await Promise.all([issue('first'), issue('second')])
  const listen = { port: 0, tls: { certFile: 'tls.crt', keyFile: 'tls.key' } }
  const serve = await start(t, { listen }, { 'tls.crt': first.cert, 'tls.key': first.key })
  async function isServed({ cert }) {
    const dispatcher = new Agent({ connect: { ca: cert } })
    const reply = await request(`${serve.url}/healthz`, { dispatcher }).catch(() => undefined)
    await dispatcher.destroy()
    return reply?.statusCode === 200
  }
  const served = () => Promise.all([first, second].map(isServed))

  await serve.write('tls.crt', second.cert)
  t.fits(await serve.reload(), { msg: REFUSED, error: /^listen.tls: expected a certificate and its key/ })
  t.strictSame(await served(), [true, false])
  await serve.write('tls.key', second.key)
  t.fits(await serve.reload(), { msg: 'reloaded' })
  t.strictSame(await served(), [false, true])
})

t.test('a cluster is added, changed and taken out', async (t) => {
  const { cloudflare, prod, published } = await tunnelled(t)
  const serve = await start(t)
  await serve.configure({ clusters: { prod } })
  await serve.reload()
  await published('a.example.com')

  await serve.configure({ clusters: { prod: { ...prod, cloudflare: { ...prod.cloudflare, apiToken: 'rotated' } } } })
  cloudflare.apiToken = 'rotated'
  await serve.reload()
  await kubectl.apply(ingress('b', [rule('b.example.com')]))
  await published('a.example.com', 'b.example.com')

  await serve.configure()
  await serve.reload()
  serve.child.kill('SIGTERM')
  t.fits(await serve.ended, { code: 0 })
  t.equal(cloudflare.records.length, 4, 'what it had published stays')
})

t.test('no request fails and no change is lost while it reloads', async (t) => {
  const { cloudflare, prod, published } = await tunnelled(t)
  cloudflare.latency = 20
  const serve = await start(t, { resyncInterval: '24h', clusters: { prod } })
  await published('a.example.com')

  const answers = []
  let isReloading = true
  // The doctor asks the cluster and the provider, so it is under way for a while.
  const callers = [1, 2, 3].map(async () => {
    while (isReloading) {
      const reply = await serve.get('/admin/api/doctor')
      const { checks } = await reply.json()
      answers.push(`${reply.status} ${checks.find(({ check }) => check === 'cluster').result}`)
    }
  })
  const names = ['b', 'c', 'd', 'e', 'f']
  for (const name of names)
    await Promise.all([kubectl.apply(ingress(name, [rule(`${name}.example.com`)])), serve.reload()])
  isReloading = false
  await Promise.all(callers)
  t.strictSame([...new Set(answers)], ['200 ok'])
  await published(...['a', ...names].map((name) => `${name}.example.com`))
  t.strictSame(
    serve.lines().filter(({ level }) => level === 'error'),
    [],
  )

  serve.child.kill('SIGHUP')
  serve.child.kill('SIGTERM')
  t.fits(await serve.ended, { code: 0, stderr: '' }, 'and it stops in the middle of one')
})
