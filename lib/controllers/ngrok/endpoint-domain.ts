import {
  idOf,
  isTerminating,
  placeOf,
  refTo,
  type Place,
  type Problem,
  type Reader,
  type Resource,
  type View,
} from '../../contract/index.ts'
import { faultOf } from '../../providers/failures.ts'
import { hostName, isInternal, parseOrigin, type Origin } from '../../providers/ngrok/url.ts'
import { all } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { bad, good, unmet, type ConditionValue } from './conditions.ts'
import type { AgentEndpoint, CloudEndpoint, Domain } from './crds.ts'
import { DOMAIN_OBJECT, type DomainObjectSpec } from './domain-object-driver.ts'
import { DOMAIN_CREATING } from './domain-status.ts'
import { DOMAIN } from './kinds.ts'
import { ngrokProblem } from './problems.ts'
import type { Settings } from './settings.ts'

export type Endpoint = AgentEndpoint | CloudEndpoint

export interface EndpointDomain {
  finding: ConditionValue
  /** `spec.url`, unless it is invalid. */
  origin?: Origin
  problem?: Problem
  resources: Resource[]
  /** For status. Absent when what it says should stay. */
  ref?: Place | null
  /** ngrok has not been asked for the name yet, and would only refuse an endpoint on it. */
  unasked?: boolean
  /** The Domain has yet to be made, or to go and be made again. */
  due?: 'absent' | 'terminating'
}

function parseEndpointUrl(url: string | undefined): Origin | string {
  if (url === undefined) return 'is missing'
  const origin = parseOrigin(url)
  if (typeof origin === 'string') return origin
  const { scheme, host, port } = origin
  if (!host && port) return 'has a port but no host'
  if (scheme === 'tcp' && host && !port) return 'is a tcp:// URL, which needs a port'
  if (scheme === 'tls' && (port ?? 443) !== 443) return 'is a tls:// URL, which can only have the port 443'
  return origin
}

export function endpointOrigin(endpoint: Endpoint): Origin | Problem {
  const origin = parseEndpointUrl(endpoint.spec?.url)
  if (typeof origin !== 'string') return origin
  return ngrokProblem('InvalidEndpoint', endpoint, `spec.url ${origin}`, { field: 'spec.url' })
}

/** Why the URL needs no reservation, if so. */
function exemption({ scheme, host }: Origin, bindings: string[] = []): string | undefined {
  const [binding = 'public'] = bindings
  if (binding !== 'public') return `An endpoint with the ${binding} binding`
  if (scheme === 'tcp') return 'A TCP endpoint'
  if (isInternal(host)) return 'An internal endpoint'
  return !host || host === 'localhost' ? 'An address that ngrok assigns' : undefined
}

/** The operator's name for the host's Domain, unless another host has it: a-b.com and a.b.com would share one. */
async function locate(kube: Reader, namespace: string, host: string): Promise<{ name: string; live?: Domain }> {
  const plain = host.replace('*', 'wildcard').replaceAll('.', '-')
  const hashed = `${plain.replace(/[^a-z0-9-]|^[^a-z0-9]+/g, '').slice(0, 200)}-${digest(host, 8)}`.replace(/^-+/, '')
  const names = /^[a-z0-9]([-a-z0-9]{0,251}[a-z0-9])?$/.test(plain) ? [plain, hashed] : [hashed]
  const places = await all(names.map(async (name) => ({ name, live: await kube.get<Domain>(DOMAIN, namespace, name) })))
  const isFor = (live?: Domain) =>
    [live?.status?.domain, live?.spec?.domain].some((name) => name && hostName(name) === host)
  return places.find(({ live }) => isFor(live)) ?? places.find(({ live }) => !live) ?? { name: hashed }
}

function readiness(name: string, live: Domain | undefined): ConditionValue {
  const ready = live?.status?.conditions?.find(({ type }) => type === 'Ready')
  if (live && isTerminating(live))
    return bad('DomainNotReady', `The Domain ${name} is being deleted, and will be made again`)
  if (!ready) return bad(DOMAIN_CREATING, `Waiting for the Domain ${name}`)
  if (ready.status === 'True' && live?.status?.id) return good(ready.reason, `The Domain ${name} is ready`)
  return bad(ready.reason, `The Domain ${name} is not ready: ${ready.message}`)
}

export function labelsFor({ managerName }: Settings, namespace: string): Record<string, string> {
  const under = (prefix: string) => ({
    [`${prefix}/controller-name`]: managerName,
    [`${prefix}/controller-namespace`]: namespace,
  })
  return { ...under('k8s.ngrok.com'), ...under('ngrok.com') }
}

/** Finds the Domain for an endpoint's URL, and asks for one if there is none. */
export async function endpointDomain(
  { kube, records }: View,
  endpoint: Endpoint,
  settings: Settings,
  ourNamespace: string,
): Promise<EndpointDomain> {
  const origin = endpointOrigin(endpoint)
  if ('code' in origin) return { finding: unmet('NgrokAPIError', origin), problem: origin, resources: [] }
  const exempt = exemption(origin, endpoint.spec?.bindings)
  if (exempt) return { finding: good('DomainReady', `${exempt} needs no Domain`), origin, resources: [], ref: null }

  const { host } = origin
  const { namespace = '' } = endpoint.metadata
  const { name, live } = await locate(kube, namespace, host)
  const resource: Resource<DomainObjectSpec> = {
    type: DOMAIN_OBJECT,
    name: placeOf({ namespace, name }),
    owner: refTo(endpoint),
    hosts: [host],
    spec: { host, reclaimPolicy: settings.defaultDomainReclaimPolicy, labels: labelsFor(settings, ourNamespace) },
    // The claims on it count its users, and remember whether we made it.
    ...(settings.deleteUnusedDomains ? { removal: 'delete', sharing: 'shared' } : { removal: 'retain' }),
  }
  const fault = faultOf(records.get(idOf(resource)))
  const finding =
    fault && !live ? bad('NgrokAPIError', `The Domain ${name} cannot be made: ${fault.message}`) : readiness(name, live)
  return {
    finding,
    origin,
    resources: [resource],
    ref: { name, namespace },
    unasked: finding.reason === DOMAIN_CREATING,
    due: !live ? 'absent' : isTerminating(live) ? 'terminating' : undefined,
  }
}
