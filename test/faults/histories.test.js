// Random histories of edits and mishaps must end where the cluster says, and stay there in silence.
import fc from 'fast-check'
import { leaseLength, work } from '../../lib/engine/index.ts'
import { CONFIG_MAP, INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { annotated, backend, cloudflareWorld, pair } from '../cloudflare/setup.js'
import { gate, widget, widgetWorld } from '../engine/widgets.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { WEBHOOK_TOKEN } from '../support/world.js'
import t from '../support/tap.js'

const RUNS = {
  numRuns: Number(process.env.SOAK_RUNS ?? 5),
  seed: Number(process.env.SOAK_SEED ?? 20),
  path: process.env.SOAK_PATH,
  endOnFailure: !process.env.SHRINK,
}

const name = fc.constantFrom('a', 'b', 'c')

const mishap = fc.oneof(
  { weight: 4, arbitrary: fc.record({ deliver: fc.constantFrom('in order', 'reversed', 'twice', 'never') }) },
  {
    weight: 2,
    arbitrary: fc.record({ stall: fc.nat(25), late: fc.constantFrom('before its call', 'after its call') }),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      fail: fc.constantFrom('table', 'cloud', 'cluster', 'queue'),
      every: fc.integer({ min: 2, max: 7 }),
    }),
  },
)

/** Plays a history: each edit is followed by something that befalls its events or its workers. */
async function play(world, history, edit) {
  const batches = []
  const stalled = []
  const collect = (body) => void batches.push(body)
  const deliver = async (bodies) => {
    for (const body of bodies) await world.admin('POST', '/hooks/test/audit', body, WEBHOOK_TOKEN)
  }
  Object.assign(world, { dropEvents: true, workers: 3 })
  world.cluster.listeners.add(collect)
  for (const [change, then] of history) {
    await edit(change)
    await world.cluster.flush()
    const bodies = batches.splice(0)
    await deliver({ reversed: bodies.toReversed(), twice: [...bodies, ...bodies], never: [] }[then.deliver] ?? bodies)
    let calls = 0
    if (then.late && world.queued.length > 0) {
      const held = gate(() => calls++ === then.stall, { after: then.late === 'after its call' })
      const pass = work(world.spawn(held.intercept), world.queued.at(-1).key).catch(() => {})
      await Promise.race([held.reached, pass])
      stalled.push(() => (held.release(), pass))
      world.clock.time += leaseLength(world.runtime.policy) + 1
      continue
    }
    world.intercept = (call, send) =>
      call.system === then.fail && ++calls % then.every === 0
        ? send().then(() => Promise.reject(new Error('lost')))
        : send()
    await world.drain()
    world.intercept = (_call, send) => send()
    await stalled.shift()?.()
  }
  for (const resume of stalled) await resume()
  world.cluster.listeners.delete(collect)
  world.dropEvents = false
  await world.advance(2 * MINUTE)
  await world.resync()
  await world.advance(MINUTE)
}

function holds(edits, check) {
  const histories = fc.array(fc.tuple(edits, mishap), { minLength: 4, maxLength: 14, size: 'max' })
  const property = fc.asyncProperty(histories, async (history) => {
    const cleanUps = []
    try {
      await check({ teardown: (cleanUp) => cleanUps.unshift(cleanUp) }, history)
    } finally {
      for (const cleanUp of cleanUps) await cleanUp()
    }
  })
  return fc.assert(property, RUNS)
}

function same(actual, expected) {
  if (JSON.stringify(actual) !== JSON.stringify(expected))
    throw new Error(`${JSON.stringify(actual)} is not ${JSON.stringify(expected)}`)
}

/** Deletes at once, as when someone strips the finalizer. What is applied next has a new UID. */
async function force(world, kind, where) {
  await world.kubectl.delete(kind, where)
  await world.kubectl.patch(kind, where, { metadata: { finalizers: null } })
}

const ingressEdits = fc.oneof(
  { weight: 5, arbitrary: fc.record({ name, host: name, valid: fc.constantFrom(true, true, false) }) },
  { weight: 2, arbitrary: fc.record({ name, remove: fc.constantFrom('politely', 'by force') }) },
  { weight: 1, arbitrary: fc.record({ service: fc.boolean() }) },
)

const site = ({ name, host, valid }) =>
  ingress(name, [rule(`${host}.example.com`, path(`/${name}`))], {
    annotations: annotated({ 'tls-timeout': valid ? '5s' : 'never' }),
  })

async function editIngress(world, edit) {
  if (edit.host) await world.kubectl.apply(site(edit))
  else if (edit.remove === 'politely') await world.kubectl.delete(INGRESS, edit.name)
  else if (edit.remove) await force(world, INGRESS, edit.name)
  else await (edit.service ? world.kubectl.apply(service('web')) : world.kubectl.delete(SERVICE, 'web'))
}

t.test('Ingresses', async (t) => {
  await t.resolves(
    holds(ingressEdits, async (scope, history) => {
      const { world, dns, rules } = await cloudflareWorld(scope)
      await play(world, history, (edit) => editIngress(world, edit))
      // What an invalid Ingress keeps depends on its past, so the end is compared once all are valid again.
      const live = (await world.kubectl.list(INGRESS)).map(({ metadata, spec }) => ({
        name: metadata.name,
        host: spec.rules[0].host[0],
        valid: true,
      }))
      await world.apply(service('web'), ...live.map(site))
      const expected = live.map(({ name, host }) => `${host}.example.com ^/${name}(/|$) ${backend('web')}`)
      same(
        rules()
          .slice(0, -1)
          .map(({ hostname, path, service }) => `${hostname} ${path} ${service}`),
        expected.sort(),
      )
      same(dns(), pair(...new Set(live.map(({ host }) => `${host}.example.com`))))
      same((await world.counting(() => world.resync())).writes, [])
    }),
  )
})

t.test('workers that remember nothing leave a resync nothing to do, after any edit', async (t) => {
  await t.resolves(
    holds(ingressEdits, async (scope, history) => {
      const { world } = await cloudflareWorld(scope, { cold: true })
      for (const [edit] of history) {
        await editIngress(world, edit)
        await world.settle()
        await world.resync()
        same((await world.state.clusters.heartbeats('test'))[0].marked, 0)
      }
    }),
  )
})

t.test('replaced, soft-deleted and shared resources', async (t) => {
  const edits = fc.oneof(
    {
      weight: 5,
      arbitrary: fc.record({
        name,
        colour: fc.constantFrom('red', 'blue'),
        size: fc.constantFrom('1', '1', 'unknown'),
      }),
    },
    { weight: 2, arbitrary: fc.record({ name, remove: fc.constantFrom('politely', 'by force') }) },
  )
  const manifest = ({ name, colour, size }) =>
    widget(name, { colour, size, removal: 'soft', sharing: 'shared', mounted: 'yes' })

  await t.resolves(
    holds(edits, async (scope, history) => {
      const { world, cloud } = await widgetWorld(scope)
      await play(world, history, async (edit) => {
        if (edit.colour) await world.kubectl.apply(manifest(edit))
        else
          await (edit.remove === 'politely'
            ? world.kubectl.delete(CONFIG_MAP, edit.name)
            : force(world, CONFIG_MAP, edit.name))
      })
      const live = (await world.kubectl.list(CONFIG_MAP, 'default')).map(({ metadata, data }) => ({
        name: metadata.name,
        colour: data.colour,
        size: '1',
      }))
      await world.apply(...live.map(manifest))
      await world.advance(DAY + 10 * MINUTE)
      same(cloud.names(), [...new Set(live.flatMap(({ name, colour }) => [colour, `${name}-mount`]))].sort())
      same((await world.counting(() => world.resync())).writes, [])
    }),
  )
})
