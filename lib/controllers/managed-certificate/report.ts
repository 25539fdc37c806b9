import {
  idOf,
  type Kind,
  type KubeEvent,
  type KubeObject,
  type Problem,
  type Records,
  type Report,
  type ResourceRecord,
} from '../../contract/index.ts'
import { outputsOf } from '../../providers/certificate.ts'
import { faultOf } from '../../providers/failures.ts'
import { MANUAL, VALIDATION } from '../../providers/validation-driver.ts'
import { groupBy } from '../../support/collections.ts'
import { normal } from '../../support/conditions.ts'
import { counted } from '../../support/text.ts'
import { timestamp } from '../../support/time.ts'
import type { CertificateHistory } from './history.ts'
import { isBackendError, measure } from './metrics.ts'
import { ignoredOnCertificate } from './misspelt.ts'
import { certificateProblem, failureProblem } from './problems.ts'
import { isCertificate } from './providers.ts'
import { notesOf, referenceOf } from './records.ts'

const exists = (record: ResourceRecord | undefined): boolean =>
  record?.state === 'active' && outputsOf(record).reference !== undefined

/** That of the certificate that the object asks for, or until that exists, of the one that serves in its place. */
function statusOf({ current, predecessors = [] }: CertificateHistory): object | undefined {
  const shown = [current, ...predecessors].map((generation) => generation?.record).find(exists)
  // Not knowing is no reason to take back what was said.
  const { state, failure } = current?.record ?? {}
  const known = state === 'pending' && failure?.kind !== 'retry' && failure?.kind !== 'throttled'
  if (!shown && !known) return undefined
  const { reference = null, status = null, domainStatus = null, expireTime = null } = outputsOf(shown)
  return { certificateName: reference, certificateStatus: status, domainStatus, expireTime }
}

function failureProblems(object: KubeObject, record: ResourceRecord, purgeable: ResourceRecord[]): Problem[] {
  const { failure, type } = record
  if (failure && isBackendError(record)) return [failureProblem('BackendError', object, failure)]
  if (failure?.kind !== 'quota') return []
  const count = purgeable.filter((other) => other.type === type).length
  const hint = `${counted(count, 'soft-deleted certificate')} could be purged${count > 0 ? ' with "gatehouse purge"' : ''}`
  return [certificateProblem('CertificateQuota', object, `${failure.message} (${hint})`)]
}

export function validationProblems({ object, current }: CertificateHistory, records: Records): Problem[] {
  const { validation = [], status } = outputsOf(current?.record)
  return validation.flatMap(({ name, value }) => {
    const record = records.get(idOf({ type: VALIDATION, name }))
    const advice = `Create the DNS record ${name}. CNAME ${value}. and keep it, since renewals need it too`
    const fault = faultOf(record)
    if (fault) return [failureProblem('ValidationRecordFailed', object, fault, `${fault.message}. ${advice}`)]
    const lost = record?.outputs.lostZone
    if (lost)
      return [
        certificateProblem('ValidationRequired', object, `The zone ${lost} is gone, or may not be listed. ${advice}`),
      ]
    return record?.outputs.host === MANUAL && status === 'Provisioning'
      ? [certificateProblem('ValidationRequired', object, advice)]
      : []
  })
}

export function successionProblems({ object, current, predecessors = [], reissueAt }: CertificateHistory): Problem[] {
  const problems = predecessors.map(({ name, record, notes: { retireAt } }) => {
    const until = retireAt ? timestamp(retireAt) : 'its replacement is active'
    return certificateProblem(
      'Replacing',
      object,
      `${record ? referenceOf(record) : name} keeps serving until ${until}`,
    )
  })
  if (current?.notes.failedAt === undefined) return problems
  const { reference = '', status = '', problem } = outputsOf(current.record)
  const next = reissueAt
    ? `Another will be requested at ${timestamp(reissueAt)}`
    : `Giving up after ${counted(current.notes.reissued ?? 0, 'reissue')}: fix the cause, then delete the object and apply it again`
  return [
    ...problems,
    certificateProblem(
      'CertificateFailed',
      object,
      `${reference} is ${status}${problem ? ` (${problem})` : ''}. ${next}`,
    ),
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
export function reporter(
  histories: CertificateHistory[],
  about: { kind: Kind; now: number; purgeable: ResourceRecord[] },
) {
  return (records: Records, before: ResourceRecord[]): Report[] => {
    const earlier = groupBy(before.filter(isCertificate), ({ owner }) => owner?.name)
    return histories.flatMap((history): Report[] => {
      const { object, refusal, records: own } = history
      if (!object) return []
      const former = new Map(earlier.get(object.metadata.name)?.map((record) => [idOf(record), record]))
      const ids = new Set([...former.keys(), ...own.map(idOf)])
      const problems = [
        ...(refusal ? [refusal] : []),
        ...ignoredOnCertificate(object),
        ...own.flatMap((record) => failureProblems(object, records.get(idOf(record)) ?? record, about.purgeable)),
        ...successionProblems(history),
        ...validationProblems(history, records),
      ]
      const events = [...ids].flatMap((id) => eventsOn(former.get(id), records.get(id)))
      const measurements = own.flatMap((record) => measure(object, [former.get(idOf(record)), record], about.now))
      return [{ kind: about.kind, object, status: statusOf(history), problems, events, measurements }]
    })
  }
}
