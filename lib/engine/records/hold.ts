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

interface Census {
  at: number
  recorded: Set<string>
  lost: Set<string>
  /** Whether some key holds removals already. */
  standing: boolean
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
function objectBehind({ owner, hosts, version }: ResourceRecord): string | undefined {
  return owner ? refName(owner) : version === 0 ? hosts?.[0] : undefined
}

const isAtStake = (record: ResourceRecord): boolean =>
  record.origin !== undefined && record.removal !== 'retain' && isLive(record)

const objectsBehind = (records: ResourceRecord[]): string[] =>
  records.filter(isAtStake).flatMap((record) => objectBehind(record) ?? [])

/** The records that would be removed, although we never saw their objects, or what they need, being deleted. */
function unexplained(target: Target, records: ResourceRecord[], state: DesiredState, work?: Work): ResourceRecord[] {
  // Without a finalizer, the announcement is all that we can ever see of a deletion.
  const announced = target.controller.finalizers ? undefined : work?.deletions
  const desired = new Set(state.resources.map(idOf))
  const subjects = new Map(state.subjects?.map((subject) => [refName(refTo(subject.object)), subject]))
  const dropped = new Map<string, ResourceRecord>(
    records.flatMap((it) => (desired.has(idOf(it)) ? [] : [[idOf(it), it]])),
  )
  function wasOrdered({ owner, needs = [] }: ResourceRecord): boolean {
    if (!owner) return false
    if (announced && wasAnnounced(owner, announced)) return true
    const subject = subjects.get(refName(owner))
    if (subject && isTerminating(subject.object)) return true
    const going = needs.flatMap((id) => dropped.get(id) ?? [])
    return !!subject?.managed && going.length > 0 && going.every(wasOrdered)
  }
  return [...dropped.values()].filter((record) => isAtStake(record) && !wasOrdered(record))
}

/** Of the objects behind these records, those that would lose everything they have. */
function lostObjects(records: ResourceRecord[], state: DesiredState): Set<string> {
  const lost = new Set(objectsBehind(records))
  if (lost.size > 0) for (const { owner } of state.resources) if (owner) lost.delete(refName(owner))
  return lost
}

export const selectionOf = ({ controller }: Target): string | undefined =>
  controller.selectedBy === undefined ? undefined : digest(controller.selectedBy, 8)

/** Of these records, those that an edit of the configuration has dropped, now or in an earlier pass. */
function deselected(pass: Pass, records: ResourceRecord[], state: DesiredState, work?: Work): ResourceRecord[] {
  const edited = work?.selection !== undefined && work.selection !== selectionOf(pass.scope.target)
  if (!edited) return records.filter((record) => record.deselected)
  // What was only a part of something that stays has been replaced, not removed.
  const staying = new Set<string>(state.resources.map(idOf))
  const parts = new Set(pass.before.flatMap((record) => (staying.has(idOf(record)) ? (record.needs ?? []) : [])))
  return records.filter((record) => record.deselected ?? (record.version !== 0 && !parts.has(idOf(record))))
}

const isStanding = ({ held, approved }: Partial<Work> = {}): boolean => !!held && held.hash !== approved

async function takeCensus(pass: Pass, ownLosses: Set<string>): Promise<Census> {
  const { scope, key } = pass
  const { runtime, target } = scope
  const { records } = await runtime.state.records.list(key.cluster, { controller: key.controller })
  const items = await runtime.state.work.list(key.cluster, key.controller)
  const works = new Map(items.map((work) => [work.key.name, work]))
  const recorded = new Set([...objectsBehind(records), ...ownLosses])
  const lost = new Set(ownLosses)
  const census = { at: pass.now, recorded, lost, standing: items.some(isStanding) }
  if (recorded.size <= runtime.policy.deletionHold.objects) return census

  const others = [...groupBy(records, (record) => record.key.name)].filter(([name]) => name !== key.name)
  await inParallel(others, async ([name, own]) => {
    const other = new Pass({ ...scope, sweeping: true }, { ...key, name }, own, { effects: new DryRun() })
    const state = await other.desiredState().catch(() => undefined)
    // A key that cannot be read may have lost everything, as is likely in the middle of a restore.
    const objects = state ? lostObjects(unexplained(target, own, state, works.get(name)), state) : objectsBehind(own)
    for (const object of objects) lost.add(object)
    for (const { object, derived } of state?.subjects ?? []) if (derived) recorded.delete(refName(refTo(object)))
  })
  return census
}

/** A restore comes back in pieces, so while any removal is held, so is every other that nobody saw ordered. */
async function areTooMany(pass: Pass, lost: Set<string>): Promise<boolean> {
  const { target, runtime } = pass.scope
  const recent = censuses.get(target)
  const usable =
    recent && pass.now - recent.at < CENSUS_LIFETIME && [...lost].every((object) => recent.lost.has(object))
  const census = usable ? recent : await takeCensus(pass, lost)
  censuses.set(target, census)
  const { objects, share } = runtime.policy.deletionHold
  return census.standing || (census.lost.size > objects && census.lost.size > share * census.recorded.size)
}

/**
 * Returns the records whose resources must stay until an operator approves: those that an edit of the configuration
 * has dropped, and those of too many objects that have vanished at once.
 */
export async function holdFor(
  pass: Pass,
  dropped: ResourceRecord[],
  state: DesiredState,
  work?: Work,
): Promise<{ held?: Hold; spared: ResourceRecord[] }> {
  const { target, runtime } = pass.scope
  const isOff = runtime.policy.deletionHold.share >= 1
  const doubtful = isOff || dropped.length === 0 ? [] : unexplained(target, dropped, state, work)
  if (doubtful.length === 0) return { spared: [] }
  const lost = lostObjects(doubtful, state)
  const unwanted = deselected(pass, doubtful, state, work)
  const objects = new Set([...lost, ...unwanted.map((record) => objectBehind(record) ?? idOf(record))])
  const hash = digest([...objects].sort())
  const approved = work?.approved === hash
  await pass.records.save(unwanted.map((record) => ({ ...record, deselected: approved ? undefined : true })))
  if (objects.size === 0 || approved) return { spared: [] }
  if (unwanted.length === 0 && !isStanding(work) && !(await areTooMany(pass, lost))) return { spared: [] }

  const ids = new Set(unwanted.map(idOf))
  const spared = dropped.filter((record) => ids.has(idOf(record)) || lost.has(objectBehind(record) ?? ''))
  return { held: { hash, objects: objects.size }, spared: spared.flatMap((it) => pass.records.get(idOf(it)) ?? []) }
}
