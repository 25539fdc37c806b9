import { until } from '../../infra/sandbox/processes.ts'
import { Receiver } from '../../lib/engine/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { gate } from '../engine/widgets.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { backend, cloudflareWorld, pair } from './setup.js'
import t from '../support/tap.js'

const isTheList = ({ name }) => name === 'GET /apis/networking.k8s.io/v1/ingresses'

/** Applies a manifest, and holds its pass's list of Ingresses back until the cloud has been asked. */
async function withSlowList({ world, cloudflare }, manifest, reads = 2) {
  await world.kubectl.apply(manifest)
  await world.cluster.flush()
  cloudflare.calls = []
  const list = gate(isTheList)
  world.intercept = list.intercept
  const draining = world.drain()
  await until('the prefetch', () => cloudflare.calls.length >= reads)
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

  for (const name of ['shop', 'unannounced']) {
    const idle = await world.counting(() => world.patch(INGRESS, name, { metadata: { labels: { team: 'a' } } }))
    t.strictSame(idle.cloud, [], 'a shared host does not make an idle event cost a call')
  }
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
  await new Receiver(world.runtime).receive('test', 'test', { changes: [change], skipped: 0 })
  const { cloud, writes } = await world.counting(() => world.settle())
  t.fits([cloud.length, writes.length, await world.state.work.list('test')], [0, 0, [{ error: undefined }]])
})

t.test('the routes are read for an edit while the Ingresses are listed, and only once', async (t) => {
  const context = await cloudflareWorld(t)
  const { world, cloudflare, answer } = context
  await world.apply(ingress('shop', [rule('shop.example.com')]))
  const edited = ingress('shop', [rule('shop.example.com', path('/', 'web', { port: { number: 81 } }))])
  const finish = await withSlowList(context, edited, 1)
  await finish()
  t.strictSame(
    [answer('https://shop.example.com/'), cloudflare.calls.map(({ method }) => method)],
    [backend('web', 81), ['GET', 'PUT']],
  )
})

t.test('the changed Ingress is read while the cluster is being identified', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  await world.apply(ingress('first', [rule('first.example.com')]))
  await world.kubectl.apply(ingress('shop', [rule('shop.example.com')]))
  await world.cluster.flush()
  const identity = gate(({ name }) => name.endsWith('/namespaces/kube-system'))
  const answered = []
  world.intercept = (call, send) => identity.intercept(call, send).finally(() => answered.push(call.name))
  const draining = world.drain()
  await until('its Service to be read', () => answered.some((name) => name.endsWith('/services/web')))
  identity.release()
  await draining
  t.strictSame(dns(), pair('first.example.com', 'shop.example.com'))
})

for (const [title, standing] of Object.entries({
  'is paused': { stopped: 'paused' },
  'is not the one it was': { identity: 'another' },
})) {
  t.test(`no provider is called for a cluster that ${title}`, async (t) => {
    const { world } = await cloudflareWorld(t)
    await world.apply(ingress('first', [rule('first.example.com')]))
    await world.state.clusters.update('test', standing)
    const { cloud, writes } = await world.counting(() => world.apply(ingress('shop', [rule('shop.example.com')])))
    t.strictSame([cloud, writes], [[], []])
  })
}
