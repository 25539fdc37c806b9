// What a request to each host passes: the endpoint's object and policy, its agent and backend, and the Domain.
import {
  causeFrom,
  idOf,
  isLive,
  linkTo,
  linkUnless,
  objectLink,
  pending,
  type Chain,
  type Link,
  type Problem,
  type Records,
  type Resource,
  type ResourceRecord,
  type ResourceType,
  type Stage,
} from '../../contract/index.ts'
import { DEPLOYMENT } from '../../kube/kinds.ts'
import { addressFrom, OBJECT, objectName, objectType } from '../../kube/object-driver.ts'
import { untilRolledOut, workloadLink } from '../../kube/workload-link.ts'
import { agentEndpointType } from '../../providers/ngrok/agent-endpoint-driver.ts'
import { CLOUD_ENDPOINT, cloudEndpointType } from '../../providers/ngrok/cloud-endpoint-driver.ts'
import { blamesPolicy, NGROK_FIXES } from '../../providers/ngrok/errors.ts'
import { reservationType, type ReservationOutputs } from '../../providers/ngrok/reservation-driver.ts'
import { originOf, portOf } from '../../providers/ngrok/url.ts'
import { backendLink } from '../../routes/backend-probe.ts'
import { unique } from '../../support/collections.ts'
import { isLoopback } from '../../support/loopback.ts'
import { agentWarnings } from './agent-config.ts'
import { onlineIn, type Progress } from './agent-status.ts'
import type { AgentEndpoint, CloudEndpoint, Domain } from './crds.ts'
import { domainObjectType } from './domain-object-driver.ts'
import { awaitedCertificate } from './domain-status.ts'
import type { Endpoint } from './endpoint-domain.ts'
import { obstacleIn, type Inputs } from './endpoint.ts'
import { warningsIn } from './problems.ts'
import { provenanceOf, sourcesOf } from './provenance.ts'
import { unreadInDomain } from './unread.ts'

/** The host that it asks for. Where ngrok is to choose, or the URL is invalid, it is the one that it has been given. */
function hostsOf({ domain }: Inputs, known: ResourceRecord[]): string[] {
  if (domain.origin?.host) return [domain.origin.host]
  return unique(known.flatMap(({ outputs: { url } }) => (typeof url === 'string' && originOf(url)?.host) || []))
}

/** An endpoint goes on serving a policy that was deleted, but nothing can change it, and nobody can see what it is. */
function writtenLinks(object: Endpoint, inputs: Inputs, records: Records, obstacle = obstacleIn(inputs)): Link[] {
  const { source, problem } = inputs.policy
  const policy = { stage: 'policy', label: 'Traffic policy', name: source } as const
  const policyLink = linkUnless(policy, problem, problem?.code === 'TrafficPolicyNotFound' ? 'failing' : 'refused')
  const unmade = inputs.domain.resources.flatMap((resource) => {
    const record = records.get(idOf(resource))
    return record?.failure ? linkTo(domainObjectType, record.name, record) : []
  })
  return [
    linkUnless(objectLink(object), obstacle === problem ? undefined : obstacle, 'refused'),
    ...(source === 'none' && !problem ? [] : [policyLink]),
    ...unmade,
  ]
}

/** When ngrok refuses an endpoint for its policy, or for a name that could not be reserved, that is the cause. */
function blamed(links: Link[], { domain: { finding } }: Inputs): Link[] {
  const refused = links.find(({ cause }) => blamesPolicy(cause?.code))
  return links.map((link) => {
    if (link.stage === 'policy' && link.state === 'ready' && refused?.cause)
      return { ...link, state: refused.state, cause: { ...refused.cause, fix: 'Correct the traffic policy' } }
    const follows = finding.reason === 'DomainCreationFailed' && ['route', 'workload'].includes(link.stage)
    return follows && link.state === 'failing' ? { ...link, state: 'waiting', cause: pending(finding.message) } : link
  })
}

const STAGES_OF_A_SOURCE: Stage[] = ['object', 'policy', 'backend']

/** A generated endpoint, an internal one too, is a part of the chains of what it was generated from. */
function chainsWith(
  object: Endpoint,
  inputs: Inputs,
  hosts: string[],
  links: (host: string) => Link[],
  more: Problem[] = [],
): Chain[] {
  const warnings = warningsIn([...inputs.unread, ...inputs.policy.warnings, ...more])
  const sources = sourcesOf(object)
  if (!sources) return hosts.map((host) => ({ host, object, links: blamed(links(host), inputs), warnings }))
  // The Ingress or Service has links of its own for what the user wrote.
  const isItsOwn = ({ stage, state }: Link) => STAGES_OF_A_SOURCE.includes(stage) && state === 'ready'
  return sources.map((source) => {
    return { ...source, links: blamed(links(source.host), inputs).filter((link) => !isItsOwn(link)), warnings }
  })
}

const isOn = (host: string, { hosts = [] }: ResourceRecord): boolean => hosts.length === 0 || hosts.includes(host)

function endpointLink(type: ResourceType, host: string, record: ResourceRecord | undefined): Link {
  return linkTo(type, record?.name ?? host, record && isOn(host, record) ? record : undefined)
}

export function cloudEndpointChains(object: CloudEndpoint, inputs: Inputs, resource?: Resource) {
  return (records: Records): Chain[] => {
    const known = records.ofType(CLOUD_ENDPOINT).filter(isLive)
    return chainsWith(object, inputs, hostsOf(inputs, known), (host) => {
      const serving = known.find((record) => record.readyAt !== undefined && isOn(host, record))
      const link = endpointLink(cloudEndpointType, host, (resource && records.get(idOf(resource))) ?? serving)
      return [...writtenLinks(object, inputs, records), link]
    })
  }
}

/** `web`, `web.shop` and `web.shop.svc…` name a Service. Any other upstream is outside the cluster. */
function upstreamLinks({ metadata, spec }: AgentEndpoint): Link[] {
  const origin = originOf(spec?.upstream.url ?? '')
  if (!origin || isLoopback(origin.host) || !/^[a-z]/.test(origin.host)) return []
  const [name = '', namespace = metadata.namespace ?? '', suffix] = origin.host.split('.')
  const port = portOf(origin)
  if (!port || (suffix ?? 'svc') !== 'svc') return []
  return [backendLink({ namespace, name, port, guessed: !suffix && namespace !== metadata.namespace })]
}

function agentLinks({ workload, available, trouble }: Progress, records: Records): Link[] {
  const objects = records.ofType(OBJECT).filter(isLive)
  const name = workload
    ? objectName({ kind: DEPLOYMENT, ...workload })
    : objects.find((record) => addressFrom(record.name).kind.kind === DEPLOYMENT.kind)?.name
  if (!name) return []
  const record = objects.find((it) => it.name === name)
  const pods = workloadLink('ngrok agent', name, record)
  const unwritten = objects.filter((it) => it.failure && it !== record).map((it) => linkTo(objectType, it.name, it))
  if (!workload || available) return [...unwritten, pods]
  if (!trouble) return [...unwritten, untilRolledOut(pods, record)]
  const code = trouble.code ?? 'AgentFailed'
  const cause = { code, message: `The agent does not start: ${trouble.message}`, fix: NGROK_FIXES[code] }
  return [...unwritten, { ...pods, state: pods.state === 'ready' ? 'refused' : 'failing', cause }]
}

const OFFLINE = {
  code: 'EndpointOffline',
  message: 'ngrok does not list the endpoint as online',
  fix: "Look at the agent's log, and check that it can reach ngrok",
}

export function agentEndpointChains(object: AgentEndpoint, inputs: Inputs, progress: Progress) {
  return (records: Records): Chain[] => {
    const online = onlineIn(records)
    function links(host: string): Link[] {
      const link = endpointLink(agentEndpointType, host, online)
      const isOffline = progress.available && link.state === 'waiting' && !online?.failure
      return [
        ...writtenLinks(object, inputs, records, progress.problem),
        ...upstreamLinks(object),
        ...agentLinks(progress, records),
        isOffline ? { ...link, cause: OFFLINE } : link,
      ]
    }
    const hosts = hostsOf(inputs, online ? [online] : [])
    const chains = chainsWith(object, inputs, hosts, links, progress.workload && agentWarnings(object))
    // An earlier version of the host serves while a new internal agent starts, and only its Ingress knows that.
    const isStarting = provenanceOf(object)?.internal && !online?.outputs.entry
    return isStarting ? chains.filter((chain) => chain.links.some(({ state }) => state === 'failing')) : chains
  }
}

function certificateLinks(host: string, outputs: ReservationOutputs): Link[] {
  if (!outputs.certificateManagementPolicy) return []
  const fix = `Create the CNAME from ${host} to ${outputs.cnameTarget ?? "the target in the Domain's status"}`
  const awaited = { code: 'CertificatePending', message: awaitedCertificate(outputs).message, fix }
  const link = { stage: 'certificate', label: 'Certificate', name: host } as const
  return [linkUnless(link, outputs.certificate ? undefined : awaited, 'waiting')]
}

export function domainChain(
  object: Domain,
  host: string,
  record?: ResourceRecord<ReservationOutputs>,
  edited?: Problem,
): Chain {
  const reservation = linkTo(reservationType, host, record)
  // Its record is not ready until it has its certificate, which is a link of its own.
  const isReserved = record?.state === 'active' && !!record.outputs.id && (record.failure?.unchecked ?? !record.failure)
  const unrouted = {
    code: 'NoEndpoint',
    message: `${host} is reserved, but no endpoint serves it`,
    fix: 'Apply an AgentEndpoint or a CloudEndpoint with this host, or delete the Domain',
  }
  return {
    ...{ host, object },
    links: [
      linkUnless(objectLink(object), edited && causeFrom(edited), 'refused'),
      isReserved ? { ...reservation, state: 'ready', cause: undefined } : reservation,
      ...certificateLinks(host, record?.outputs ?? {}),
    ],
    warnings: warningsIn(unreadInDomain(object)),
    unrouted: isReserved && !host.startsWith('*') ? unrouted : undefined,
  }
}
