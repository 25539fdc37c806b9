import { leaseLength } from '../../lib/engine/index.ts'
import { isOurCall } from './soak.js'
import { soakOnly } from './tap.js'

/** `dies`: the process ends there, and another takes over. Otherwise only that one call fails. */
const FAULTS = [
  { name: 'a crash before', effect: false, dies: true },
  { name: 'a crash after', effect: true, dies: true },
  { name: 'a lost reply to', effect: true, dies: false },
]

/** A list gives way to its first item, and a single object to one with another identity. */
function another(reply) {
  if (Array.isArray(reply)) return reply[0] ?? {}
  if (typeof reply !== 'object' || reply === null) return { id: 'another' }
  const list = Object.entries(reply).find(([field, value]) => LISTS.test(field) && Array.isArray(value))
  if (list) return 'success' in reply ? { ...reply, result: another(list[1]) } : another(list[1])
  const changed = ([field, value]) => {
    if (WRAPPERS.test(field)) return [field, another(value)]
    return [field, IDENTITIES.test(field) && typeof value === 'string' ? `another-${value}` : value]
  }
  return Object.fromEntries(Object.entries(reply).map(changed))
}
const LISTS = /^(result|items|endpoints|reserved_domains|CertificateSummaryList|HostedZones|ResourceRecordSets)$/
const WRAPPERS = /^(result|Certificate)$/
const IDENTITIES = /^(id|name|tunnel_id|CertificateArn)$/

/** A provider, or a proxy on the way to it, answers a read with a success that is none. */
const WRONG_REPLIES = [
  { name: '200 with nothing in it for', reply: (sent) => sent.catch(() => {}).then(() => ({})) },
  { name: 'another object than was asked for by', reply: (sent) => sent.then(another) },
]

function faultsAt({ system, write }) {
  if (write) return FAULTS
  // After a read, a crash is the same as before it, and a lost reply is a plain failure.
  return [FAULTS[0], FAULTS[2], ...(system === 'cloud' ? WRONG_REPLIES : [])]
}

/**
 * What `npm test` tries, in one scenario of each controller: the moments just after the world outside has changed, and
 * wrong replies to the first read.
 */
function isSample({ call, fault }, _index, points) {
  if (fault.reply) return call === points.find((point) => point.fault.reply).call
  return call.write && fault.effect && (call.system === 'cloud' || (call.system === 'cluster' && fault.dies))
}

const isChosen = ({ at, fault }) => isOurCall(at) && new RegExp(process.env.SOAK_FAULTS ?? '').test(fault.name)

const isDestructive = (call) => call.system !== 'table' && (call.name.startsWith('DELETE') || /Delete/.test(call.name))

const clustersOf = (world) => [world.name, ...Object.keys(world.others)]

/** Records as two runs can be compared by. Names may be generated, so a scenario that cares compares them itself. */
async function recordsOf(world, { generated = '' }) {
  const summary = ({ type, state, owner, failure }) =>
    [type, state, owner?.name.replace(generated, ''), failure?.reason].join(' ').trim()
  const lists = await Promise.all(clustersOf(world).map((name) => world.records(undefined, name)))
  return lists.flatMap((records) => records.map(summary).sort())
}

async function run(scenario, fault, at) {
  const cleanUps = []
  const context = await scenario.arrange({ teardown: (cleanUp) => cleanUps.unshift(cleanUp) })
  const { world } = context
  try {
    await world.settle()
    const seen = []
    let destroyed = 0
    let dead = false
    const { intercept, afterPass } = world
    world.intercept = async (call, directly) => {
      const send = () => intercept(call, directly)
      const struck = seen.push(call) - 1 === at
      if (dead) throw new Error('the process is dead')
      if (struck && fault.reply && call.system === 'cloud' && !call.write) return fault.reply(send())
      dead = struck && fault.dies
      if (struck && !fault.effect) throw new Error('injected fault')
      const reply = await (struck ? send().catch(() => {}) : send())
      if (isDestructive(call)) destroyed++
      if (struck) throw new Error('injected fault')
      return reply
    }
    // A dead process is replaced as soon as anyone notices.
    const revive = async () => {
      if (!dead) return
      await world.reconfigure()
      dead = false
    }
    world.afterPass = async (key) => {
      await revive()
      await afterPass(key)
      await scenario.always?.(context)
    }
    await scenario.act(context)
    await world.settle()
    const calls = [...seen]
    at = undefined

    await revive()
    await world.advance(leaseLength(world.runtime.policy) + 1000)
    await world.resync()
    await world.advance(scenario.recovery ?? 60_000)
    const { writes } = await world.counting(() => world.resync())
    const work = (await Promise.all(clustersOf(world).map((name) => world.state.work.list(name)))).flat()
    const unfinished = work
      .filter(({ leaseId, markedAt, failures }) => leaseId ?? markedAt ?? failures)
      .map(({ key }) => key.name)
    return {
      calls,
      destroyed,
      end: { outcome: await scenario.outcome(context), records: await recordsOf(world, scenario), writes, unfinished },
    }
  } finally {
    for (const cleanUp of cleanUps) await cleanUp()
  }
}

/**
 * Fails a scenario at each of its external calls in turn, and compares how it ends with a clean run.
 *
 * - `arrange(t)` builds a world, registers its clean-up with `t.teardown`, and returns `{world, ...}`. What it has
 *   set to watch the world's calls and passes stays in place.
 * - `act(context)` makes the change under test.
 * - `outcome(context)` describes the cloud and the cluster, free of generated ids. Leaks and duplicates show here.
 * - `always(context)`, if given, throws when something that must hold after every pass does not.
 * - `generated`: a pattern for the part of an object's name that differs from one run to the next.
 * - `sampled`: `npm test` tries a sample of its fault points. Of other scenarios it makes only the clean run.
 * - `recovery`: how many milliseconds the scenario may need to finish after a fault.
 *
 * Returns the clean run's outcome, for the test to check.
 */
export async function crashTest(t, scenario) {
  const clean = await run(scenario)
  t.strictSame([clean.end.writes, clean.end.unfinished], [[], []], 'a clean run ends converged and silent')

  const points = clean.calls.flatMap((call, at) => faultsAt(call).map((fault) => ({ call, at, fault })))
  const mayTry = soakOnly.skip ? scenario.sampled : new RegExp(process.env.SOAK_SCENARIOS ?? '').test(t.name)
  const tried = mayTry ? points.filter(soakOnly.skip ? isSample : isChosen) : []
  for (const { call, at, fault } of tried) {
    const { end, destroyed } = await run(scenario, fault, at)
    const where = `${fault.name} call ${at} (${call.system}: ${call.name})`
    if (JSON.stringify(end) !== JSON.stringify(clean.end)) t.strictSame(end, clean.end, `the same end after ${where}`)
    if (destroyed > clean.destroyed) t.fail(`${destroyed} destructive calls, not ${clean.destroyed}, after ${where}`)
  }
  if (tried.length > 0) t.pass(`survived ${tried.length} fault points at ${clean.calls.length} calls`)
  const skip = soakOnly.skip || 'SOAK_SHARE, SOAK_SCENARIOS or SOAK_FAULTS leaves them out'
  if (tried.length < points.length) t.pass(`${points.length - tried.length} of ${points.length} fault points`, { skip })
  return clean.end.outcome
}
