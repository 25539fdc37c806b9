import type { RequestCertificateRequest } from '@aws-sdk/client-acm'
import { compareText } from '../../support/collections.ts'
import { timestamp } from '../../support/time.ts'
import type { CertificateOutputs, CertificateSpec, OwnerTag, ValidationRecord } from '../certificate.ts'
import type { CertificateDetail, DomainValidation, Tag } from './replies.ts'

const TAG = 'gatehouse.dev/'
/** The limit of a certificate's common name. */
const LONGEST_FIRST_DOMAIN = 64

export function requestFor(name: string, { domains, mark }: CertificateSpec, token: string): RequestCertificateRequest {
  const first = domains.find((domain) => domain.length <= LONGEST_FIRST_DOMAIN) ?? domains[0]
  const others = domains.filter((domain) => domain !== first)
  const tags = { certificate: name, cluster: mark.clusterId, namespace: mark.namespace, name: mark.name }
  return {
    DomainName: first,
    SubjectAlternativeNames: others.length > 0 ? others : undefined,
    ValidationMethod: 'DNS',
    IdempotencyToken: token.replaceAll('-', ''),
    Tags: Object.entries(tags).map(([key, Value]) => ({ Key: `${TAG}${key}`, Value })),
  }
}

/** Our name for the certificate, and whose it is. */
export function ownerTagIn(tags: Tag[]): { name: string; ownerTag: OwnerTag } | undefined {
  const [certificate, clusterId, namespace, name] = ['certificate', 'cluster', 'namespace', 'name'].map(
    (key) => tags.find(({ Key }) => Key === `${TAG}${key}`)?.Value,
  )
  if (!certificate || !clusterId || !namespace || !name) return undefined
  return { name: certificate, ownerTag: { clusterId, namespace, name } }
}

export const domainsOf = ({ DomainName, SubjectAlternativeNames = [] }: CertificateDetail): string[] => [
  ...new Set([...(DomainName ? [DomainName] : []), ...SubjectAlternativeNames]),
]

function statusOf({ Status, RenewalSummary }: CertificateDetail): string {
  if (Status === 'ISSUED') return RenewalSummary?.RenewalStatus === 'FAILED' ? 'RenewalFailed' : 'Active'
  const dead = ['FAILED', 'VALIDATION_TIMED_OUT', 'REVOKED', 'EXPIRED', 'INACTIVE'].includes(Status)
  return dead ? 'ProvisioningFailedPermanently' : 'Provisioning'
}

function domainStatusOf({ Status, FailureReason }: CertificateDetail, option: DomainValidation | undefined): string {
  if (Status === 'ISSUED' || option?.ValidationStatus === 'SUCCESS') return 'Active'
  if (option?.ValidationStatus !== 'FAILED' && Status === 'PENDING_VALIDATION') return 'Provisioning'
  return FailureReason === 'CAA_ERROR' ? 'FailedCaaForbidden' : 'FailedNotVisible'
}

/** A domain and its wildcard share one record. */
function validationOf(options: DomainValidation[]): ValidationRecord[] {
  const values = new Map(
    options.flatMap(({ ResourceRecord: { Name, Value } = {} }) => (Name && Value ? [[Name, Value]] : [])),
  )
  return [...values].map(([name, value]) => ({ name, value })).sort((a, b) => compareText(a.name, b.name))
}

export function outputsFrom(detail: CertificateDetail): CertificateOutputs {
  const { CertificateArn, Status, FailureReason, RenewalSummary, NotAfter, DomainValidationOptions = [] } = detail
  const options = new Map(DomainValidationOptions.map((option) => [option.DomainName, option]))
  const status = statusOf(detail)
  const problems: Record<string, string | undefined> = {
    ProvisioningFailedPermanently: FailureReason ?? Status,
    RenewalFailed: RenewalSummary?.RenewalStatusReason,
  }
  return {
    reference: CertificateArn,
    status,
    domainStatus: domainsOf(detail)
      .sort()
      .map((domain) => ({ domain, status: domainStatusOf(detail, options.get(domain)) })),
    expireTime: NotAfter && status !== 'Provisioning' ? timestamp(NotAfter.getTime()) : undefined,
    problem: problems[status],
    validation: validationOf(DomainValidationOptions),
  }
}
