import {
  idOf,
  isLive,
  isTerminating,
  refName,
  refTo,
  type DesiredState,
  type ObjectRef,
  type ResourceRecord,
} from '../../contract/index.ts'
import type { Hold, Work } from '../../state/work.ts'
import { inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { digest, sha256 } from '../../support/hash.ts'
import { SECOND } from '../../support/time.ts'
import { DryRun } from '../reconcile/effects.ts'
import { Pass } from '../reconcile/pass.ts'
import type { Target } from '../runtime.ts'

type Held = Hold & { spared: Set<string> }

interface Census {
  at: number
  recorded: Set<string>
  lost: Set<string>
}

/** When hundreds of keys lose their objects together, one count serves them all for this long. */
const CENSUS_LIFETIME = 10 * SECOND
const censuses = new WeakMap<Target, Census>()

/**
 * Stands for the announced deletion of an object or, without a name, of all of its kind in the namespace. There are
 * only 4,096 hashes, so a work item stays small however many objects go.
 */
export const deletionHash = ({ name = '*', ...place }: Omit<ObjectRef, 'name'> & { name?: string }): string =>
  sha256(refName({ ...place, name })).slice(0, 3)

const wasAnnounced = (object: ObjectRef, deletions: Set<string>): boolean =>
  deletions.has(deletionHash(object)) || deletions.has(deletionHash({ ...object, name: undefined }))

/** An orphan has no owner on record, so its host stands for the object that it once had. */
export function objectBehind({ owner, hosts, version }: ResourceRecord): string | undefined {
  return owner ? refName(owner) : version === 0 ? hosts?.[0] : undefined
}

const isAtStake = (record: ResourceRecord): boolean =>
  record.origin !== undefined && record.removal !== 'retain' && isLive(record)

const objectsBehind = (records: ResourceRecord[]): string[] =>
  records.filter(isAtStake).flatMap((record) => objectBehind(record) ?? [])

/** Objects that would lose everything they have, although we never saw them being deleted. */
function lostObjects(target: Target, records: ResourceRecord[], state: DesiredState, work?: Work): Set<string> {
  // Without a finalizer, the announcement is all that we can ever see of a deletion.
  const announced = target.controller.finalizers ? undefined : work?.deletions
  const desired = new Set(state.resources.map(idOf))
  const isUnexplained = (record: ResourceRecord) =>
    !desired.has(idOf(record)) && !(announced && record.owner && wasAnnounced(record.owner, announced))
  const lost = new Set(objectsBehind(records.filter(isUnexplained)))
  if (lost.size === 0) return lost
  for (const { owner } of state.resources) if (owner) lost.delete(refName(owner))
  for (const { object } of state.subjects ?? []) if (isTerminating(object)) lost.delete(refName(refTo(object)))
  return lost
}

async function takeCensus(pass: Pass, ownLosses: Set<string>): Promise<Census> {
  const { scope, key } = pass
  const { runtime, target } = scope
  const { records } = await runtime.state.records.list(key.cluster, { controller: key.controller })
  const items = await runtime.state.work.list(key.cluster, key.controller)
  const works = new Map(items.map((work) => [work.key.name, work]))
  const recorded = new Set([...objectsBehind(records), ...ownLosses])
  const lost = new Set(ownLosses)
  if (recorded.size <= runtime.policy.deletionHold.objects) return { at: pass.now, recorded, lost }

  const others = [...groupBy(records, (record) => record.key.name)].filter(([name]) => name !== key.name)
  await inParallel(others, async ([name, own]) => {
    const other = new Pass({ ...scope, sweeping: true }, { ...key, name }, own, { effects: new DryRun() })
    const state = await other.desiredState().catch(() => undefined)
    // A key that cannot be read may have lost everything, as is likely in the middle of a restore.
    for (const object of state ? lostObjects(target, own, state, works.get(name)) : objectsBehind(own)) lost.add(object)
  })
  return { at: pass.now, recorded, lost }
}

/** The objects whose resources must stay until an operator approves, if too many have vanished at once. */
export async function holdFor(pass: Pass, state: DesiredState, work?: Work): Promise<Held | undefined> {
  const { target, runtime } = pass.scope
  const lost = lostObjects(target, pass.records.resources(), state, work)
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
