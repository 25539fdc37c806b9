// What a LoadBalancer Service says, and the endpoints that it calls for.
import type { Problem, Reader } from '../../../contract/index.ts'
import type { Service } from '../../../kube/objects.ts'
import { isInternal, parseOrigin } from '../../../providers/ngrok/url.ts'
import { digest } from '../../../support/hash.ts'
import type { Endpoint } from '../endpoint-domain.ts'
import { AGENT, CLOUD, POLICY } from '../kinds.ts'
import { isError } from '../problems.ts'
import { servedFor } from '../provenance.ts'
import type { IngressSettings } from '../settings.ts'
import { annotatedPolicy, annotationOf, optionsOf, type Options } from './annotations.ts'
import { internalEndpoint, isInternalEndpoint, publicSpec, type Generated } from './generated.ts'
import { sourceProblem } from './problems.ts'
import { admitting, forwarding, merged, phasesOf, type Policy } from './traffic-policy.ts'

const RANGES_ANNOTATION = 'service.beta.kubernetes.io/load-balancer-source-ranges'

export interface ServiceSource {
  service: Service
  options: Options
  /** Absent when an address is to be reserved. */
  url?: string
  port: number
  /** The only clients that may connect, if it lists any. */
  ranges: string[]
  restrictions: string[]
  policy?: Policy
  /** Why this version is not published. */
  refusal?: Problem
  problems: Problem[]
}

export const isOfOurClass = ({ spec }: Service, settings: IngressSettings | undefined): boolean =>
  !!settings && spec?.type === 'LoadBalancer' && spec.loadBalancerClass === settings.loadBalancerClass

function urlOf(service: Service, { binding = 'public' }: Options): string | undefined | Problem {
  const { name = 'ngrok.com/url', value = 'tcp://', field } = annotationOf(service, 'url') ?? {}
  const invalid = (why: string) =>
    sourceProblem('InvalidAnnotation', service, `The annotation ${name} ${why}`, { field })
  if (value === 'tcp://')
    return binding === 'public' ? undefined : invalid(`must give a URL for the ${binding} binding`)
  const origin = parseOrigin(value)
  if (typeof origin === 'string') return invalid(origin)
  const { scheme, host, port } = origin
  if (host && binding === 'internal' && !isInternal(host))
    return invalid('must end in .internal for the internal binding')
  if (host && scheme === 'tcp' && port) return `tcp://${host}:${port}`
  if (host && scheme === 'tls' && (port ?? 443) === 443) return `tls://${host}`
  return invalid('must be tcp://, tcp://host:port or tls://host')
}

function portProblems(service: Service): Problem[] {
  const [first, ...others] = service.spec?.ports ?? []
  const field = 'spec.ports'
  if (!first || (first.protocol ?? 'TCP') !== 'TCP')
    return [sourceProblem('UnsupportedPort', service, `The first of ${field} is published, and must be TCP`, { field })]
  const message = `Only port ${first.port} is published, and not ${others.map(({ port }) => port).join(', ')}`
  return others.length > 0 ? [sourceProblem('PortsIgnored', service, message, { field })] : []
}

/** As in Kubernetes, the field wins over the annotation. */
function rangesOf({ spec, metadata }: Service): string[] {
  const listed = spec?.loadBalancerSourceRanges ?? []
  const ranges = listed.length > 0 ? listed : (metadata.annotations?.[RANGES_ANNOTATION]?.split(',') ?? [])
  return ranges.map((range) => range.trim()).filter(Boolean)
}

/** All that the Service shows by itself. */
export function parseService(service: Service): ServiceSource {
  const options = optionsOf(service)
  const url = urlOf(service, options)
  const ranges = rangesOf(service)
  const problems = [...options.problems, ...(typeof url === 'object' ? [url] : []), ...portProblems(service)]
  return {
    ...{ service, options, ranges, problems },
    url: typeof url === 'object' ? undefined : url,
    port: service.spec?.ports?.[0]?.port ?? 0,
    restrictions: [...options.restrictions, ...(ranges.length > 0 ? [`clients ${ranges.join()}`] : [])],
    refusal: problems.find(isError),
  }
}

export async function readService(kube: Reader, service: Service): Promise<ServiceSource> {
  const source = parseService(service)
  const { options, ranges, refusal, problems } = source
  const refused = (problem: Problem) => ({ ...source, refusal: refusal ?? problem, problems: [...problems, problem] })
  const found = await annotatedPolicy(kube, service, options)
  if ('code' in found) return refused(found)
  const policy = phasesOf(found.rules, 'on_tcp_connect')
  if (policy.on_http_request ?? policy.on_http_response) {
    const message = `The ${POLICY.kind} ${options.policy?.value ?? ''} has HTTP rules, which a TCP or TLS endpoint would not run`
    return refused(sourceProblem('TrafficPolicyUnusable', service, message, { field: options.policy?.field }))
  }
  return { ...source, policy: merged([{ on_tcp_connect: ranges.length > 0 ? [admitting(ranges)] : [] }, policy]) }
}

/** The operator lets Kubernetes choose the names, so those that are there count. The Service's own endpoint is last. */
export function endpointsFor(source: ServiceSource, at: { url: string; host: string }, live: Endpoint[]): Generated[] {
  const { service: owner, options, port, restrictions, policy = {} } = source
  const { namespace = '', name, uid } = owner.metadata
  const serves = [servedFor(owner, at.host)]
  const upstream = { url: `tcp://${name}.${namespace}:${port}` }
  const kind = options.verbose ? CLOUD : AGENT
  const suffix = digest([namespace, name], 5)
  const present = live.find((it) => it.kind === kind.kind && !isInternalEndpoint(it))
  const front = { kind, namespace, name: present?.metadata.name ?? `${name}-${suffix}`, owner }
  const provenance = { serves, restrictions }
  if (!options.verbose) return [{ ...front, provenance, spec: publicSpec(at.url, options, policy, upstream) }]

  const agent = live.find(isInternalEndpoint)
  const internal = internalEndpoint(
    { owner, serves, name: agent?.metadata.name ?? `${name}-internal-${suffix}` },
    agent?.spec?.url ?? `tcp://${uid}.${name}.${namespace}.internal:${port}`,
    upstream,
  )
  const forwarded = merged([policy, { on_tcp_connect: [forwarding(internal.spec.url)] }])
  return [internal, { ...front, provenance, spec: publicSpec(at.url, options, forwarded), forwardsTo: [internal] }]
}
