import {
  isTransient,
  problemMaker,
  type FailureKind,
  type KubeObject,
  type Problem,
  type ProblemType,
} from '../../contract/index.ts'
import { hostsIn } from '../../routes/problems.ts'
import type { ManagedCertificate } from './crd.ts'

/** Where gke-managed-certs has an Event for the same thing, the reason is its own. */
export const CERTIFICATE_PROBLEMS = {
  InvalidProvider: { severity: 'error' },
  InvalidDomains: { severity: 'error' },
  InvalidField: { severity: 'error' },
  AnnotationIgnored: { severity: 'warning' },
  BackendError: { severity: 'error' },
  CertificateQuota: { severity: 'error', reason: 'TooManyCertificates' },
  ValidationRecordFailed: { severity: 'error', reason: 'BackendError' },
  ValidationRequired: { severity: 'warning' },
  CertificateFailed: { severity: 'error' },
  Replacing: { severity: 'info' },

  DomainNotAllowed: { severity: 'error', fix: 'Add the domain to certificates.acme.domains, or use another host' },
  SecretNotOurs: {
    severity: 'warning',
    fix: 'Use another Secret, or free this one from its owner and annotate it with gatehouse.dev/acme-certificate=adopt',
  },
  ListenerSkipped: { severity: 'warning' },
  OrderFailed: { severity: 'error', fix: 'Mend what the certificate authority names. The order is placed again' },
  CertificateRateLimited: { severity: 'error', reason: 'TooManyCertificates', fix: 'Wait for the next attempt' },
  ChallengeRecordFailed: { severity: 'error', fix: 'Check the zone, and the right to edit its records' },
  CertificateNotRenewed: { severity: 'warning' },

  MissingCertificate: {
    severity: 'error',
    missing: true,
    fix: 'Apply the ManagedCertificate, or take it out of the annotation',
  },
  WrongProvider: { severity: 'error' },
  LoadBalancerFull: { severity: 'error', reason: 'TooManyCertificates' },
  IngressClassNotServed: { severity: 'warning' },
  NoCertificate: { severity: 'warning' },

  // Only `import` looks for these.
  CertificateAbandoned: { severity: 'warning' },
  CertificateBorrowed: { severity: 'info' },
  AttachmentStale: { severity: 'warning' },
  LegacyStateUnreadable: { severity: 'warning' },
} satisfies Record<string, ProblemType>

/** The object is a ManagedCertificate, an Ingress or a Gateway. */
const hostsOf = (object: KubeObject): string[] => (object as ManagedCertificate).spec?.domains ?? hostsIn(object)

export const certificateProblem = problemMaker(CERTIFICATE_PROBLEMS, hostsOf)

export const failureProblem = (
  code: keyof typeof CERTIFICATE_PROBLEMS,
  object: KubeObject | undefined,
  failure: { kind: FailureKind; message: string },
  message = failure.message,
): Problem => certificateProblem(code, object, message, { transient: isTransient(failure) })
