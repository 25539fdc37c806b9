// Random histories of two clusters end with one holder for each host that is wanted, and DNS agrees with the table.
import fc from 'fast-check'
import { closeRuntime } from '../../lib/app/runtime.ts'
import { leaseLength, work } from '../../lib/engine/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { MINUTE, SECOND } from '../../lib/support/time.ts'
import { forAll, isSilent, jump, same } from '../faults/player.js'
import { ingress, rule } from '../support/manifests.js'
import t from '../support/tap.js'
import { withStandby } from './setup.js'

const CLUSTERS = ['blue', 'green']
const otherThan = (cluster) => CLUSTERS.find((name) => name !== cluster)
const hostOf = (name) => `${name}.example.com`

const [cluster, name] = [fc.constantFrom(...CLUSTERS), fc.constantFrom('shop', 'shop', 'wiki')]
const step = (what, weight, fields) => ({ weight, arbitrary: fc.record({ what: fc.constant(what), ...fields }) })
const steps = fc.oneof(
  step('apply', 4, { cluster, name }),
  step('remove', 2, { cluster, name }),
  step('move', 3, { cluster, name }),
  step('moveBothWays', 3, { name, apart: fc.nat(12) }),
  step('stall', 4, {
    cluster,
    at: fc.constantFrom(/batch/, /batch/, /dns_records$/, /^PutItem holders/, /^PutItem record/),
  }),
  step('resume', 2),
  step('dropEvents', 1, { on: fc.boolean() }),
  step('loseQueue', 1),
  step('settle', 5, { time: fc.constantFrom(0, 0, SECOND, 12 * SECOND) }),
  step('resync', 1),
)

class Player {
  #stalled = []

  constructor(scope, context, { late }) {
    Object.assign(this, { scope, late }, context)
  }

  async isNamed(cluster, name) {
    const object = await this[cluster].get(INGRESS, name)
    return !!object && !object.metadata.deletionTimestamp
  }

  apply = ({ cluster, name }) => this[cluster].kubectl.apply(ingress(name, [rule(hostOf(name))]))

  /** The shop is never left without a cluster that has offered it, and so must never be without its record. */
  async remove({ cluster, name }) {
    const isOffered = (await this.holding())?.offers.some(({ key }) => key.cluster === otherThan(cluster))
    if (name !== 'shop' || (isOffered && (await this.isNamed(otherThan(cluster), name))))
      await this[cluster].kubectl.delete(INGRESS, name)
  }

  move = ({ cluster, name }) =>
    this.order({ hosts: hostOf(name), to: cluster, force: true }).catch((error) => {
      if (![404, 409].includes(error.status)) throw error
    })

  /** The second request starts a few calls after the first. */
  async moveBothWays({ name, apart }) {
    const { world } = this
    const { holder = 'blue' } = (await this.holding(hostOf(name))) ?? {}
    let [calls, second] = [0]
    const back = () => (second ??= this.move({ cluster: holder, name }))
    world.intercept = (_call, send) => (calls++ === 4 * apart && back(), send())
    await this.move({ cluster: otherThan(holder), name })
    await back()
    world.intercept = (_call, send) => send()
  }

  /** A worker takes the cluster's key, and hangs just before a call. */
  async stall({ cluster, at }) {
    const { world } = this
    await Promise.all([world.cluster.flush(), this.green.cluster.flush()])
    let [reached, release] = []
    const [hanging, gate] = [new Promise((it) => (reached = it)), new Promise((it) => (release = it))]
    const worker = world.spawn(async (call, send) => {
      if (at.test(call.name)) await (reached(), gate)
      return send()
    })
    this.scope.teardown(() => closeRuntime(worker))
    const done = work(worker, { cluster, controller: 'cloudflare', name: 'tunnel' }).catch(() => {})
    this.#stalled.push({ release, done, since: world.clock.now() })
    await Promise.race([hanging, done])
  }

  async resume() {
    if (this.late && this.#stalled.length > 0)
      await jump(this.world, leaseLength(this.world.runtime.policy) + 15 * SECOND)
    for (const { release, done } of this.#stalled.splice(0)) await (release(), done)
  }

  dropEvents = ({ on }) => (this.world.dropEvents = on)
  loseQueue = () => (this.world.queued = [])
  resync = () => this.world.resync()

  async settle({ time }) {
    const { clock } = this.world
    if (!this.late && this.#stalled.some(({ since }) => clock.now() - since > 30 * SECOND)) await this.resume()
    await this.world.advance(time)
  }
}

async function expectAgreement(player, name) {
  const { cloudflare, leadsTo, holding } = player
  const host = hostOf(name)
  const wanting = []
  for (const cluster of CLUSTERS) if (await player[cluster].get(INGRESS, name)) wanting.push(cluster)
  const { holder, offers = [], settledAt, lock } = (await holding(host)) ?? {}
  const tags = cloudflare.records.filter((it) => it.name === `_ctic_managed.${host}`)
  same(offers.map(({ key }) => key.cluster).sort(), wanting, `The clusters that offer ${host}`)
  same([wanting.includes(holder), !!settledAt, lock], [wanting.length > 0, wanting.length > 0, undefined], host)
  same(
    [leadsTo(host), ...tags.map(({ content }) => JSON.parse(content).tunnel)],
    holder ? [holder, holder] : [undefined],
    `The records of ${host}`,
  )
  const shown = Object.values(await player.shown(host)).filter(({ standby }) => !standby)
  same(
    shown.map((it) => [it.cluster, it.health]),
    holder ? [[holder, 'ready']] : [],
    `The holders of ${host}`,
  )
}

// No provider can refuse a write that comes after its lease, so such a write can be undone but not prevented.
for (const late of [false, true])
  t.test(
    late ? 'workers hang beyond their leases' : 'workers hang within their leases, and leave no gap',
    async (t) => {
      const playing = forAll(fc.array(steps, { minLength: 50, maxLength: 60 }), async (scope, history) => {
        const player = new Player(scope, await withStandby(scope), { late })
        const { world, gaps } = player
        try {
          for (const { what, ...fields } of history) await player[what](fields)
        } finally {
          await player.resume()
        }
        world.dropEvents = false
        for (let rounds = 0; rounds < 2; rounds++) {
          await world.resync()
          await world.advance(2 * MINUTE)
        }
        if (!late) same(gaps(), [], 'The gaps')
        for (const name of ['shop', 'wiki']) await expectAgreement(player, name)
        await isSilent(world)
      })
      await t.resolves(playing)
    },
  )
