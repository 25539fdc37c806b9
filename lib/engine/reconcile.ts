import { idOf, type ResourceRecord } from '../contract/index.ts'
import type { Hold, Work } from '../state/work.ts'
import { earliest } from '../support/collections.ts'
import { SECOND } from '../support/time.ts'
import { Convergence } from './converge.ts'
import { askController, type Wanted } from './desire.ts'
import { addFinalizers, releaseFinalizers } from './finalizers.ts'
import { holdFor, objectBehind } from './hold.ts'
import type { Pass } from './pass.ts'
import { findStrays, removeAll } from './remove.ts'
import { publish } from './report.ts'

export interface Reconciled {
  dueAt?: number
  held?: Hold
  /** The records that the hold keeps from being removed. */
  spared: ResourceRecord[]
  /** The key has nothing to look after, and can be forgotten. */
  vacant: boolean
}

/** One pass over one key. In a dry scope the same code makes a plan. */
export async function reconcile(pass: Pass, work: Work | undefined): Promise<Reconciled> {
  const { ledger } = pass
  const convergence = new Convergence(pass, await askController(pass))
  const before = ledger.stored()
  const guarded = addFinalizers(pass, convergence.wanted.desired.subjects ?? [])
  let removal: Pick<Reconciled, 'held' | 'spared'>
  try {
    await convergence.run(guarded)
    removal = await removeDropped(pass, convergence.wanted, work)
    // A removal can change what is desired: a notice of when it will be purged, or room for something that waited.
    if (ledger.outdated) await convergence.run()
  } finally {
    await guarded
    await pass.claims.unlock()
  }

  const { desired, wants } = convergence.wanted
  const reports = desired.report?.(ledger, pass.steps, before) ?? []
  await publish(pass, reports)
  await releaseFinalizers(pass, desired.subjects ?? [], wants)

  const concerns = desired.resources.length + (desired.subjects?.length ?? 0) + reports.length + ledger.stored().length
  const dueAt = earliest([desired.dueAt && Math.max(desired.dueAt, pass.now + SECOND / 4), ...dueTimes(pass)])
  return { ...removal, dueAt, vacant: concerns === 0 && dueAt === undefined }
}

async function removeDropped(pass: Pass, { desired, wants }: Wanted, work: Work | undefined) {
  if (pass.verify) await findStrays(pass, wants)
  const dropped = pass.ledger.resources().filter((record) => !wants.has(idOf(record)))
  const hold = dropped.length > 0 ? await holdFor(pass, desired, work) : undefined
  const isSpared = (record: ResourceRecord) => hold?.spared.has(objectBehind(record) ?? '') ?? false
  await removeAll(
    pass,
    dropped.filter((record) => !isSpared(record)),
  )
  return { held: hold && { hash: hold.hash, objects: hold.objects }, spared: dropped.filter(isSpared) }
}

/** A time that had come when the pass began was dealt with, or waits on something that has a time of its own. */
function dueTimes({ ledger, now }: Pass): number[] {
  return ledger
    .resources()
    .filter((record) => (record.failure ?? record.recheckAt ?? record.purgeAt) && !ledger.isAssumed(idOf(record)))
    .flatMap(({ failure, recheckAt, purgeAt }) => [failure?.retryAt ?? recheckAt ?? 0, purgeAt ?? 0])
    .filter((time) => time > now)
}
