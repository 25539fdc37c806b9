import {
  asFailure,
  Failure,
  idOf,
  isLive,
  type Found,
  type Observation,
  type Outcome,
  type ResourceRecord,
} from '../../contract/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { SECOND, timestamp } from '../../support/time.ts'
import { leave, vacate, type Departures } from '../holders/leave.ts'
import { isBehind } from '../holders/records.ts'
import { lengthened, newRecord, nextCheck, STUCK_AFTER, type DesiredResource } from '../records/record.ts'
import type { Failed, Pass } from './pass.ts'

const NOT_DESIRED = 'nothing asks for it any more'

/** Returns what is taken to be true of a resource without asking its driver, if anything is. */
export type Presumption = (record: ResourceRecord) => Observation | undefined

/** An orphan carries our owner tag, but is neither desired nor recorded. It is treated as if it had a record. */
export async function findOrphans(pass: Pass, desired: Map<string, DesiredResource>): Promise<void> {
  const searches = pass.scope.target.controller.drivers.map(async (driver) => {
    const { type } = driver
    const tagged = (await driver.listTagged?.(pass.records.ofType(type), pass.context)) ?? []
    const orphans = tagged
      .map((found) => ({ ...found, type, state: 'active', origin: 'created' }) as const)
      .filter((found) => !desired.has(idOf(found)) && !pass.records.get(idOf(found)))
    pass.records.assume(orphans.map((orphan) => ({ ...newRecord(orphan, pass.now), ...orphan })))
  })
  await all(searches.map((search) => search.catch((error: unknown) => pass.defer(asFailure(error)))))
}

/** Removes the given records' resources, each after everything that needed it. */
export async function removeAll(
  pass: Pass,
  dropped: ResourceRecord[],
  { grace = pass.scope.runtime.policy.softDeleteGrace, presume }: { grace?: number; presume?: Presumption } = {},
): Promise<void> {
  const graced = dropped.filter((record) => getsGrace(record, grace))
  await inParallel(graced, (record) => softDelete(pass, record, pass.now + grace))
  const open = new Set(dropped.map(idOf))
  while (open.size > 0) {
    const needed = new Set(
      pass.records.resources().flatMap(({ needs = [], formerNeeds = [] }) => [...needs, ...formerNeeds]),
    )
    const wave = [...open].filter((id) => !needed.has(id))
    if (wave.length === 0) return
    for (const id of wave) open.delete(id)
    const due = wave.flatMap((id) => pass.records.get(id) ?? []).filter((record) => isDue(pass, record, grace))
    await removeWave(pass, due, presume)
  }
}

const getsGrace = (record: ResourceRecord, grace: number): boolean =>
  record.removal === 'soft' && record.origin !== undefined && isLive(record) && grace > 0

async function softDelete(pass: Pass, record: ResourceRecord, purgeAt: number): Promise<void> {
  if (!(await lock(pass, record))) return
  if (!pass.claims.releasable(record)) return forget(pass, record, 'it was only adopted')
  await pass.claims.stepBack(record)
  await pass.records.save([{ ...record, state: 'soft-deleted', purgeAt, failure: undefined, recheckAt: undefined }])
  pass.step('soft-delete', record, `${NOT_DESIRED}; it can be revived until ${timestamp(purgeAt)}`)
}

function isDue(pass: Pass, record: ResourceRecord, grace: number): boolean {
  if (isLive(record)) return !getsGrace(record, grace)
  if (record.state === 'soft-deleted') return (record.purgeAt ?? 0) <= pass.now
  return pass.verify || isBehind(pass, record) || (record.failure?.retryAt ?? record.recheckAt ?? 0) <= pass.now
}

async function lock(pass: Pass, record: ResourceRecord): Promise<boolean> {
  const busy = await pass.claims.lock(record)
  if (busy) pass.errors.push(busy)
  return !busy
}

/** The claim goes first: a claim without a record would never be withdrawn. */
async function drop(pass: Pass, record: ResourceRecord): Promise<void> {
  await pass.claims.leave(record)
  await pass.records.remove([record])
}

async function forget(pass: Pass, record: ResourceRecord, why: string): Promise<void> {
  await drop(pass, record)
  if (record.origin) pass.step('forget', record, why)
}

function reasonToLeave(pass: Pass, record: ResourceRecord): string | undefined {
  if (!record.origin) return 'it was never made'
  if (record.removal === 'retain') return 'it is retained'
  if (!pass.claims.releasable(record)) return 'it was only adopted'
  const [other] = pass.claims.others(record)
  return other && `${other} still uses it`
}

/** Forgets what needs no call, and returns the records whose resources must really go. */
async function withoutForgotten(pass: Pass, records: ResourceRecord[]): Promise<ResourceRecord[]> {
  const doomed = await inParallel(records, async (record) => {
    if (!(await lock(pass, record))) return []
    const why = reasonToLeave(pass, record)
    if (!why) return [record]
    // One holder's wish to retain it binds the others.
    if (record.origin && record.removal === 'retain') await pass.claims.setCreated(record, false)
    await forget(pass, record, why)
    return []
  })
  return doomed.flat()
}

const purging = (record: ResourceRecord): ResourceRecord =>
  record.state === 'purging' ? record : { ...record, state: 'purging', readyAt: undefined, waitingSince: undefined }

/** The record of a host that another cluster has yet to take. A plain wait is reported once it has lasted. */
function awaiting({ context }: Pass, { record, recheckIn, obstacle }: Departures['waiting'][number]): ResourceRecord {
  const [waiting, now] = [purging(record), context.now()]
  const next = nextCheck(waiting, recheckIn, now)
  const isStuck = record.standbyFor && now - (next.waitingSince ?? now) >= STUCK_AFTER
  const slow = `The cluster ${record.standbyFor ?? ''} has not taken ${record.name} over, so its route stays here`
  const message = obstacle ?? (isStuck ? slow : undefined)
  const failure = { kind: 'retry', reason: 'NotHandedOver', attempts: 1, retryAt: next.recheckAt ?? now } as const
  return { ...waiting, ...next, failure: message ? { ...failure, message } : undefined }
}

async function removeWave(pass: Pass, records: ResourceRecord[], presume?: Presumption): Promise<void> {
  const { gone, waiting, ...rest } = await leave(pass, records)
  await pass.records.remove(gone)
  await pass.records.save(waiting.map((one) => awaiting(pass, one)))
  const doomed = await withoutForgotten(pass, rest.doomed)
  // Conditional on the record's version, so a purge cannot overtake a revival.
  await pass.records.save(doomed.filter(({ removal }) => removal === 'soft').map(purging))
  const unknown = doomed.filter((record) => !presume?.(record))
  const observations = await pass.observe(unknown.map((record) => ({ ...record, record, changed: false })))
  const observed = new Map(unknown.map((record, i) => [record, observations[i]]))

  const outcomes = new Map<ResourceRecord, Outcome>()
  const deletions: { action: 'delete'; name: string; record: ResourceRecord; found: Found }[] = []
  for (const record of doomed) {
    const seen = (presume?.(record) ?? observed.get(record)) as Observation
    if (seen instanceof Failure) outcomes.set(record, seen)
    else if ('absent' in seen || seen.ownership === 'foreign') outcomes.set(record, 'gone')
    else if (seen.inProgress) outcomes.set(record, seen)
    else deletions.push({ action: 'delete', name: record.name, record, found: seen })
  }
  const results = await pass.apply(deletions)
  for (const [i, { record }] of deletions.entries()) {
    const outcome = results[i] as Outcome
    outcomes.set(record, outcome)
    const why = record.state === 'soft-deleted' ? 'its grace period is over' : NOT_DESIRED
    pass.step('delete', record, why, outcome instanceof Failure ? outcome : undefined)
  }
  await vacate(
    pass,
    doomed.filter((record) => outcomes.get(record) === 'gone'),
  )
  await recordOutcomes(pass, outcomes)
}

function stuckDeletion({ name, waitingSince }: ResourceRecord, recheckIn: number, now: number): Failure | undefined {
  if (waitingSince === undefined || now - waitingSince < STUCK_AFTER) return undefined
  const message = `The deletion of ${name} began at ${timestamp(waitingSince)}, and has not finished`
  return new Failure('retry', message, { reason: 'SlowDeletion', retryIn: lengthened(recheckIn, waitingSince, now) })
}

async function recordOutcomes(pass: Pass, outcomes: Map<ResourceRecord, Outcome>): Promise<void> {
  const failures: Failed[] = []
  await inParallel([...outcomes], async ([record, outcome]) => {
    if (outcome instanceof Failure) failures.push({ record: purging(record), failure: outcome })
    else if (outcome === 'gone') {
      await pass.claims.setCreated(record, false)
      await drop(pass, record)
    } else {
      const { outputs, recheckIn = SECOND } = outcome
      const now = pass.context.now()
      const waiting = { ...purging(record), outputs }
      const stuck = stuckDeletion(waiting, recheckIn, now)
      if (stuck) failures.push({ record: waiting, failure: stuck })
      else await pass.records.save([{ ...waiting, failure: undefined, ...nextCheck(waiting, recheckIn, now) }])
    }
  })
  await pass.fail(failures)
}
