// Trouble stays local and bounded.
import { setImmediate as turn } from 'node:timers/promises'
import { TimerQueue } from '../../lib/app/timer-queue.ts'
import { markDirty, work } from '../../lib/engine/index.ts'
import { CONFIG_MAP } from '../../lib/kube/kinds.ts'
import { bloomFilter, membership } from '../../lib/support/bloom.ts'
import { HOUR, MINUTE, SECOND } from '../../lib/support/time.ts'
import t from '../support/tap.js'
import { WEBHOOK_TOKEN } from '../support/world.js'
import { gate, keyOf, widget, widgetWorld } from './widgets.js'

const range = (length, make) => Array.from({ length }, (_, i) => make(i))

/** A queue whose passes end only when they are told to. */
function stalledQueue(t) {
  const queue = new TimerQueue(Date, console)
  const started = []
  queue.start((key) => new Promise((finish) => started.push({ ...key, finish })))
  t.teardown(() => {
    const stopped = queue.stop()
    for (const { finish } of started) finish()
    return stopped
  })
  const mark = (cluster, count) =>
    queue.enqueue(range(count, (i) => ({ key: { cluster, controller: 'c', name: String(i) }, at: 0 })))
  return { started, mark }
}

t.test('beside three clusters whose passes hang, a fourth gets a worker at once', async (t) => {
  const { started, mark } = stalledQueue(t)
  await mark('silent-0', 24)
  t.equal(started.length, 4, 'one cluster takes four workers at most')
  for (const cluster of ['silent-1', 'silent-2']) await mark(cluster, 24)
  await mark('healthy', 1)
  t.equal(started.at(-1).cluster, 'healthy')
})

t.test('when every worker is taken, the next goes to the cluster that has waited longest', async (t) => {
  const { started, mark } = stalledQueue(t)
  for (let i = 0; i < 16; i++) await mark(`silent-${i}`, 24)
  await mark('healthy', 1)
  t.equal(started.length, 16)
  for (const { finish } of started.slice(0, 8)) finish()
  await turn()
  t.ok(started.some(({ cluster }) => cluster === 'healthy'))
})

t.test('an unreachable cluster is probed by one request at a time, whichever process asks', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  const names = range(6, (i) => `w${i}`)
  await world.resync()
  world.intercept = async (call, send) => {
    if (call.system !== 'cluster') return send()
    world.clock.time += 5 * SECOND
    throw new Error('it timed out')
  }
  await world.kubectl.apply(...names.map((name) => widget(name)))
  await world.cluster.flush()
  await work(world.spawn(), keyOf('w0'))
  const asked = () => world.calls.filter(({ system }) => system === 'cluster').length
  const everyWorker = (some) => Promise.all(some.map((name) => work(world.spawn(), keyOf(name))))

  world.calls = []
  await everyWorker(['w1', 'w2'])
  t.equal(asked(), 0, 'after a long silence it is left alone for a while')
  world.clock.time += MINUTE
  const held = gate((call) => call.system === 'cluster')
  const probing = work(world.spawn(held.intercept), keyOf('w0'))
  await held.reached
  await everyWorker(names.slice(1))
  t.equal(asked(), 1)
  t.fits(await world.state.work.get(keyOf('w5')), { error: 'it timed out' })

  // Each key is now far into its back-off.
  for (const name of names.slice(1)) {
    const lease = await world.state.work.acquire(keyOf(name), world.clock.now(), world.clock.now() + SECOND, true)
    await world.state.work.release(lease, { dueAt: world.clock.now() + 5 * MINUTE })
  }
  world.intercept = (_call, send) => send()
  held.release()
  await probing
  await world.settle()
  t.strictSame(cloud.names(), names, 'the probe that is answered wakes every key')
})

for (const [how, isLost] of Object.entries({
  'lists no Leases': ({ name }) => name.endsWith('/leases'),
  'loses every second reply': (_call, { calls }) => calls % 2 === 1,
  'comes and goes, and never lasts for a whole pass': ({ name }, { passes }) =>
    passes % 2 === 0 || !/(kube-system|leases)$/.test(name),
}))
  t.test(`keys back off from a cluster that ${how}`, async (t) => {
    const { world, cloud } = await widgetWorld(t)
    const names = range(4, (i) => `w${i}`)
    await world.resync()
    await world.kubectl.apply(...names.map((name) => widget(name)))
    await world.cluster.flush()
    let [calls, passes] = [0, 0]
    world.intercept = (call, send) =>
      call.system === 'cluster' && isLost(call, { calls: calls++, passes }) ? Promise.reject(new Error('lost')) : send()
    world.afterPass = () => {
      if (++passes > 100) throw new Error('The keys keep waking each other')
    }
    await world.drain(10 * SECOND)
    t.ok(passes > names.length && passes <= 12 * names.length, `${passes} passes`)

    Object.assign(world, { intercept: (_call, send) => send(), afterPass() {} })
    await world.advance(MINUTE)
    t.strictSame(cloud.names(), names)
  })

t.test('3,000 simultaneous deliveries are all accepted, and merged', async (t) => {
  const { world } = await widgetWorld(t)
  const objectRef = { resource: 'configmaps', namespace: 'default', name: 'a' }
  const event = { stage: 'ResponseComplete', verb: 'update', objectRef, responseStatus: { code: 200 } }
  const payload = { kind: 'EventList', apiVersion: 'audit.k8s.io/v1', items: [event] }
  const deliver = () => world.admin('POST', '/hooks/test/audit', payload, WEBHOOK_TOKEN)
  let replies
  const { table } = await world.counting(async () => (replies = await Promise.all(range(3000, deliver))))
  t.strictSame([...new Set(replies.map((reply) => reply.json().accepted))], [1])
  t.ok(table.length < 50, `${table.length} table requests`)
  t.fits(await world.state.work.get(keyOf('a')), { marks: 3000 })

  world.intercept = () => Promise.reject(new Error('the table is down'))
  const refused = await Promise.all(range(3, deliver))
  t.strictSame(
    refused.map(({ statusCode }) => statusCode),
    [503, 503, 503],
    'what was not stored is not accepted',
  )
  world.intercept = (_call, send) => send()
  t.equal((await deliver()).statusCode, 200)
})

t.test('an outage across many keys fails the resync once, and tells no object that it leaves alone', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  world.workers = 8
  await world.apply(...range(27, (i) => widget(`w${i}`)))
  cloud.faults.push({ status: 502 })
  await world.resync()
  t.fits(await world.state.clusters.heartbeats('test'), [
    { error: '27 keys could not be compared: The cloud answered 502' },
  ])
  t.strictSame(
    (await world.state.work.list('test')).filter(({ error }) => error),
    [],
  )

  await markDirty(world.runtime, [{ key: keyOf('w0'), cause: 'a test', verify: true }])
  await world.apply(widget('w1', { size: '2' }))
  cloud.faults = [{ status: 503 }]
  await world.advance(MINUTE)
  t.fits(await world.state.work.get(keyOf('w0')), { error: /503/ })
  t.strictSame(await world.events('w0'), [])
  t.fits(await world.events('w1'), [{ message: 'The cloud answered 502' }], 'one that waits for it is told once')
})

t.test('a deletion that does not finish is polled less and less, and reported', async (t) => {
  const { world, cloud } = await widgetWorld(t)
  await world.apply(widget('a'))
  cloud.stuck = true
  const { cloud: calls } = await world.counting(async () => {
    await world.delete(CONFIG_MAP, 'a')
    await world.advance(5 * MINUTE)
    t.fits(await world.state.work.get(keyOf('a')), { error: undefined })
    await world.advance(HOUR)
  })
  t.ok(calls.length < 60, `${calls.length} calls in an hour`)
  t.fits(await world.state.work.get(keyOf('a')), { error: /The deletion of a began at .*, and has not finished/ })
  cloud.things = []
  await world.advance(6 * MINUTE)
  t.equal(await world.get(CONFIG_MAP, 'a'), undefined)
})

t.test('a filter knows every member and few strangers, and stays small', async (t) => {
  for (const [size, mostMistaken] of [
    [17, 20],
    [1000, 20],
    [4096, 1200],
  ]) {
    const members = range(size, (i) => `shop/service-${i}`)
    const filter = bloomFilter(members)
    const mistaken = range(2000, (i) => `shop/other-${i}`).filter(membership(filter)).length
    t.strictSame([members.every(membership(filter)), filter.length < 2800], [true, true])
    t.ok(mistaken < mostMistaken, `${mistaken} of 2,000 strangers pass a filter of ${size}`)
  }
  t.equal(bloomFilter(range(5000, String)), undefined)
})
