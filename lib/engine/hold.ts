import {
  fullName,
  idOf,
  isLive,
  isTerminating,
  refName,
  refTo,
  type Desired,
  type ResourceRecord,
} from '../contract/index.ts'
import type { Hold, Work } from '../state/work.ts'
import { inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { digest } from '../support/hash.ts'
import { SECOND } from '../support/time.ts'
import { contextFor, viewFor } from './context.ts'
import { wasAnnounced } from './deletions.ts'
import { Ledger } from './ledger.ts'
import type { Pass } from './pass.ts'
import type { Target } from './runtime.ts'

interface Census {
  at: number
  recorded: Set<string>
  lost: Set<string>
}

/** When hundreds of keys lose their objects together, one count serves them all for this long. */
const CENSUS_LIFETIME = 10 * SECOND
const censuses = new WeakMap<Target, Census>()

/** A stray has no owner on record, so its host stands for the object that it once had. */
export function objectBehind({ owner, hosts, version }: ResourceRecord): string | undefined {
  return owner ? refName(owner) : version === 0 ? hosts?.[0] : undefined
}

const isAtStake = (record: ResourceRecord): boolean =>
  record.origin !== undefined && record.removal !== 'retain' && isLive(record)

const objectsBehind = (records: ResourceRecord[]): string[] =>
  records.filter(isAtStake).flatMap((record) => objectBehind(record) ?? [])

/** Objects that would lose everything they have, although we never saw them being deleted. */
function lostObjects(target: Target, records: ResourceRecord[], desired: Desired, work: Work | undefined): Set<string> {
  // Without a finalizer, the announcement is all that we can ever see of a deletion.
  const announced = target.controller.finalizers ? undefined : work?.deletions
  const wanted = new Set(desired.resources.map(idOf))
  const isUnexplained = (record: ResourceRecord) =>
    !wanted.has(idOf(record)) && !(announced && record.owner && wasAnnounced(record.owner, announced))
  const lost = new Set(objectsBehind(records.filter(isUnexplained)))
  if (lost.size === 0) return lost
  for (const { owner } of desired.resources) if (owner) lost.delete(refName(owner))
  for (const { object } of desired.subjects ?? []) if (isTerminating(object)) lost.delete(refName(refTo(object)))
  return lost
}

async function takeCensus(pass: Pass, ownLosses: Set<string>): Promise<Census> {
  const { scope, key } = pass
  const { runtime, target } = scope
  const { records } = await runtime.state.records.list(key.cluster, { controller: key.controller })
  const works = new Map(
    (await runtime.state.work.list(key.cluster, key.controller)).map((work) => [work.key.name, work]),
  )
  const recorded = new Set([...objectsBehind(records), ...ownLosses])
  const lost = new Set(ownLosses)
  if (recorded.size <= runtime.policy.deletionHold.objects) return { at: pass.now, recorded, lost }

  const others = groupBy(
    records.filter((record) => fullName(record.key) !== fullName(key)),
    (record) => record.key.name,
  )
  await inParallel([...others], async ([name, own]) => {
    const context = contextFor({ ...scope, dry: true, sweeping: true }, { ...key, name })
    const view = viewFor(scope, { ...key, name }, context, new Ledger(scope, key, own))
    const desired = await target.controller.desire(name, view).catch(() => undefined)
    // A key that cannot be read may have lost everything, as is likely in the middle of a restore.
    for (const object of desired ? lostObjects(target, own, desired, works.get(name)) : objectsBehind(own))
      lost.add(object)
  })
  return { at: pass.now, recorded, lost }
}

/** The objects whose resources must stay until an operator approves, if too many have vanished at once. */
export async function holdFor(
  pass: Pass,
  desired: Desired,
  work: Work | undefined,
): Promise<(Hold & { spared: Set<string> }) | undefined> {
  const { target, runtime } = pass.scope
  const lost = lostObjects(target, pass.ledger.resources(), desired, work)
  const hash = digest([...lost].sort())
  if (lost.size === 0 || work?.approved === hash) return undefined

  const recent = censuses.get(target)
  const usable =
    recent && pass.now - recent.at < CENSUS_LIFETIME && [...lost].every((object) => recent.lost.has(object))
  const census = usable ? recent : await takeCensus(pass, lost)
  censuses.set(target, census)
  const { objects, share } = runtime.policy.deletionHold
  const tooMany = census.lost.size > objects && census.lost.size > share * census.recorded.size
  return tooMany ? { hash, objects: lost.size, spared: lost } : undefined
}
