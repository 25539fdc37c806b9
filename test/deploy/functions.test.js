// The worker and resync handlers in this process, with the queues replaced by lists and the clock in our hands.
import { bake } from '../../infra/aws/bake.ts'
import { freePort, until } from '../../infra/sandbox/processes.ts'
import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { platformFor } from '../../lib/app/lambda/platform.ts'
import { SqsQueue, WorkQueue } from '../../lib/app/lambda/queue.ts'
import { resyncHandler } from '../../lib/app/lambda/resync.ts'
import { workerHandler } from '../../lib/app/lambda/worker.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { EmbeddedFormatMeter } from '../../lib/telemetry/embedded-format.ts'
import { gate } from '../engine/widgets.js'
import t from '../support/tap.js'

const keyOf = (cluster, name = 'tunnel') => ({ cluster, controller: 'cloudflare', name })
const batchOf = (...bodies) => ({
  Records: bodies.map((body, id) => ({ messageId: String(id), body: JSON.stringify(body) })),
})

/** Takes the place of the SQS client. */
function listQueue(sent) {
  const send = async ({ input: { Entries } }) => {
    if (sent.refusal) return { Failed: [{ Message: sent.refusal }] }
    if (Entries.length > 10) throw new Error('TooManyEntriesInBatchRequest')
    sent.push(...Entries.map(({ MessageBody, ...entry }) => ({ ...entry, body: JSON.parse(MessageBody) })))
    return {}
  }
  return new SqsQueue({ send }, 'queue')
}

/** A fleet in which no API server answers, so that every pass ends at its first call to one. */
async function startFleet(t, aws, { account, ...more } = {}) {
  const server = `https://127.0.0.1:${await freePort()}`
  const cluster = (tunnelName, more) => ({
    server,
    token: { env: 'T' },
    cloudflare: { accountId: 'a', tunnelName, apiToken: { env: 'C' }, ...account },
    ...more,
  })
  const clusters = {
    one: cluster('one'),
    two: cluster('two', { nginxIngress: {} }),
    far: cluster('far', { outbound: true }),
  }
  const { config } = await bake(
    parseConfig(
      JSON.stringify({ aws: { region: 'us-east-1', workers: 4, ...aws }, clusters, ...more }),
      'gatehouse.yaml',
    ),
  )
  const store = await emptyStore()
  const client = connect(store.location)
  t.teardown(() => Promise.all([client.destroy(), store.close()]))

  const clock = { time: Date.now(), now: () => clock.time }
  const fleet = { clock, queued: [], resyncs: [], lines: [], intercept: (_call, send) => send() }
  const around = (call, send) => fleet.intercept(call, send)
  const platform = platformFor(config, {
    clock,
    env: { T: 'token', C: 'token' },
    write: (line) => fleet.lines.push(JSON.parse(line)),
  })
  const [state, queue] = [
    stateIn(new Table(client, store.location.table, around)),
    new WorkQueue(listQueue(fleet.queued), clock),
  ]
  Object.assign(platform.parts, { state, queue, around })
  platform.resyncQueue = listQueue(fleet.resyncs)
  /** Marks a key dirty, and returns its queue message. */
  async function due(key) {
    await state.work.markDirty(key, { cause: 'a test' }, clock.now())
    return { key, at: clock.now(), since: clock.now() }
  }
  const passes = async (key) => (await state.work.get(key)).failures ?? 0
  return Object.assign(fleet, {
    state,
    queue,
    due,
    passes,
    worker: workerHandler(config, platform),
    resync: resyncHandler(config, platform),
  })
}

t.test('a message for later than SQS can delay is passed on until it is due', async (t) => {
  const { clock, state, queue, queued, worker, passes } = await startFleet(t)
  const [key, at] = [keyOf('one'), clock.now() + 40 * MINUTE]
  await state.work.release(await state.work.acquire(key, clock.now(), at, true), { dueAt: at })
  await queue.enqueue([{ key, at }])
  for (const seconds of [900, 900, 600]) {
    const [{ DelaySeconds, MessageGroupId, body }] = queued.splice(0)
    t.strictSame([DelaySeconds, MessageGroupId, await passes(key)], [seconds, 'one', 0])
    clock.time += seconds * 1000
    await worker(batchOf(body))
  }
  t.equal(await passes(key), 1)

  queued.length = 0
  await worker(
    batchOf({ key, since: at - HOUR, at: at + HOUR }, { key: keyOf('one', 'gone'), since: at, at: at + HOUR }),
  )
  t.strictSame(queued, [], 'an item that a later pass has replaced, or whose key is gone, ends')
})

t.test('only the messages that failed come back', async (t) => {
  const fleet = await startFleet(t)
  const { worker, due, passes, queued, clock } = fleet
  const [one, two, far] = await Promise.all(['one', 'two', 'far'].map((cluster) => due(keyOf(cluster))))
  const ahead = { ...two, at: clock.now() + 20, since: clock.now() + 20 }
  t.strictSame(await worker(batchOf(one, 'junk', one, far, ahead)), { batchItemFailures: [{ itemIdentifier: '1' }] })
  t.strictSame(await Promise.all([one, two, far].map(({ key }) => passes(key))), [1, 1, 0])
  t.ok((await fleet.state.work.get(far.key)).markedAt, "an outbound cluster's work stays in the table")

  queued.refusal = 'throttled'
  t.strictSame(await worker(batchOf(far, await due(keyOf('one')))), { batchItemFailures: [{ itemIdentifier: '1' }] })
  fleet.intercept = () => Promise.reject(new Error('the table is down'))
  t.equal((await worker(batchOf(one, two))).batchItemFailures.length, 2)
})

t.test('a cluster that hangs gets half of the workers', async (t) => {
  const fleet = await startFleet(t)
  const { worker, due, passes, queued, state } = fleet
  let release
  const hanging = new Promise((resolve) => (release = resolve))
  fleet.intercept = (call, send) => (call.system === 'cluster' ? hanging.then(send) : send())
  const isLeased = async (key) => (await state.work.get(key)).leaseId
  const stuck = []
  for (const key of [keyOf('one', 'a'), keyOf('one', 'b'), keyOf('two')]) {
    stuck.push(worker(batchOf(await due(key))))
    await until(`a pass for ${key.cluster}`, () => isLeased(key))
  }

  const third = await due(keyOf('one', 'c'))
  t.strictSame(await worker(batchOf(third)), { batchItemFailures: [] })
  await worker(batchOf({ ...third, turnedAway: 2 }))
  t.fits(queued, [{ DelaySeconds: 1, body: { key: third.key } }, { DelaySeconds: 4 }], 'it waits in the queue')
  t.equal(await passes(third.key), 0)

  release()
  await Promise.all(stuck)
  await worker(batchOf(third))
  t.equal(await passes(third.key), 1)
})

t.test('a cluster that is known to be unreachable holds one worker, and the others return at once', async (t) => {
  const fleet = await startFleet(t, { workers: 10 })
  const { worker, due, passes } = fleet
  await worker(batchOf(await due(keyOf('one', 'first'))))
  const silence = gate((call) => call.system === 'cluster')
  let requests = 0
  fleet.intercept = (call, send) => ((requests += Number(call.system === 'cluster')), silence.intercept(call, send))
  const keys = Array.from({ length: 24 }, (_, i) => keyOf('one', `k${i}`))
  const probing = worker(batchOf(await due(keys[0])))
  await silence.reached
  for (const key of keys.slice(1)) await worker(batchOf(await due(key)))
  t.strictSame([requests, await passes(keys[23])], [1, 1])
  silence.release()
  await probing
})

t.test('the schedule fans out by cluster and controller', async (t) => {
  const { resync, resyncs, state, clock, lines } = await startFleet(t, { metrics: 'alarms' })
  for (const cluster of ['two', 'far'])
    await state.clusters.beat(cluster, { controller: 'cloudflare', at: 0, succeededAt: clock.now() - MINUTE })
  await resync({ source: 'aws.events' })
  t.strictSame(
    resyncs.map(({ body }) => Object.values(body).join('/')),
    ['one/cloudflare', 'two/cloudflare', 'two/nginxIngress'],
  )
  const ages = lines.filter((line) => 'gatehouse_resync_age_seconds' in line)
  t.fits(
    ages,
    { length: 1, 0: { cluster: 'far', gatehouse_resync_age_seconds: 60 } },
    'only where every controller has resynced',
  )
  t.notOk(
    lines.some((line) => 'gatehouse_pending_keys' in line),
    'only what the alarms read',
  )

  t.strictSame(await resync(batchOf(resyncs[0].body)), { batchItemFailures: [] }, 'a dead cluster is no dead letter')
  t.fits(await state.clusters.heartbeats('one'), [{ error: /cannot be reached/ }])
})

t.test('a resync starts the looks for failover, and each look sends the message for the next', async (t) => {
  const cloudflare = Object.assign(await new CloudflareSimulator().start(), { apiToken: 'token' })
  t.teardown(() => cloudflare.close())
  const { accountId, baseUrl } = cloudflare.settings('')
  const settings = { account: { accountId, baseUrl }, failover: { hosts: ['*'] } }
  const { clock, queued, resync, worker } = await startFleet(t, {}, settings)
  for (const cluster of ['one', 'two', 'one']) await resync(batchOf({ cluster, controller: 'cloudflare' }))
  for (let looks = 0; looks < 3; looks++) {
    t.fits(queued, [{ DelaySeconds: 30, body: { key: { cluster: 'one', name: 'failover' } } }])
    clock.time += 30_000
    await worker(batchOf(queued.pop().body))
  }
  t.fits(cloudflare.calls, Array(3).fill({ url: /cfd_tunnel\?/, status: 200 }))
})

t.test('the alarms get failing hosts and held removals, by cluster and in all', async (t) => {
  const { resync, state, clock, lines } = await startFleet(t, { metrics: 'alarms' })
  const cause = { code: 'BackendNotFound', message: 'The Service does not exist' }
  const chains = [
    { host: 'a.example.com', links: [{ stage: 'backend', label: 'Service', name: 'a', state: 'failing', cause }] },
  ]
  for (const cluster of ['two', 'far']) {
    const key = { cluster, controller: 'cloudflare', name: 'tunnel' }
    await state.hosts.write(key, [{ key, bucket: 'b0', digest: '', chains }], [])
    const lease = await state.work.acquire(key, clock.now(), clock.now() + MINUTE, true)
    await state.work.release(lease, { held: { hash: '', objects: 11 } })
  }
  await resync({ source: 'aws.events' })
  const values = (metric) =>
    Object.fromEntries(lines.filter((line) => metric in line).map((line) => [line.cluster ?? 'all', line[metric]]))
  t.strictSame(values('gatehouse_hosts'), { one: 0, two: 1, far: 1, all: 2 })
  t.strictSame(values('gatehouse_held_objects'), { one: 0, two: 11, far: 11, all: 22 })
})

t.test('the embedded metric format', async (t) => {
  const lines = []
  const meter = new EmbeddedFormatMeter('space', { now: () => 7 }, (line) => lines.push(JSON.parse(line)))
  for (let value = 1; value <= 102; value++) {
    meter.record({ metric: { name: 'total', type: 'counter' }, value: 1, labels: { cluster: 'a', empty: '' } })
    meter.record({ metric: { name: 'level', type: 'gauge' }, value })
    meter.record({ metric: { name: 'took_seconds', type: 'histogram' }, value })
  }
  meter.flush()
  meter.flush()
  const directive = { Namespace: 'space', Dimensions: [['cluster']], Metrics: [{ Name: 'total', Unit: 'Count' }] }
  t.strictSame(lines[0], {
    _aws: { Timestamp: 7, CloudWatchMetrics: [directive] },
    cluster: 'a',
    empty: '',
    total: 102,
  })
  t.fits(lines.slice(1), {
    length: 3,
    0: { level: 102 },
    1: { took_seconds: { length: 100 } },
    2: { took_seconds: [101, 102] },
  })
})
