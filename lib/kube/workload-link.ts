import {
  linkTo,
  pending,
  type Cause,
  type KubeObject,
  type Link,
  type Outputs,
  type ResourceRecord,
} from '../contract/index.ts'
import { addressFrom, objectType } from './object-driver.ts'
import { podCounts, type Deployment } from './objects.ts'

/** The outputs that `workloadLink` reads. They change with the first pod and the last, and not with the others. */
export function availabilityOf(live: KubeObject): Outputs {
  const stall = (live as Deployment).status?.conditions?.find(
    ({ reason }) => reason === 'ProgressDeadlineExceeded' || reason === 'FailedCreate',
  )
  return { available: podCounts(live).available > 0, stall: stall?.reason }
}

/** The link for the Deployment or DaemonSet that serves a host. One available pod is enough. */
export function workloadLink(label: string, name: string, record: ResourceRecord | undefined): Link {
  const link = linkTo(objectType, name, record, { label })
  const { available, stall } = record?.outputs ?? {}
  if (record?.state !== 'active' || (record.failure && available !== false)) return link
  const { kind, namespace = '', name: own } = addressFrom(name)
  const workload = `The ${kind.kind} ${link.name}`
  const fix = `Find out why with "kubectl -n ${namespace} describe ${kind.kind.toLowerCase()} ${own}" and its pods' logs`
  if (available !== false) return { ...link, state: 'ready', cause: undefined }
  const stalled = typeof stall === 'string' ? ` (${stall})` : ''
  const cause: Cause = { code: 'NoAvailablePod', message: `${workload} has no available pod${stalled}`, fix }
  return { ...link, state: stalled ? 'failing' : 'waiting', cause }
}

/** For a workload whose pods hold the configuration: until they are all replaced, some serve the earlier one. */
export function untilRolledOut(link: Link, record: ResourceRecord | undefined): Link {
  if (link.state !== 'ready') return link
  const stall = record?.outputs.stall
  if (typeof stall !== 'string')
    return { ...link, state: 'updating', cause: pending(`The pods of ${link.name} are being rolled out`) }
  const cause = { code: 'RolloutStalled', message: `The rollout of ${link.name} has stalled (${stall})` }
  return { ...link, state: 'refused', cause }
}
