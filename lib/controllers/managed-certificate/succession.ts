import { isLive, type ResourceRecord } from '../../contract/index.ts'
import { hasFailed, isServing, outputsOf, sameDomains, type OwnerTag } from '../../providers/certificate.ts'
import { backoff } from '../../support/backoff.ts'
import { MINUTE, SECOND } from '../../support/time.ts'
import { TYPES } from './providers.ts'
import { nameFrom, notesOf, referenceOf, type Notes } from './records.ts'
import type { Request } from './request.ts'
import type { Settings } from './settings.ts'

/** One of an object's certificates, made or still to be made. An edit or a reissue starts another. */
export interface Generation {
  type: string
  name: string
  domains: string[]
  notes: Notes
  record?: ResourceRecord
}

/** Which of an object's generations are wanted now: the one that it asks for, and those that it replaces. */
export interface Succession {
  /** The certificate that the object asks for. */
  current: Generation
  /** Earlier ones that serve until it does, and for the overlap after that. */
  predecessors: Generation[]
  /** When `current`, which has failed for good, will be asked for again. */
  reissueAt?: number
  /** A predecessor's time is up, which is the moment to make sure that `current` really serves. */
  retiring: boolean
}

export interface Circumstances extends Pick<Settings, 'overlap' | 'reissues'> {
  now: number
  /** The references that are on an Ingress. */
  attached: Set<string>
  /** The names of certificates that were deleted outside. */
  vanished: Set<string>
  /** The names of certificates that were looked at just now, and not seen to serve. */
  doubted: Set<string>
  /** Whether the present settings reach the certificate. One that they do not can only be a predecessor. */
  isConfigured: (record: ResourceRecord) => boolean
}

const generationOf = (record: ResourceRecord): Generation => ({
  type: record.type,
  name: record.name,
  domains: record.hosts ?? [],
  notes: notesOf(record),
  record,
})

export const serves = ({ record }: Generation): boolean => record?.state === 'active' && isServing(outputsOf(record))

/** The record for this request. There are several only after a reissue, and then the latest sound one counts. */
function recordFor({ provider, domains }: Request, own: ResourceRecord[]): ResourceRecord | undefined {
  const matching = own
    .filter(({ type, hosts = [] }) => type === TYPES[provider] && sameDomains(hosts, domains))
    .sort((a, b) => b.createdAt - a.createdAt)
  return matching.find((record) => !hasFailed(outputsOf(record))) ?? matching[0]
}

/** Ten seconds, a minute, six minutes: whatever made it fail may need a moment to be put right. */
const REISSUES = { first: 10 * SECOND, factor: 6, max: 216 * MINUTE }

function updated(record: ResourceRecord, { now, attached }: Circumstances): Generation {
  const notes = notesOf(record)
  const outputs = outputsOf(record)
  const exists = record.state === 'active'
  return {
    ...generationOf(record),
    notes: {
      ...notes,
      retireAt: undefined,
      failedAt: hasFailed(outputs) ? (notes.failedAt ?? now) : undefined,
      reissued: outputs.status === 'Active' ? undefined : notes.reissued,
      excludedFromSlo: notes.excludedFromSlo ?? (record.failure?.kind === 'quota' || undefined),
      creationReported: notes.creationReported ?? (exists || undefined),
      bindingReported: notes.bindingReported ?? (attached.has(referenceOf(record)) || undefined),
    },
  }
}

function currentOf(request: Request, tag: OwnerTag, own: ResourceRecord[], at: Circumstances) {
  const record = recordFor(request, own.filter(at.isConfigured))
  if (!record) {
    let name = nameFrom([tag, request.provider, request.domains.toSorted()])
    while (own.some((other) => other.name === name && !at.isConfigured(other))) name = nameFrom(name)
    const notes = { excludedFromSlo: own.length > 0 || undefined }
    return { current: { type: TYPES[request.provider], name, domains: request.domains, notes } }
  }
  const current = updated(record, at)
  const { failedAt, reissued = 0 } = current.notes
  if (failedAt === undefined || reissued >= at.reissues || !isLive(record)) return { current }
  const reissueAt = failedAt + backoff(REISSUES, reissued + 1)
  if (reissueAt > at.now) return { current, reissueAt }
  const notes = { excludedFromSlo: true, reissued: reissued + 1 }
  return { current: { type: record.type, name: nameFrom(record.name), domains: current.domains, notes } }
}

/** Decides which of an object's certificates are wanted. At least one that serves always stays, if there is one. */
export function successionOf(request: Request, tag: OwnerTag, own: ResourceRecord[], at: Circumstances): Succession {
  const { current, reissueAt }: Pick<Succession, 'current' | 'reissueAt'> = currentOf(request, tag, own, at)
  const serving = own
    .filter((record) => record.name !== current.name && !at.vanished.has(record.name) && isServing(outputsOf(record)))
    .filter((record) => isLive(record) || (record.state === 'soft-deleted' && at.attached.has(referenceOf(record))))
    .map(generationOf)

  // After a second edit, the first replacement is what lets the original go.
  const hasSuccessor = serving.some(({ notes }) => notes.retireAt === undefined)
  const retirement = ({ retireAt }: Notes) =>
    serves(current) ? (retireAt ?? at.now + at.overlap) : hasSuccessor ? retireAt : undefined
  const earlier = serving.map((one) => ({ ...one, notes: { ...one.notes, retireAt: retirement(one.notes) } }))
  const staying = earlier.filter(({ notes }) => (notes.retireAt ?? Infinity) > at.now)
  const retiring = serves(current) && staying.length < earlier.length
  const predecessors = retiring && at.doubted.has(current.name) ? earlier : staying
  return { current, predecessors, reissueAt, retiring }
}
