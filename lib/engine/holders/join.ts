// What a pass does about the hosts that it wants: it offers each, and then either holds it or stands by.
import {
  idOf,
  isLive,
  isTransient,
  requeueAfter,
  type Holding,
  type ResourceRecord,
  type Terms,
} from '../../contract/index.ts'
import { claimed, isLockedAgainst, isOnItsWay, offered, settled } from '../../hosts/holding.ts'
import type { Decision } from '../reconcile/decide.ts'
import type { Pass } from '../reconcile/pass.ts'
import type { DesiredResource } from '../records/record.ts'
import { isBehind, standingBy } from './records.ts'

const CAUSES = { move: 'it was moved', deletion: 'its object is gone', failover: 'its tunnel is down' }

const isCurrent = ({ holders, context }: Pass, latest: Holding, read: Holding): boolean =>
  latest.generation === read.generation &&
  latest.holder === read.holder &&
  ((!!latest.holder && latest.holder !== context.cluster) || !isLockedAgainst(latest, holders.lock.by, context.now()))

function termsOf({ holders }: Pass, { desired: { resource } }: Decision): Terms {
  return holders.handoverOf(resource)?.termsOf(resource.spec) as Terms
}

function entered(pass: Pass, latest: Holding, read: Holding, decision: Decision): Holding {
  const { key, holders, context } = pass
  const [terms, now] = [termsOf(pass, decision), context.now()]
  const holding = offered(latest, key, terms, now)
  const isOurs = holding.holder === key.cluster
  if (!isCurrent(pass, latest, read) || (holding.holder && !isOurs) || decision.verdict === 'wait') return holding
  // What is in the way is not the former holder's, which therefore has nothing to wait for.
  if (decision.verdict === 'fail') return isOurs ? settled(holding, now) : holding
  const held = claimed(holding, key.cluster, terms.tag, now)
  if (decision.verdict === 'accept') return settled(held, now)
  const { operation } = decision
  const displaced = operation.action === 'update' ? operation.found.displaced : undefined
  return { ...held, lock: holders.lock, replaced: displaced ?? held.replaced }
}

/** The decision as the holding has it: a standby writes nothing, and a host that arrives says where from. */
function restated(pass: Pass, decision: Decision, read: Holding): Decision {
  const holder = read.holder === pass.key.cluster ? undefined : read.holder
  if (holder && decision.verdict === 'accept')
    return { ...decision, action: undefined, record: standingBy(decision.record, holder) }
  const record = { ...decision.record, standbyFor: undefined }
  if (decision.verdict === 'accept' && decision.record.standbyFor) return { ...decision, record, action: undefined }
  if (decision.verdict !== 'write' || !isOnItsWay(read) || !read.moved) return { ...decision, record }
  const { from, cause } = read.moved
  const why = from ? `it comes from the cluster ${from}, because ${CAUSES[cause]}` : decision.why
  return { ...decision, record, action: 'move', why }
}

/** Returns the decisions that still stand. Those to write have their hosts locked. */
export async function admit(pass: Pass, decisions: Decision[]): Promise<Decision[]> {
  const { holders } = pass
  const isBlind = (decision: Decision) => decision.verdict === 'fail' && isTransient(decision.failure)
  const held = decisions.filter((decision) => holders.handoverOf(decision.record) && !isBlind(decision))
  if (held.length === 0) return decisions
  const read = new Map(held.map((decision) => [decision, holders.of(decision.record)]))
  const readFor = (decision: Decision) => read.get(decision) as Holding
  const changes = await holders.change(held, readFor, (latest, it) => entered(pass, latest, readFor(it), it))
  return decisions.flatMap((decision) => {
    const change = changes.get(decision)
    if (!change) return decision
    if (isCurrent(pass, change.before, readFor(decision))) return restated(pass, decision, readFor(decision))
    pass.defer(requeueAfter(0, `The holder of ${decision.record.name} has just changed`))
    return []
  })
}

/** For the hosts whose records have been written. */
export async function settle({ holders, key, context }: Pass, records: ResourceRecord[]): Promise<void> {
  const written = records.filter((record) => holders.handoverOf(record))
  await holders.change(
    written,
    (record) => holders.of(record),
    (holding, record) => {
      const isUndisturbed = holders.hasLocked(holding) && holding.generation === holders.of(record).generation
      return isUndisturbed && holding.holder === key.cluster
        ? settled(holding, context.now())
        : holders.unlocked(holding)
    },
  )
}

/** A pass does not look at a resource that is only kept, or that waits for its route. Its record must tell the truth too. */
export async function alignRecords(pass: Pass, desired: Map<string, DesiredResource>): Promise<void> {
  const { holders, records, key, now } = pass
  if (!holders.complete) return
  const behind = records
    .resources()
    .filter((record) => isLive(record) && desired.has(idOf(record)) && isBehind(pass, record))
  await records.save(
    behind.flatMap((record) => {
      const holder = holders.heldElsewhere(record)
      return holder ? standingBy(record, holder) : []
    }),
  )
  const published = behind.filter(
    (record) => record.origin && record.readyAt && !record.failure && desired.get(idOf(record))?.hash === undefined,
  )
  await holders.change(
    published,
    (record) => holders.of(record),
    (holding, record) => {
      const terms = holders.handoverOf(record)?.termsOf(record.outputs) as Terms
      return holding.holder ? holding : claimed(offered(holding, key, terms, now), key.cluster, terms.tag, now)
    },
  )
}
