import { asFailure, Failure, messageOf, type Problem, type Reader } from '../../contract/index.ts'
import { SERVICE } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import type { RouteSpec } from '../../providers/cloudflare/route-driver.ts'
import { dnsAddress } from '../../routes/endpoints.ts'
import { ingressRules, resolveIngressBackend } from '../../routes/ingress.ts'
import type { BackendRef, RouteRule, Unresolved } from '../../routes/model.ts'
import { routeProblem } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { InvalidAnnotation, originOf, type Origin } from './annotations.ts'
import { EVERY_PATH, matchFor, type PathMatch } from './paths.ts'
import { tunnelProblem } from './problems.ts'
import type { Settings } from './settings.ts'

/** One path of one Ingress, as a tunnel rule. */
export interface PathClaim {
  host: string
  /** As the user wrote it. */
  path: string
  field: string
  match: PathMatch
  backend: BackendRef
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
  problems: Problem[]
  /** A Service could not be read, so the translation must be tried again. */
  incomplete?: boolean
}

/** Without a rule of its own, a path whose backend is missing would fall through to a shorter path's. */
const UNAVAILABLE = 'http_status:503'

/** A tunnel can express a named host, a path and one Service. */
function claimPath(from: Source, { field, hosts, matches: [match], backends: [backend] }: RouteRule): void {
  const { origin, ingress, problems } = from
  const [host] = hosts
  const skip = (code: Parameters<typeof tunnelProblem>[0], message: string, at = field) =>
    void problems.push(tunnelProblem(code, ingress, message, { field: at, hosts }))
  if (field === 'spec.defaultBackend')
    return skip('DefaultBackendIgnored', `${field} is ignored: a tunnel publishes named hosts only`)
  if (!host) {
    const [entry = field] = field.split('.http.')
    if (problems.at(-1)?.field === entry) return
    return skip('RuleWithoutHost', `${entry} has no host, and a tunnel publishes named hosts only`, entry)
  }
  if (!match || !backend) return skip('RuleWithoutPaths', `${host}: ${field} has no http paths`)

  const path = match.path.value
  let pathMatch: PathMatch
  try {
    pathMatch = origin && !['http', 'https'].includes(origin.scheme) ? EVERY_PATH : matchFor(match.path)
  } catch (error) {
    return skip('InvalidPath', `${host}${path}: ${messageOf(error)}`)
  }
  if (backend.kind !== SERVICE.kind)
    return skip('UnsupportedBackend', `${host}${path}: only a Service can be a backend`)
  // Until its backend is known it keeps the live rule: ours, or the legacy controller's, which copied paths as they were.
  const rule = { keep: [pathMatch.pattern, path] }
  from.claims.push({ host, path, field, match: pathMatch, backend, rule, serves: false, from })
}

/** All that the Ingress says by itself. */
export function parseIngress(ingress: Ingress): Source {
  const source: Source = { ingress, claims: [], problems: [] }
  try {
    source.origin = originOf(ingress.metadata.annotations)
  } catch (error) {
    if (!(error instanceof InvalidAnnotation)) throw error
    const message = `${error.message}. What was published for this Ingress stays as it is`
    source.problems.push(tunnelProblem('InvalidAnnotation', ingress, message, { field: error.field }))
  }
  if (ingress.spec?.tls?.length) {
    const message = 'spec.tls is ignored: Cloudflare terminates TLS with its own certificates'
    source.problems.push(tunnelProblem('TLSIgnored', ingress, message, { field: 'spec.tls' }))
  }
  for (const rule of ingressRules(ingress)) claimPath(source, rule)
  return source
}

/** Where a backend listens, why it definitely does not, or why that is not known. */
type Address = string | Unresolved | Failure

function route(claim: PathClaim, address: Address, { scheme, originRequest }: Origin): void {
  const { host, from, field } = claim
  const path = claim.match.pattern || undefined
  if (typeof address === 'string') {
    claim.rule = { path, service: `${scheme}://${address}`, originRequest }
    claim.serves = true
    return
  }
  const details = { field: `${field}.backend`, hosts: [host], reason: 'TransformFailed' }
  if (address instanceof Failure) {
    const message = `${host}${claim.path}: its Service cannot be read, so its rule stays as it is: ${address.message}`
    from.problems.push(tunnelProblem('BackendUnreadable', from.ingress, message, details))
    from.incomplete = true
  } else {
    from.problems.push(routeProblem(address.code, from.ingress, `${host}${claim.path}: ${address.message}`, details))
    claim.rule = { path, service: UNAVAILABLE }
  }
}

/** Reads each distinct backend once, and all of them together. */
export async function translate(kube: Reader, ingresses: Ingress[], { clusterDomain }: Settings): Promise<Source[]> {
  async function addressOf({ from, backend }: PathClaim): Promise<Address> {
    const resolved = await resolveIngressBackend(kube, from.ingress, backend)
    return 'code' in resolved ? resolved : dnsAddress(kube, resolved, clusterDomain)
  }
  const keyOf = ({ from, backend: { name, port = 0, portName = '' } }: PathClaim) =>
    `${from.ingress.metadata.namespace ?? ''}/${name}:${portName}:${port}`

  const sources = ingresses.map(parseIngress)
  const claims = sources.flatMap((source) => (source.origin ? source.claims : []))
  const distinct = new Map(claims.map((claim) => [keyOf(claim), claim]))
  const addresses = new Map(
    await all([...distinct].map(async ([key, claim]) => [key, await addressOf(claim).catch(asFailure)] as const)),
  )
  for (const claim of claims) route(claim, addresses.get(keyOf(claim)) as Address, claim.from.origin as Origin)
  return sources
}
