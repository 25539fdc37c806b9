import { randomUUID } from 'node:crypto'
import {
  Failure,
  type Absent,
  type Action,
  type Found,
  type Observation,
  type Operation,
  type ResourceRecord,
} from '../../contract/index.ts'
import { isBehind } from '../holders/records.ts'
import { described, newRecord, type DesiredResource } from '../records/record.ts'
import type { Pass } from './pass.ts'

/** What to do about one desired resource. `record` is what must be stored first. */
export type Decision = { desired: DesiredResource; record: ResourceRecord } & (
  | { verdict: 'wait' }
  | { verdict: 'fail'; failure: Failure }
  | { verdict: 'accept'; found: Found; action?: Action }
  | { verdict: 'write'; operation: Operation<unknown>; action: Action; why: string }
)

const isBackingOff = (pass: Pass, { failure }: ResourceRecord, desired: DesiredResource): boolean =>
  failure !== undefined && failure.specHash === desired.hash && failure.retryAt > pass.now

/** False when the record can be trusted, so that an event which changes nothing costs no call. */
export function mustObserve(pass: Pass, desired: DesiredResource): boolean {
  if (desired.hash === undefined) return false
  const record = pass.records.get(desired.id)
  if (!record || pass.verify || pass.driver(record.type).scope === 'cluster' || isBehind(pass, record)) return true
  if (record.failure) return !isBackingOff(pass, record, desired)
  if (record.specHash !== desired.hash || record.state === 'soft-deleted' || record.state === 'purging') return true
  return record.recheckAt === undefined ? record.state === 'pending' : record.recheckAt <= pass.now
}

/** A create that is known to have failed left nothing behind, and must not be repeated under the same token. */
export const afterRejection = (record: ResourceRecord): ResourceRecord => ({
  ...record,
  origin: undefined,
  specHash: undefined,
  recheckAt: undefined,
  token: record.origin ? randomUUID() : record.token,
})

export function decide(pass: Pass, desired: DesiredResource, seen: Observation): Decision {
  const record = described(pass.records.get(desired.id) ?? newRecord(desired.resource, pass.now), desired)
  if (seen instanceof Failure) {
    const rejected = seen.rejected && record.state === 'pending' && record.specHash !== undefined
    return { desired, verdict: 'fail', failure: seen, record: rejected ? afterRejection(record) : record }
  }
  if ('ownership' in seen && seen.ownership === 'foreign') {
    const message = seen.detail ?? `${record.name} exists and is not ours`
    const failure = new Failure('conflict', message, { reason: 'Conflict' })
    return { desired, verdict: 'fail', failure, record: { ...record, readyAt: undefined } }
  }
  const decision = 'absent' in seen ? toCreate(desired, record, seen) : toUpdate(pass, desired, record, seen)
  // Even a resync leaves alone a spec that was refused as invalid.
  const refused = record.failure?.kind === 'invalid' && isBackingOff(pass, record, desired)
  return decision.verdict === 'write' && refused ? { desired, record, verdict: 'wait' } : decision
}

function toCreate(desired: DesiredResource, known: ResourceRecord, { outputs = {} }: Absent): Decision {
  const existed = known.specHash !== undefined
  const record: ResourceRecord = {
    ...known,
    state: 'pending',
    origin: 'created',
    outputs,
    // Repeating the token of a create that succeeded would only bring back its answer.
    token: existed ? randomUUID() : known.token,
    specHash: undefined,
    readyAt: undefined,
    recheckAt: undefined,
    purgeAt: undefined,
  }
  const operation = { action: 'create', name: record.name, spec: desired.resource.spec, record } as const
  const why = known.specHash === desired.hash ? 'it has disappeared' : 'it does not exist'
  return { desired, record, verdict: 'write', operation, action: 'create', why }
}

function toUpdate(pass: Pass, desired: DesiredResource, known: ResourceRecord, found: Found): Decision {
  const leaving = known.state === 'soft-deleted' || known.state === 'purging'
  const action = leaving ? 'revive' : known.origin ? undefined : 'adopt'
  const origin = known.origin ?? (found.ownership === 'ours' ? 'created' : 'adopted')
  const record: ResourceRecord = { ...known, origin, outputs: found.outputs }
  if (found.matches || found.inProgress || !pass.claims.leads(record))
    return { desired, record, verdict: 'accept', found, action }

  const drifted = known.specHash === desired.hash
  const why = found.detail ?? (drifted ? 'it has drifted' : known.origin ? 'its source changed' : 'it differs')
  const operation = { action: 'update', name: record.name, spec: desired.resource.spec, record, found } as const
  return { desired, record, verdict: 'write', operation, action: action ?? 'update', why }
}
