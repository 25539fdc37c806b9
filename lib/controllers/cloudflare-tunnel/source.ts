// Claims to the paths of a tunnel's hosts, and those that an Ingress makes by itself.
import { messageOf, type KubeObject, type Problem } from '../../contract/index.ts'
import { SERVICE } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import type { RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import type { Match } from '../../routes/gateway-api/route-schema.ts'
import { DEFAULT_BACKEND, ingressRules } from '../../routes/ingress.ts'
import { pathName, type BackendRef, type RouteRule } from '../../routes/model.ts'
import { hostsIn } from '../../routes/problems.ts'
import { unique } from '../../support/collections.ts'
import { annotationProblems, InvalidAnnotation, originOf, type Origin } from './annotations.ts'
import { EVERY_PATH, looksLikePattern, matchFor, withoutWildcard, type PathMatch } from './paths.ts'
import { tunnelProblem, type TUNNEL_PROBLEMS } from './problems.ts'

type Code = keyof typeof TUNNEL_PROBLEMS

/** Of several claims to one path, the lowest rank wins, and only then the oldest object. */
export const RANKS = { written: 0, wildcard: 1, default: 2 }

/** One path of an Ingress or a route, as a tunnel rule. */
export interface PathClaim {
  host: string
  /** As the user wrote it. */
  path: string
  /** As clusters are compared by. Absent for a route, whose Gateway tells its paths. */
  name?: string
  field: string
  match: PathMatch
  rank: number
  /** Absent for a route, whose backends are its Gateway's business. */
  backend?: BackendRef
  rule: NonNullable<RouteSpec['rules']>[number]
  serves: boolean
  /** Why requests for the path do not reach its backend. */
  backendProblem?: Problem
  from: Source
}

/** One Ingress of our class, or one route on one Gateway, translated. */
export interface Source {
  object: KubeObject
  gateway?: KubeObject
  /** Those that it names, whether or not it gets them. */
  hosts: string[]
  /** Absent when its annotations are invalid. */
  origin?: Origin
  claims: PathClaim[]
  problems: Problem[]
  /** Why a Service could not be read, so that the translation must be tried again. */
  incomplete?: string
}

const hasPaths = (origin: Origin | undefined): boolean => !origin || ['http', 'https'].includes(origin.scheme)

/** How a path that is served differs from what it seems to say. */
function pathDoubt(written: Match['path'], served: Match['path'], origin?: Origin): [Code, string] | undefined {
  if (!hasPaths(origin)) {
    const why = `is ignored: with backend-protocol ${origin?.scheme ?? ''} the whole host goes to one backend`
    return ['', '/'].includes(served.value) ? undefined : ['PathIgnored', why]
  }
  if (looksLikePattern(served))
    return ['PathIsLiteral', 'is no pattern with this pathType, and matches only as written']
  if (served === written) return undefined
  return ['PathWildcard', `is served as ${served.value}, since a Prefix has no wildcards; write that instead`]
}

/** A tunnel can express a named host, a path and one Service. */
function claimPath(from: Source, { field, hosts, matches: [match], backends: [backend] }: RouteRule): void {
  const { origin, problems } = from
  const ingress = from.object as Ingress
  const [host] = hosts
  const report = (code: Code, message: string, at = field) =>
    void problems.push(tunnelProblem(code, ingress, message, { field: at, hosts }))
  if (!host) {
    if (field === DEFAULT_BACKEND)
      return report(
        'DefaultBackendIgnored',
        `${field} is ignored: no rule has a host, and a tunnel publishes named hosts only`,
      )
    const [entry = field] = field.split('.http.')
    if (problems.at(-1)?.field === entry) return
    return report('RuleWithoutHost', `${entry} has no host, and a tunnel publishes named hosts only`, entry)
  }
  if (!match || !backend)
    return ingress.spec?.defaultBackend ? undefined : report('RuleWithoutPaths', `${host}: ${field} has no http paths`)

  const path = match.path.value
  const served = withoutWildcard(match.path)
  let pathMatch: PathMatch
  try {
    pathMatch = hasPaths(origin) ? matchFor(served) : EVERY_PATH
  } catch (error) {
    return report('InvalidPath', `${host}${path}: ${messageOf(error)}`)
  }
  if (backend.kind !== SERVICE.kind)
    return report('UnsupportedBackend', `${host}${path}: only a Service can be a backend`)
  const doubt = pathDoubt(match.path, served, origin)
  if (doubt) report(doubt[0], `${host}${path}: ${field}.path ${doubt[1]}`, `${field}.path`)
  // Until its backend is known it keeps the live rule: ours, or the legacy controller's, which copied paths as they were.
  const rule = { keep: [pathMatch.pattern, path] }
  const rank = field === DEFAULT_BACKEND ? RANKS.default : served === match.path ? RANKS.written : RANKS.wildcard
  from.claims.push({
    host,
    path,
    name: pathName(served),
    field,
    match: pathMatch,
    rank,
    backend,
    rule,
    serves: false,
    from,
  })
}

/** The default backend becomes one rule for each host that the Ingress names. */
function rulesByHost(ingress: Ingress): RouteRule[] {
  const rules = ingressRules(ingress)
  const [fallback, ...named] = rules
  if (fallback?.field !== DEFAULT_BACKEND) return rules
  const hosts = unique(named.flatMap((rule) => rule.hosts))
  return hosts.length > 0 ? [...named, ...hosts.map((host) => ({ ...fallback, hosts: [host] }))] : rules
}

export function parseIngress(ingress: Ingress): Source {
  const source: Source = { object: ingress, hosts: hostsIn(ingress), claims: [], problems: [] }
  try {
    source.origin = originOf(ingress.metadata.annotations)
  } catch (error) {
    if (!(error instanceof InvalidAnnotation)) throw error
    const message = `${error.message}. What was published for this Ingress stays as it is`
    source.problems.push(tunnelProblem('InvalidAnnotation', ingress, message, { field: error.field }))
  }
  source.problems.push(...annotationProblems(ingress, source.origin))
  if (ingress.spec?.tls?.length) {
    const message = 'spec.tls is ignored: Cloudflare terminates TLS with its own certificates'
    source.problems.push(tunnelProblem('TLSIgnored', ingress, message, { field: 'spec.tls' }))
  }
  for (const rule of rulesByHost(ingress)) claimPath(source, rule)
  return source
}
