import {
  idOf,
  type Kind,
  type KubeEvent,
  type Records,
  type Report,
  type ResourceRecord,
} from '../../contract/index.ts'
import { outputsOf } from '../../providers/certificate.ts'
import { faultOf } from '../../providers/failures.ts'
import { MANUAL, VALIDATION } from '../../providers/validation-driver.ts'
import { groupBy } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { timestamp } from '../../support/time.ts'
import { normal, warning } from '../../support/conditions.ts'
import type { Lineage } from './lineage.ts'
import { isBackendError, measure } from './metrics.ts'
import { isCertificate } from './providers.ts'
import { notesOf, referenceOf } from './records.ts'

const exists = (record: ResourceRecord | undefined): boolean =>
  record?.state === 'active' && outputsOf(record).reference !== undefined

/** That of the certificate that the object asks for, or until that exists, of the one that serves in its place. */
function statusOf({ current, predecessors = [] }: Lineage): object | undefined {
  const shown = [current, ...predecessors].map((generation) => generation?.record).find(exists)
  // Not knowing is no reason to take back what was said.
  const { state, failure } = current?.record ?? {}
  const known = state === 'pending' && failure?.kind !== 'retry' && failure?.kind !== 'throttled'
  if (!shown && !known) return undefined
  const { reference = null, status = null, domainStatus = null, expireTime = null } = outputsOf(shown)
  return { certificateName: reference, certificateStatus: status, domainStatus, expireTime }
}

function failureNotices(record: ResourceRecord, purgeable: ResourceRecord[]): KubeEvent[] {
  const { failure, type } = record
  if (failure && isBackendError(record)) return [warning('BackendError', failure.message)]
  if (failure?.kind !== 'quota') return []
  const count = purgeable.filter((other) => other.type === type).length
  const hint = `${counted(count, 'soft-deleted certificate')} could be purged${count > 0 ? ' with "gatehouse purge"' : ''}`
  return [warning('TooManyCertificates', `${failure.message} (${hint})`)]
}

function validationNotices({ current }: Lineage, records: Records): KubeEvent[] {
  const { validation = [], status } = outputsOf(current?.record)
  return validation.flatMap(({ name, value }) => {
    const record = records.get(idOf({ type: VALIDATION, name }))
    const advice = `Create the DNS record ${name}. CNAME ${value}. and keep it, since renewals need it too`
    const fault = faultOf(record)
    if (fault) return [warning('BackendError', `${fault.message}. ${advice}`)]
    return record?.outputs.host === MANUAL && status === 'Provisioning' ? [warning('ValidationRequired', advice)] : []
  })
}

function successionNotices({ current, predecessors = [], reissueAt }: Lineage): KubeEvent[] {
  const notices = predecessors.map(({ name, record, notes: { retireAt } }) => {
    const until = retireAt ? timestamp(retireAt) : 'its replacement is active'
    return normal('Replacing', `${record ? referenceOf(record) : name} keeps serving until ${until}`)
  })
  if (current?.notes.failedAt === undefined) return notices
  const { reference = '', status = '', problem } = outputsOf(current.record)
  const next = reissueAt
    ? `Another will be requested at ${timestamp(reissueAt)}`
    : `Giving up after ${counted(current.notes.reissued ?? 0, 'reissue')}: fix the cause, then delete the object and apply it again`
  return [
    ...notices,
    warning('CertificateFailed', `${reference} is ${status}${problem ? ` (${problem})` : ''}. ${next}`),
  ]
}

/** An operation ends in a later pass than it began in, so these come from comparing the records, not from steps. */
function eventsOn(was: ResourceRecord | undefined, is: ResourceRecord | undefined): KubeEvent[] {
  if (is && exists(is)) {
    const { requestedAt } = outputsOf(is)
    const made =
      requestedAt !== undefined && !(outputsOf(was).domainStatus && outputsOf(was).requestedAt === requestedAt)
    return made ? [normal('Create', `Create SslCertificate ${referenceOf(is)}`)] : []
  }
  const deleted = !is && was?.origin && outputsOf(was).reference && notesOf(was).provenance !== 'borrowed'
  return deleted ? [normal('Delete', `Delete SslCertificate ${referenceOf(was)}`)] : []
}

/** Status, Events and measurements for each object that still exists. */
export function reporter(lineages: Lineage[], about: { kind: Kind; now: number; purgeable: ResourceRecord[] }) {
  return (records: Records, before: ResourceRecord[]): Report[] => {
    const earlier = groupBy(before.filter(isCertificate), ({ owner }) => owner?.name)
    return lineages.flatMap((lineage): Report[] => {
      const { object, refusal, records: own } = lineage
      if (!object) return []
      const former = new Map(earlier.get(object.metadata.name)?.map((record) => [idOf(record), record]))
      const ids = new Set([...former.keys(), ...own.map(idOf)])
      const notices = [
        ...(refusal ? [refusal] : []),
        ...own.flatMap((record) => failureNotices(record, about.purgeable)),
        ...successionNotices(lineage),
        ...validationNotices(lineage, records),
      ]
      const events = [...ids].flatMap((id) => eventsOn(former.get(id), records.get(id)))
      const measurements = own.flatMap((record) => measure(object, [former.get(idOf(record)), record], about.now))
      return [{ kind: about.kind, object, status: statusOf(lineage), notices, events, measurements }]
    })
  }
}
