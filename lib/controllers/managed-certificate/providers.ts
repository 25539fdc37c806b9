import { awsAccessFor } from '../../config/dns.ts'
import type { Driver, Secrets } from '../../contract/index.ts'
import { Acm } from '../../providers/aws/acm.ts'
import { ACM_CERTIFICATE, acmCertificates } from '../../providers/aws/certificate-driver.ts'
import { Route53Dns } from '../../providers/aws/route53.ts'
import { route53Host } from '../../providers/aws/validation-host.ts'
import type { CertificateOutputs, CertificateService } from '../../providers/certificate.ts'
import { CloudflareApi, type CloudflareSettings } from '../../providers/cloudflare/api.ts'
import { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { cloudflareHost } from '../../providers/cloudflare/validation-host.ts'
import { COMPUTE_CERTIFICATE, computeCertificates } from '../../providers/gcp/certificate-driver.ts'
import { Compute } from '../../providers/gcp/compute.ts'
import { validationDriver, type DnsHost } from '../../providers/validation-driver.ts'
import { attachmentDriver, CERTIFICATE_ARN, PRE_SHARED_CERT, type Annotation } from './annotations.ts'
import type { Settings } from './settings.ts'

export type ProviderName = 'gcp' | 'acm'

/** The record type of each provider's certificates. */
export const TYPES: Record<ProviderName, string> = { gcp: COMPUTE_CERTIFICATE, acm: ACM_CERTIFICATE }

export const providerOf = ({ type }: { type: string }): ProviderName => (type === TYPES.acm ? 'acm' : 'gcp')

export const isCertificate = ({ type }: { type: string }): boolean => type === TYPES.gcp || type === TYPES.acm

/** A source of certificates, with the kind of load balancer that serves them. */
export interface Provider {
  name: ProviderName
  certificates: CertificateService
  annotation: Annotation
  ingressClasses: string[]
  /** How many certificates one load balancer holds. */
  limit: number
  drivers: Driver[]
  /** False for a certificate that was issued in another region than the configured one. */
  reaches(certificate: CertificateOutputs): boolean
}

export type Providers = Partial<Record<ProviderName, Provider>>

/** What the parts of the controller work with. */
export interface Setup {
  settings: Settings
  providers: Providers
  softDeleteGrace: number
}

function google(settings: NonNullable<Settings['gcp']>, secrets: Secrets): Provider {
  const certificates = computeCertificates(new Compute(settings, secrets))
  return {
    name: 'gcp',
    certificates,
    annotation: PRE_SHARED_CERT,
    ingressClasses: settings.ingressClasses,
    limit: 15,
    reaches: () => true,
    drivers: [certificates.driver, attachmentDriver(PRE_SHARED_CERT)],
  }
}

function amazon(settings: NonNullable<Settings['acm']>, secrets: Secrets, cloudflare?: CloudflareSettings): Provider {
  const { region, validation } = settings
  const access = awsAccessFor(settings)
  const acm = new Acm(access)
  const certificates = acmCertificates(acm)
  const hosts: DnsHost[] = [route53Host(new Route53Dns(access), validation === 'auto')]
  if (cloudflare) hosts.push(cloudflareHost(new CloudflareDns(new CloudflareApi(cloudflare, secrets))))
  const chosen = hosts.filter(({ name }) => validation === 'auto' || validation === name)
  return {
    name: 'acm',
    certificates,
    annotation: CERTIFICATE_ARN,
    ingressClasses: settings.ingressClasses,
    limit: settings.certificatesPerIngress,
    reaches: ({ reference }) => !reference || reference.split(':')[3] === region,
    drivers: [certificates.driver, attachmentDriver(CERTIFICATE_ARN), validationDriver(acm.account, chosen)],
  }
}

export function providersFor({ gcp, acm }: Settings, secrets: Secrets, cloudflare?: CloudflareSettings): Providers {
  return { ...(gcp && { gcp: google(gcp, secrets) }), ...(acm && { acm: amazon(acm, secrets, cloudflare) }) }
}
