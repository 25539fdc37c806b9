import type { V1HTTPIngressPath } from '@kubernetes/client-node'
import { messageOf, type KubeEvent, type Reader } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../kube/kinds.ts'
import type { Ingress, IngressClass } from '../../kube/objects.ts'
import type { RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import { all } from '../../support/batches.ts'
import { warning } from '../../support/conditions.ts'
import { originOf, type Origin } from './annotations.ts'
import { resolveBackend } from './backends.ts'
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
const UNAVAILABLE = { service: 'http_status:503' }

export async function readIngresses(kube: Reader, settings: Settings): Promise<{ ours: Ingress[]; others: Ingress[] }> {
  const [classes, ingresses] = await all([kube.list<IngressClass>(INGRESS_CLASS), kube.list<Ingress>(INGRESS)])
  const names = classes
    .filter(({ spec }) => spec?.controller === settings.controllerClass)
    .map(({ metadata }) => metadata.name)
  const isOurs = ({ metadata, spec }: Ingress) =>
    metadata.annotations?.['kubernetes.io/ingress.class'] === settings.ingressClass ||
    names.includes(spec?.ingressClassName ?? '')
  return { ours: ingresses.filter(isOurs), others: ingresses.filter((ingress) => !isOurs(ingress)) }
}

export const hostsOf = ({ spec }: Ingress): string[] => spec?.rules?.flatMap(({ host }) => host ?? []) ?? []

async function claimPath(
  kube: Reader,
  from: Source,
  where: { host: string; entry: V1HTTPIngressPath },
  clusterDomain: string,
): Promise<PathClaim[]> {
  const { host, entry } = where
  const { origin, ingress, notices } = from
  const path = entry.path ?? ''
  const complain = (reason: string, problem: string) => notices.push(warning(reason, `${host}${path}: ${problem}`))
  let match: PathMatch
  try {
    match = origin && !['http', 'https'].includes(origin.scheme) ? EVERY_PATH : matchFor(entry)
  } catch (error) {
    complain('RuleSkipped', messageOf(error))
    return []
  }
  if (!entry.backend.service) {
    complain('RuleSkipped', 'only a Service can be a backend')
    return []
  }

  const claim = { host, path, match, from, serves: false }
  // The rule may have been written by us, or by the controller before us, which copied paths as they were.
  const kept = [{ ...claim, rule: { keep: [match.pattern, path] } }]
  if (!origin) return kept
  const backend = await resolveBackend(
    kube,
    ingress.metadata.namespace ?? '',
    entry.backend.service,
    clusterDomain,
  ).catch((error: unknown) => {
    complain('TransformFailed', `its Service cannot be read, so its rule stays as it is: ${messageOf(error)}`)
    from.incomplete = true
  })
  if (!backend) return kept
  const at = match.pattern ? { path: match.pattern } : {}
  if ('problem' in backend) {
    complain('TransformFailed', backend.problem)
    return [{ ...claim, rule: { ...at, ...UNAVAILABLE } }]
  }
  const { scheme, originRequest } = origin
  return [
    {
      ...claim,
      serves: true,
      rule: { ...at, service: `${scheme}://${backend.address}`, ...(originRequest && { originRequest }) },
    },
  ]
}

export async function translate(kube: Reader, ingress: Ingress, { clusterDomain }: Settings): Promise<Source> {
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

  const paths = rules.flatMap(({ host, http }, i) => {
    if (!host) warn('RuleSkipped', `spec.rules[${i}] has no host, and a tunnel publishes named hosts only`)
    else if (!http) warn('RuleSkipped', `${host}: spec.rules[${i}] has no http paths`)
    return host && http ? http.paths.map((entry) => ({ host, entry })) : []
  })
  source.claims = (await all(paths.map((where) => claimPath(kube, source, where, clusterDomain)))).flat()
  return source
}
