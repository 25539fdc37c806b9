// Every pass here is made by a worker that remembers nothing, as on a Lambda that has just started.
import t from 'tap'
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { annotated, backend, cloudflareWorld, pair } from './setup.js'

const KEY = { cluster: 'test', controller: 'cloudflare', name: 'tunnel' }
const site = (name, options) => ingress(name, [rule(`${name}.example.com`)], options)

async function coldWorld(t, sites, policy) {
  const manifests = Array.from({ length: sites }, (_, i) => site(`s${i}`))
  const before = ({ world }) => inParallel(manifests, (manifest) => world.kubectl.create(manifest))
  const context = await cloudflareWorld(t, { before, policy, cold: true })
  const { world } = context
  /** Answers the calls that `action` caused, and how many records the largest of its passes read. */
  context.measuring = async (action) => {
    let [read, most] = [0, 0]
    world.intercept = async (call, send) => {
      const reply = await send()
      if (call.name === 'Query record') most = Math.max(most, (read += reply.Count))
      return reply
    }
    world.afterPass = () => (read = 0)
    return { ...(await world.counting(action)), read: most }
  }
  context.isSilent = async () => {
    const { writes, table } = await world.counting(() => world.resync())
    return writes.length === 0 && !table.includes('UpdateItem work')
  }
  return context
}

t.test('among 600 records, a change reads a few', async (t) => {
  const { world, cloudflare, zone, answer, hosts, measuring, isSilent } = await coldWorld(t, 300)
  const few = ({ read }, what) => t.ok(read > 0 && read < 30, `${what} reads ${read}`)

  const idle = await measuring(() => world.patch(INGRESS, 's1', { metadata: { labels: { team: 'a' } } }))
  few(idle, 'an idle event')
  t.strictSame([idle.cloud, idle.writes], [[], []])

  few(await measuring(() => world.apply(site('new'))), 'a new Ingress')
  t.equal(answer('https://new.example.com/'), backend('web'))
  t.match(await world.events('new'), [{ reason: 'CloudflareSynced' }])

  await world.apply(service('api'))
  const edited = ingress('s2', [rule('s2.example.com', path('/', 'api'))])
  few(await measuring(() => world.apply(edited)), 'an edit')
  t.equal(answer('https://s2.example.com/'), backend('api'))

  few(await measuring(() => world.delete(SERVICE, 'api')), 'a lost backend')
  t.equal(answer('https://s2.example.com/'), 'http_status:503', 'the controller was shown the real record')

  few(await measuring(() => world.delete(INGRESS, 's3')), 'a deletion')
  t.strictSame([hosts().length, zone.records.size, await world.get(INGRESS, 's3')], [300, 600, undefined])

  await world.apply(ingress('heir', [rule('s4.example.com')]))
  few(await measuring(() => world.delete(INGRESS, 's4')), 'a change of owner alone')
  const owners = (await world.records()).filter(({ name }) => name === 's4.example.com').map(({ owner }) => owner.name)
  t.strictSame(owners, ['heir', 'heir'])

  cloudflare.faults.push({ status: 502 })
  await world.apply(site('late'))
  cloudflare.faults = []
  few(await measuring(() => world.advance(MINUTE)), 'a retry')
  t.equal(answer('https://late.example.com/'), backend('web'))

  await world.apply(site('s5', { annotations: annotated({ 'tls-timeout': 'never' }) }))
  t.equal(answer('https://s5.example.com/'), backend('web'), 'an invalid edit keeps what was published')

  const { summary } = await world.state.work.get(KEY)
  t.ok(await isSilent(), 'a resync finds nothing left to do')
  await world.state.work.mark(KEY, { cause: 'test', verify: true }, world.clock.now())
  await world.resync()
  const rebuilt = (await world.state.work.get(KEY)).summary
  t.equal(rebuilt.digests, summary.digests, 'and a summary made from every record is the same')
})

t.test('a summary is not believed after someone else has had the lease', async (t) => {
  const { world, measuring } = await coldWorld(t, 3, { summaryFrom: 1 })
  // As a release that makes no summaries would.
  const lease = await world.state.work.acquire(KEY, world.clock.now(), world.clock.now() + 1000, true)
  await world.state.records.delete(KEY, (await world.records('cloudflare-dns'))[0])
  await world.state.work.release(lease, { stamps: ['theirs'] })
  await measuring(() => world.patch(INGRESS, 's1', { metadata: { labels: { team: 'a' } } }))
  t.equal((await world.records('cloudflare-dns')).length, 3)
})

t.test('moving a host, from the summary', async (t) => {
  const end = await crashTest(t, {
    arrange: (scope) => coldWorld(scope, 2, { summaryFrom: 1 }),
    act: ({ world }) => world.kubectl.apply(ingress('s0', [rule('moved.example.com')])),
    outcome: ({ rules, dns }) => ({ rules: rules(), dns: dns() }),
  })
  t.strictSame(end.dns, pair('moved.example.com', 's1.example.com'))
})
