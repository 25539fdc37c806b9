import { join } from 'node:path'
import { startMoto } from '../../infra/sandbox/moto.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { ingress, rule, service } from '../support/manifests.js'
import { startServe } from '../support/serve.js'
import t from '../support/tap.js'
import { gatehouse } from './command.js'

const ROUNDS = Number(process.env.SOAK_ROUNDS ?? 3)
const site = (i) => ingress(`s${i}`, [rule(`s${i}.example.com`)])

async function served(t, config) {
  const cloudflare = await new CloudflareSimulator().start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const serve = await startServe(t, { cloudflare: cloudflare.settings('prod') }, config)
  await serve.kubectl.apply(service('web'))
  const converged = async () => {
    const live = await serve.kubectl.list(INGRESS)
    const hosts = live.map(({ spec }) => spec.rules[0].host).sort()
    const cnames = cloudflare.records
      .filter(({ type }) => type === 'CNAME')
      .map(({ name }) => name)
      .sort()
    const settled = live.every(({ metadata, status }) => !metadata.deletionTimestamp && status.loadBalancer.ingress)
    return settled && String(hosts) === String(cnames) && cloudflare.rules('prod').length === hosts.length + 1
  }
  return { serve, cloudflare, converged }
}

t.test('kill -9 under load loses nothing, and a restart need not wait for its leases', async (t) => {
  // A lease would last an hour, far longer than the test waits.
  const { serve, cloudflare, converged } = await served(t, { timeouts: { pass: '1h' } })
  cloudflare.latency = 30
  for (let round = 0; round < ROUNDS; round++) {
    const killAt = cloudflare.calls.length + 1 + (round % 4)
    const killed = until('a pass to be under way', () => cloudflare.calls.length >= killAt).then(() => serve.stop())
    for (let i = 0; i < 30; i++) await serve.kubectl.apply(site(round * 30 + i))
    for (let i = 0; i < 10; i++) await serve.kubectl.delete(INGRESS, `s${round * 30 + i}`)
    await killed
    await serve.start()
  }
  await until('convergence', converged)
  t.strictSame([cloudflare.records.length, cloudflare.tunnels.length], [ROUNDS * 40, 1])
  const { items } = await serve.get('/admin/api/records?cluster=test')
  t.fits(
    items.find(({ name }) => name === 's10.example.com'),
    { cluster: 'test', state: 'active', owner: { name: 's10' } },
  )
})

t.test('state.table is created where it is missing, and then used like the embedded store', async (t) => {
  const moto = await startMoto(join(t.testdir(), 'moto.log'))
  t.teardown(() => moto.close())
  const { serve, converged } = await served(t, {
    state: { table: 'edge', region: 'us-east-1', endpoint: moto.endpoint },
  })
  await serve.kubectl.apply(site(1))
  await until('convergence', converged)
  t.match(serve.log(), /the table does not exist, and is being created/)
  t.fits(await serve.get('/admin/api/records?search=s1.example.com'), {
    items: [{ name: 's1.example.com' }, { name: 's1.example.com' }],
  })
})

t.test('a resync that fails is tried again long before its interval', async (t) => {
  const { serve, cloudflare, converged } = await served(t, { resyncInterval: '24h' })
  await serve.kubectl.apply(site(1))
  await until('convergence', converged)
  await serve.stop()
  cloudflare.zones[0].records.clear()
  await serve.cluster.restart(async () => {
    await serve.start()
    await until('a failed resync', () => serve.log().includes('resync failed'))
  })
  await t.resolves(until('the drift to be found', converged))
})

t.test('it outlives an API server restart and a hanging provider, resyncs by itself, and stops cleanly', async (t) => {
  const { serve, cloudflare, converged } = await served(t, { resyncInterval: '1s', timeouts: { call: '2s' } })
  await serve.cluster.restart(() => until('a failed resync', () => serve.log().includes('resync failed')))
  cloudflare.faults.push({ match: /batch/, hang: true, times: 1 })
  await serve.kubectl.apply(site(1))
  await until('convergence', converged)
  t.match(serve.log(), /Cloudflare did not answer/)

  cloudflare.zones[0].records.clear()
  await until('the scheduled resync to find the drift', converged)
  t.fits(await serve.get('/admin/api/status'), {
    clusters: [{ name: 'test', lastEventAt: Number, lastResyncAt: Number }],
  })

  const second = gatehouse(t, ['serve', '--config', serve.file])
  t.fits(await second.ended, { code: 1, stderr: /Another Gatehouse is already using the state directory/ })
  await serve.stop()
  await serve.start('TERM')
  await serve.stop()
  t.notMatch(serve.log(), /"level":"error"/)
})
