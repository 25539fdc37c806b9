import type { V1HTTPIngressPath } from '@kubernetes/client-node'
import { messageOf, type KubeEvent, type Reader } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress, IngressClass } from '../../kube/objects.ts'
import type { RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import { all } from '../../support/batches.ts'
import { warning } from '../../support/conditions.ts'
import { originOf, type Origin } from './annotations.ts'
import { readBackends, type Backend, type Backends } from './backends.ts'
import { EVERY_PATH, matchFor, type PathMatch } from './paths.ts'
import type { Settings } from './settings.ts'

/** One path of one Ingress. */
export interface PathClaim {
  host: string
  /** As the user wrote it. */
  path: string
  match: PathMatch
  rule: RouteSpec['rules'][number]
  serves: boolean
  from: Source
}

/** One Ingress of our class, translated. */
export interface Source {
  ingress: Ingress
  /** Absent when its annotations are invalid. */
  origin?: Origin
  claims: PathClaim[]
  notices: KubeEvent[]
  /** A Service could not be read, so the translation must be tried again. */
  incomplete?: boolean
}

/** Without a rule of its own, a path whose backend is missing would fall through to a shorter path's. */
const UNAVAILABLE = 'http_status:503'

const CLASS_ANNOTATION = 'kubernetes.io/ingress.class'

/** Whether it asks for our class by its configured name. Only the IngressClasses can tell for certain. */
export const namesClass = ({ metadata, spec }: Ingress, { ingressClass }: Settings): boolean =>
  [metadata.annotations?.[CLASS_ANNOTATION], spec?.ingressClassName].includes(ingressClass)

export async function readIngresses(kube: Reader, settings: Settings): Promise<{ ours: Ingress[]; others: Ingress[] }> {
  const [classes, ingresses] = await all([kube.list<IngressClass>(INGRESS_CLASS), kube.list<Ingress>(INGRESS)])
  const names = classes
    .filter(({ spec }) => spec?.controller === settings.controllerClass)
    .map(({ metadata }) => metadata.name)
  const isOurs = ({ metadata, spec }: Ingress) =>
    metadata.annotations?.[CLASS_ANNOTATION] === settings.ingressClass || names.includes(spec?.ingressClassName ?? '')
  return { ours: ingresses.filter(isOurs), others: ingresses.filter((ingress) => !isOurs(ingress)) }
}

export const hostsOf = ({ spec }: Ingress): string[] => spec?.rules?.flatMap(({ host }) => host ?? []) ?? []

type Routed = Pick<PathClaim, 'rule' | 'serves'>

/** The rule may have been written by us, or by the controller before us, which copied paths as they were. */
const asItIs = (match: PathMatch, path: string): Routed => ({ serves: false, rule: { keep: [match.pattern, path] } })

function routedTo(backend: Backend, { pattern }: PathMatch, { scheme, originRequest }: Origin): Routed | undefined {
  const path = pattern || undefined
  if ('unreadable' in backend) return undefined
  if ('problem' in backend) return { serves: false, rule: { path, service: UNAVAILABLE } }
  return { serves: true, rule: { path, service: `${scheme}://${backend.address}`, originRequest } }
}

function claimPath(from: Source, host: string, entry: V1HTTPIngressPath, backends: Backends): void {
  const { origin, ingress, notices } = from
  const path = entry.path ?? ''
  const complain = (reason: string, problem: string) => notices.push(warning(reason, `${host}${path}: ${problem}`))
  let match: PathMatch
  try {
    match = origin && !['http', 'https'].includes(origin.scheme) ? EVERY_PATH : matchFor(entry)
    if (!entry.backend.service) throw new Error('only a Service can be a backend')
  } catch (error) {
    complain('RuleSkipped', messageOf(error))
    return
  }

  const backend = origin && backends(ingress, entry.backend.service)
  if (backend && 'problem' in backend) complain('TransformFailed', backend.problem)
  if (backend && 'unreadable' in backend) {
    complain('TransformFailed', `its Service cannot be read, so its rule stays as it is: ${backend.unreadable}`)
    from.incomplete = true
  }
  const { rule, serves } = (backend && routedTo(backend, match, origin)) ?? asItIs(match, path)
  from.claims.push({ host, path, match, from, rule, serves })
}

function sourceOf(ingress: Ingress, backends: Backends): Source {
  const source: Source = { ingress, claims: [], notices: [] }
  const warn = (reason: string, message: string) => source.notices.push(warning(reason, message))
  try {
    source.origin = originOf(ingress.metadata.annotations)
  } catch (error) {
    warn('TransformFailed', `${messageOf(error)}. What was published for this Ingress stays as it is`)
  }
  const { tls, defaultBackend, rules = [] } = ingress.spec ?? {}
  if (tls?.length) warn('TLSIgnored', 'spec.tls is ignored: Cloudflare terminates TLS with its own certificates')
  if (defaultBackend) warn('RuleSkipped', 'spec.defaultBackend is ignored: a tunnel publishes named hosts only')

  for (const [i, { host, http }] of rules.entries()) {
    if (!host) warn('RuleSkipped', `spec.rules[${i}] has no host, and a tunnel publishes named hosts only`)
    else if (!http) warn('RuleSkipped', `${host}: spec.rules[${i}] has no http paths`)
    else for (const entry of http.paths) claimPath(source, host, entry, backends)
  }
  return source
}

export async function translate(kube: Reader, ingresses: Ingress[], { clusterDomain }: Settings): Promise<Source[]> {
  const backends = await readBackends(kube, ingresses, clusterDomain)
  return ingresses.map((ingress) => sourceOf(ingress, backends))
}
