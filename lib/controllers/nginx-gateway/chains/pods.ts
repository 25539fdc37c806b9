import { idOf, linkTo, linkUnless, objectLink, placeOf, type Link, type Records } from '../../../contract/index.ts'
import { OBJECT, objectType } from '../../../kube/object-driver.ts'
import { untilRolledOut, workloadLink } from '../../../kube/workload-link.ts'
import type { Assessment } from '../assess.ts'
import { addressesIn, isServed } from '../status/programmed.ts'

/** The Gateway itself, and the objects that all of its hosts depend on. */
export function gatewayLinks(
  { gateway, children, rejection, obstacle, terminating }: Assessment,
  records: Records,
): Link[] {
  const objects = records.ofType(OBJECT)
  const running = children
    ? objects.find((record) => idOf(record) === children.workloadId)
    : objects.find(({ outputs }) => 'available' in outputs)
  const name = children?.resources.find((resource) => idOf(resource) === children.workloadId)?.name ?? running?.name
  const pods = name ? workloadLink('nginx', name, running) : undefined
  const isCurrent = !children || isServed(gateway, children, running)
  const unwritten = objects.filter((record) => record.failure && record !== running && record.state !== 'purging')
  const addresses = addressesIn(records).map(({ value }) => value)
  const unassigned = {
    code: terminating ? 'ChildTerminating' : 'AddressNotAssigned',
    message: terminating ?? `The Service of the Gateway ${placeOf(gateway.metadata)} has no address yet`,
    fix: "Look at the Service's Events. Without a load balancer, choose another type of Service in an NginxProxy",
  }
  const address = { stage: 'workload', label: 'Address', name: addresses.join(', ') } as const
  return [
    linkUnless(objectLink(gateway), rejection ?? obstacle, 'refused'),
    ...unwritten.map((record) => ({ ...linkTo(objectType, record.name, record), type: undefined })),
    ...(pods
      ? [
          isCurrent ? pods : untilRolledOut(pods, running),
          linkUnless(address, addresses.length > 0 && !terminating ? undefined : unassigned, 'waiting'),
        ]
      : []),
  ]
}
