import {
  Failure,
  type Context,
  type Driver,
  type FailureKind,
  type Found,
  type Item,
  type KubeObject,
  type Observed,
  type ResourceRecord,
} from '../contract/index.ts'
import { backoff, pollInterval, type Backoff } from '../support/backoff.ts'
import { unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { canonicalHost } from '../support/names.ts'
import { HOUR, MINUTE, SECOND } from '../support/time.ts'

export const PROVIDER_ANNOTATION = 'gatehouse.dev/certificate-provider'

/** Whether a Gateway or a ManagedCertificate asks for its certificates to be issued into Secrets. */
export const asksForAcme = ({ metadata }: KubeObject): boolean => metadata.annotations?.[PROVIDER_ANNOTATION] === 'acme'

/** Says whose a certificate is, in its description or its tags. */
export interface OwnerTag {
  /** The UID of `kube-system`: two installations may well both call their cluster "prod". */
  clusterId: string
  namespace: string
  name: string
}

export interface CertificateSpec {
  domains: string[]
  /** The owner tag. Records hold a hash of the spec, so this field keeps its name. */
  mark: OwnerTag
  /** Also kept in the record's notes, for when there is no spec. */
  provenance?: Provenance
}

/**
 * How a certificate without our owner tag came to be used. One that only an object's status names is `borrowed`, and is
 * never deleted: whoever may edit the object may write its status.
 */
export type Provenance = 'inherited' | 'borrowed'

export type ValidationRecord = { name: string; value: string }

export type CertificateOutputs = {
  /** What a load balancer knows it by: a name or an ARN. */
  reference?: string
  /** In the words of a ManagedCertificate's status, as are the next two. */
  status?: string
  domainStatus?: { domain: string; status: string }[]
  expireTime?: string
  /** The provider's own words for a failed status. */
  problem?: string
  /** The CNAME records that prove control of the domains. */
  validation?: ValidationRecord[]
  /** Absent for a certificate that was found, not asked for. */
  requestedAt?: number
  /** A create or delete that Compute Engine is still working on. */
  operation?: string
  /** Refusals in a row. An accepted operation clears the engine's own count, even if it then fails. */
  refusals?: number
}

export interface Listed {
  name: string
  domains: string[]
  ownerTag?: OwnerTag
  outputs: CertificateOutputs
}

export interface CertificateService {
  driver: Driver<CertificateSpec, CertificateOutputs>
  /** Observes certificates that have no spec, but are not about to be deleted. */
  inspect: Driver<CertificateSpec, CertificateOutputs>['observe']
  /** At least those that carry an owner tag. A routine look, which names the references it knows, may leave some for later. */
  list(context: Context, known?: Set<string | undefined>): Promise<Listed[]>
}

export const IN_USE = 'InUse'

export const outputsOf = (record: Pick<ResourceRecord, 'outputs'> | undefined): CertificateOutputs =>
  record?.outputs ?? {}

export const isServing = ({ status }: CertificateOutputs): boolean => status === 'Active' || status === 'RenewalFailed'

/** Only a new certificate helps. */
export const hasFailed = ({ status }: CertificateOutputs): boolean =>
  status === 'ProvisioningFailedPermanently' || status === 'RenewalFailed'

const domainSet = (domains: string[]): string[] => unique(domains.map(canonicalHost)).sort()

export const sameDomains = (a: string[], b: string[]): boolean => same(domainSet(a), domainSet(b))

/** A certificate's wildcard stands for one label. */
export const covers = (domains: string[] | undefined, host: string): boolean =>
  !!domains?.some((domain) => domain === host || domain === host.replace(/^[^.]+/, '*'))

export const pollDelay = (record: ResourceRecord | undefined, now: number): number =>
  pollInterval(outputsOf(record).requestedAt ?? record?.createdAt ?? now, now, 5 * MINUTE, 1 / 5)

/** For this long after a request, a certificate that cannot be found may still appear. */
export const mayStillAppear = ({ requestedAt, status }: CertificateOutputs, now: number): boolean =>
  requestedAt !== undefined && status === undefined && now - requestedAt < MINUTE

export const unfinished = (outputs: CertificateOutputs, recheckIn: number): Found<CertificateOutputs> => ({
  ownership: 'ours',
  matches: true,
  inProgress: true,
  outputs,
  recheckIn,
})

/** A certificate that exists, with what its record must go on remembering. */
export function observed(
  { record, spec }: Item<CertificateSpec>,
  seen: CertificateOutputs,
  now: number,
): Observed<CertificateOutputs> {
  const { requestedAt, refusals } = outputsOf(record)
  const settled = isServing(seen) || hasFailed(seen)
  return {
    outputs: { ...seen, requestedAt, refusals: spec ? undefined : refusals },
    ready: isServing(seen),
    recheckIn: settled ? undefined : pollDelay(record, now),
  }
}

const RETRIES: Partial<Record<FailureKind, Backoff>> = {
  quota: { first: 15 * SECOND, max: 15 * MINUTE },
  invalid: { first: 10 * MINUTE, max: 6 * HOUR },
}

/** Spaces out the attempts at a write that the provider keeps refusing. */
export function refusal(failure: Failure, { operation, refusals = 0, ...outputs }: CertificateOutputs): Failure {
  if (!failure.rejected) return failure
  const { kind, message, reason, status } = failure
  const retryIn = backoff(RETRIES[kind] ?? { first: 2 * SECOND, max: 15 * MINUTE }, refusals + 1)
  const counted = { ...outputs, refusals: refusals + 1 }
  return new Failure(kind, message, { reason, status, retryIn, rejected: true, outputs: counted })
}
