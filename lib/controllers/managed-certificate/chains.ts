// What HTTPS to each host needs: a certificate that covers it, and that certificate on the Ingress.
import {
  causeFrom,
  idOf,
  isLive,
  linkTo,
  linkUnless,
  objectLink,
  type Chain,
  type Link,
  type Problem,
  type Records,
  type ResourceRecord,
} from '../../contract/index.ts'
import type { Ingress } from '../../kube/objects.ts'
import { acmCertificateType } from '../../providers/aws/certificate-driver.ts'
import { covers, isServing, outputsOf } from '../../providers/certificate.ts'
import { computeCertificateType } from '../../providers/gcp/certificate-driver.ts'
import { backendLinkFor } from '../../routes/backend-probe.ts'
import { ingressRules } from '../../routes/ingress.ts'
import { hostsIn } from '../../routes/problems.ts'
import { unique } from '../../support/collections.ts'
import { canonicalHost } from '../../support/names.ts'
import type { Attachment } from './attachment.ts'
import type { CertificateHistory } from './history.ts'
import type { Reading } from './ingresses.ts'
import { ignoredOnCertificate } from './misspelt.ts'
import { referenceOf } from './records.ts'
import { successionProblems, validationProblems } from './report.ts'

const isIssued = (record: ResourceRecord): boolean => record.origin !== undefined && isServing(outputsOf(record))

function linkOf(type: string, name: string, record: ResourceRecord | undefined): Link {
  const link = linkTo(type === acmCertificateType.type ? acmCertificateType : computeCertificateType, name, record)
  const expiresAt = Date.parse(outputsOf(record).expireTime ?? '')
  return Number.isNaN(expiresAt) ? link : { ...link, expiresAt }
}

/** Google goes on trying these. Nothing but a change of the DNS records lets it succeed. */
const FORBIDDEN = /^(ProvisioningFailed|FailedCaaForbidden)/

/** The certificate that the object asks for, with the provider's own view of it. */
function requested(history: CertificateHistory, host: string, records: Records): Link | undefined {
  const { current } = history
  if (!current) return undefined
  const record = records.get(idOf(current))
  const link = linkOf(current.type, current.name, record)
  const { status, domainStatus, problem } = outputsOf(record)
  if (!status || record?.state !== 'active' || (record.failure && !record.failure.unchecked)) return link
  const failed = successionProblems(history).find(({ code }) => code === 'CertificateFailed')
  if (failed) return { ...link, state: isIssued(record) ? 'refused' : 'failing', cause: causeFrom(failed) }
  if (isIssued(record)) return link

  const [unvalidated] = validationProblems(history, records)
  if (unvalidated) {
    const isHopeless = unvalidated.severity === 'error' && !unvalidated.transient
    const cause = { ...causeFrom(unvalidated), fix: 'Create the DNS record that is named' }
    return { ...link, state: isHopeless ? 'failing' : 'waiting', cause }
  }
  const ofHost = domainStatus?.find(({ domain }) => domain === host)?.status ?? status
  const said = unique([status, ofHost, ...(problem ? [problem] : [])]).join(', ')
  const state = [status, ofHost].some((word) => FORBIDDEN.test(word)) ? 'failing' : 'waiting'
  const message = `The certificate ${referenceOf(record)} has not been issued (${said})`
  return { ...link, state, cause: { code: 'CertificateNotIssued', message } }
}

function certificateLinks(history: CertificateHistory, host: string, records: Records): Link[] {
  const wanted = requested(history, host, records)
  const earlier = history.records
    .flatMap((record) => records.get(idOf(record)) ?? [])
    .find((it) => it.name !== history.current?.name && isLive(it) && isIssued(it) && covers(it.hosts, host))
  if (!earlier || wanted?.state === 'ready') return wanted ? [wanted] : []
  const serving: Link = { ...linkOf(earlier.type, earlier.name, earlier), state: 'ready', cause: undefined }
  if (!wanted) return [serving]
  const isComing = wanted.state === 'waiting' || wanted.state === 'updating'
  return [
    serving,
    { ...wanted, label: 'New certificate', expiresAt: undefined, state: isComing ? 'updating' : 'refused' },
  ]
}

export function certificateChains(history: CertificateHistory, records: Records): Chain[] {
  const { object, refusal, incomplete } = history
  if (!object) return []
  const { domains }: { domains?: unknown } = object.spec ?? {}
  const named = (Array.isArray(domains) ? domains : []).filter((domain) => typeof domain === 'string')
  const kept = refusal ? history.records.filter(isLive).flatMap(({ hosts = [] }) => hosts) : []
  const unread = incomplete === undefined ? undefined : { code: 'BackendError', message: incomplete }
  const own = linkUnless(objectLink(object), unread ?? refusal, unread ? 'waiting' : 'refused')
  const warnings = ignoredOnCertificate(object).map(({ message }) => message)
  return unique([...named.map(canonicalHost), ...kept])
    .filter((host) => host !== '')
    .map((host) => ({ host, object, links: [own, ...certificateLinks(history, host, records)], warnings }))
}

/** With the ALB controller, this port stands for an action, and the Service need not exist. */
const ALB_ACTION = 'use-annotation'

function backendLinks(ingress: Ingress, host: string): Link[] {
  const rules = ingressRules(ingress)
  const own = rules.filter(({ hosts, backends }) => hosts.includes(host) && backends.length > 0)
  return (own.length > 0 ? own : rules.filter(({ hosts }) => hosts.length === 0))
    .flatMap(({ backends }) => backends)
    .filter(({ kind, portName }) => kind && portName !== ALB_ACTION)
    .map((ref) => backendLinkFor(ingress, ref))
}

export function ingressChains(
  { ingress, problems: read }: Reading,
  attachment: Attachment | undefined,
  histories: Map<string, CertificateHistory>,
  records: Records,
): Chain[] {
  if (!attachment) return []
  const { resource, attached, names, provider, problems } = attachment
  const own = names.flatMap((name) => histories.get(name) ?? [])
  const onIt = own.flatMap((history) => history.records).filter((record) => attached.includes(referenceOf(record)))
  const takesAnyHost = ingressRules(ingress).some(({ hosts }) => hosts.length === 0)
  const certified = takesAnyHost ? own.flatMap(({ current }) => current?.domains ?? []) : []
  const missing = problems.find(({ severity }) => severity === 'error')
  const attaching = linkTo(provider.annotation, resource.name, records.get(idOf(resource)))

  return unique([...hostsIn(ingress), ...certified]).map((host) => {
    const covering = onIt.filter(({ hosts }) => covers(hosts, host))
    const isCovered = covering.some(isLive) || ingress.spec?.tls?.some(({ hosts }) => covers(hosts, host))
    const problem: Problem | undefined = isCovered ? undefined : missing
    // A certificate whose object is gone stays attached for its grace period.
    const state = covering.length > 0 ? 'refused' : 'failing'
    // The ManagedCertificate of a wildcard has no chain for this host.
    const wildcards = own
      .filter(({ current }) => current && !current.domains.includes(host) && covers(current.domains, host))
      .flatMap((history) => certificateLinks(history, host, records))
    return {
      ...{ host, object: ingress },
      links: [
        linkUnless(objectLink(ingress)),
        ...backendLinks(ingress, host),
        ...wildcards,
        problem ? { ...attaching, state, cause: causeFrom(problem) } : attaching,
      ],
      warnings: [...read, ...problems].filter((other) => other !== problem).map(({ message }) => message),
    }
  })
}
