import { until } from '../../infra/sandbox/processes.ts'
import { INGRESS, NAMESPACE, SERVICE } from '../../lib/kube/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { ingress, namespace, path, rule, service } from '../support/manifests.js'
import { cloudflareWorld, pair } from './setup.js'
import t, { soakOnly } from '../support/tap.js'

const INGRESSES = '/apis/networking.k8s.io/v1/namespaces/default/ingresses'
const site = (name) => ingress(name, [rule(`${name.replace('/', '-')}.example.com`)])
const createMany = (world, from, to) =>
  inParallel(
    Array.from({ length: to - from }, (_, i) => site(`s${from + i}`)),
    (manifest) => world.kubectl.create(manifest),
  )

t.test('nameless events converge: generateName and deletecollection', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  await world.kubectl.create({ ...site('gen'), metadata: { generateName: 'gen-' } })
  await world.settle()
  t.strictSame(dns(), pair('gen.example.com'))
  await world.kubectl.api.request({ method: 'DELETE', path: INGRESSES })
  await world.settle()
  t.strictSame([dns(), await world.kubectl.list(INGRESS)], [[], []])
})

t.test('dry runs, failed writes and idle edits cost no call and no write', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  await world.apply(site('shop'))
  const { cloud, writes } = await world.counting(async () => {
    await world.kubectl.create(site('dry'), { dryRun: 'All' })
    // At the Metadata level this one looks like a real delete.
    await world.kubectl.api.request({ method: 'DELETE', path: `${INGRESSES}/shop`, body: { dryRun: ['All'] } })
    await t.rejects(world.kubectl.create(site('shop')), /already exists/)
    await world.patch(INGRESS, 'shop', { metadata: { labels: { team: 'a' } } })
    await world.patch(SERVICE, 'web', { metadata: { labels: { team: 'a' } } })
  })
  t.strictSame([cloud, writes, dns()], [[], [], pair('shop.example.com')])
  const { table } = await world.counting(() => world.apply(service('unrelated')))
  t.notMatch(table.join(), /work/, 'a Service that nothing reads wakes nothing')
})

t.test('a class changed away gives everything back', async (t) => {
  const { world, dns, hosts } = await cloudflareWorld(t)
  await world.apply(site('shop'))
  await world.patch(INGRESS, 'shop', { spec: { ingressClassName: 'nginx' } })
  const { metadata, status } = await world.get(INGRESS, 'shop')
  t.strictSame([dns(), hosts(), metadata.finalizers, status], [[], [], undefined, { loadBalancer: {} }])
})

t.test('with every webhook dropped, one resync converges', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  await world.apply(site('deleted'), site('vanished'))
  world.dropEvents = true
  await world.kubectl.patch(INGRESS, 'vanished', { metadata: { finalizers: null } })
  await world.kubectl.delete(INGRESS, 'vanished')
  await world.kubectl.delete(INGRESS, 'deleted')
  await world.apply(site('created'))
  t.strictSame(dns(), pair('deleted.example.com', 'vanished.example.com'))
  await world.resync()
  t.strictSame([dns(), (await world.kubectl.list(INGRESS)).length], [pair('created.example.com'), 1])
})

t.test('the calls that a resync, a new Ingress and an edit cost', async (t) => {
  const { world } = await cloudflareWorld(t, { before: ({ world }) => createMany(world, 0, 10) })
  const calls = async (action) => (await world.counting(action)).cloud.length
  const edited = ingress('s1', [rule('s1.example.com', path('/cart'))])
  t.strictSame(
    [
      await calls(() => world.resync()),
      await calls(() => world.apply(site('one'))),
      await calls(() => world.apply(edited)),
    ],
    [6, 4, 2],
  )
})

t.test('call counts at 100 and 1,000 Ingresses', soakOnly, async (t) => {
  const { world, zone, hosts } = await cloudflareWorld(t)
  await createMany(world, 0, 100)
  await world.settle()
  const resync = await world.counting(() => world.resync())
  t.ok(resync.cloud.length <= 8, `a resync of 100 takes ${resync.cloud.length} calls`)
  t.strictSame(
    [resync.writes, resync.table.filter((call) => !/^(Query|GetItem)|account$/.test(call))],
    [[], ['UpdateItem health', 'UpdateItem resync']],
    'it notes that no connector runs here, and its heartbeat',
  )

  // Passes run while the burst arrives, as early as the engine lets them.
  const burst = await world.counting(async () => {
    for (let from = 100; from < 1100; from += 20) {
      await createMany(world, from, from + 20)
      await world.cluster.flush()
      world.clock.time += 200
      await world.drain(0)
    }
    await world.settle()
  })
  t.strictSame([hosts().length, zone.records.size], [1100, 2200])
  t.ok(burst.cloud.length <= 120, `a burst of 1,000 over ten seconds takes ${burst.cloud.length} calls`)

  await world.advance(120_000)
  const one = await world.counting(() => world.apply(site('one')))
  t.equal(hosts().length, 1101)
  t.ok(one.cloud.length <= 6, `one more takes ${one.cloud.length} calls`)
  t.ok(one.table.length <= 30, `and ${one.table.length} table calls`)
  process.stderr.write(
    `# Cloudflare calls: resync ${resync.cloud.length}, burst ${burst.cloud.length}, one more ${one.cloud.length}\n`,
  )
})

t.test('with the API server down nothing is deleted, and work resumes with it', async (t) => {
  const { world, cloudflare, dns } = await cloudflareWorld(t)
  await world.apply(site('shop'))
  cloudflare.calls = []
  await world.cluster.restart(async () => {
    await world.admin('POST', '/admin/api/resync')
    const payload = {
      items: [
        {
          verb: 'delete',
          objectRef: { apiGroup: 'networking.k8s.io', resource: 'ingresses', namespace: 'default', name: 'shop' },
        },
      ],
    }
    await world.admin('POST', '/hooks/test/audit', payload, 'webhook-token-for-tests')
    await world.drain(10_000)
    t.fits(await world.state.work.list('test'), [{ error: /cannot be reached/ }])
  })
  await world.resync()
  t.strictSame([cloudflare.writes, dns()], [[], pair('shop.example.com')])
  t.fits(await world.state.work.list('test'), [{ error: undefined }])
})

t.test('deleting a namespace removes its hosts and finishes', async (t) => {
  const { world, dns } = await cloudflareWorld(t)
  if (!world.cluster.plane.tools.controllerManager) return t.skip('there is no kube-controller-manager')
  await world.cluster.withControllerManager()
  await world.apply(namespace('team'), service('team/web'), site('team/shop'))
  t.strictSame(dns(), pair('team-shop.example.com'))
  await world.kubectl.delete(NAMESPACE, 'team')
  await until('the namespace to go', () => world.settle().then(async () => !(await world.get(NAMESPACE, 'team'))))
  t.strictSame(dns(), [])
})
