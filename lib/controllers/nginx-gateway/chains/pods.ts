import {
  idOf,
  linkTo,
  linkUnless,
  objectLink,
  pending,
  placeOf,
  type Link,
  type Records,
  type ResourceRecord,
} from '../../../contract/index.ts'
import { OBJECT, objectType } from '../../../kube/object-driver.ts'
import { untilRolledOut, workloadLink } from '../../../kube/workload-link.ts'
import type { Assessment } from '../assess.ts'
import { addressesIn, awaitedReload, isServed, refusalOf } from '../status/programmed.ts'

/** Pods that are available may still serve an earlier configuration. */
function untilServed(pods: Link, { gateway, children }: Assessment, running: ResourceRecord | undefined): Link {
  if (!children) return pods
  const refusal = refusalOf(gateway, children)
  if (refusal) return linkUnless(pods, refusal, pods.state === 'ready' ? 'refused' : 'failing')
  if (!isServed(gateway, children, running)) return untilRolledOut(pods, running)
  const awaited = pods.state === 'ready' && awaitedReload(children, running)
  return awaited ? linkUnless(pods, pending(awaited), 'updating') : pods
}

/** The Gateway itself, and the objects that all of its hosts depend on. */
export function gatewayLinks(assessment: Assessment, records: Records): Link[] {
  const { gateway, children, rejection, obstacle, terminating } = assessment
  const objects = records.ofType(OBJECT)
  const running = children
    ? objects.find((record) => idOf(record) === children.workloadId)
    : objects.find(({ outputs }) => 'available' in outputs)
  const name = children?.resources.find((resource) => idOf(resource) === children.workloadId)?.name ?? running?.name
  const pods = name ? workloadLink('nginx', name, running) : undefined
  const unwritten = objects.filter((record) => record.failure && record !== running && record.state !== 'purging')
  const addresses = addressesIn(assessment, records).map(({ value }) => value)
  const unassigned = {
    code: terminating ? 'ChildTerminating' : 'AddressNotAssigned',
    message: terminating ?? `The Service of the Gateway ${placeOf(gateway.metadata)} has no address yet`,
    fix: "Look at the Service's Events. Without a load balancer, choose another type of Service in an NginxProxy",
  }
  const awaited = assessment.usesTunnel && !terminating ? pending('The tunnel has no address yet') : unassigned
  const address = { stage: 'workload', label: 'Address', name: addresses.join(', ') } as const
  return [
    linkUnless(objectLink(gateway), rejection ?? obstacle, 'refused'),
    ...unwritten.map((record) => ({ ...linkTo(objectType, record.name, record), type: undefined })),
    ...(pods
      ? [
          untilServed(pods, assessment, running),
          linkUnless(address, addresses.length > 0 && !terminating ? undefined : awaited, 'waiting'),
        ]
      : []),
  ]
}
