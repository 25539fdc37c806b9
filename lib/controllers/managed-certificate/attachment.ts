import { idOf, placeOf, refTo, type Problem, type Records, type Resource } from '../../contract/index.ts'
import type { EntriesSpec } from '../../kube/entries-driver.ts'
import { unique } from '../../support/collections.ts'
import { timestamp } from '../../support/time.ts'
import { HTTPS_ONLY, LISTEN_PORTS, listIn, type Entry } from './annotations.ts'
import type { CertificateHistory, Offer } from './history.ts'
import { namesInAnyGroup, type Consumer } from './ingresses.ts'
import { certificateProblem } from './problems.ts'
import { providerOf } from './providers.ts'
import { referenceOf } from './records.ts'

interface Candidate extends Offer {
  name: string
  reference: string
  /** The references of all its object's certificates. */
  siblings: string[]
}

export interface Attachment extends Consumer {
  resource: Resource<EntriesSpec<Entry>>
  problems: Problem[]
  /** The references in the resource's spec. */
  attached: string[]
  /** The names of the objects whose certificates wait for a free place. */
  waiting: string[]
}

function candidatesFor(
  { ingress, names, provider }: Consumer,
  histories: Map<string, CertificateHistory>,
): Candidate[] {
  // An edit of `apiGroup` leaves certificates without an object, and named only in the former group's annotation.
  const former = namesInAnyGroup(ingress).filter((name) => !names.includes(name) && !histories.get(name)?.object)
  return [...names, ...former].flatMap((name) => {
    const { offers = [], records = [] } = histories.get(name) ?? {}
    const siblings = records.map(referenceOf)
    return offers
      .filter(({ record }) => providerOf(record) === provider.name)
      .map((offer) => (former.includes(name) ? { ...offer, onlyIfAttached: true } : offer))
      .map((offer) => ({ ...offer, name, reference: referenceOf(offer.record), siblings }))
  })
}

/** Those that are attached stay. Replacements get the free places first, since each will give one back. */
function admit(candidates: Candidate[], present: string[], places: number) {
  const isPresent = (reference: string) => present.includes(reference)
  const attached = candidates.filter(({ reference }) => isPresent(reference))
  const queue = candidates
    .filter(({ reference, onlyIfAttached }) => !isPresent(reference) && !onlyIfAttached)
    .sort((a, b) => Number(b.siblings.some(isPresent)) - Number(a.siblings.some(isPresent)))
  const waiting = queue.slice(Math.max(0, places - attached.length))
  const admitted = new Set([...attached, ...queue.filter((candidate) => !waiting.includes(candidate))])
  return { admitted: candidates.filter((candidate) => admitted.has(candidate)), waiting }
}

function problemsWith(
  name: string,
  { ingress, provider }: Consumer,
  history: CertificateHistory | undefined,
  admitted: Candidate[],
) {
  const subject = `ManagedCertificate ${ingress.metadata.namespace ?? ''}:${name}`
  if (history?.movedToAcme) {
    const message = `${subject} comes from acme, into the Secret ${name}. Name that in spec.tls instead`
    return [certificateProblem('WrongProvider', ingress, message)]
  }
  if (!history?.object) {
    const graced = admitted.findLast((candidate) => candidate.name === name && candidate.record.purgeAt)
    if (!graced) return [certificateProblem('MissingCertificate', ingress, `${subject} missing`)]
    const until = timestamp(graced.record.purgeAt ?? 0)
    const fate = `its certificate ${graced.reference} stays attached until ${until}, and is then detached and deleted`
    return [
      certificateProblem(
        'MissingCertificate',
        ingress,
        `${subject} missing: ${fate}. Apply the object again to keep it`,
      ),
    ]
  }
  const issuer = history.current ? providerOf(history.current) : provider.name
  if (issuer === provider.name) return []
  return [
    certificateProblem(
      'WrongProvider',
      ingress,
      `${subject} comes from ${issuer}, and this Ingress needs one from ${provider.name}`,
    ),
  ]
}

/** Google counts the certificates that it makes from an Ingress's Secrets towards the same limit. */
const secretsOf = ({ ingress, provider }: Consumer): string[] =>
  provider.name === 'gcp' ? unique(ingress.spec?.tls?.flatMap(({ secretName }) => secretName ?? []) ?? []) : []

/** Our entries in one Ingress's annotation. */
export function attachmentFor(
  consumer: Consumer,
  histories: Map<string, CertificateHistory>,
  records: Records,
): Attachment {
  const { ingress, names, provider } = consumer
  const { annotations } = ingress.metadata
  const place = { type: provider.annotation.type, name: placeOf(ingress.metadata) }
  const candidates = candidatesFor(consumer, histories)
  const present = listIn(ingress, provider.annotation.name)
  const ours = new Set([
    ...(records.get(idOf(place))?.outputs.entries ?? []),
    ...candidates.map(({ reference }) => reference),
  ])
  const foreign = present.filter((reference) => !ours.has(reference))
  const { admitted, waiting } = admit(candidates, present, provider.limit - foreign.length - secretsOf(consumer).length)

  const problems = names.flatMap((named) => problemsWith(named, consumer, histories.get(named), admitted))
  if (waiting.length > 0) {
    const list = waiting.map((candidate) => `${candidate.name} (${candidate.reference})`).join(', ')
    const message = `A load balancer holds at most ${provider.limit} certificates. Waiting for a free place: ${list}`
    problems.push(certificateProblem('LoadBalancerFull', ingress, message))
  }
  if (admitted.length + foreign.length === 0 && annotations?.[LISTEN_PORTS] === HTTPS_ONLY)
    problems.push(
      certificateProblem(
        'NoCertificate',
        ingress,
        `No certificate is attached; ${LISTEN_PORTS} keeps the listener on HTTPS`,
      ),
    )

  const entries = admitted.map(({ reference, siblings }) => ({
    reference,
    isSibling: (other: string) => siblings.includes(other),
  }))
  const resource: Resource<EntriesSpec<Entry>> = {
    ...place,
    owner: refTo(ingress),
    hosts: unique(ingress.spec?.rules?.flatMap(({ host }) => host ?? []) ?? []).slice(0, 100),
    // One that is being made again must not hold up the others.
    needs: admitted.filter(({ record }) => record.state !== 'pending').map(({ record }) => idOf(record)),
    spec: { entries },
    removal: 'delete',
  }
  const attached = admitted.map(({ reference }) => reference)
  return { ...consumer, resource, problems, attached, waiting: waiting.map(({ name }) => name) }
}
