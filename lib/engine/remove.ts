import {
  asFailure,
  Failure,
  idOf,
  isLive,
  type Found,
  type Observation,
  type Outcome,
  type ResourceRecord,
} from '../contract/index.ts'
import { all, inParallel } from '../support/batches.ts'
import { timestamp } from '../support/time.ts'
import type { Failed, Pass } from './pass.ts'
import { newRecord, nextCheck, type Want } from './want.ts'

const UNWANTED = 'nothing asks for it any more'

/** Treats what carries our mark, and is neither wanted nor recorded, as if it had a record. */
export async function findStrays(pass: Pass, wants: Map<string, Want>): Promise<void> {
  await all(
    pass.scope.target.controller.drivers.map(async (driver) => {
      const { type } = driver
      try {
        const marked = (await driver.marked?.(pass.ledger.ofType(type), pass.context)) ?? []
        const strays = marked.filter(
          ({ name }) => !wants.has(idOf({ type, name })) && !pass.ledger.get(idOf({ type, name })),
        )
        pass.ledger.assume(
          strays.map((stray) => ({
            ...newRecord({ type, ...stray }, pass.now),
            ...stray,
            state: 'active',
            origin: 'created',
          })),
        )
      } catch (error) {
        pass.defer(asFailure(error))
      }
    }),
  )
}

/** Removes the given records' resources, each after everything that needed it. */
export async function removeAll(pass: Pass, dropped: ResourceRecord[]): Promise<void> {
  await softDelete(pass, dropped)
  const open = new Set(dropped.map(idOf))
  while (open.size > 0) {
    const needed = new Set(
      pass.ledger.resources().flatMap(({ needs = [], formerNeeds = [] }) => [...needs, ...formerNeeds]),
    )
    const wave = [...open].filter((id) => !needed.has(id))
    if (wave.length === 0) return
    for (const id of wave) open.delete(id)
    const records = wave.flatMap((id) => pass.ledger.get(id) ?? [])
    await removeWave(
      pass,
      records.filter((record) => isDue(pass, record)),
    )
  }
}

const getsGrace = (pass: Pass, record: ResourceRecord): boolean =>
  record.removal === 'soft' &&
  record.origin !== undefined &&
  isLive(record) &&
  pass.scope.runtime.policy.softDeleteGrace > 0

async function softDelete(pass: Pass, dropped: ResourceRecord[]): Promise<void> {
  const purgeAt = pass.now + pass.scope.runtime.policy.softDeleteGrace
  await inParallel(
    dropped.filter((record) => getsGrace(pass, record)),
    async (record) => {
      if (!(await lock(pass, record))) return
      if (!pass.claims.releasable(record)) return forget(pass, record, 'it was only adopted')
      await pass.claims.stepBack(record)
      await pass.ledger.save([{ ...record, state: 'soft-deleted', purgeAt, failure: undefined, recheckAt: undefined }])
      pass.step('soft-delete', record, `${UNWANTED}; it can be revived until ${timestamp(purgeAt)}`)
    },
  )
}

function isDue(pass: Pass, record: ResourceRecord): boolean {
  if (isLive(record)) return !getsGrace(pass, record)
  if (record.state === 'soft-deleted') return (record.purgeAt ?? 0) <= pass.now
  return pass.verify || (record.failure?.retryAt ?? record.recheckAt ?? 0) <= pass.now
}

async function lock(pass: Pass, record: ResourceRecord): Promise<boolean> {
  const busy = await pass.claims.lock(record, pass.driver(record.type))
  if (busy) pass.setbacks.push(busy)
  return !busy
}

/** The claim goes first: a claim without a record would never be withdrawn. */
async function drop(pass: Pass, record: ResourceRecord): Promise<void> {
  await pass.claims.leave(record)
  await pass.ledger.remove([record])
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

/** Settles what needs no call, and answers the records whose resources must really go. */
async function sift(pass: Pass, records: ResourceRecord[]): Promise<ResourceRecord[]> {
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

const purging = (record: ResourceRecord): ResourceRecord => ({ ...record, state: 'purging', readyAt: undefined })

async function removeWave(pass: Pass, records: ResourceRecord[]): Promise<void> {
  const doomed = await sift(pass, records)
  // Conditional on the record's version, so a purge cannot overtake a revival.
  await pass.ledger.save(doomed.filter(({ removal }) => removal === 'soft').map(purging))
  const observations = await pass.observe(doomed.map((record) => ({ ...record, record, changed: false })))

  const outcomes = new Map<ResourceRecord, Outcome>()
  const deletions: { record: ResourceRecord; found: Found }[] = []
  for (const [i, record] of doomed.entries()) {
    const seen = observations[i] as Observation
    if (seen instanceof Failure) outcomes.set(record, seen)
    else if ('absent' in seen || seen.ownership === 'foreign') outcomes.set(record, 'gone')
    else if (seen.inProgress) outcomes.set(record, seen)
    else deletions.push({ record, found: seen })
  }
  const operations = deletions.map(
    ({ record, found }) => ({ action: 'delete', type: record.type, name: record.name, record, found }) as const,
  )
  const answers = pass.scope.dry ? operations.map((): Outcome => 'gone') : await pass.apply(operations)
  for (const [i, { record }] of deletions.entries()) {
    const outcome = answers[i] as Outcome
    outcomes.set(record, outcome)
    const why = record.state === 'soft-deleted' ? 'its grace period is over' : UNWANTED
    pass.step('delete', record, why, outcome instanceof Failure ? outcome : undefined)
  }
  await settle(pass, outcomes)
}

async function settle(pass: Pass, outcomes: Map<ResourceRecord, Outcome>): Promise<void> {
  const failures: Failed[] = []
  await inParallel([...outcomes], async ([record, outcome]) => {
    if (outcome instanceof Failure) failures.push({ record: purging(record), failure: outcome })
    else if (outcome === 'gone') {
      await pass.claims.setCreated(record, false)
      await drop(pass, record)
    } else {
      const recheckAt = nextCheck(record, outcome.recheckIn ?? 1000, pass.context.now())
      await pass.ledger.save([{ ...purging(record), outputs: outcome.outputs, failure: undefined, recheckAt }])
    }
  })
  await pass.fail(failures)
}
