import t from 'tap'
import { until } from '../../infra/sandbox/processes.ts'
import { wake } from '../../lib/engine/wake.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { relist } from '../../lib/kube/relist.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { gate } from '../engine/widgets.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { backend, cloudflareWorld, pair } from './setup.js'

const isTheList = ({ name }) => name === 'GET /apis/networking.k8s.io/v1/ingresses'

/** Applies a manifest, and holds its pass's list of Ingresses back until the cloud has been asked. */
async function withSlowList({ world, cloudflare }, manifest) {
  await world.kubectl.apply(manifest)
  await world.cluster.flush()
  cloudflare.calls = []
  const list = gate(isTheList)
  world.intercept = list.intercept
  const draining = world.drain()
  await until('the head start', () => cloudflare.calls.length >= 2)
  return () => (list.release(), draining)
}

t.test('the cloud is asked about a new host while the Ingresses are listed, and only once', async (t) => {
  const context = await cloudflareWorld(t)
  const { world, cloudflare, dns } = context
  await world.apply(ingress('first', [rule('first.example.com')]))
  const finish = await withSlowList(context, ingress('shop', [rule('shop.example.com')]))
  t.strictSame(cloudflare.writes, [], 'nothing is written on the guess')
  await finish()
  t.strictSame([dns(), cloudflare.calls.length], [pair('first.example.com', 'shop.example.com'), 4])
})

t.test('the full list decides, when it has more to say about the host', async (t) => {
  const context = await cloudflareWorld(t)
  const { world, answer } = context
  world.dropEvents = true
  await world.apply(ingress('unannounced', [rule('shop.example.com', path('/cart', 'web', { port: { number: 81 } }))]))
  world.dropEvents = false
  const finish = await withSlowList(context, ingress('shop', [rule('shop.example.com')]))
  await finish()
  const answers = ['/', '/cart'].map((at) => answer(`https://shop.example.com${at}`))
  t.strictSame(answers, [backend('web'), backend('web', 81)])

  const idle = await world.counting(() => world.patch(INGRESS, 'shop', { metadata: { labels: { team: 'a' } } }))
  t.strictSame(idle.cloud, [], 'a shared host does not make an idle event cost a call')
})

t.test('edits made before the list is served are seen whole, with the Services that they name', async (t) => {
  const context = await cloudflareWorld(t)
  const { world, cloudflare, answer } = context
  await world.apply(ingress('old', [rule('live.example.com')]))
  const finish = await withSlowList(context, ingress('shop', [rule('shop.example.com')]))
  world.dropEvents = true
  await world.kubectl.apply(
    service('web', { ports: [{ name: 'new', port: 81 }] }),
    ingress('shop', [rule('live.example.com', path('/', 'web', { port: { name: 'new' } }))]),
    ingress('old', [rule('other.example.com')]),
  )
  await finish()
  t.equal(answer('https://live.example.com/'), backend('web', 81))
  t.strictSame(context.dns(), pair('live.example.com', 'other.example.com'))
  t.equal(cloudflare.writes.length, 2, 'the routes once, and the new DNS')
})

t.test('an event for a name that nothing can have is harmless', async (t) => {
  const { world } = await cloudflareWorld(t)
  const change = { cluster: 'test', group: INGRESS.group, resource: INGRESS.resource, namespace: '..', name: '..' }
  await wake(world.runtime, [change])
  const { cloud, writes } = await world.counting(() => world.settle())
  t.match([cloud.length, writes.length, await world.state.work.list('test')], [0, 0, [{ error: undefined }]])
})

function freeze(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(freeze)
}

t.test('a long list is brought up to date from its versions', async (t) => {
  const site = (i, port = 80) =>
    ingress(`s${i}`, [rule(`s${i}.example.com`, path('/', 'web', { port: { number: port } }))])
  const create = ({ world }) => inParallel([...Array(210).keys()], (i) => world.kubectl.create(site(i)))
  const { world, answer } = await cloudflareWorld(t, { before: create })
  const [{ api }] = world.runtime.targets

  /** Compares with a plain list, and answers what was asked of the API server. `meanwhile` runs after the versions. */
  async function transfers(meanwhile = (reply) => reply) {
    const seen = []
    world.intercept = async (_call, send) => {
      const reply = await send()
      seen.push(Buffer.isBuffer(reply) ? 'versions' : reply.items ? 'list' : reply.metadata.name)
      return Buffer.isBuffer(reply) ? meanwhile(reply) : reply
    }
    const objects = await relist(api, INGRESS)
    world.intercept = (_call, send) => send()
    t.equal(JSON.stringify(objects.map(summary)), JSON.stringify((await api.list(INGRESS)).map(summary)))
    objects.forEach(freeze)
    return seen
  }
  const summary = ({ kind, metadata: { uid, resourceVersion }, spec }) => [kind, uid, resourceVersion, spec]

  await transfers()
  t.strictSame(await transfers(), ['versions'])
  await world.apply(site(1, 81))
  t.equal(answer('https://s1.example.com/'), backend('web', 81), 'a pass changes none of the shared objects')
  await world.delete(INGRESS, 's2')
  await world.kubectl.apply(site(2), site(3, 81))
  t.strictSame((await transfers()).sort(), ['s2', 's3', 'versions'], 'edited, and made again')

  await world.kubectl.apply(site(4, 81))
  const edit = (reply) => world.kubectl.apply(site(4, 82), site(5, 82)).then(() => reply)
  t.strictSame(await transfers(edit), ['versions', 's4', 'list'], 'two moments are never mixed')
  await world.kubectl.apply(...[...Array(9).keys()].map((i) => site(i, 83)))
  t.strictSame(await transfers(), ['versions', 'list'], 'many changes')
  t.strictSame(await transfers(() => '<html>'), ['versions', 'list'], "a proxy's page")
})
