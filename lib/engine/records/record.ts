import { randomUUID } from 'node:crypto'
import {
  idOf,
  KEEP,
  type Failure,
  type FailureKind,
  type Observed,
  type Resource,
  type ResourceRecord,
} from '../../contract/index.ts'
import { backoff, type Backoff } from '../../support/backoff.ts'
import { memoised, unique } from '../../support/collections.ts'
import { digest, same } from '../../support/hash.ts'
import { HOUR, MINUTE, SECOND } from '../../support/time.ts'

/** A rollout that never ends must not make a record grow without bound. */
const MOST_FORMER_NEEDS = 64

const DESCRIPTION = ['owner', 'removal', 'sharing', 'hosts', 'notes', 'needs'] as const

const RETRIES: Record<FailureKind, Backoff> = {
  retry: { first: SECOND / 2, max: 5 * MINUTE },
  throttled: { first: MINUTE, max: MINUTE },
  conflict: { first: MINUTE, max: HOUR },
  quota: { first: 5 * MINUTE, max: HOUR },
  invalid: { first: 10 * MINUTE, max: 6 * HOUR },
}

export const retryDelay = (failure: Failure, attempts: number): number =>
  failure.retryIn ?? backoff(RETRIES[failure.kind], attempts)

/** A wait is reported once it has lasted this long. */
export const STUCK_AFTER = 10 * MINUTE

/** The delay before the next look at something awaited since `since`: the one asked for, or a share of the wait so far. */
export const lengthened = (delay: number, since: number, now: number): number =>
  Math.max(delay, Math.min(5 * MINUTE, Math.round((now - since) / 5)))

/** `hash` is that of the spec. It is absent for a resource that is only to be kept. */
export interface DesiredResource {
  id: string
  resource: Resource
  hash?: string
}

export function indexDesired(resources: Resource[]): Map<string, DesiredResource> {
  const desired = new Map<string, DesiredResource>()
  // Thousands of resources may share one spec.
  const hashes = new Map<unknown, string | undefined>([[KEEP, undefined]])
  for (const resource of resources) {
    const id = idOf(resource)
    const hash = memoised(hashes, resource.spec, () => digest(resource.spec))
    if (!desired.has(id)) desired.set(id, { id, resource, hash })
  }
  return desired
}

export const newRecord = ({ type, name }: { type: string; name: string }, now: number): ResourceRecord => ({
  type,
  name,
  state: 'pending',
  version: 0,
  removal: 'delete',
  outputs: {},
  token: randomUUID(),
  createdAt: now,
})

/** The record with what the controller says about the resource, apart from its spec. */
export function described(known: ResourceRecord, { resource, hash }: DesiredResource): ResourceRecord {
  const record = { ...known, deselected: undefined }
  const { owner, removal, sharing, hosts, notes, needs } = resource
  if (hash === undefined) return { ...record, owner: owner ?? record.owner, notes: notes ?? record.notes }
  const serving = record.specHash === hash && record.readyAt !== undefined
  const former = serving || !record.origin ? [] : unique([...(record.formerNeeds ?? []), ...(record.needs ?? [])])
  const formerNeeds = former.filter((id) => !needs?.includes(id)).slice(0, MOST_FORMER_NEEDS)
  const description = { owner, removal, sharing, hosts, notes, needs }
  return { ...record, ...description, formerNeeds: formerNeeds.length > 0 ? formerNeeds : undefined }
}

/** Whether `described` would change nothing. It spares a large key the copying of every record in every pass. */
export function isDescribed(record: ResourceRecord, { resource }: DesiredResource): boolean {
  return !record.formerNeeds && !record.deselected && DESCRIPTION.every((field) => same(record[field], resource[field]))
}

/** The record of a resource that has been seen on the desired spec. */
export function confirmed(
  record: ResourceRecord,
  desired: DesiredResource,
  observed: Observed,
  now: number,
): ResourceRecord {
  const { outputs, ready = true, inProgress, recheckIn } = observed
  const readySince = record.specHash === desired.hash ? record.readyAt : undefined
  const updated: ResourceRecord = {
    ...record,
    state: inProgress ? 'pending' : 'active',
    specHash: desired.hash,
    outputs,
    failure: undefined,
    purgeAt: undefined,
    readyAt: ready && !inProgress ? (readySince ?? now) : undefined,
    ...nextCheck(record, recheckIn, now),
  }
  return described(updated, desired)
}

/** An early look does not put off the check that was planned, or it would write the record every time. */
export function nextCheck(record: ResourceRecord, recheckIn: number | undefined, now: number) {
  if (recheckIn === undefined) return { recheckAt: undefined, waitingSince: undefined }
  const { recheckAt: planned = 0, waitingSince = now } = record
  const next = now + lengthened(recheckIn, waitingSince, now)
  return { recheckAt: planned > now ? Math.min(planned, next) : next, waitingSince }
}
