import { CONFIG_MAP, INGRESS, INGRESS_CLASS } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { cloudflareWorld, pair } from '../cloudflare/setup.js'
import { ingress, rule } from '../support/manifests.js'
import { CLUSTER } from '../support/world.js'
import { plot, plotWorld } from './plots.js'
import { adminOf, lines, numbered, site, startLegacyController } from './setup.js'
import t from '../support/tap.js'

const cluster = CLUSTER

async function start(t, options, make = cloudflareWorld) {
  const context = await make(t, options)
  return { ...context, admin: adminOf(context.world) }
}

/** As after an etcd restore: the objects are gone, and no finalizer or event told of it. */
async function lose(world, kind, names) {
  await world.settle()
  world.dropEvents = true
  for (const name of names) {
    await world.kubectl.patch(kind, name, { metadata: { finalizers: null } })
    await world.kubectl.delete(kind, name)
  }
  await world.cluster.flush()
  world.dropEvents = false
}

t.test('a paused cluster is left alone, and catches up when it is resumed', async (t) => {
  const { world, admin, dns } = await start(t)
  await world.apply(site('old'))
  t.strictSame(await admin.post('pause', { cluster }), { cluster, stopped: 'paused' })
  const { writes, cloud } = await world.counting(async () => {
    await world.apply(site('new'))
    await world.delete(INGRESS, 'old')
    await world.resync()
  })
  t.strictSame([writes, cloud], [[], []])
  t.fits(await admin.status(), { stopped: 'paused', attention: [/gatehouse resume test/] })
  t.fits(await admin.get('plan'), { counts: { create: 2, delete: 2 }, warnings: [/is paused/] })

  await admin.post('resume', { cluster })
  await world.settle()
  t.strictSame(dns(), pair('new.example.com'))
  t.equal(await world.get(INGRESS, 'old'), undefined)
})

t.test('mode: observe', async (t) => {
  for (const [where, options] of Object.entries({
    cluster: { sections: { mode: 'observe' } },
    controller: { settings: { mode: 'observe' } },
  })) {
    await t.test(`of a ${where} plans and reports, and changes nothing`, async (t) => {
      const { world, admin, cloudflare, section, dns } = await start(t, options)
      const { writes } = await world.counting(() => world.apply(site('shop')).then(() => world.resync()))
      t.strictSame([writes, cloudflare.writes, await world.records()], [[], [], []])
      t.fits((await admin.status()).controllers, [{ observing: /"observe"/, plannedSteps: 5, pending: 0 }])
      t.fits(await admin.get('plan'), { counts: { create: 5 }, warnings: [/changes nothing/] })

      await world.reconfigure({ sections: { cloudflare: { ...section, mode: 'active' } } })
      await world.resync()
      t.strictSame(dns(), pair('shop.example.com'))
      t.equal((await admin.status()).controllers[0].observing, undefined)
    })
  }
})

t.test('a controller observes while the legacy controller renews its Lease, and takes over by itself', async (t) => {
  const { world, admin, cloudflare, dns } = await start(t, {
    before: ({ world }) => startLegacyController(t, world, 100),
  })
  await world.apply(site('shop'))
  await world.advance(MINUTE)
  t.strictSame(cloudflare.writes, [])
  t.fits((await admin.status()).controllers, [{ observing: /still renews the Lease default\/cloudflare/ }])
  t.fits((await admin.get('explain', { subject: 'ingress/shop' })).items[0].diagnosis, { 0: /still renews/ })
  await world.advance(2 * MINUTE)
  t.strictSame(dns(), pair('shop.example.com'))
  t.equal((await admin.status()).controllers[0].observing, undefined)
})

t.test('the mass-deletion hold', async (t) => {
  const names = (count) => numbered(count, (name) => name)
  const annotated = ingress('other', [rule('other.example.com')], {
    ingressClassName: undefined,
    annotations: { 'kubernetes.io/ingress.class': 'cloudflare-tunnel' },
  })

  await t.test('keeps what a removed IngressClass would take along, while other work goes on', async (t) => {
    const { world, admin, hosts, dns } = await start(t)
    await world.apply(...numbered(11, site))
    await world.delete(INGRESS_CLASS, 'cloudflare-tunnel')
    await world.apply(annotated)
    await world.resync()
    t.strictSame([hosts().length, dns().length], [12, 24])
    t.fits(await admin.status(), {
      held: 11,
      attention: [/hosts failing/, /11 objects wait for "gatehouse approve test"/],
    })
    t.match((await world.admin('GET', '/metrics')).body, /gatehouse_held_objects\{.*\} 11/)
    t.fits(await admin.get('plan'), { held: 22, counts: {} })
    t.fits((await admin.get('explain', { subject: 'ingress/n3' })).items[0].diagnosis, [
      /IngressClassNotFound/,
      /gatehouse approve/,
      /connector is not ready yet/,
    ])

    t.fits(await admin.get('approve', { cluster }), { counts: { delete: 22 } })
    t.fits(await admin.agree('approve'), { finished: true, done: 22 })
    await world.settle()
    t.strictSame(dns(), pair('other.example.com'))
    t.fits(await admin.status(), { held: 0, attention: [/hosts failing/] }, 'their class is still missing')
    t.equal((await world.get(INGRESS, 'n3')).metadata.finalizers, undefined)
  })

  await t.test('lifts by itself when the objects come back, and an old hash approves nothing', async (t) => {
    const { world, admin, cloudflare } = await start(t)
    await world.apply(...numbered(12, site))
    await lose(world, INGRESS, names(12))
    cloudflare.calls.length = 0
    await world.resync()
    const { hash } = await admin.get('approve', { cluster })
    await world.apply(site('n0'))
    t.equal((await admin.status()).held, 11)
    await t.rejects(admin.post('approve', { cluster, hash }), { status: 409 })

    world.dropEvents = true
    await world.apply(...numbered(12, site))
    await world.resync()
    t.equal((await admin.status()).held, 0)
    t.strictSame(cloudflare.writes, [])
  })

  await t.test('does not keep what was seen being deleted', async (t) => {
    const { world, dns } = await start(t)
    await world.apply(...numbered(12, site))
    for (const name of names(12)) await world.kubectl.delete(INGRESS, name)
    await world.settle()
    t.strictSame(dns(), [])
  })

  await t.test('counts across the keys of a controller', async (t) => {
    const { world, admin, registry } = await start(t, {}, plotWorld)
    world.workers = 4
    await world.apply(...numbered(14, plot))
    await lose(world, CONFIG_MAP, names(12))
    await world.resync()
    await world.delete(CONFIG_MAP, 'n13')
    await world.advance(HOUR)
    await world.resync()
    t.equal(registry.names.length, 13)
    t.equal((await admin.status()).held, 12)

    t.fits(await admin.agree('approve'), { finished: true, done: 12 })
    await world.settle()
    t.strictSame(registry.names, ['n12'])
    t.fits(await admin.status(), { held: 0, keys: 1 })
  })

  await t.test('can be approved from a process that does not run the cluster', async (t) => {
    const { world, registry } = await start(t, { config: { deletionHold: { objects: 1 } } }, plotWorld)
    await world.apply(...numbered(2, plot))
    await lose(world, CONFIG_MAP, names(2))
    await world.resync()
    const { targets } = world.runtime
    world.runtime.targets = []
    t.fits(await adminOf(world).agree('approve'), { finished: true, done: 2 })
    world.runtime.targets = targets
    await world.settle()
    t.strictSame(registry.names, [])
  })

  for (const [title, deletionHold, lost, left] of [
    ['at the number of objects', { objects: 3, share: 0.1 }, 3, 5],
    ['at the share', { objects: 1, share: 0.5 }, 4, 4],
    ['above both', { objects: 3, share: 0.4 }, 4, 8],
  ]) {
    await t.test(`follows its settings: ${title}`, async (t) => {
      const { world, registry } = await start(t, { config: { deletionHold } }, plotWorld)
      await world.apply(...numbered(8, plot))
      t.equal(registry.names.length, 8)
      await lose(world, CONFIG_MAP, names(lost))
      await world.resync()
      t.equal(registry.names.length, left)
    })
  }
})

t.test('purge', async (t) => {
  async function softDeleted(t) {
    const context = await start(t, {}, plotWorld)
    await context.world.apply(...['a', 'b', 'live'].map((name) => plot(name, { removal: 'soft' })))
    for (const name of ['a', 'b']) await context.world.delete(CONFIG_MAP, name)
    return context
  }

  await t.test('deletes one soft-deleted resource now, and no other', async (t) => {
    const { world, admin, registry } = await softDeleted(t)
    t.fits((await admin.get('records', { state: 'soft-deleted' })).items, [
      { name: 'a', purgeAt: Number },
      { name: 'b' },
    ])
    const plan = await admin.get('purge', { cluster, name: 'plot:a' })
    t.strictSame(lines(plan), ['delete plot a'])
    await t.rejects(admin.post('purge', { cluster, name: 'b', hash: plan.hash }), { status: 409 })
    await t.rejects(admin.agree('purge', { name: 'live' }), { status: 409, message: /live is active/ })
    await t.rejects(admin.agree('purge', { name: 'typo' }), { status: 404 })
    await admin.agree('purge', { name: 'plot:a' })
    await world.settle()
    t.strictSame(registry.names, ['b', 'live'])

    await admin.post('pause', { cluster })
    await t.rejects(admin.agree('purge', { name: 'b' }), { status: 409, message: /paused/ })
  })

  await t.test('spares a resource whose owner has just come back', async (t) => {
    const { world, admin, registry } = await softDeleted(t)
    await world.kubectl.apply(plot('a', { removal: 'soft' }))
    await admin.agree('purge', { name: 'a' })
    await world.settle()
    t.notOk(registry.writes.some(({ method }) => method === 'DELETE'))
    t.fits((await admin.get('records', { search: 'plot:a' })).items, [{ state: 'active' }])
  })

  await t.test('waits its turn behind a running pass', async (t) => {
    const { world, admin } = await softDeleted(t)
    const now = world.clock.now()
    await world.state.work.acquire({ cluster, controller: 'plots', name: 'a' }, now, now + MINUTE, true)
    const before = await world.records()
    t.fits(await admin.agree('purge', { name: 'a' }), { finished: false, done: 0, waiting: [/is running/] })
    t.strictSame(await world.records(), before)
  })
})

t.test('another identity stops all work until it is rebound', async (t) => {
  const { world, admin, dns } = await start(t)
  await world.apply(site('old'))
  t.fits(await admin.get('rebind', { cluster }), { items: { length: 0 }, warnings: [/still the cluster/] })
  const { identity } = await admin.status()
  await lose(world, INGRESS, ['old'])
  await world.state.clusters.update(cluster, { identity: 'an-earlier-one' })
  await world.apply(site('new'))
  await world.resync()
  t.strictSame(dns(), pair('old.example.com'))
  t.fits((await admin.status()).failing, [{ error: /gatehouse rebind/ }])
  t.fits(await admin.get('plan'), { items: { length: 0 }, errors: [/not the cluster it was/] })
  for (const name of ['drain', 'import', 'approve'])
    await t.rejects(admin.agree(name), { status: 409, message: /gatehouse rebind/ }, name)

  world.intercept = (call, send) => (/ingresses$/.test(call.name) ? Promise.reject(new Error('No list')) : send())
  await t.rejects(admin.agree('rebind'), { status: 409, message: /No list/ }, 'not on a plan that is incomplete')
  world.intercept = (_, send) => send()

  const plan = await admin.get('rebind', { cluster })
  t.fits(plan.counts, { rebind: 1, create: 2, delete: 2 }, 'the plan shows what follows')
  await admin.post('rebind', { cluster, hash: plan.hash })
  await world.settle()
  t.strictSame(dns(), pair('new.example.com'))
  t.fits(await admin.status(), { identity, failingKeys: 0 })
})
