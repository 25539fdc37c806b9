import {
  idOf,
  isTerminating,
  refTo,
  type Desired,
  type Records,
  type Report,
  type Resource,
  type Step,
  type View,
} from '../../contract/index.ts'
import { RESERVATION, type ReservationOutputs, type ReservationSpec } from '../../providers/ngrok/reservation-driver.ts'
import { hostName, isInternal } from '../../providers/ngrok/url.ts'
import { warning } from '../../support/conditions.ts'
import { metadataText, type Domain } from './crds.ts'
import { domainStatus, failedStatus } from './domain-status.ts'
import { DOMAIN } from './kinds.ts'
import type { Place } from './routing.ts'
import { failureNotices, progressEvents } from './verdicts.ts'

/** The host that this very object has had reserved, by us or by the operator. */
function reservedHost({ metadata, status }: Domain, records: Records): string | undefined {
  const record = records
    .ofType(RESERVATION)
    .find(({ owner, state, outputs }) => owner?.uid === metadata.uid && state === 'active' && outputs.id)
  return record?.name ?? (status?.id ? hostName(status.domain ?? '') : undefined)
}

export function reservationOf(domain: Domain, host: string): Omit<Resource, 'spec'> {
  const removal = domain.spec?.reclaimPolicy === 'Retain' ? 'retain' : 'soft'
  return { type: RESERVATION, name: host, owner: refTo(domain), hosts: [host], removal, sharing: 'shared' }
}

const specOf = ({ spec }: Domain): ReservationSpec => ({
  description: spec?.description ?? '',
  metadata: metadataText(spec?.metadata),
  resolves_to: (spec?.resolvesTo?.length ? spec.resolvesTo : spec?.resolves_to) ?? [],
})

function happenings(object: Domain, records: Records, steps: Step[]): Report {
  const own = records.ofType(RESERVATION).filter(({ owner }) => owner?.uid === object.metadata.uid)
  const ownSteps = steps.filter(({ owner }) => owner?.uid === object.metadata.uid)
  return { kind: DOMAIN, object, notices: failureNotices(own), events: progressEvents(ownSteps, 'Domain') }
}

/** A reclaim policy that was changed just before the deletion is recorded first, and so is the one that counts. */
function leaving(object: Domain, records: Records): Desired {
  const outdated = records
    .ofType(RESERVATION)
    .filter(({ owner, origin, state }) => owner?.uid === object.metadata.uid && origin && state !== 'soft-deleted')
    .filter(({ name, removal, purgeAt }) => !purgeAt && removal !== reservationOf(object, name).removal)
  return {
    resources: outdated.map(({ name }) => ({ ...reservationOf(object, name), spec: null })),
    subjects: [{ kind: DOMAIN, object, wanted: false }],
    report: (final, steps) => [happenings(object, final, steps)],
  }
}

function unreservable(object: Domain, reason: string, message: string, now: number): Desired {
  const status = failedStatus(object, reason, message, now)
  return {
    resources: [],
    subjects: [{ kind: DOMAIN, object, wanted: false }],
    report: () => [{ kind: DOMAIN, object, status, notices: [warning('ConfigError', message)] }],
  }
}

export async function desireDomain({ kube, records, now }: View, { namespace, name }: Place): Promise<Desired> {
  const object = await kube.get<Domain>(DOMAIN, namespace, name)
  if (!object) return { resources: [] }
  if (isTerminating(object)) return leaving(object, records)

  const asked = hostName(object.spec?.domain ?? '')
  // A slip in spec.domain must not cost the name that is in use.
  const host = reservedHost(object, records) ?? asked
  if (!host) return unreservable(object, 'DomainInvalid', 'spec.domain is not a host name', now)
  if (isInternal(host))
    return unreservable(object, 'DomainCreationFailed', 'spec.domain ends in .internal, which is never reserved', now)
  const edited =
    asked === host ? undefined : `spec.domain cannot change once reserved: set it back to ${host}, or make a new Domain`

  const resource = { ...reservationOf(object, host), spec: specOf(object) }
  return {
    resources: [resource],
    subjects: [{ kind: DOMAIN, object, wanted: true }],
    report(final, steps) {
      const record = final.get(idOf(resource))
      const outputs: ReservationOutputs = record?.outputs ?? {}
      const report = happenings(object, final, steps)
      const notices = [...(report.notices ?? []), ...(edited ? [warning('ConfigError', edited)] : [])]
      return [{ ...report, notices, status: domainStatus(object, { outputs, failure: record?.failure, edited }, now) }]
    },
  }
}
