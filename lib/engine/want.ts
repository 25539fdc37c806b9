import { randomUUID } from 'node:crypto'
import { idOf, KEEP, type Observed, type Resource, type ResourceRecord } from '../contract/index.ts'
import { memoised, unique } from '../support/collections.ts'
import { digest, same } from '../support/hash.ts'

/** A rollout that never ends must not make a record grow without bound. */
const MOST_FORMER_NEEDS = 64

export const DESCRIPTION = ['owner', 'removal', 'sharing', 'hosts', 'notes', 'needs'] as const

/** A desired resource. `hash` is absent for one that is only to be kept. */
export interface Want {
  id: string
  resource: Resource
  hash?: string
}

export function wantsOf(resources: Resource[]): Map<string, Want> {
  const wants = new Map<string, Want>()
  // Thousands of resources may share one spec.
  const hashes = new Map<unknown, string | undefined>([[KEEP, undefined]])
  for (const resource of resources) {
    const id = idOf(resource)
    const hash = memoised(hashes, resource.spec, () => digest(resource.spec))
    if (!wants.has(id)) wants.set(id, { id, resource, hash })
  }
  return wants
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
export function described(record: ResourceRecord, { resource, hash }: Want): ResourceRecord {
  const { owner, removal, sharing, hosts, notes, needs } = resource
  if (hash === undefined) return { ...record, owner: owner ?? record.owner, notes: notes ?? record.notes }
  const serving = record.specHash === hash && record.readyAt !== undefined
  const former = serving || !record.origin ? [] : unique([...(record.formerNeeds ?? []), ...(record.needs ?? [])])
  const formerNeeds = former.filter((id) => !needs?.includes(id)).slice(0, MOST_FORMER_NEEDS)
  return {
    ...record,
    owner,
    removal,
    sharing,
    hosts,
    notes,
    needs,
    formerNeeds: formerNeeds.length > 0 ? formerNeeds : undefined,
  }
}

/** Whether `described` would change nothing. It spares a large key the copying of every record in every pass. */
export function isDescribed(record: ResourceRecord, { resource }: Want): boolean {
  return record.formerNeeds === undefined && DESCRIPTION.every((field) => same(record[field], resource[field]))
}

/** The record of a resource that has been seen on the wanted spec. */
export function confirmed(record: ResourceRecord, want: Want, observed: Observed, now: number): ResourceRecord {
  const { outputs, ready = true, inProgress, recheckIn } = observed
  const readySince = record.specHash === want.hash ? record.readyAt : undefined
  return described(
    {
      ...record,
      state: inProgress ? 'pending' : 'active',
      specHash: want.hash,
      outputs,
      failure: undefined,
      purgeAt: undefined,
      readyAt: ready && !inProgress ? (readySince ?? now) : undefined,
      recheckAt: nextCheck(record, recheckIn, now),
    },
    want,
  )
}

/** An early look does not put off the check that was planned, or it would write the record every time. */
export function nextCheck(
  { recheckAt = 0 }: ResourceRecord,
  recheckIn: number | undefined,
  now: number,
): number | undefined {
  if (recheckIn === undefined) return undefined
  return recheckAt > now ? Math.min(recheckAt, now + recheckIn) : now + recheckIn
}
