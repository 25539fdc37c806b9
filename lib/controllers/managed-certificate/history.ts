import {
  isLive,
  KEEP,
  kept,
  refTo,
  type Failure,
  type Problem,
  type Resource,
  type ResourceRecord,
} from '../../contract/index.ts'
import { hasFailed, isServing, outputsOf, type CertificateSpec, type OwnerTag } from '../../providers/certificate.ts'
import { faultOf } from '../../providers/failures.ts'
import { VALIDATION, type ValidationSpec } from '../../providers/validation-driver.ts'
import { pollInterval } from '../../support/backoff.ts'
import { earliest } from '../../support/collections.ts'
import { MINUTE } from '../../support/time.ts'
import type { AdoptedCertificate } from './adoption.ts'
import type { ManagedCertificate } from './crd.ts'
import { failureProblem } from './problems.ts'
import { providerOf } from './providers.ts'
import { referenceOf } from './records.ts'
import type { Request } from './request.ts'
import { serves, successionOf, type Circumstances, type Generation, type Succession } from './succession.ts'

/** A certificate that may be on the Ingresses that name its object. */
export interface Offer {
  record: ResourceRecord
  /** It may stay where it is attached, and is added nowhere. */
  onlyIfAttached?: boolean
}

/** All certificates under one ManagedCertificate's name, and what to do with them. It outlives the object. */
export interface CertificateHistory extends Partial<Succession> {
  object?: ManagedCertificate
  records: ResourceRecord[]
  resources: Resource[]
  offers: Offer[]
  /** Why the object cannot have what it asks for. */
  refusal?: Problem
  dueAt?: number
  /** Why its certificates could not be looked for. */
  incomplete?: string
  /** Its object gets a certificate from ACME now, and is reported on there. */
  movedToAcme?: boolean
}

export interface Situation extends Circumstances {
  clusterId: string
  softDeleteGrace: number
}

const ownerTagFor = (
  { metadata: { namespace = '', name } }: ManagedCertificate,
  { clusterId }: Situation,
): OwnerTag => ({
  clusterId,
  namespace,
  name,
})

function resourceFor(object: ManagedCertificate, generation: Generation, at: Situation): Resource<CertificateSpec> {
  const { type, name, domains, notes } = generation
  const spec = { domains, mark: ownerTagFor(object, at), provenance: notes.provenance }
  return { type, name, owner: refTo(object), hosts: domains, notes, spec, removal: 'soft' }
}

function validationFor(object: ManagedCertificate, { record }: Generation): Resource<ValidationSpec>[] {
  return (outputsOf(record).validation ?? []).map(({ name, value }) => ({
    type: VALIDATION,
    name,
    owner: refTo(object),
    hosts: [name.replace(/^[^.]+\./, '')],
    spec: { value },
    removal: 'retain',
    sharing: 'shared',
  }))
}

/** Google provisions a certificate only once it is attached; an ALB stops reconciling at one that is not issued. */
function offer(record: ResourceRecord | undefined, onlyIfAttached = false): Offer[] {
  if (!record?.origin || record.failure?.kind === 'conflict') return []
  if (record.state === 'purging') return []
  const outputs = outputsOf(record)
  if (providerOf(record) === 'acm') return isServing(outputs) ? [{ record, onlyIfAttached }] : []
  if (record.state !== 'pending' && outputs.reference) return [{ record, onlyIfAttached }]
  // It is being made again under its name, and keeps its place in the list unless that fails.
  return record.state === 'pending' && !record.failure ? [{ record, onlyIfAttached: true }] : []
}

/** An object that was made again starts with all its reissues, even if we never saw it gone. */
function afresh(record: ResourceRecord, { metadata }: ManagedCertificate): ResourceRecord {
  if ((record.owner?.uid ?? metadata.uid) === metadata.uid) return record
  return { ...record, notes: { ...record.notes, reissued: undefined, failedAt: undefined } }
}

export function living(
  object: ManagedCertificate,
  request: Request,
  records: ResourceRecord[],
  at: Situation,
): CertificateHistory {
  const succession = successionOf(
    request,
    ownerTagFor(object, at),
    records.map((record) => afresh(record, object)),
    at,
  )
  const { current, predecessors, reissueAt } = succession
  const outputs = outputsOf(current.record)
  const retirements = predecessors.flatMap(({ notes }) => notes.retireAt ?? [])
  // A retirement is put off for as long as the replacement cannot be seen to serve.
  const overdue = (since: number) => pollInterval(since, at.now, 5 * MINUTE, 1 / 5)
  // Nothing is lost with a certificate that has never served, and the quota is small.
  const expendable = !isServing(outputs) && (predecessors.length > 0 || hasFailed(outputs))
  return {
    ...succession,
    object,
    records,
    resources: [
      ...predecessors.map((generation) => {
        const resource = resourceFor(object, generation, at)
        return generation.record && at.isConfigured(generation.record) ? resource : { ...resource, spec: KEEP }
      }),
      { ...resourceFor(object, current, at), removal: expendable ? 'delete' : 'soft' },
      ...[...predecessors, current].flatMap((generation) => validationFor(object, generation)),
    ] as Resource[],
    offers: [...predecessors.flatMap(({ record }) => offer(record, serves(current))), ...offer(current.record)],
    dueAt: earliest([reissueAt, ...retirements.map((time) => (time > at.now ? time : at.now + overdue(time)))]),
  }
}

function unchanged(records: ResourceRecord[], at: Situation): CertificateHistory {
  const held = records.filter((record) => record.origin && (isLive(record) || at.attached.has(referenceOf(record))))
  const offers = held.filter(({ name }) => !at.vanished.has(name)).flatMap((record) => offer(record))
  // Keeping a soft-deleted one would leave its attachment waiting for it to be active. Being attached keeps it anyway.
  return { records, resources: held.filter(isLive).map(kept), offers }
}

/** A bad edit changes nothing. */
export function frozen(object: ManagedCertificate, refusal: Problem, records: ResourceRecord[], at: Situation) {
  return { ...unchanged(records, at), object, refusal } satisfies CertificateHistory
}

/** No load balancer takes the new certificate by itself, so the earlier ones stay while an Ingress names the object. */
export function movedToAcme(records: ResourceRecord[], isNamed: boolean, at: Situation): CertificateHistory {
  return { ...unchanged(isNamed ? records : [], at), records, movedToAcme: true }
}

/** The first step for certificates that have no record. Once they have one, the other rules sort them out. */
export function adopting(object: ManagedCertificate, found: AdoptedCertificate[], at: Situation): CertificateHistory {
  const resources = found.map(({ provenance, ...certificate }) =>
    resourceFor(object, { ...certificate, notes: { provenance, excludedFromSlo: true } }, at),
  )
  return { object, records: [], resources, offers: [] }
}

/** It may have a certificate that could not be looked for. Requesting one now could replace what is serving. */
export function undecided(object: ManagedCertificate, failure: Failure): CertificateHistory {
  const refusal = faultOf({ failure }) && failureProblem('BackendError', object, failure)
  return { object, records: [], resources: [], offers: [], refusal, incomplete: failure.message }
}

/** The object is gone. The certificates that it had last go on serving until their grace period is over. */
export function orphaned(records: ResourceRecord[], { now, softDeleteGrace, vanished }: Situation): CertificateHistory {
  const purgeAt = (record: ResourceRecord) => (isLive(record) ? now + softDeleteGrace : (record.purgeAt ?? 0))
  const graced = records.filter((record) => record.removal === 'soft' && purgeAt(record) > now)
  const last = Math.max(...graced.map(purgeAt))
  const offers = graced
    .filter((record) => record.state !== 'pending' && !vanished.has(record.name))
    .flatMap((record) => offer(record, purgeAt(record) < last))
  return { records, resources: [], offers }
}
