// What users are told of an issuance: Problems, a ManagedCertificate's status, Events and the hosts' chains.
import {
  causeFrom,
  idOf,
  isOfKind,
  linkTo,
  linkUnless,
  objectLink,
  placeOf,
  type Cause,
  type Chain,
  type KubeEvent,
  type KubeObject,
  type Link,
  type Problem,
  type Records,
  type Step,
} from '../../../contract/index.ts'
import { CHALLENGE } from '../../../providers/acme/challenge-driver.ts'
import { ORDER } from '../../../providers/acme/order-driver.ts'
import { RATE_LIMITED } from '../../../providers/acme/transport.ts'
import { covers } from '../../../providers/certificate.ts'
import { faultOf } from '../../../providers/failures.ts'
import { GATEWAY } from '../../../routes/gateway-api/kinds.ts'
import { unique } from '../../../support/collections.ts'
import { normal } from '../../../support/conditions.ts'
import { timestamp } from '../../../support/time.ts'
import { certificateProblem } from '../problems.ts'
import { CERTIFICATE, certificateType } from './certificate-driver.ts'
import type { Issuance } from './issuance.ts'
import type { Reading, Request } from './requests.ts'

/** An object, with the issuances that it has a share in. */
export interface Subject extends Reading {
  issuances: Issuance[]
}

const hostsOf = (object: KubeObject, { requests }: Issuance): string[] =>
  unique(requests.filter((request) => request.object === object).map(({ host }) => host))

const orderOf = ({ place, need }: Issuance, records: Records) =>
  need && records.get(idOf({ type: ORDER, name: placeOf(place) }))

/** What stands between the object and its certificate. An attempt that failed counts until another has succeeded. */
function troubleWith(object: KubeObject, issuance: Issuance, records: Records): Problem | undefined {
  const hosts = hostsOf(object, issuance)
  const { foreign } = issuance.secret
  if (foreign) return certificateProblem('SecretNotOurs', object, `${foreign}, so it is left alone`, { hosts })
  const faults = issuance.resources.flatMap((resource) => {
    const fault = faultOf(records.get(idOf(resource)))
    return fault ? [{ ...fault, type: resource.type }] : []
  })
  const setback = orderOf(issuance, records)?.outputs.setback
  const fault = faults.find(({ message }) => message !== setback?.message)
  if (fault) {
    const code = fault.type === CHALLENGE ? 'ChallengeRecordFailed' : 'BackendError'
    const problem = certificateProblem(code, object, fault.message, { hosts, transient: fault.kind === 'retry' })
    if (!setback || !problem.transient) return problem
  }
  const code = setback?.reason === RATE_LIMITED ? 'CertificateRateLimited' : 'OrderFailed'
  return setback && certificateProblem(code, object, setback.message, { hosts })
}

function progressOf(issuance: Issuance, records: Records): Cause {
  const { status, answered } = orderOf(issuance, records)?.outputs ?? {}
  const challenges = issuance.resources.filter(({ type }) => type === CHALLENGE)
  const unseen = challenges
    .map(({ name }) => records.get(idOf({ type: CHALLENGE, name }))?.outputs.unseen)
    .find(Boolean)
  const validation = answered
    ? 'its names are being validated'
    : (unseen ?? 'its challenge records are being published')
  const stage = status === 'pending' ? validation : status ? 'the authority is signing it' : 'it is being ordered'
  return {
    code: 'CertificateNotIssued',
    message: `The certificate for the Secret ${placeOf(issuance.place)} has not been issued yet: ${stage}`,
    fix: unseen ? 'Check certificates.acme.resolvers, and the name servers of the zone' : 'Run "gatehouse doctor"',
  }
}

export const problemsOf = ({ object, problems, issuances }: Subject, records: Records): Problem[] => [
  ...problems,
  ...issuances.flatMap((issuance) => troubleWith(object, issuance, records) ?? []),
]

export function eventsOf({ issuances }: Subject, steps: Step[]): KubeEvent[] {
  const written = steps.filter(
    ({ type, action, error }) => type === CERTIFICATE && !error && ['create', 'update'].includes(action),
  )
  return issuances.flatMap(({ place, secret: { leaf } }) => {
    if (!leaf || !written.some(({ name }) => name === placeOf(place))) return []
    const what = `A certificate for ${leaf.names.join(', ')} is in the Secret ${place.name}`
    return normal('Issued', `${what}, valid until ${timestamp(leaf.notAfter)}`)
  })
}

/** That of a ManagedCertificate, in the words that the other providers use. */
export function statusOf({ object, requests, issuances: [issuance] }: Subject, records: Records, now: number) {
  if (!issuance || isOfKind(object, GATEWAY)) return undefined
  const { leaf, foreign } = issuance.secret
  const ours = foreign ? undefined : leaf
  const trouble = troubleWith(object, issuance, records)
  const hasFailed = trouble !== undefined && !trouble.transient
  const domainStatus = requests.map(({ host, refusal }) => {
    const isServed = ours && ours.notAfter > now && covers(ours.names, host)
    return {
      domain: host,
      status: isServed ? 'Active' : (refusal ?? hasFailed) ? 'ProvisioningFailed' : 'Provisioning',
    }
  })
  const worst = ['ProvisioningFailed', 'Provisioning'].find((word) =>
    domainStatus.some(({ status }) => status === word),
  )
  const isStuck = hasFailed || requests.some(({ refusal }) => refusal)
  return {
    certificateName: ours ? issuance.place.name : null,
    certificateStatus: worst ?? (isStuck ? 'RenewalFailed' : 'Active'),
    domainStatus,
    expireTime: ours ? timestamp(ours.notAfter) : null,
  }
}

/** A certificate that covers the host serves it, whoever put it there and whatever becomes of the next. */
function linksFor({ object, host, refusal }: Request, issuance: Issuance, records: Records): Link[] {
  const { place, secret, need } = issuance
  const name = placeOf(place)
  const { stage, label, type, readyAt } = linkTo(certificateType, name, records.get(idOf({ type: CERTIFICATE, name })))
  const link = { stage, label, name, type }
  const trouble = refusal ?? troubleWith(object, issuance, records)
  const isLasting = trouble !== undefined && !trouble.transient
  const cause = trouble ? causeFrom(trouble) : progressOf(issuance, records)
  if (!secret.leaf || !covers(secret.leaf.names, host))
    return [{ ...link, state: isLasting ? 'failing' : 'waiting', cause }]
  const serving: Link = { ...link, state: 'ready', readyAt, expiresAt: secret.leaf.notAfter }
  if (!need || refusal || !trouble) return [serving]
  return [serving, { stage, label: 'New certificate', name, state: isLasting ? 'refused' : 'updating', cause }]
}

export function chainsOf(subject: Subject, records: Records): Chain[] {
  const { object, requests, invalid, issuances } = subject
  const problems = problemsOf(subject, records)
  // A Gateway's own controller says whether it is sound, and what its Secrets hold.
  if (invalid && isOfKind(object, GATEWAY)) return []
  const own = linkUnless(objectLink(object), invalid, 'refused')
  return unique(invalid ? invalid.hosts : requests.map(({ host }) => host)).map((host) => {
    const links = issuances.flatMap((issuance) =>
      issuance.requests
        .filter((request) => request.object === object && request.host === host)
        .slice(0, 1)
        .flatMap((request) => linksFor(request, issuance, records)),
    )
    const isShown = ({ code }: Problem) => [own, ...links].some(({ cause }) => cause?.code === code)
    const warnings = problems.filter((it) => it.hosts.includes(host) && !isShown(it)).map(({ message }) => message)
    return { host, object, links: [own, ...links], warnings }
  })
}
