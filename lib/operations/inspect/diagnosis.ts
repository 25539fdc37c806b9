import type { KubeEvent } from '../../contract/index.ts'
import type { Host } from '../../hosts/host.ts'
import { unique } from '../../support/collections.ts'
import { isPlainObject } from '../../support/hash.ts'
import { sentence } from '../../support/text.ts'
import { timestamp } from '../../support/time.ts'
import type { RecordView } from './records.ts'
import type { WorkView } from './work.ts'

export interface Evidence {
  cluster: string
  stopped?: string
  /** Why the object could not be read. */
  unreadable?: string
  object?: { exists: boolean; deletedAt?: string; finalizers?: string[]; status?: unknown }
  hosts: Host[]
  notices: KubeEvent[]
  records: RecordView[]
  work: WorkView[]
}

/** Conditions of these types say that all is well when they are true. */
const POSITIVE = ['Ready', 'Accepted', 'Programmed', 'ResolvedRefs']

/** Wherever they are in the status: a route has them by parent, and a Gateway by listener too. */
function unmetConditions(status: unknown): string[] {
  if (Array.isArray(status)) return status.flatMap(unmetConditions)
  if (!isPlainObject(status)) return []
  const { type, status: value, reason, message } = status
  if (typeof type !== 'string' || !POSITIVE.includes(type)) return Object.values(status).flatMap(unmetConditions)
  return value === 'False'
    ? [[`${type} is False`, reason, message].filter((part) => typeof part === 'string').join(': ')]
    : []
}

function troubleWith({ type, name, state, ready, failure, standbyFor, purgeAt = 0 }: RecordView): string[] {
  const what = `${type} ${name}`
  if (failure) return [`${what} fails (${failure.reason}): ${failure.message}`]
  if (state === 'soft-deleted') return [`${what} is soft-deleted, and can be revived until ${timestamp(purgeAt)}`]
  if (state === 'purging') return [`${what} is ${standbyFor ? `going to the cluster ${standbyFor}` : 'being deleted'}`]
  return ready ? [] : [`${what} is not ready yet`]
}

function troubleWithHost({ host, health, cause, outdated }: Host): string[] {
  const why = cause ?? outdated
  if (!why) return []
  const standing = cause ? `is ${health}` : 'is served by an earlier version'
  const message = health === 'failing' || !cause ? `${sentence(why.message)} Fix: ${why.fix}` : why.message
  return [`${host} ${standing} (${[why.object, why.code].filter(Boolean).join(', ')}): ${message}`]
}

function troubleWithWork({ cluster, key, observing, held, error, failures, pending }: WorkView): string[] {
  return [
    observing && `${key} changes nothing: ${observing}`,
    held && `${key} holds removals until "gatehouse approve ${cluster}"`,
    // Without `failures`, the error is that of one of the key's records, which may be another object's.
    failures && `The last pass of ${key} failed: ${error ?? ''}`,
    pending && `A pass of ${key} is due`,
  ].filter((line) => typeof line === 'string')
}

/** What stands in the way, from the widest cause to the narrowest. */
export function diagnose(evidence: Evidence): { healthy: boolean; diagnosis: string[] } {
  const { cluster, stopped, unreadable, object, hosts, notices, records, work } = evidence
  const finalizers = object?.finalizers?.join(', ')
  // One mistake shows as a host's cause, an Event, a condition and a failed record. Once is enough.
  const told = hosts.flatMap(({ cause, outdated }) => (cause ?? outdated)?.message ?? [])
  const isNews = (line: string) => !told.some((message) => line.endsWith(message))
  const details = [
    ...notices.filter(({ type }) => type === 'Warning').map(({ reason, message }) => `${reason}: ${message}`),
    ...unmetConditions(object?.status),
    ...records.flatMap(troubleWith),
  ]
  const troubles = [
    ...(stopped ? [`${cluster} is ${stopped}: nothing is reconciled until "gatehouse resume ${cluster}"`] : []),
    ...(unreadable ? [`It cannot be read: ${unreadable}`] : []),
    ...(object?.exists === false ? ['It does not exist in the cluster'] : []),
    ...(object?.deletedAt ? [`It is being deleted${finalizers ? `, and waits for ${finalizers}` : ''}`] : []),
    ...hosts.flatMap(troubleWithHost),
    ...work.flatMap(troubleWithWork),
    ...details.filter(isNews),
  ]
  if (troubles.length > 0) return { healthy: false, diagnosis: unique(troubles) }
  const unverified = hosts.find((host) => host.unverified)?.unverified
  const well = `Everything on record for it is in place and ready${unverified ? `, as far as is known: ${unverified}` : ''}`
  if (records.length + hosts.length > 0) return { healthy: true, diagnosis: [well] }
  const unclaimed = 'Nothing is on record for it. If something should be, check its class and run "gatehouse plan"'
  return { healthy: false, diagnosis: [unclaimed] }
}
