// What a pass does about the hosts that it no longer wants. One that has a standby is handed over, and never deleted.
import { idOf, type Handover, type Holding, type ResourceRecord } from '../../contract/index.ts'
import {
  claimed,
  drained,
  isLockedAgainst,
  isOnItsWay,
  movedTo,
  offerBy,
  offered,
  offersIn,
  standbysOf,
  vacated,
  wasHeldBy,
  withdrawn,
} from '../../hosts/holding.ts'
import { readHosts } from '../../hosts/read.ts'
import { inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import type { Pass } from '../reconcile/pass.ts'
import { standingBy } from './records.ts'

/** Whoever is waited for wakes the key when it is done. This is for a wake-up that was lost. */
const RECHECK = 30 * SECOND

/** With `login`, only among the standbys that have one too. */
type Choice = (holding: Holding, login?: string) => string | undefined

/** Prefers a standby that is ready, and then the earliest. A drained one will never act. */
async function successors({ scope: { runtime }, key }: Pass, holdings: Holding[]): Promise<Choice> {
  const candidatesOf = (holding: Holding) => standbysOf(holding).filter((cluster) => cluster !== key.cluster)
  const contested = holdings.map(candidatesOf)
  const clusters = contested.flat().length > 0 ? await runtime.state.clusters.list() : []
  const gone = new Set(clusters.filter(({ stopped }) => stopped === 'drained').map(({ name }) => name))
  const rivals = unique(contested.filter((candidates) => candidates.length > 1).flat())
  const hosts = (await inParallel(rivals, (cluster) => readHosts(runtime, cluster))).flat()
  const ready = new Set(
    hosts.flatMap((it) => (it.health === 'ready' && !it.unverified ? `${it.cluster} ${it.host}` : [])),
  )
  return (holding, login) => {
    const protects = (cluster: string) => !login || offersIn(holding, cluster).some((offer) => offer.login)
    const candidates = candidatesOf(holding).filter((cluster) => !gone.has(cluster) && protects(cluster))
    return candidates.find((cluster) => ready.has(`${cluster} ${holding.host}`)) ?? candidates[0]
  }
}

function left(pass: Pass, latest: Holding, record: ResourceRecord, successorOf: Choice): Holding {
  const { key, holders, context } = pass
  const now = context.now()
  const rest = withdrawn(latest, key)
  const isPublished = !!record.origin && record.failure?.kind !== 'conflict'
  const holder = latest.holder ?? (isPublished ? key.cluster : undefined)
  if (holder !== key.cluster || offersIn(rest, key.cluster).length > 0) return rest

  const isPlaced = Object.keys(record.outputs).length > 0
  const terms = (holders.handoverOf(record) as Handover).termsOf(record.outputs)
  const holding = isPlaced ? claimed(offered(latest, key, terms, now), key.cluster, terms.tag, now) : latest
  // A host that was never written here goes back to where its records are.
  const to =
    successorOf(holding, terms.login) ?? (!isPlaced && isOnItsWay(holding) ? holding.former.at(-1)?.cluster : undefined)
  if (to) return withdrawn(movedTo(isPlaced ? holding : rest, to, 'deletion', now), key)
  // Deleting it would not help either, since that standby would then publish it.
  if (successorOf(holding)) return holding
  if (isLockedAgainst(holding, holders.lock.by, now)) return withdrawn(holding, key)
  return isPlaced ? { ...withdrawn(holding, key), lock: holders.lock } : vacated(rest)
}

/** How long the key must still keep its route. */
function waitFor({ key, holders, context }: Pass, record: ResourceRecord): number {
  const holding = holders.of(record)
  if (holding.holder === key.cluster)
    return holders.hasLocked(holding) || offersIn(holding, key.cluster).length > 0 ? 0 : SECOND
  if (!holding.holder || !wasHeldBy(holding, key)) return 0
  const { drainTime } = holders.handoverOf(record) as Handover
  return holding.settledAt === undefined ? RECHECK : holding.settledAt + drainTime - context.now()
}

function wouldBePublic(holding: Holding): string {
  const [cluster = ''] = standbysOf(holding)
  const forcing = `"gatehouse move ${holding.host} --to ${cluster} --force"`
  return `${holding.host} stays here, since the standby ${cluster} would serve it without a login. Protect it there, delete it there, or run ${forcing}`
}

export interface Departures {
  /** To be removed as any other resource is. */
  doomed: ResourceRecord[]
  /** Another cluster's now, with nothing left to wait for. */
  gone: ResourceRecord[]
  waiting: { record: ResourceRecord; recheckIn: number; obstacle?: string }[]
}

/** Withdraws the key's offers, and sorts its records by what is left to do for them. */
export async function leave(pass: Pass, records: ResourceRecord[]): Promise<Departures> {
  const { holders, key, effects } = pass
  const held = records.filter((record) => holders.handoverOf(record))
  const departures: Departures = { doomed: records.filter((it) => !holders.handoverOf(it)), gone: [], waiting: [] }
  if (held.length === 0) return departures
  await holders.read(held)
  const holdingOf = (record: ResourceRecord) => holders.of(record)
  const successorOf = await successors(pass, held.map(holdingOf))
  const changes = await holders.change(held, holdingOf, (latest, record) => left(pass, latest, record, successorOf))

  for (const [record, { before, after }] of changes) {
    const holder = holders.heldElsewhere(record)
    if (holder && holder !== before.holder) pass.step('move', record, `the cluster ${holder} stands by, and gets it`)
    const recheckIn = effects.dry ? 0 : waitFor(pass, record)
    if (offerBy(after, key)) departures.waiting.push({ record, recheckIn: RECHECK, obstacle: wouldBePublic(after) })
    else if (recheckIn > 0) departures.waiting.push({ record: holder ? standingBy(record, holder) : record, recheckIn })
    else if (holder) departures.gone.push(record)
    else departures.doomed.push(holders.hasLocked(after) ? { ...record, origin: record.origin ?? 'created' } : record)
  }
  await holders.change(departures.gone, holdingOf, (holding) => drained(holding, key))
  // A holder that is still waited for may have missed its wake-up.
  const overdue = held.filter((record) => record.state === 'purging' && holders.heldElsewhere(record)).map(holdingOf)
  await effects.wake(overdue.filter(isOnItsWay).flatMap((it) => offersIn(it, it.holder).map((offer) => offer.key)))
  return departures
}

/** For the hosts whose records have been deleted. A cluster that has come to want one meanwhile gets it. */
export async function vacate(pass: Pass, records: ResourceRecord[]): Promise<void> {
  const { holders, key } = pass
  await holders.change(
    records.filter((record) => holders.handoverOf(record) && holders.hasLocked(holders.of(record))),
    (record) => holders.of(record),
    (holding) =>
      holders.hasLocked(holding) && holding.holder === key.cluster ? vacated(holding) : holders.unlocked(holding),
  )
}

/** An offer is stored before its record, so a crash can leave one that nothing would withdraw. */
export async function withdrawStrays(pass: Pass, isDesired: (id: string) => boolean): Promise<void> {
  const { holders, records, key, context } = pass
  if (!holders.complete) return
  const strays = holders.all().filter((holding) => {
    if (!offerBy(holding, key) && !wasHeldBy(holding, key)) return false
    const resource = holders.resourceOf(holding)
    return !resource || !(records.get(idOf(resource)) ?? isDesired(idOf(resource)))
  })
  const successorOf = await successors(pass, strays)
  await holders.change(
    strays,
    (holding) => holding,
    (latest) => {
      const rest = drained(withdrawn(latest, key), key)
      if (rest.holder !== key.cluster || offersIn(rest, key.cluster).length > 0) return rest
      const to = successorOf(rest) ?? rest.former.at(-1)?.cluster
      return to ? movedTo(rest, to, 'deletion', context.now()) : vacated(rest)
    },
  )
}
