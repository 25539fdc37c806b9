import type { Problem, ResourceRecord } from '../../contract/index.ts'
import type { ReservationOutputs } from '../../providers/ngrok/reservation-driver.ts'
import { bad, good, statusWith, unmet, type ConditionValue } from './conditions.ts'
import type { Domain } from './crds.ts'
import { failureProblem } from './problems.ts'

/** The reason of a Domain that ngrok has yet to be asked about. Endpoints wait for it to end. */
export const DOMAIN_CREATING = 'DomainCreating'

const NOTHING_RESERVED = {
  id: null,
  domain: null,
  resolvesTo: null,
  cnameTarget: null,
  acmeChallengeCNAMETarget: null,
  acmeChallengeCnameTarget: null,
  certificate: null,
  certificateManagementPolicy: null,
  certificateManagementStatus: null,
}

interface Reservation {
  record?: ResourceRecord<ReservationOutputs>
  /** Set when `spec.domain` no longer names the reservation. */
  edited?: Problem
}

export function failedStatus(object: Domain, finding: ConditionValue, now: number): object {
  const findings = { DomainCreated: finding, CertificateReady: finding, DNSConfigured: finding, Ready: finding }
  return { ...NOTHING_RESERVED, ...statusWith(object, findings, now) }
}

export function awaitedCertificate({
  domain,
  cnameTarget,
  certificateManagementStatus,
}: ReservationOutputs): ConditionValue {
  const job = certificateManagementStatus?.provisioningJob
  const sentences = [
    'The certificate has not been issued yet',
    cnameTarget && `${domain ?? ''} needs a CNAME to ${cnameTarget}`,
    job?.errorCode && `${job.errorCode}: ${job.message ?? ''}`,
  ]
  return bad('ProvisioningError', sentences.filter(Boolean).join('. '))
}

function findingsOn(outputs: ReservationOutputs): Record<string, ConditionValue> {
  const DomainCreated = good('DomainCreated', 'The domain is reserved')
  const Ready = good('DomainActive', 'The domain is ready for endpoints')
  if (!outputs.certificateManagementPolicy) {
    const managed = good('NgrokManaged', 'ngrok looks after this')
    return { DomainCreated, CertificateReady: managed, DNSConfigured: managed, Ready }
  }
  if (!outputs.certificate) {
    const awaited = awaitedCertificate(outputs)
    return { DomainCreated, CertificateReady: awaited, DNSConfigured: awaited, Ready: awaited }
  }
  const CertificateReady = good('CertificateReady', 'The certificate has been issued')
  return { DomainCreated, CertificateReady, DNSConfigured: good('DomainCreated', 'DNS points at ngrok'), Ready }
}

export function domainStatus(object: Domain, { record, edited }: Reservation, now: number): object | undefined {
  const { outputs = {}, failure } = record ?? {}
  const problem = failureProblem(object, record)
  if (!outputs.id) {
    // Until ngrok has answered, what the operator left in status is the best that is known.
    if (object.status?.id && !outputs.missing) return undefined
    const creating = bad(DOMAIN_CREATING, failure?.message ?? 'The domain is being reserved')
    return failedStatus(object, problem ? unmet('DomainCreationFailed', problem) : creating, now)
  }
  // An import records only the id and the name. ngrok's word for "no policy" is stored as null.
  if (outputs.certificateManagementPolicy === undefined) return undefined
  const findings = findingsOn(outputs)
  // A call that merely failed says nothing about a domain that works.
  if (problem && (failure?.kind === 'invalid' || failure?.kind === 'quota'))
    findings.Ready = unmet('DomainCreationFailed', problem)
  if (edited) findings.Ready = unmet('DomainInvalid', edited)
  const { missing, replaced, waitingSince, asked, ...facts } = outputs
  // Version 0.21 of the CRD spells this field differently, and each version drops the other's.
  return { ...facts, acmeChallengeCnameTarget: facts.acmeChallengeCNAMETarget, ...statusWith(object, findings, now) }
}
