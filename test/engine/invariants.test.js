// One test for each invariant in docs/reference/architecture.md. test/faults/mutants.test.js shows that each can fail.
import { leaseLength, Receiver, work } from '../../lib/engine/index.ts'
import { CONFIG_MAP, SERVICE } from '../../lib/kube/kinds.ts'
import { DAY, HOUR, MINUTE } from '../../lib/support/time.ts'
import { service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { gate, keyOf, widget, widgetWorld } from './widgets.js'

const hint = (name, more) => ({
  cluster: 'test',
  group: '',
  resource: 'configmaps',
  namespace: 'default',
  name,
  ...more,
})
const hintAt = ({ runtime }, changes) => new Receiver(runtime).receive('test', 'test', { changes, skipped: 0 })
const isCloudWrite = ({ system, write }) => system === 'cloud' && write

async function announce(world, ...manifests) {
  await world.kubectl.apply(...manifests)
  await world.cluster.flush()
}

t.test('1: an event is only a hint', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red'))
  await hintAt(world, [hint('red', { deleted: true }), hint('imaginary')])
  await world.settle()
  t.strictSame(cloud.names(), ['red'], 'a forged event changes nothing')
  t.equal((await world.state.work.list('test')).length, 1, 'and leaves nothing in the table')

  await world.kubectl.create({ ...widget('blue'), metadata: { generateName: 'w-', labels: { widget: 'yes' } } })
  await world.settle()
  t.strictSame(cloud.names(), ['blue', 'red'], 'a nameless event starts a discovery')

  world.dropEvents = true
  await hintAt(world, [hint('green', { early: true })])
  await world.advance(20_000)
  await world.kubectl.apply(widget('green'))
  await world.advance(2 * MINUTE)
  t.strictSame(
    [cloud.names(), world.queued],
    [['blue', 'green', 'red'], []],
    'an early hint is rechecked, though not for ever',
  )
})

t.test('2: the table holds the work', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red'))
  await announce(world, widget('red', { size: '2' }))
  const held = gate(isCloudWrite)
  const pass = work(world.spawn(held.intercept), keyOf('red'))
  await held.reached
  await announce(world, widget('red', { size: '3' }))
  world.queued = []
  held.release()
  await pass
  await world.drain()
  t.equal(cloud.named('red').size, '3', 'a key that became dirty during a pass is enqueued at release')

  cloud.slow = true
  await world.apply(widget('red', { size: '4' }))
  world.queued = []
  cloud.named('red').ready = true
  world.clock.time += MINUTE
  await world.resync()
  t.ok((await world.records())[0].readyAt, 'resync makes up for a lost queue item')
})

t.test('3: one writer a resource', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red'))
  await announce(world, widget('red', { size: '2' }))
  // It stalls at the last moment: having observed and decided, while it asks for the budget of its write.
  let budgeted = 0
  const stalled = gate(({ name }) => name === 'GetItem account' && ++budgeted === 2, { after: true })
  const pass = work(world.spawn(stalled.intercept), keyOf('red'))
  await stalled.reached
  await announce(world, widget('red', { size: '3' }))
  await world.drain()
  t.equal(cloud.named('red').size, '1', 'nobody else works on a leased key')

  await world.drain(leaseLength(world.runtime.policy))
  t.equal(cloud.named('red').size, '3', 'the key is enqueued again when the lease expires')
  cloud.calls = []
  stalled.release()
  await pass
  t.strictSame(cloud.writes, [], 'the stalled worker makes no call after its deadline')

  const [record] = await world.records()
  await world.state.records.save(keyOf('red'), record)
  await t.rejects(world.state.records.save(keyOf('red'), record), /Another worker changed the record/)
})

t.test('4: intent before effect', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await announce(world, widget('red'))
  let dead = false
  const dying = (call, send) =>
    dead ? Promise.reject(new Error('dead')) : send().finally(() => (dead ||= isCloudWrite(call)))
  await t.rejects(work(world.spawn(dying), keyOf('red')))
  t.strictSame(cloud.names(), ['red'])
  await world.delete(CONFIG_MAP, 'red')
  await world.advance(2 * MINUTE)
  t.strictSame(
    [cloud.names(), await world.get(CONFIG_MAP, 'red')],
    [[], undefined],
    'what a crashed worker made is not leaked',
  )
})

t.test('5: only what we own is changed or deleted', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  cloud.things.push({ id: 99, name: 'red', size: '9', foreign: true })
  await world.apply(widget('red'), widget('blue'))
  t.fits(await world.events('red'), [{ message: 'red exists and is not ours' }])
  cloud.named('blue').foreign = true
  await world.delete(CONFIG_MAP, 'red')
  await world.delete(CONFIG_MAP, 'blue')
  t.strictSame([cloud.names(), cloud.named('red').size, await world.records()], [['blue', 'red'], '9', []])
})

t.test('6: not knowing is not absence', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red'))
  await world.apply(widget('red', { size: 'unknown' }))
  t.equal(cloud.named('red').size, '1', 'KEEP leaves what was last applied')

  // The server's own 403, borrowed from a path that we have no right to.
  world.intercept = (call, send) =>
    call.name.endsWith('/configmaps/red')
      ? world.runtime.targets[0].api.request({ path: '/api/v1/nodes/forbidden' })
      : send()
  await hintAt(world, [hint('red')])
  await world.drain()
  t.fits(
    [cloud.names(), await world.state.work.get(keyOf('red'))],
    [['red'], { error: /forbidden/ }],
    'a 403 deletes nothing',
  )

  world.intercept = (_call, send) => send()
  await world.state.clusters.update('test', { identity: 'the-cluster-before' })
  await world.delete(CONFIG_MAP, 'red')
  await world.resync()
  t.fits(
    [cloud.names(), await world.state.clusters.heartbeats('test')],
    [['red'], [{ error: /not the cluster it was/ }]],
  )
})

t.test('7: soft delete', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  const soft = widget('red', { removal: 'soft' })
  await world.apply(soft)
  await world.delete(CONFIG_MAP, 'red')
  t.fits([await world.records(), await world.get(CONFIG_MAP, 'red')], [[{ state: 'soft-deleted' }], undefined])
  await world.advance(23 * HOUR)
  const { writes } = await world.counting(() => world.apply(soft))
  t.notMatch(writes.join(), /things/, 'an owner that returns gets the same one back')
  await world.advance(2 * HOUR)
  t.fits(await world.records(), [{ state: 'active', outputs: { id: 1 } }], 'and it is not purged')

  await world.delete(CONFIG_MAP, 'red')
  world.intercept = async (call, send) => {
    if (isCloudWrite(call)) t.fits(await world.records(), [{ state: 'purging' }])
    return send()
  }
  await world.advance(DAY + MINUTE)
  t.strictSame([cloud.names(), await world.records(), await world.state.work.list('test')], [[], [], []])
})

t.test('8: converged means silent', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('red', { mounted: 'yes' }), widget('blue'), widget('green'))
  await world.resync()
  const event = await world.counting(() => world.patch(CONFIG_MAP, 'red', { metadata: { annotations: { a: 'b' } } }))
  t.strictSame([event.cloud, event.writes], [[], []], 'an event trusts the records')
  const resync = await world.counting(() => world.resync())
  t.strictSame([resync.cloud, resync.writes], [['GET /things'], []], 'a resync shares one listing')
  t.strictSame(
    resync.table.filter((call) => !/^(Query|GetItem)/.test(call)),
    ['UpdateItem resync'],
    'takes no lease, and writes one heartbeat',
  )

  cloud.named('blue').size = 'drifted'
  await world.admin('POST', '/admin/api/resync')
  world.intercept = (call, send) => (call.system === 'cluster' ? Promise.reject(new Error('down')) : send())
  await world.drain(0)
  world.intercept = (_call, send) => send()
  await world.drain()
  t.equal(cloud.named('blue').size, '1', 'a request to verify outlives a failed pass')
})

t.test('9: dependencies are recorded, not declared', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await announce(world, widget('red', { sizeFrom: 'ruler' }))
  const held = gate(({ name }) => name.endsWith('/services/ruler'), { after: true })
  const pass = work(world.spawn(held.intercept), keyOf('red'))
  await held.reached
  await announce(world, service('ruler'))
  held.release()
  await pass
  await world.drain()
  t.equal(cloud.named('red')?.size, '80', 'a change between the read and its entry is not lost')

  await world.patch(SERVICE, 'ruler', { spec: { ports: [{ port: 81 }] } })
  t.equal(cloud.named('red').size, '81')
  await world.apply(widget('red'))
  const { table } = await world.counting(() => world.delete(SERVICE, 'ruler'))
  t.notMatch(table.join(), /work/, 'what is no longer read no longer wakes')
})

t.test('10: one bad object hurts only itself', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('bad', { size: 'absurd', mounted: 'yes' }), widget('good'))
  t.strictSame(cloud.names(), ['good'])
  t.fits(await world.events('bad'), [{ type: 'Warning', message: 'The cloud answered 400' }])
  t.strictSame(
    (await world.counting(() => world.resync().then(() => world.advance(5 * MINUTE)))).writes,
    [],
    'no hot retry',
  )
  cloud.faults.push({})
  await world.delete(CONFIG_MAP, 'bad')
  t.equal(await world.get(CONFIG_MAP, 'bad'), undefined, 'having made nothing, it needs no cloud to go')
})

t.test('11: nothing sleeps, and calls are budgeted by account', async (t) => {
  const { world, cloud } = await widgetWorld(t, { limit: { calls: 6, perMs: MINUTE } })
  await world.apply(...['a', 'b', 'c', 'd', 'e'].map((name) => widget(name)))
  t.equal(cloud.calls.length, 6, 'the budget is spent, and no more')
  await world.advance(3 * MINUTE)
  t.equal(cloud.things.length, 5)

  cloud.calls = []
  cloud.faults.push({ status: 429, headers: { 'retry-after': '30' }, times: 1 })
  await world.apply(widget('f'))
  await world.reconfigure()
  await world.apply(widget('g'))
  t.equal(cloud.calls.length, 1, 'a 429 pauses the account, in another process too')
  await world.advance(31_000)
  t.equal(cloud.things.length, 7)
})

t.test('12: secrets stay where they belong', async (t) => {
  const { world } = await widgetWorld(t)
  const canary = await world.runtime.secrets.read('canary-credential')
  world.intercept = (call, send) =>
    isCloudWrite(call) ? Promise.reject(new Error(`The key ${canary} is wrong`)) : send()
  await world.apply(widget('red', { size: 'spec-that-is-secret' }))
  const everything = JSON.stringify([
    await world.records(),
    await world.state.work.list('test'),
    await world.events('red'),
    world.logs,
  ])
  t.fits(everything, containing('The key [redacted] is wrong'))
  t.strictSame(everything.match(/canary-credential|spec-that-is-secret/g), null)
})
