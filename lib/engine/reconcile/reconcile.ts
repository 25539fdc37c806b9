import {
  idOf,
  requeueAfter,
  type KubeObject,
  type Records,
  type Report,
  type ResourceRecord,
  type Step,
  type Subject,
} from '../../contract/index.ts'
import { chainsAfter } from '../../hosts/chains.ts'
import type { StoredChain } from '../../state/hosts.ts'
import type { Hold, Work } from '../../state/work.ts'
import { all } from '../../support/batches.ts'
import { earliest } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import { FINALIZED } from '../../state/emitted.ts'
import { alignRecords } from '../holders/join.ts'
import { withdrawStrays } from '../holders/leave.ts'
import { holdFor } from '../records/hold.ts'
import { Applier } from './apply.ts'
import { addFinalizers, ourSubjects, recordFinalizers, removeFinalizers } from './finalizers.ts'
import type { Pass } from './pass.ts'
import { findOrphans, removeAll } from './remove.ts'
import { publish } from './status.ts'

export interface Reconciled {
  dueAt?: number
  held?: Hold
  /** The records that the hold keeps from being removed. */
  spared: ResourceRecord[]
  upcoming?: Step[]
  wakes?: string[]
  chains: StoredChain[]
  /** The users' objects that the key is made from. */
  objects?: KubeObject[]
  /** The key has nothing to look after, and can be forgotten. */
  vacant: boolean
}

/** One pass over one key: desired state, observe, apply, remove, status. With a dry run's effects it makes a plan. */
export async function reconcile(pass: Pass, work: Work | undefined, prefetching?: Promise<void>): Promise<Reconciled> {
  const { records } = pass
  const applier = new Applier(pass)
  const subjects = () => ourSubjects(pass.before, applier.state.subjects)
  const reading = all([applier.readDesiredState(), (pass.verify || work?.moved) && pass.holders.readAll()])
  const guarding = reading.then(async () => (applier.unguarded = await addFinalizers(pass, subjects())))
  // Nothing is written while a prefetch is under way, or it might cache a listing that the write outdates.
  const prepared = all([guarding, prefetching])
  let removal: Pick<Reconciled, 'held' | 'spared'>
  try {
    await all([reading.then(() => applier.run(prepared)), prepared])
    await alignRecords(pass, applier.desired)
    if (records.outdated) await applier.run()
    await recordFinalizers(pass, subjects(), applier.desired)
    removal = await removeDropped(pass, applier, work)
  } finally {
    await pass.unlock()
  }

  const { resources, dueAt: changesAt, incomplete, upcoming = [], wakes } = applier.state
  if (incomplete) pass.errors.push(requeueAfter(10 * SECOND, incomplete))
  const reports = applier.state.report?.(asLastSeen(records), pass.steps, pass.before) ?? []
  await publish(pass, keepingStatus(reports, subjects(), removal.spared))
  await removeFinalizers(pass, subjects(), applier.desired)
  if (records.ofType(FINALIZED).length > 0) await recordFinalizers(pass, subjects(), applier.desired)

  const chains = chainsAfter(pass.scope.runtime.resourceTypes, {
    state: applier.state,
    records,
    resources: records.resources(),
    spared: removal.spared,
  })
  const concerns = resources.length + subjects().length + reports.length + records.stored().length + chains.length
  const dueAt = earliest([changesAt && Math.max(changesAt, pass.now + SECOND / 4), ...dueTimes(pass)])
  const objects = [...subjects(), ...reports].map(({ object }) => object)
  return { ...removal, upcoming, wakes, chains, objects, dueAt, vacant: concerns === 0 && dueAt === undefined }
}

/** A provider's outage is no news for an object whose resources were in place when they were last seen. */
function asLastSeen(records: Records): Records {
  const seen = <R extends ResourceRecord | undefined>(record: R): R =>
    record?.failure?.unchecked ? { ...record, failure: undefined } : record
  return { get: (id) => seen(records.get(id)), ofType: (type) => records.ofType(type).map(seen) }
}

/** An object that is no longer ours, but is still served because of a hold, keeps the status that says so. */
function keepingStatus(reports: Report[], subjects: Subject[], spared: ResourceRecord[]): Report[] {
  if (spared.length === 0) return reports
  const [ids, owners] = [new Set<string>(spared.map(idOf)), new Set(spared.map(({ owner }) => owner?.uid))]
  const isServed = ({ object, waitsFor }: Subject) =>
    owners.has(object.metadata.uid) || waitsFor?.some((id) => ids.has(id))
  const held = new Set(subjects.filter((it) => !it.managed && isServed(it)).map(({ object }) => object.metadata.uid))
  return reports.map((report) => (held.has(report.object.metadata.uid) ? { ...report, status: undefined } : report))
}

async function removeDropped(pass: Pass, applier: Applier, work: Work | undefined) {
  const { records } = pass
  if (pass.verify) await findOrphans(pass, applier.desired)
  await withdrawStrays(pass, (id) => applier.desired.has(id))
  const undesired = () => records.resources().filter((record) => !applier.desired.has(idOf(record)))
  let dropped = undesired()
  for (;;) {
    const { state, desired } = applier
    const hold = await holdFor(pass, dropped, state, work)
    const spared = new Set(hold.spared.map(idOf))
    await removeAll(
      pass,
      dropped.filter((record) => !spared.has(idOf(record))),
    )
    if (!records.outdated) return hold
    // A removal can change the desired state: it makes room for something, or leaves nothing to keep another for.
    await applier.run()
    const freed = undesired().filter((record) => desired.has(idOf(record)))
    if (freed.length === 0) return hold
    dropped = [...hold.spared, ...freed]
  }
}

/** A time that had come when the pass began was dealt with, or waits on something that has a time of its own. */
function dueTimes({ records, now }: Pass): number[] {
  return records
    .resources()
    .filter((record) => (record.failure ?? record.recheckAt ?? record.purgeAt) && !records.isAssumed(idOf(record)))
    .flatMap(({ failure, recheckAt, purgeAt }) => [failure?.retryAt ?? recheckAt ?? 0, purgeAt ?? 0])
    .filter((time) => time > now)
}
