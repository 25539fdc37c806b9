// Makes up histories for a controller, and plays them. A controller is described in `controllers/` by:
// - `start(scope, options)`: a context with a `world`.
// - `objects`: for each sort of object that users write, its `kind`, its `names`, the `variants` of its fields, and its
//   `manifest({name, ...fields})`. The first variant of each field is a sound one, and `valid: false` spoils the object.
//   A sort is `needed` if the others are not served without it.
// - `implied`: the kinds whose objects Gatehouse makes too, and a restore loses with the rest.
// - `settings`: edits of the configuration, each a function of the cluster's sections.
// - `unforeseeable`: a pattern for the part of a resource's name that a plan cannot know.
// - `mergeable`: a pattern for a step that a plan may list for now and for later. One write can do both.
// - `isMoot(context, line, planned)`: whether another key may have made one of the planned steps needless.
// - `ripen(context)`: lets the provider finish what it does in its own time.
// - `expected(live)` and `actual(context)`: what these objects call for, and what there is.
// - `serving(context)`: what must outlast a restore, each with the id that it would lose if it were made again.
import fc from 'fast-check'
import { leaseLength, work } from '../../lib/engine/index.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { gate } from '../engine/widgets.js'
import { ourHistories } from '../support/soak.js'
import { WEBHOOK_TOKEN } from '../support/world.js'

export const NAMES = ['a', 'b', 'c']

export const isChosen = ({ name }) => name.includes(process.env.SOAK_ONLY ?? '')

/** `scope` stands in for `t`, and ends with the run. */
export function forAll(arbitrary, check) {
  const property = fc.asyncProperty(arbitrary, async (value) => {
    const cleanUps = []
    try {
      await check({ teardown: (cleanUp) => cleanUps.unshift(cleanUp) }, value)
    } finally {
      for (const cleanUp of cleanUps) await cleanUp()
    }
  })
  return fc.assert(property, {
    ...ourHistories,
    path: process.env.SOAK_PATH,
    endOnFailure: !process.env.SHRINK,
    includeErrorInReport: true,
  })
}

export function same(actual, expected, what) {
  const [is, should] = [JSON.stringify(actual), JSON.stringify(expected)]
  if (is !== should) throw new Error(`${what}: ${is} is not ${should}`)
}

export const isSilent = async (world) =>
  same((await world.counting(() => world.resync())).writes, [], 'The writes of a resync')

/** Unlike `world.advance`, it makes one pass for all that fell due, and not one for every poll on the way. */
export async function jump(world, milliseconds) {
  world.clock.time += milliseconds
  await world.settle()
}

/** Lets the provider finish, and every overlap end. Grace periods go on. */
export async function ripen(description, context) {
  await description.ripen?.(context)
  await jump(context.world, HOUR)
}

const mapValues = (object, map) => Object.fromEntries(Object.entries(object).map(([key, it]) => [key, map(it)]))

const plain = (fields) => fc.record(fields, { noNullPrototype: true })

/** One edit by a user: `{of, name, ...fields}` or `{of, name, remove}`. */
export function editsOf({ objects }, removals = ['politely', 'by force']) {
  const choices = Object.entries(objects).flatMap(([of, { names = NAMES, variants = {} }]) => {
    const which = { of: fc.constant(of), name: fc.constantFrom(...names) }
    const fields = mapValues(variants, (values) => fc.constantFrom(...values))
    return [
      { weight: 5 * names.length, arbitrary: plain({ ...which, ...fields }) },
      { weight: 2 * names.length, arbitrary: plain({ ...which, remove: fc.constantFrom(...removals) }) },
    ]
  })
  return fc.oneof(...choices)
}

const mishap = fc.oneof(
  { weight: 4, arbitrary: plain({ deliver: fc.constantFrom('in order', 'reversed', 'twice', 'never') }) },
  { weight: 2, arbitrary: plain({ stall: fc.nat(25), late: fc.constantFrom('before its call', 'after its call') }) },
  {
    weight: 1,
    arbitrary: plain({
      fail: fc.constantFrom('table', 'cloud', 'cluster', 'queue'),
      every: fc.integer({ min: 2, max: 7 }),
    }),
  },
)

export const historiesOf = (description) =>
  fc.array(fc.tuple(editsOf(description), mishap), { minLength: 4, maxLength: 14, size: 'max' })

/** Deletes at once, as when someone strips the finalizer. What is applied next has a new UID. */
export async function force({ kubectl }, kind, where) {
  await kubectl.delete(kind, where)
  await kubectl.patch(kind, where, { metadata: { finalizers: null } })
}

/** Writes a controller's objects, and remembers what it wrote. It runs no pass. */
export class User {
  #written = new Map()

  constructor(world, { objects, namespace = 'default' }) {
    Object.assign(this, { world, objects, namespace })
  }

  async edit(edit) {
    const { kind, manifest } = this.objects[edit.of]
    const where = `${this.namespace}/${edit.name}`
    if (edit.remove === 'politely') return this.world.kubectl.delete(kind, where)
    if (edit.remove) return force(this.world, kind, where)
    this.#written.set(`${edit.of} ${edit.name}`, edit)
    await this.world.kubectl.apply(manifest(edit))
  }

  /** The last edit of each object that exists. */
  async live() {
    const edits = [...this.#written.values()]
    const found = await Promise.all(
      edits.map(({ of, name }) => this.world.get(this.objects[of].kind, `${this.namespace}/${name}`)),
    )
    return edits.filter((_, i) => found[i] && !found[i].metadata.deletionTimestamp)
  }

  /** Makes every object valid, and brings back those that others need. */
  async mend() {
    await this.furnish(({ needed }) => needed)
    for (const edit of await this.live()) if (edit.valid === false) await this.edit({ ...edit, valid: true })
  }

  /** Writes every object in its first variant. `usual(name)` gives the fields that differ from one name to the next. */
  async furnish(isWanted = () => true) {
    for (const [of, { names = NAMES, variants = {}, usual }] of Object.entries(this.objects).filter(([, sort]) =>
      isWanted(sort),
    ))
      for (const name of names)
        await this.edit({ of, name, ...mapValues(variants, ([first]) => first), ...usual?.(name) })
  }
}

/** Plays a history: each edit is followed by something that befalls its events or its workers. */
export async function play(user, history) {
  const { world } = user
  const batches = []
  const stalled = []
  const collect = (body) => void batches.push(body)
  const deliver = async (bodies) => {
    for (const body of bodies) await world.admin('POST', '/hooks/test/audit', body, WEBHOOK_TOKEN)
  }
  Object.assign(world, { dropEvents: true, workers: 3 })
  world.cluster.listeners.add(collect)
  for (const [edit, then] of history) {
    await world.kubelet?.sync()
    await user.edit(edit)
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
  await jump(world, 2 * MINUTE)
  await world.resync()
  await jump(world, MINUTE)
}
