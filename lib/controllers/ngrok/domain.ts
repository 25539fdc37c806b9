import {
  idOf,
  isTerminating,
  refTo,
  type DesiredState,
  type Place,
  type Problem,
  type Records,
  type Report,
  type Resource,
  type Step,
  type View,
} from '../../contract/index.ts'
import { RESERVATION, type ReservationSpec } from '../../providers/ngrok/reservation-driver.ts'
import { hostName, isInternal } from '../../providers/ngrok/url.ts'
import { domainChain } from './chains.ts'
import { progressEvents, unmet } from './conditions.ts'
import { metadataText, type Domain } from './crds.ts'
import { domainStatus, failedStatus } from './domain-status.ts'
import { DOMAIN } from './kinds.ts'
import { failureProblems, ngrokProblem, type NgrokProblemCode } from './problems.ts'
import type { Settings } from './settings.ts'
import { misspellsReclaimPolicy, unreadInDomain } from './unread.ts'

/** The host that this very object has had reserved, by us or by the operator. */
function reservedHost({ metadata, status }: Domain, records: Records): string | undefined {
  const record = records
    .ofType(RESERVATION)
    .find(({ owner, state, outputs }) => owner?.uid === metadata.uid && state === 'active' && outputs.id)
  return record?.name ?? (status?.id ? hostName(status.domain ?? '') : undefined)
}

export function reservationOf(domain: Domain, host: string): Omit<Resource, 'spec'> {
  // A released name may be lost for good, so a misspelt policy counts as Retain.
  const removal = domain.spec?.reclaimPolicy === 'Retain' || misspellsReclaimPolicy(domain) ? 'retain' : 'soft'
  return { type: RESERVATION, name: host, owner: refTo(domain), hosts: [host], removal, sharing: 'shared' }
}

function specOf({ spec }: Domain): ReservationSpec {
  const targets = spec?.resolvesTo?.length ? spec.resolvesTo : (spec?.resolves_to ?? spec?.resolvesTo)
  return {
    description: spec?.description ?? '',
    metadata: metadataText(spec?.metadata),
    resolves_to: targets ?? [],
    explicit: targets?.length === 0 ? ['resolves_to'] : undefined,
  }
}

function happenings(object: Domain, records: Records, steps: Step[]): Report {
  const own = records.ofType(RESERVATION).filter(({ owner }) => owner?.uid === object.metadata.uid)
  const ownSteps = steps.filter(({ owner }) => owner?.uid === object.metadata.uid)
  return { kind: DOMAIN, object, problems: failureProblems(object, own), events: progressEvents(ownSteps, 'Domain') }
}

/** A reclaim policy that was changed just before the deletion is recorded first, and so is the one that counts. */
function leaving(object: Domain, records: Records): DesiredState {
  const outdated = records
    .ofType(RESERVATION)
    .filter(({ owner, origin, state }) => owner?.uid === object.metadata.uid && origin && state !== 'soft-deleted')
    .filter(({ name, removal, purgeAt }) => !purgeAt && removal !== reservationOf(object, name).removal)
  return {
    resources: outdated.map(({ name }) => ({ ...reservationOf(object, name), spec: null })),
    subjects: [{ kind: DOMAIN, object, managed: false }],
    report: (final, steps) => [happenings(object, final, steps)],
  }
}

/** Returns the host to reserve, or why there is none. `reserved` is the one that the object has already. */
export function reservable(object: Domain, reserved?: string): string | Problem {
  const problem = (code: NgrokProblemCode, why: string) =>
    ngrokProblem(code, object, `spec.domain ${why}`, { field: 'spec.domain' })
  // A slip in spec.domain must not cost the name that is in use.
  const host = reserved ?? hostName(object.spec?.domain ?? '')
  if (!host) return problem('InvalidDomain', 'is not a host name')
  return isInternal(host) ? problem('InternalDomain', 'ends in .internal, which is never reserved') : host
}

function editedSince(object: Domain, host: string): Problem | undefined {
  if (hostName(object.spec?.domain ?? '') === host) return undefined
  const message = `spec.domain cannot change once reserved: set it back to ${host}, or make a new Domain`
  return ngrokProblem('DomainEdited', object, message, { field: 'spec.domain', hosts: [host] })
}

function unreservable(object: Domain, problem: Problem, now: number): DesiredState {
  const reason = problem.code === 'InternalDomain' ? 'DomainCreationFailed' : 'DomainInvalid'
  const status = failedStatus(object, unmet(reason, problem), now)
  return {
    resources: [],
    subjects: [{ kind: DOMAIN, object, managed: false }],
    report: () => [{ kind: DOMAIN, object, status, problems: [problem, ...unreadInDomain(object)] }],
  }
}

/** A Domain gets this label from the first endpoint that uses it, ours or the operator's. */
const isForEndpoints = ({ metadata }: Domain): boolean => !!metadata.labels?.['k8s.ngrok.com/controller-name']

export async function domainState(
  { kube, records, now }: View,
  { namespace, name }: Place,
  settings: Settings,
): Promise<DesiredState> {
  const object = await kube.get<Domain>(DOMAIN, namespace, name)
  if (!object) return { resources: [] }
  if (isTerminating(object)) return leaving(object, records)

  const host = reservable(object, reservedHost(object, records))
  if (typeof host !== 'string') return unreservable(object, host, now)
  const edited = editedSince(object, host)

  const resource = { ...reservationOf(object, host), spec: specOf(object) }
  return {
    resources: [resource],
    subjects: [{ kind: DOMAIN, object, managed: true, derived: !!settings.ingress && isForEndpoints(object) }],
    report(final, steps) {
      const record = final.get(idOf({ type: RESERVATION, name: host }))
      const report = happenings(object, final, steps)
      const problems = [...(report.problems ?? []), ...(edited ? [edited] : []), ...unreadInDomain(object)]
      return [{ ...report, problems, status: domainStatus(object, { record, edited }, now) }]
    },
    hosts: (final) => [domainChain(object, host, final.get(idOf({ type: RESERVATION, name: host })), edited)],
  }
}
