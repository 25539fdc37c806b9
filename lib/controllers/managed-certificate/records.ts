import type { Records, ResourceRecord } from '../../contract/index.ts'
import type { EntriesOutputs } from '../../kube/entries-driver.ts'
import { outputsOf, type Provenance } from '../../providers/certificate.ts'
import { digest } from '../../support/hash.ts'
import { CERTIFICATE_ARN, PRE_SHARED_CERT } from './annotations.ts'
import { TYPES } from './providers.ts'

/** What a certificate's record remembers for the controller. */
export type Notes = {
  provenance?: Provenance
  /** When it will be detached, now that its replacement serves. */
  retireAt?: number
  /** When it was first seen to have failed for good. */
  failedAt?: number
  /** How many certificates failed in a row before this one. */
  reissued?: number
  /** Its latencies would say nothing of us: it met a quota, was taken over, or is not its object's first. */
  excludedFromSlo?: boolean
  creationReported?: boolean
  bindingReported?: boolean
}

export const notesOf = (record: ResourceRecord | undefined): Notes => record?.notes ?? {}

export const referenceOf = (record: ResourceRecord): string => outputsOf(record).reference ?? record.name

export const certificatesIn = (records: Records): ResourceRecord[] =>
  Object.values(TYPES).flatMap((type) => records.ofType(type))

export const attachmentsIn = (records: Records): ResourceRecord<EntriesOutputs>[] =>
  [PRE_SHARED_CERT, CERTIFICATE_ARN].flatMap(({ type }) => records.ofType(type))

/** The references that we have put on any Ingress of the namespace. */
export const attachedIn = (records: Records): Set<string> =>
  new Set(attachmentsIn(records).flatMap(({ outputs }) => outputs.entries ?? []))

/** Shaped like GKE's random names, but derived, so that it is found again without its record. */
export const nameFrom = (source: unknown): string =>
  `mcrt-${digest(source, 32).replace(/^(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-')}`
