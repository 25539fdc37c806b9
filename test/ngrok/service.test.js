import { leaseLength, work } from '../../lib/engine/index.ts'
import { SERVICE } from '../../lib/kube/kinds.ts'
import { DAY, HOUR, MINUTE } from '../../lib/support/time.ts'
import { gate } from '../engine/widgets.js'
import { service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { AGENT, balanced, FINALIZER, LOGIN, policy, translatingWorld } from './setup.js'

const DB = 'tcp://db.default:5432'
const [ADDRESS, HOST] = ['tcp://5.tcp.ngrok.io:20002', 'db.ngrok.app']
const OFFICE = { on_tcp_connect: [{ actions: [{ type: 'restrict-ips', config: { allow: ['192.0.2.0/24'] } }] }] }

async function start(t, ...manifests) {
  const context = await translatingWorld(t)
  const { world, ngrok } = context
  await world.apply(...manifests)
  return {
    ...context,
    addresses: () => ngrok.addresses.items.map(({ addr }) => `tcp://${addr}`),
    balancer: async (name = 'db') => (await world.get(SERVICE, name)).status.loadBalancer.ingress,
  }
}

for (const [strategy, count] of Object.entries({ endpoints: 1, 'endpoints-verbose': 2 }))
  t.test(`a Service gets an address, with the strategy ${strategy}`, async (t) => {
    const db = balanced('db', { 'mapping-strategy': strategy, 'traffic-policy': 'office' })
    const { world, request, addresses, balancer, objects, online } = await start(t, db)
    t.strictSame([addresses(), online()], [[], []], 'but not before its policy exists')
    await world.apply(policy('office', OFFICE))
    t.strictSame([addresses(), request(ADDRESS), (await objects()).length], [[ADDRESS], `restrict-ips ${DB}`, count])
    t.fits(await balancer(), [{ hostname: '5.tcp.ngrok.io', ports: [{ port: 20002, protocol: 'TCP' }] }])
    const { metadata } = await world.get(SERVICE, 'db')
    t.fits(metadata, {
      finalizers: [FINALIZER],
      annotations: { 'ngrok.com/computed-url': ADDRESS, 'k8s.ngrok.com/computed-url': ADDRESS },
    })
    t.fits(await world.kubectl.list(AGENT), [{ metadata: { ownerReferences: [{ uid: metadata.uid }] } }])
    t.strictSame((await world.counting(() => world.resync())).writes, [])
    t.fits((await world.state.clusters.heartbeats(CLUSTER))[0], { marked: 0 })

    await world.delete(SERVICE, 'db')
    t.strictSame(
      [online(), await objects(), await world.get(SERVICE, 'db'), addresses()],
      [[], [], undefined, [ADDRESS]],
    )
    await world.apply(db)
    t.equal(request(ADDRESS), `restrict-ips ${DB}`, 'it gets the same address back')
    await world.apply(service('db'))
    t.fits((await world.get(SERVICE, 'db')).metadata, { finalizers: undefined, annotations: undefined })
    await world.advance(DAY + HOUR)
    t.strictSame([online(), addresses()], [[], []], 'which is released after the grace period')
  })

t.test('a TLS URL reserves a domain, and no address', async (t) => {
  const { request, addresses, balancer, reserved } = await start(t, balanced('db', { url: `tls://${HOST}` }))
  t.strictSame([request(`tls://${HOST}`), addresses(), reserved()], [DB, [], [HOST]])
  t.fits(await balancer(), [{ hostname: HOST, ports: [{ port: 443 }] }])
})

t.test('source ranges are enforced, and a policy that would not run closes the Service', async (t) => {
  const { world, request, entry, balancer, addresses, reasons } = await start(
    t,
    balanced('db', {}, { loadBalancerSourceRanges: ['192.0.2.0/24'] }),
  )
  t.fits(entry().traffic_policy, {
    on_tcp_connect: [{ actions: [{ config: { enforce: true, allow: ['192.0.2.0/24'] } }] }],
  })
  await world.apply(policy('login', LOGIN), balanced('db', { 'traffic-policy': 'login' }))
  t.strictSame(
    [request(ADDRESS), await balancer(), await reasons('db')],
    ['offline', undefined, ['TrafficPolicyUnusable']],
  )
  await world.advance(2 * DAY)
  await world.apply(balanced('db'))
  t.strictSame([request(ADDRESS), addresses()], [DB, [ADDRESS]], 'it has kept its address')
})

t.test('a mistake in the URL keeps what serves', async (t) => {
  const { world, request, balancer, reasons } = await start(t, balanced('db'))
  await world.apply(balanced('db', { url: 'tsl://db.ngrok.app' }))
  t.strictSame([request(ADDRESS), (await balancer()).length, await reasons('db')], [DB, 1, ['InvalidAnnotation']])
})

t.test("a copy of a Service does not share the original's address", async (t) => {
  const { world, request, addresses } = await start(t, balanced('db'))
  await world.apply(balanced('copy', { 'computed-url': ADDRESS }))
  const [second] = addresses()
  t.strictSame([request(ADDRESS), request(second)], [DB, 'tcp://copy.default:5432'])
  t.equal((await world.get(SERVICE, 'copy')).metadata.annotations['ngrok.com/computed-url'], second)
})

t.test('an address that is written into a URL is not released', async (t) => {
  const { world, request, addresses } = await start(t, balanced('db'), balanced('cache'))
  const urlOf = async (name) => (await world.get(SERVICE, name)).metadata.annotations['ngrok.com/computed-url']
  const [own, moved] = [await urlOf('db'), await urlOf('cache')]
  await world.apply(balanced('db', { url: own }))
  await world.delete(SERVICE, 'cache')
  await world.apply(balanced('successor', { url: moved }))
  await world.advance(2 * DAY)
  t.strictSame([request(own), request(moved), addresses().length], [DB, 'tcp://successor.default:5432', 2])
  t.strictSame(await world.records('ngrok-address'), [])
})

t.test('an address that someone has released is replaced', async (t) => {
  const { world, ngrok, request, addresses, balancer } = await start(t, balanced('db'))
  ngrok.addresses.items = []
  await world.resync()
  t.strictSame([request(addresses()[0]), request(ADDRESS)], [DB, 'offline'])
  t.fits(await balancer(), [{ ports: [{ port: 20003 }] }])
})

t.test('a lost reply or a lost table costs no second address', async (t) => {
  const { world, ngrok, request, addresses } = await start(t)
  ngrok.faults.push({ match: /^POST \/reserved_addrs/, loseReply: true, times: 1 })
  await world.apply(balanced('db'))
  await world.advance(MINUTE)
  t.strictSame([addresses(), request(ADDRESS)], [[ADDRESS], DB])

  for (const record of await world.records()) await world.state.records.delete(record.key, record)
  await world.reconfigure()
  await world.resync()
  t.strictSame([addresses(), request(ADDRESS)], [[ADDRESS], DB])
  t.fits(await world.records('ngrok-address'), [{ origin: 'created', removal: 'soft' }])
})

/** The worker that is to reserve an address for `db` stalls until another has. Its request lands after `meanwhile`. */
async function reservedTwice(t, meanwhile) {
  const context = await start(t, balanced('cache'))
  const { world, addresses } = context
  await world.kubectl.apply(balanced('db'))
  await world.cluster.flush()
  const stalled = gate(({ name }) => name === 'POST /reserved_addrs')
  const key = { cluster: CLUSTER, controller: 'ngrok', name: 'services/default/db' }
  const pass = work(world.spawn(stalled.intercept), key)
  await stalled.reached
  await world.advance(leaseLength(world.runtime.policy) + MINUTE)
  const [cache, db] = addresses().sort()
  await meanwhile(world)
  stalled.release()
  await pass
  t.equal(addresses().length, 3)
  const surplus = addresses().find((url) => url !== cache && url !== db)
  return { ...context, cache, db, surplus }
}

for (const [fate, stays] of Object.entries({ stays: true, 'is deleted': false })) {
  const meanwhile = (world) => stays || world.delete(SERVICE, 'db')

  t.test(`the address that a stalled worker reserves too late is released, if the Service ${fate}`, async (t) => {
    const { world, request, addresses, cache, db } = await reservedTwice(t, meanwhile)
    await world.advance(stays ? MINUTE : 2 * DAY)
    t.strictSame(addresses().sort(), stays ? [cache, db] : [cache])
    t.equal(request(db), stays ? DB : 'offline')
    t.strictSame((await world.counting(() => world.resync())).writes, [])
  })

  t.test(`but not once it is written into a URL, if the Service ${fate}`, async (t) => {
    const { world, request, addresses, cache, db, surplus } = await reservedTwice(t, meanwhile)
    await world.apply(balanced('queue', { url: surplus }))
    await world.advance(stays ? MINUTE : 2 * DAY)
    t.strictSame(addresses().sort(), stays ? [cache, db, surplus] : [cache, surplus])
    t.equal(request(surplus), 'tcp://queue.default:5432')
    t.strictSame((await world.counting(() => world.resync())).writes, [])
  })
}

t.test('other Services are left alone, and leave nothing in the table', async (t) => {
  const { world, addresses } = await start(
    t,
    service('web'),
    balanced('other', {}, { loadBalancerClass: 'example.com/lb' }),
  )
  await world.patch(SERVICE, 'other', { metadata: { finalizers: [FINALIZER] } })
  await world.patch(
    SERVICE,
    'other',
    { status: { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } } },
    'status',
  )
  t.fits(await world.get(SERVICE, 'other'), {
    metadata: { finalizers: [FINALIZER] },
    status: { loadBalancer: { ingress: [{}] } },
  })
  t.strictSame([addresses(), await world.state.work.list(CLUSTER)], [[], []])
})
