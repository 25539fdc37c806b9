import { leaseLength, work } from '../../lib/engine/index.ts'
import { CONFIG_MAP, LEASE } from '../../lib/kube/kinds.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import { gate, keyOf, widget, widgetWorld } from './widgets.js'
import t from '../support/tap.js'

const shared = (name, data) => widget(name, { colour: 'gold', sharing: 'shared', ...data })

t.test('a replaced resource goes only when its dependant is ready on the new one', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('w', { colour: 'red', mounted: 'yes' }))
  cloud.slow = true
  await world.apply(widget('w', { colour: 'blue', mounted: 'yes' }))
  await world.advance(MINUTE)
  t.strictSame([cloud.names(), cloud.named('w-mount').on], [['blue', 'red', 'w-mount'], 'blue'])
  for (const thing of cloud.things) thing.ready = true
  await world.advance(MINUTE)
  t.strictSame(cloud.names(), ['blue', 'w-mount'])
  await world.delete(CONFIG_MAP, 'w')
  t.strictSame(
    [cloud.names(), cloud.calls.filter(({ status }) => status === 409)],
    [[], []],
    'dependants are removed first',
  )
})

t.test('a grace of 0s deletes at once, and retain never does', async (t) => {
  const { world, cloud } = await widgetWorld(t, { config: { softDeleteGrace: '0s' } })
  await world.apply(widget('red', { removal: 'soft' }), widget('blue', { removal: 'retain' }))
  await world.delete(CONFIG_MAP, 'red')
  await world.delete(CONFIG_MAP, 'blue')
  t.strictSame([cloud.names(), await world.records()], [['blue'], []])
})

t.test('a shared resource goes with its last claim, across clusters', async (t) => {
  const { world, cloud } = await widgetWorld(t, { config: { clusters: { other: {} } } })
  world.workers = 4
  await world.apply(shared('a'), shared('b', { size: '2' }))
  t.strictSame(
    [cloud.names(), (await world.state.claims.read('widgets/account#part:gold')).holders.length],
    [['gold'], 4],
  )
  t.strictSame((await world.counting(() => world.resync())).writes, [], 'holders that disagree do not fight')
  await world.delete(CONFIG_MAP, 'a')
  await world.resync()
  t.fits(cloud.things, [{ name: 'gold', size: '2' }])
  await world.delete(CONFIG_MAP, 'b')
  await world.resync()
  t.strictSame(
    [cloud.names(), await world.state.claims.read('widgets/account#part:gold')],
    [[], { created: false, holders: [], dormant: [] }],
  )
})

t.test('a shared resource that was adopted, or that a holder retained, is never released', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  cloud.things.push({ id: 50, name: 'silver', size: '1' })
  await world.apply(shared('a', { colour: 'silver' }), shared('b', { removal: 'retain' }), shared('c'))
  for (const name of ['a', 'b', 'c']) await world.delete(CONFIG_MAP, name)
  t.strictSame([cloud.names(), await world.records()], [['gold', 'silver'], []])
})

t.test('a soft-deleted holder leaves the say to one that lives', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(shared('a', { removal: 'soft' }))
  await world.delete(CONFIG_MAP, 'a')
  await world.apply(shared('b', { removal: 'soft', size: '2' }))
  t.fits(cloud.things, [{ id: 1, size: '2' }])
})

t.test('an exclusive resource refuses a second claim', async (t) => {
  const { world } = await widgetWorld(t)
  await world.apply(shared('a', { sharing: 'exclusive' }))
  await world.apply(shared('b', { sharing: 'exclusive' }))
  t.fits(await world.events('b'), [{ message: 'gold is already used by test/widgets/a' }])
})

t.test('a pass that runs out of time keeps its progress and goes again', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  world.intercept = (call, send) =>
    send().finally(() => (world.clock.time += call.name === 'POST /things' ? 61_000 : 0))
  await world.apply(widget('red', { mounted: 'yes' }))
  await world.settle()
  t.strictSame([cloud.names(), cloud.writes.length, await world.events('red')], [['red', 'red-mount'], 2, []])
})

t.test('waiting for the legacy controller to stop costs no cloud call', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  const renewTime = new Date(world.clock.now()).toISOString().replace('Z', '000Z')
  const spec = { holderIdentity: 'old', renewTime, leaseDurationSeconds: 600 }
  t.teardown(() => world.kubectl.delete(LEASE, 'widget-operator'))
  await world.apply({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { name: 'widget-operator' },
    spec,
  })
  await world.apply(widget('red'))
  t.strictSame((await world.counting(() => world.advance(5 * MINUTE))).cloud, [])
  await world.advance(6 * MINUTE)
  t.strictSame(cloud.names(), ['red'])
})

t.test('a warm worker notices the records that another wrote', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red', { size: '1' }))
  await world.kubectl.apply(widget('red', { size: '2' }))
  await world.cluster.flush()
  await work(world.spawn(), keyOf('red'))
  await world.apply(widget('red', { size: '1' }))
  t.equal(cloud.named('red').size, '1')
})

t.test('a warm worker does not trust its cache after a lease holder that it does not know', async (t) => {
  const { world } = await widgetWorld(t)
  await world.apply(widget('red'))
  const { work: items, records } = world.state
  const lease = await items.acquire(keyOf('red'), world.clock.now(), world.clock.now() + 1000, true)
  await records.delete(keyOf('red'), (await world.records())[0])
  await items.release(lease, { stamps: ['theirs'] })
  await world.patch(CONFIG_MAP, 'red', { metadata: { annotations: { a: 'b' } } })
  t.fits(await world.records(), [{ name: 'red', state: 'active' }])
})

for (const sharing of [undefined, 'shared']) {
  t.test(
    `a ${sharing ?? 'plain'} resource that a stalled worker creates after its owner has gone is not leaked`,
    async (t) => {
      const { world, cloud } = await widgetWorld(t)
      await world.kubectl.apply(widget('red', { sharing }))
      await world.cluster.flush()
      const stalled = gate(({ name }) => name === 'POST /things')
      const pass = work(world.spawn(stalled.intercept), keyOf('red'))
      await stalled.reached
      await world.kubectl.delete(CONFIG_MAP, 'red')
      await world.advance(leaseLength(world.runtime.policy) + 1000)
      t.strictSame(
        [await world.records(), await world.get(CONFIG_MAP, 'red')],
        [[], undefined],
        'it was taken to be gone',
      )
      stalled.release()
      await pass
      t.strictSame(cloud.names(), ['red'])
      await world.settle()
      t.strictSame([cloud.names(), await world.records(), await world.state.work.list('test')], [[], [], []])
    },
  )
}

const SOFT = { colour: 'red', mounted: 'yes', removal: 'soft', sharing: 'shared' }

function scenario(before, act, recovery) {
  return {
    async arrange(scope) {
      const context = await widgetWorld(scope)
      for (const step of before) await step(context.world).then(() => context.world.settle())
      return context
    },
    act: ({ world }) => act(world),
    outcome: async ({ world, cloud }) => [
      cloud.names(),
      (await world.state.claims.read('widgets/account#part:red')).holders.length,
    ],
    recovery,
  }
}

const create = (world) => world.kubectl.apply(widget('w', SOFT))
const remove = (world) => world.kubectl.delete(CONFIG_MAP, 'w')
const replace = (world) => world.kubectl.apply(widget('w', { ...SOFT, colour: 'blue' }))

for (const [name, steps, expected] of [
  ['create', scenario([], create), [['red', 'w-mount'], 1]],
  ['replace', { ...scenario([create], replace), sampled: true }, [['blue', 'red', 'w-mount'], 1]],
  ['revive', scenario([create, remove], create), [['red', 'w-mount'], 1]],
  ['purge', scenario([create, remove], (world) => world.advance(DAY)), [[], 0]],
]) {
  t.test(`crashes during ${name}`, async (t) => t.strictSame(await crashTest(t, steps), expected))
}
