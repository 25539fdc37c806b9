import type {
  V1HTTPIngressPath,
  V1IngressBackend,
  V1IngressLoadBalancerIngress,
  V1ServicePort,
} from '@kubernetes/client-node'
import { apiVersionOf, type KubeObject, type Reader } from '../contract/index.ts'
import { INGRESS, INGRESS_CLASS, SERVICE } from '../kube/kinds.ts'
import type { Ingress, IngressClass, Service } from '../kube/objects.ts'
import { all } from '../support/batches.ts'
import { didYouMean } from '../support/spelling.ts'
import type { Match } from './gateway-api/route-schema.ts'
import type { BackendRef, RouteRule, ServiceBackend, Unresolved } from './model.ts'

export const DEFAULT_BACKEND = 'spec.defaultBackend'

export const CLASS_ANNOTATION = 'kubernetes.io/ingress.class'
const DEFAULT_CLASS_ANNOTATION = 'ingressclass.kubernetes.io/is-default-class'

/** An Ingress is ours if its annotation names `ingressClass`, or if its IngressClass names `controllerClass`. */
export interface ClassSelector {
  ingressClass: string
  controllerClass: string
  /** Other names of the same controller. */
  controllerAliases?: string[]
  /** Whether an Ingress that names no class is ours while one of our classes is the cluster's default. */
  takesDefault?: boolean
}

/** The IngressClass that a controller's manifests install. */
export const ingressClassFor = ({ ingressClass, controllerClass }: ClassSelector): object => ({
  apiVersion: apiVersionOf(INGRESS_CLASS),
  kind: INGRESS_CLASS.kind,
  metadata: { name: ingressClass },
  spec: { controller: controllerClass },
})

/** Whether it asks for our class by its configured name. Only the IngressClasses can tell for certain. */
export const namesClass = ({ metadata, spec }: Ingress, { ingressClass }: ClassSelector): boolean =>
  [metadata.annotations?.[CLASS_ANNOTATION], spec?.ingressClassName].includes(ingressClass)

/** `unclassed` are those of the others that would be ours, if our IngressClass existed. */
export async function readIngresses(kube: Reader, selector: ClassSelector) {
  const { ingressClass, controllerClass, controllerAliases = [], takesDefault } = selector
  const [classes, ingresses] = await all([kube.list<IngressClass>(INGRESS_CLASS), kube.list<Ingress>(INGRESS)])
  const own = classes.filter(({ spec }) => [controllerClass, ...controllerAliases].includes(spec?.controller ?? ''))
  const names = own.map(({ metadata }) => metadata.name)
  const isDefault =
    !!takesDefault && own.some(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] === 'true')
  function isOurs({ metadata, spec }: Ingress): boolean {
    const [annotated, named] = [metadata.annotations?.[CLASS_ANNOTATION], spec?.ingressClassName]
    return annotated === ingressClass || (named ? names.includes(named) : isDefault && !annotated)
  }
  const others = ingresses.filter((ingress) => !isOurs(ingress))
  const isDefined = classes.some(({ metadata }) => metadata.name === ingressClass)
  const unclassed = isDefined ? [] : others.filter(({ spec }) => spec?.ingressClassName === ingressClass)
  return { ours: ingresses.filter(isOurs), others, unclassed }
}

export const addressesOfIngress = ({ status }: Ingress): V1IngressLoadBalancerIngress[] =>
  status?.loadBalancer?.ingress ?? []

/** The status patch that gives an Ingress these addresses and no other. */
export const statusWithAddresses = (addresses: V1IngressLoadBalancerIngress[]): object => ({
  loadBalancer: { ingress: addresses.length > 0 ? addresses : null },
})

function backendOf({ service, resource }: V1IngressBackend): BackendRef {
  if (!service) {
    const { apiGroup: group = '', kind = '', name = '' } = resource ?? {}
    // A resource has no port, so it must not pass for a Service.
    return { group, kind: kind === SERVICE.kind ? '' : kind, name, weight: 1 }
  }
  const { name, port } = service
  return { group: '', kind: SERVICE.kind, name, port: port?.number, portName: port?.name, weight: 1 }
}

const matchOf = ({ path = '', pathType }: Pick<V1HTTPIngressPath, 'path' | 'pathType'>): Match => ({
  path: { type: pathType === 'Prefix' ? 'PathPrefix' : pathType, value: path },
})

/** One rule for the default backend and one for each path. An entry without `http` gives one that matches nothing. */
export function ingressRules(source: Ingress): RouteRule[] {
  const { defaultBackend, rules = [] } = source.spec ?? {}
  const rule = (field: string, host?: string, entry?: V1HTTPIngressPath): RouteRule => ({
    source,
    field,
    hosts: host ? [host] : [],
    matches: entry ? [matchOf(entry)] : [],
    filters: [],
    backends: entry ? [backendOf(entry.backend)] : [],
  })
  const named = rules.flatMap(({ host, http }, i) =>
    http
      ? http.paths.map((entry, j) => rule(`spec.rules[${i}].http.paths[${j}]`, host, entry))
      : [rule(`spec.rules[${i}]`, host)],
  )
  if (!defaultBackend) return named
  return [rule(DEFAULT_BACKEND, undefined, { path: '/', pathType: 'Prefix', backend: defaultBackend }), ...named]
}

const isTcp = ({ protocol = 'TCP' }: V1ServicePort): boolean => protocol === 'TCP'

/** An Ingress may give a port number that its Service does not declare, as it must for an ExternalName. */
export async function resolveIngressBackend(
  kube: Reader,
  { metadata }: KubeObject,
  { name, port: number = 0, portName }: BackendRef,
): Promise<ServiceBackend | Unresolved> {
  const service = await kube.get<Service>(SERVICE, metadata.namespace, name)
  if (!service) return { code: 'BackendNotFound', message: `the Service ${name} does not exist` }
  const ports = service.spec?.ports ?? []
  const matching = ports.filter((it) => (portName ? it.name === portName : it.port === number))
  const port = matching.find(isTcp) ?? matching[0]
  if (port || !portName) return { service, port: port ?? { port: number } }
  const names = ports.flatMap((it) => it.name ?? [])
  const hint = names.length > 0 ? `; ${didYouMean(portName, names)}` : ''
  return { code: 'BackendPortNotFound', message: `the Service ${name} has no port named ${portName}${hint}` }
}

/** Why requests to a backend's port may find nothing there, if they may. */
export function portDoubt({ service, port }: ServiceBackend): string | undefined {
  const { type, clusterIP, ports = [] } = service.spec ?? {}
  // These lead past the Service, to whatever listens on the port.
  if (type === 'ExternalName' || (clusterIP === 'None' && ports.length === 0)) return undefined
  const usable = ports.filter(isTcp)
  if (usable.some((it) => it.port === port.port)) return undefined
  const behind = usable.find(({ targetPort }) => targetPort === port.port)
  if (behind && clusterIP === 'None') return undefined
  const choices = (behind ? [behind] : usable).map((it) => it.port)
  const hint = choices.length > 0 ? `; did you mean ${choices.join(' or ')}?` : ''
  return `the Service ${service.metadata.name} has no TCP port ${port.port}${hint}`
}

/** Whether the Service says that the port speaks TLS. */
export function expectsTls({ name, appProtocol, port }: V1ServicePort): boolean {
  if (appProtocol) return ['https', 'kubernetes.io/wss'].includes(appProtocol.toLowerCase())
  return name ? name.split('-').includes('https') : port === 443
}
