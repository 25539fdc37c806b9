import type { Measurement, Metric, ResourceRecord } from '../../contract/index.ts'
import { IN_USE } from '../../providers/certificate.ts'
import { faultOf } from '../../providers/failures.ts'
import { SECOND } from '../../support/time.ts'
import type { ManagedCertificate } from './crd.ts'
import { notesOf } from './records.ts'

/** gke-managed-certs' ten powers of 1.3, to the digit since `le` labels are text, and then some for slow cases. */
const BUCKETS = [
  1, 1.3, 1.6900000000000002, 2.1970000000000005, 2.856100000000001, 3.7129300000000014, 4.826809000000002,
  6.274851700000003, 8.157307210000004, 10.604499373000007, 30, 60, 300, 900, 3600,
]

const CREATION_LATENCY: Metric = {
  name: 'mcrt_sslcertificate_creation_latency_seconds',
  help: "Time from a ManagedCertificate's creation to that of its first certificate",
  type: 'histogram',
  buckets: BUCKETS,
}

const BINDING_LATENCY: Metric = {
  name: 'mcrt_sslcertificate_binding_latency_seconds',
  help: "Time from a ManagedCertificate's creation until its first certificate is on an Ingress",
  type: 'histogram',
  buckets: BUCKETS,
}

const BACKEND_ERRORS: Metric = {
  name: 'mcrt_sslcertificate_backend_error_total',
  help: 'Failed attempts to read, create or delete a certificate',
  type: 'counter',
}

const QUOTA_ERRORS: Metric = {
  name: 'mcrt_sslcertificate_quota_error_total',
  help: 'Certificates refused for lack of quota',
  type: 'counter',
}

const STATUS_COUNT: Metric = {
  name: 'mcrt_managedcertificate_status_count',
  help: 'ManagedCertificates, by status',
  type: 'gauge',
}

const STATUSES = ['', 'Active', 'Provisioning', 'ProvisioningFailed', 'ProvisioningFailedPermanently', 'RenewalFailed']

export function statusCounts(objects: ManagedCertificate[]): Measurement[] {
  const counts = new Map([...STATUSES, 'Unknown'].map((status) => [status, 0]))
  for (const { status: { certificateStatus = '' } = {} } of objects) {
    const status = counts.has(certificateStatus) ? certificateStatus : 'Unknown'
    counts.set(status, (counts.get(status) ?? 0) + 1)
  }
  return [...counts].map(([status, value]) => ({ metric: STATUS_COUNT, value, labels: { status } }))
}

/** A quota has a counter of its own, and waiting for a load balancer to let go is routine. */
export function isBackendError(record: ResourceRecord): boolean {
  const fault = faultOf(record)
  return fault !== undefined && fault.kind !== 'quota' && fault.reason !== IN_USE
}

/** What one pass changed about one certificate. */
export function measure(
  object: ManagedCertificate,
  [was, is]: [ResourceRecord | undefined, ResourceRecord],
  now: number,
): Measurement[] {
  const isNew = (flag: 'creationReported' | 'bindingReported') => notesOf(is)[flag] && !notesOf(was)[flag]
  const failedAgain = is.failure !== undefined && is.failure.retryAt !== was?.failure?.retryAt
  const measurements: Measurement[] = []
  // Zeros make the counters exist before the first error, which `increase()` would otherwise miss.
  if (failedAgain || !was) {
    measurements.push({ metric: BACKEND_ERRORS, value: Number(isBackendError(is)) })
    measurements.push({ metric: QUOTA_ERRORS, value: Number(is.failure?.kind === 'quota') })
  }
  if (notesOf(is).excludedFromSlo) return measurements
  const value = Math.max(0, now - Date.parse(object.metadata.creationTimestamp)) / SECOND
  if (isNew('creationReported')) measurements.push({ metric: CREATION_LATENCY, value })
  if (isNew('bindingReported')) measurements.push({ metric: BINDING_LATENCY, value })
  return measurements
}
