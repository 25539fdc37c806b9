import {
  changeOfMeaning,
  unsupported,
  type Context,
  type Finding,
  type KeyedRecord,
  type Kind,
  type KubeObject,
  type Migration,
  type Problem,
  type Reader,
  type Seed,
} from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS, kindOf, SERVICE } from '../../kube/kinds.ts'
import type { Ingress, IngressClass, Service } from '../../kube/objects.ts'
import type { NgrokApi } from '../../providers/ngrok/api.ts'
import { hostName } from '../../providers/ngrok/url.ts'
import { GATEWAY_CLASS } from '../../routes/gateway-api/kinds.ts'
import { all, inParallel } from '../../support/batches.ts'
import { checkAgentSpec } from './agent-config.ts'
import { loadCertificates } from './certificates.ts'
import type { AgentEndpoint, CloudEndpoint, Domain } from './crds.ts'
import { reservationOf } from './domain.ts'
import { endpointOrigin, type Endpoint } from './endpoint-domain.ts'
import { cloudEndpointAt, type Setup } from './endpoint.ts'
import { ownsItsId } from './inheritance.ts'
import { AGENT, CLOUD, DOMAIN } from './kinds.ts'
import { resolvePolicy } from './policy.ts'
import { ngrokProblem, problemFrom, type NgrokProblemCode } from './problems.ts'
import { keyFor } from './routing.ts'
import type { Settings } from './settings.ts'
import { takeover } from './translation/takeover.ts'
import { unreadInDomain, unreadInEndpoint } from './unread.ts'

const IP_POLICY = kindOf('ingress.k8s.ngrok.com/v1alpha1', 'IPPolicy', 'ippolicies')
const BOUND_ENDPOINT = kindOf('bindings.k8s.ngrok.com/v1alpha1', 'BoundEndpoint', 'boundendpoints')
const OPERATOR = kindOf('ngrok.k8s.ngrok.com/v1alpha1', 'KubernetesOperator', 'kubernetesoperators')

/** Listed only to tell what a migration would leave behind. */
export const SURVEYED: Kind[] = [INGRESS_CLASS, INGRESS, SERVICE, GATEWAY_CLASS, IP_POLICY, BOUND_ENDPOINT, OPERATOR]

const onEach = (objects: KubeObject[], code: NgrokProblemCode, message: string): Problem[] =>
  objects.map((object) => ngrokProblem(code, object, message))

/** What the operator does besides the four kinds. */
async function otherFeatures(kube: Reader, isTranslated: (object: KubeObject) => boolean): Promise<Finding[]> {
  const [classes, ingresses, services, gatewayClasses, ipPolicies, bound, operators] = await all([
    kube.list<IngressClass>(INGRESS_CLASS),
    kube.list<Ingress>(INGRESS),
    kube.list<Service>(SERVICE),
    kube.list<KubeObject & { spec: { controllerName: string } }>(GATEWAY_CLASS),
    kube.list(IP_POLICY),
    kube.list(BOUND_ENDPOINT),
    kube.list<KubeObject & { spec?: { drain?: { policy?: string } } }>(OPERATOR),
  ])
  const theirs = classes
    .filter(({ spec }) => spec?.controller?.includes('ngrok.com/'))
    .map(({ metadata }) => metadata.name)
  const sources = [
    ...ingresses.filter(({ spec }) => theirs.includes(spec?.ingressClassName ?? '')),
    ...services.filter(({ spec }) => spec?.loadBalancerClass === 'ngrok'),
  ]
  const untranslated = 'It is not translated into endpoints: those that the operator made stay, but no longer follow it'
  const deleting = operators.filter(({ spec }) => spec?.drain?.policy === 'Delete')
  const left = [
    ...onEach(
      sources.filter((object) => !isTranslated(object)),
      'NotTranslated',
      `${untranslated}. Set ngrok.ingress, with its class`,
    ),
    ...onEach(
      gatewayClasses.filter(({ spec }) => spec.controllerName.includes('ngrok.com/')),
      'NotTranslated',
      untranslated,
    ),
    ...onEach(ipPolicies, 'NotTranslated', 'IP policies are not reconciled: this one stays at ngrok as it is'),
    ...onEach(
      bound,
      'NotTranslated',
      'Endpoints are not projected into the cluster: this Service stops working with the operator',
    ),
  ]
  const message =
    'Its drain policy is Delete, so uninstalling the operator deletes every endpoint and Domain: set drainPolicy to Retain first'
  return [...left.map(unsupported), ...onEach(deleting, 'DrainPolicyDeletes', message).map(changeOfMeaning)]
}

/** What would keep an endpoint from being published. */
async function obstacles(kube: Reader, object: Endpoint, settings: Settings): Promise<Finding[]> {
  const { spec, metadata } = object
  const origin = endpointOrigin(object)
  const problems = [
    ...unreadInEndpoint(object),
    'code' in origin ? origin : undefined,
    (await resolvePolicy(kube, object)).problem,
  ]
  const agent = spec && 'upstream' in spec ? spec : undefined
  try {
    if (agent) checkAgentSpec(agent)
    if (agent) await loadCertificates(kube, metadata.namespace ?? '', agent, settings.sharedSecretNamespaces)
  } catch (error) {
    problems.push(problemFrom(object, error))
  }
  const message =
    'The operator ignored spec.upstream.proxyProtocolVersion; the upstream will now be sent the PROXY header'
  const changed = onEach(agent?.upstream.proxyProtocolVersion ? [object] : [], 'ProxyProtocolSent', message)
  return [...problems.filter((problem) => !!problem).map(unsupported), ...changed.map(changeOfMeaning)]
}

async function seedsFor(context: Context, api: NgrokApi, domains: Domain[], clouds: CloudEndpoint[]): Promise<Seed[]> {
  const [reserved, endpoints] = await all([api.domains.all(context), api.endpoints.all(context)])
  const reservations = domains.flatMap((object): Seed[] => {
    const { id, domain = '' } = reserved.find((live) => live.id === object.status?.id) ?? {}
    const host = hostName(domain)
    // The operator does not record whether it made a reservation or found it.
    return host
      ? [
          {
            ...reservationOf(object, host),
            key: keyFor(DOMAIN, object.metadata),
            outputs: { id, domain },
            origin: 'adopted',
          },
        ]
      : []
  })
  const published = clouds.flatMap((object): Seed[] => {
    const { id, url } = endpoints.find((live) => live.id === object.status?.id && live.type === 'cloud') ?? {}
    return url
      ? [
          {
            ...cloudEndpointAt(object, url),
            key: keyFor(CLOUD, object.metadata),
            outputs: { id, url },
            origin: 'created',
          },
        ]
      : []
  })
  return [...reservations, ...published]
}

export async function migration(records: KeyedRecord[], context: Context, setup: Setup): Promise<Migration> {
  const { kube } = context
  const { api, settings } = setup
  const generated = await takeover(context, settings.ingress)
  const [domains, clouds, agents, features] = await all([
    kube.list<Domain>(DOMAIN),
    kube.list<CloudEndpoint>(CLOUD),
    kube.list<AgentEndpoint>(AGENT),
    otherFeatures(kube, ({ metadata }) => generated.translated.has(metadata.uid)),
  ])
  const releasable = domains.filter(({ spec, status }) => status?.id && spec?.reclaimPolicy !== 'Retain')
  const findings = [
    ...features,
    ...generated.findings,
    ...(await inParallel([...clouds, ...agents], (object) => obstacles(kube, object, settings))).flat(),
    ...domains.flatMap(unreadInDomain).map(unsupported),
    ...onEach(
      releasable,
      'ReservationAdopted',
      'Its reservation is adopted, so deleting this Domain will no longer release it',
    ).map(changeOfMeaning),
  ]
  const originals = clouds.filter((object) => object.status?.id && ownsItsId(object, clouds, records))
  const seeds = [...(await seedsFor(context, api, domains, originals)), ...generated.seeds]
  return { findings, seeds, patches: [] }
}
