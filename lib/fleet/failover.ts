// Moves hosts off a cluster whose tunnel the provider keeps reporting as down.
import { Failure, type Holding, type Job, type Lookout } from '../contract/index.ts'
import { countedContext, markMoved, printable, type Runtime, type Target } from '../engine/index.ts'
import { entryFrom } from '../history/entry.ts'
import { isOnItsWay, offersIn, standbysOf } from '../hosts/holding.ts'
import type { Look } from '../state/looks.ts'
import { all } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { widerThan } from '../support/names.ts'
import { counted } from '../support/text.ts'
import { SECOND } from '../support/time.ts'
import { destinations, makeMoves, type Move } from './moves.ts'

export interface FailoverSettings {
  hosts: string[]
  after: number
}

/** One wrong answer, or two, must move nothing. */
const FEWEST_LOOKS = 3

const intervalOf = ({ after }: FailoverSettings, resyncInterval: number): number =>
  Math.max(SECOND / 4, Math.floor(Math.min(30 * SECOND, after / 4, resyncInterval / 2)))

/** Of the targets in this process, the first of each account looks for them all. */
function lookoutsIn({ targets }: Runtime, cluster: string): { target: Target; lookout: Lookout }[] {
  const able = targets.flatMap((target) => {
    const { lookout } = target.controller
    return lookout ? { target, lookout } : []
  })
  const firsts = [...groupBy(able, ({ lookout }) => lookout.account).values()].flatMap((own) => own.slice(0, 1))
  return firsts.filter(({ target }) => target.cluster === cluster)
}

/** Asks the provider, unless another process just has. An error, or a long pause between looks, starts the count anew. */
async function look(runtime: Runtime, target: Target, lookout: Lookout, interval: number): Promise<Look> {
  const { state, clock, policy } = runtime
  const at = clock.now()
  const { earlier, isOurTurn } = await state.looks.take(lookout.account, at, at + 0.9 * interval)
  const isRecent = at - earlier.at <= 2 * interval + policy.timeouts.call
  const known = isRecent ? earlier.down : []
  if (!isOurTurn) return { ...earlier, down: known }
  const counting = (tag: string) => {
    const { since = at, looks = 0 } = known.find((it) => it.tag === tag) ?? {}
    return { tag, since, looks: looks + 1 }
  }
  const found: Look = await lookout.down(countedContext(runtime, target)).then(
    (tags) => ({ at, down: tags.map(counting) }),
    (error: unknown) => ({ at, down: [], error: printable(runtime, error) }),
  )
  await state.looks.store(lookout.account, found)
  return found
}

async function record(runtime: Runtime, moves: Move[], { after }: FailoverSettings): Promise<void> {
  for (const [cluster, own] of groupBy(moves, ({ to }) => to)) {
    const steps = own.map(({ holding: { host, holder = '' } }) => {
      const why = `the tunnel of ${holder} has been down for ${counted(Math.round(after / SECOND), 'second')} or more`
      return { action: 'move', type: 'host', name: host, hosts: [host], why }
    })
    const summary = `Failed ${counted(own.length, 'host')} over to ${cluster}`
    const draft = { at: runtime.clock.now(), cluster, kind: 'failover' as const, summary, steps }
    runtime.log.warn({ cluster, hosts: own.length }, 'hosts failed over')
    const entry = entryFrom(draft, (text) => runtime.secrets.redact(text))
    await runtime.state.history.append(entry, runtime.policy.history)
  }
}

async function failOver(runtime: Runtime, account: string, { at, down }: Look, settings: FailoverSettings) {
  const lost = down.filter(({ since, looks }) => looks >= FEWEST_LOOKS && at - since >= settings.after)
  if (lost.length === 0) return
  const hasTag = (holding: Holding, cluster: string | undefined, among: Look['down']) =>
    offersIn(holding, cluster).some((offer) => among.some(({ tag }) => tag === offer.tag))
  const covered = (await runtime.state.holders.read()).filter(
    (it) => it.account === account && [it.host, ...widerThan(it.host)].some((name) => settings.hosts.includes(name)),
  )
  // An earlier look may have moved a host, and died before it woke the new holder.
  const unwoken = covered.filter((it) => isOnItsWay(it) && it.moved?.cause === 'failover')
  const keys = unwoken.flatMap((holding) => offersIn(holding, holding.holder).map(({ key }) => key))
  await markMoved(runtime, keys, 'a failover')

  const isCandidate = (holding: Holding, cluster: string) =>
    runtime.targets.some((target) => target.cluster === cluster) &&
    !holding.failedFrom?.includes(cluster) &&
    !hasTag(holding, cluster, down)
  const wishes = covered
    .filter((it) => hasTag(it, it.holder, lost) && at - (it.moved?.at ?? 0) >= settings.after)
    .map((holding) => ({ holding, candidates: standbysOf(holding).filter((it) => isCandidate(holding, it)) }))
    .filter(({ candidates }) => candidates.length > 0)
  const ready = (await destinations(runtime, wishes)).filter(({ obstacles }) => obstacles.length === 0)
  await record(runtime, await makeMoves(runtime, ready, { cause: 'failover' }), settings)
}

export function failingOver(runtime: Runtime, settings: FailoverSettings): Job {
  const interval = intervalOf(settings, runtime.policy.resyncInterval)
  async function watch({ target, lookout }: { target: Target; lookout: Lookout }): Promise<void> {
    const found = await look(runtime, target, lookout, interval)
    if (found.error) throw new Failure('retry', `The tunnels cannot be listed, so nothing fails over: ${found.error}`)
    await failOver(runtime, lookout.account, found, settings)
  }
  return {
    name: 'failover',
    delay: interval,
    periodic: true,
    isNeeded: (cluster) => Promise.resolve(lookoutsIn(runtime, cluster).length > 0),
    run: async (cluster) => (await all(lookoutsIn(runtime, cluster).map(watch))).length > 0,
  }
}
