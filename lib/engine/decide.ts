import { randomUUID } from 'node:crypto'
import {
  Failure,
  type Absent,
  type Action,
  type Found,
  type Observation,
  type Operation,
  type ResourceRecord,
} from '../contract/index.ts'
import type { Pass } from './pass.ts'
import { described, newRecord, type Want } from './want.ts'

/** What to do about one wanted resource. `record` is what must be stored first. */
export type Decision = { want: Want; record: ResourceRecord } & (
  | { verdict: 'wait' }
  | { verdict: 'fail'; failure: Failure }
  | { verdict: 'accept'; found: Found; action?: Action }
  | { verdict: 'write'; operation: Operation<unknown>; action: Action; why: string }
)

const isBackingOff = (pass: Pass, { failure }: ResourceRecord, want: Want): boolean =>
  failure !== undefined && failure.specHash === want.hash && failure.retryAt > pass.now

/** Whether the records can be trusted, which is what keeps an event that changes nothing from costing a call. */
export function needsALook(pass: Pass, want: Want): boolean {
  if (want.hash === undefined) return false
  const record = pass.ledger.get(want.id)
  if (!record || pass.verify || !pass.driver(record.type).account) return true
  if (record.failure) return !isBackingOff(pass, record, want)
  if (record.specHash !== want.hash || record.state === 'soft-deleted' || record.state === 'purging') return true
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

export function decide(pass: Pass, want: Want, seen: Observation): Decision {
  const record = described(pass.ledger.get(want.id) ?? newRecord(want.resource, pass.now), want)
  if (seen instanceof Failure) {
    const rejected = seen.rejected && record.state === 'pending' && record.specHash !== undefined
    return { want, verdict: 'fail', failure: seen, record: rejected ? afterRejection(record) : record }
  }
  if ('ownership' in seen && seen.ownership === 'foreign') {
    const failure = new Failure('conflict', seen.detail ?? `${record.name} exists and is not ours`, {
      reason: 'Conflict',
    })
    return { want, verdict: 'fail', failure, record: { ...record, readyAt: undefined } }
  }
  const decision = 'absent' in seen ? toCreate(want, record, seen) : toKeepUp(pass, want, record, seen)
  // Even a resync leaves alone a spec that was refused as invalid.
  const refused = record.failure?.kind === 'invalid' && isBackingOff(pass, record, want)
  return decision.verdict === 'write' && refused ? { want, record, verdict: 'wait' } : decision
}

function toCreate(want: Want, known: ResourceRecord, { outputs = {} }: Absent): Decision {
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
  const operation = { action: 'create', name: record.name, spec: want.resource.spec, record } as const
  return {
    want,
    record,
    verdict: 'write',
    operation,
    action: 'create',
    why: existed ? 'it has disappeared' : 'it does not exist',
  }
}

function toKeepUp(pass: Pass, want: Want, known: ResourceRecord, found: Found): Decision {
  const leaving = known.state === 'soft-deleted' || known.state === 'purging'
  const action = leaving ? 'revive' : known.origin ? undefined : 'adopt'
  const origin = known.origin ?? (found.ownership === 'ours' ? 'created' : 'adopted')
  const record: ResourceRecord = { ...known, origin, outputs: found.outputs }
  if (found.matches || found.inProgress || !pass.claims.leads(record))
    return { want, record, verdict: 'accept', found, action }

  const drifted = known.specHash === want.hash
  const why = found.detail ?? (drifted ? 'it has drifted' : known.origin ? 'its source changed' : 'it differs')
  const operation = { action: 'update', name: record.name, spec: want.resource.spec, record, found } as const
  return { want, record, verdict: 'write', operation, action: action ?? 'update', why }
}
