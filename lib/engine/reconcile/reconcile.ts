import { idOf, type ResourceRecord } from '../../contract/index.ts'
import { Snapshot } from '../../kube/snapshot.ts'
import { isBurst, type Hold, type Work } from '../../state/work.ts'
import { all } from '../../support/batches.ts'
import { earliest } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import { holdFor, objectBehind } from '../records/hold.ts'
import { Applier } from './apply.ts'
import { addFinalizers, removeFinalizers } from './finalizers.ts'
import type { Pass } from './pass.ts'
import { findOrphans, removeAll } from './remove.ts'
import { contextFor, refuseWrite } from './scope.ts'
import { publish } from './status.ts'

export interface Reconciled {
  dueAt?: number
  held?: Hold
  /** The records that the hold keeps from being removed. */
  spared: ResourceRecord[]
  /** The key has nothing to look after, and can be forgotten. */
  vacant: boolean
}

/** One pass over one key: desired state, observe, apply, remove, status. With a dry run's effects it makes a plan. */
export async function reconcile(pass: Pass, work: Work | undefined): Promise<Reconciled> {
  const { records } = pass
  const before = records.stored()
  const applier = new Applier(pass)
  const reading = applier.readDesiredState()
  // Nothing is written while a prefetch is under way, or it might cache a listing that the write outdates.
  const prepared = all([reading.then(() => addFinalizers(pass, applier.state.subjects ?? [])), prefetch(pass, work)])
  let removal: Pick<Reconciled, 'held' | 'spared'>
  try {
    await all([reading.then(() => applier.run(prepared)), prepared])
    removal = await removeDropped(pass, applier, work)
    // A removal can change the desired state: when something will be purged, or room for something that waited.
    if (records.outdated) await applier.run()
  } finally {
    await pass.claims.unlock()
  }

  const { resources, subjects = [], dueAt: changesAt } = applier.state
  const reports = applier.state.report?.(records, pass.steps, before) ?? []
  await publish(pass, reports)
  await removeFinalizers(pass, subjects, applier.desired)

  const concerns = resources.length + subjects.length + reports.length + records.stored().length
  const dueAt = earliest([changesAt && Math.max(changesAt, pass.now + SECOND / 4), ...dueTimes(pass)])
  return { ...removal, dueAt, vacant: concerns === 0 && dueAt === undefined }
}

/** It reads the cluster apart from the pass, whose snapshot would make it wait for the very list that it overlaps. */
async function prefetch(pass: Pass, work: Work | undefined): Promise<void> {
  const { scope, key } = pass
  const [resource, namespace, name] = work?.about?.split('/') ?? []
  if (pass.verify || !work?.marks || isBurst(work) || !resource) return
  const context = contextFor({ ...scope, snapshot: new Snapshot(scope.target.api) }, key, refuseWrite)
  const view = { ...pass.view(), context, kube: context.kube }
  await scope.target.controller.prefetch?.({ resource, namespace, name }, view).catch(() => undefined)
}

async function removeDropped(pass: Pass, { state, desired }: Applier, work: Work | undefined) {
  if (pass.verify) await findOrphans(pass, desired)
  const dropped = pass.records.resources().filter((record) => !desired.has(idOf(record)))
  const hold = dropped.length > 0 ? await holdFor(pass, state, work) : undefined
  const isSpared = (record: ResourceRecord) => hold?.spared.has(objectBehind(record) ?? '') ?? false
  const doomed = dropped.filter((record) => !isSpared(record))
  await removeAll(pass, doomed)
  return { held: hold && { hash: hold.hash, objects: hold.objects }, spared: dropped.filter(isSpared) }
}

/** A time that had come when the pass began was dealt with, or waits on something that has a time of its own. */
function dueTimes({ records, now }: Pass): number[] {
  return records
    .resources()
    .filter((record) => (record.failure ?? record.recheckAt ?? record.purgeAt) && !records.isAssumed(idOf(record)))
    .flatMap(({ failure, recheckAt, purgeAt }) => [failure?.retryAt ?? recheckAt ?? 0, purgeAt ?? 0])
    .filter((time) => time > now)
}
