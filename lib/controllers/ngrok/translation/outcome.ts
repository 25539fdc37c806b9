// How the generated endpoints of an Ingress or a Service are doing, in terms of that object.
import {
  isTransient,
  linkTo,
  linkUnless,
  objectLink,
  pending,
  refName,
  type KubeObject,
  type Link,
  type Problem,
  type Reader,
  type Records,
  type ResourceRecord,
} from '../../../contract/index.ts'
import { faultOf } from '../../../providers/failures.ts'
import type { Domain } from '../crds.ts'
import { DOMAIN_CREATING } from '../domain-status.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { DOMAIN } from '../kinds.ts'
import type { Options } from './annotations.ts'
import { conditionOf, endpointObjectType, isPublished, nameOf } from './endpoint-object-driver.ts'
import { hostOf } from './generated.ts'
import { sourceProblem } from './problems.ts'
import { endpointId } from './rollout.ts'

/** An endpoint that an object is served by, or is going to be. */
export interface Involved {
  name: string
  live?: Endpoint
}

/** The name that clients, or the CNAME record of a custom domain, must be pointed at. */
export const addressOf = (host: string, domain?: Domain): string =>
  domain?.status?.cnameTarget ?? host.replace(/^\*\./, '')

/** The address for an object's status. One that is `announced` already stays there while its endpoint is rolled out. */
export async function addressFor(kube: Reader, front: Endpoint, announced: { hostname?: string }[] = []) {
  const { name = '', namespace = front.metadata.namespace } = front.status?.domainRef ?? {}
  const domain = await kube.get<Domain>(DOMAIN, namespace, name)
  const hostname = addressOf(hostOf(front), domain)
  const isKnown = !name || !!domain?.status?.id
  return (isKnown && isPublished(front)) || announced.some((it) => it.hostname === hostname) ? hostname : undefined
}

export function failureOf(object: KubeObject, record: ResourceRecord | undefined): Problem[] {
  const fault = faultOf(record)
  if (!record || !fault) return []
  const details = { hosts: record.hosts, transient: isTransient(fault) }
  return [sourceProblem('ProvisioningFailed', object, fault.message, details)]
}

/** Nobody looks at the Events of an endpoint that they did not write, so its trouble is repeated on the object. */
export function troubleWith(object: KubeObject, host: string, live: Endpoint | undefined): Problem[] {
  const ready = live && conditionOf(live, 'Ready')
  if (!live || ready?.status !== 'False' || ['Pending', DOMAIN_CREATING].includes(ready.reason)) return []
  return [sourceProblem('EndpointNotReady', object, `${nameOf(live)}: ${ready.message}`, { hosts: [host] })]
}

/** A version that is refused leaves an earlier one serving, or nothing. One whose policy is gone cannot be changed. */
export function writtenLinks(object: KubeObject, { policy }: Options, refusal: Problem | undefined, isKept: boolean) {
  const state = isKept && refusal?.code !== 'TrafficPolicyNotFound' ? 'refused' : 'failing'
  const blamesPolicy = !!refusal?.code.startsWith('TrafficPolicy')
  const own = linkUnless(objectLink(object), blamesPolicy ? undefined : refusal, state)
  // It may be the fault of an older Ingress on the same host.
  if (refusal?.object && !blamesPolicy) own.object = refName(refusal.object)
  if (!policy) return [own]
  const named = { stage: 'policy', label: 'Traffic policy', name: policy.value } as const
  return [own, linkUnless(named, blamesPolicy ? refusal : undefined, state)]
}

/** Once an endpoint is published, its own key has the links that tell how it is doing. */
export function unpublishedLinks(endpoints: Involved[], records: Records): Link[] {
  return endpoints.flatMap(({ name, live }) => {
    const record = records.get(endpointId(name))
    const link = linkTo(endpointObjectType, name, record)
    if (link.state === 'ready' && live && isPublished(live)) return []
    if (record?.state !== 'active' || record.failure) return link
    return { ...link, state: 'updating', cause: pending(`${link.label} ${link.name} is being published`) }
  })
}
