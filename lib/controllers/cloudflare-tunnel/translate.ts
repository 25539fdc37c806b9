// Gives each claim its cloudflared rule, from the Service that it names.
import { asFailure, Failure, type Problem, type Reader } from '../../contract/index.ts'
import type { Ingress } from '../../kube/objects.ts'
import { dnsAddress } from '../../routes/endpoints.ts'
import { DEFAULT_BACKEND, expectsTls, portDoubt, resolveIngressBackend } from '../../routes/ingress.ts'
import type { BackendRef, ServiceBackend, Unresolved } from '../../routes/model.ts'
import { routeProblem } from '../../routes/problems.ts'
import { all } from '../../support/batches.ts'
import { PREFIX, type Origin } from './annotations.ts'
import { tunnelProblem } from './problems.ts'
import type { Settings } from './settings.ts'
import { parseIngress, type PathClaim, type Source } from './source.ts'

/** Without a rule of its own, a path whose backend is missing would fall through to a shorter path's. */
const UNAVAILABLE = 'http_status:503'

/** Where a backend listens, why it definitely does not, or why that is not known. */
type Address = (ServiceBackend & { at: string }) | Unresolved | Failure

type IngressClaim = PathClaim & { backend: BackendRef }

const backendField = ({ field }: PathClaim): string => (field === DEFAULT_BACKEND ? field : `${field}.backend`)

/** Such a backend is routed to all the same: only a request could show that it does not answer. */
function portProblems(claim: IngressClaim, backend: ServiceBackend, scheme: string): Problem[] {
  const { host, path, from } = claim
  const field = `${backendField(claim)}.service.port`
  const details = { field, hosts: [host] }
  const doubt = portDoubt(backend)
  if (doubt) return [routeProblem('BackendPortUndeclared', from.object, `${host}${path}: ${field}: ${doubt}`, details)]
  if (scheme !== 'http' || !expectsTls(backend.port)) return []
  const port = `the port ${backend.port.name ?? backend.port.port} of the Service ${claim.backend.name}`
  const message = `${host}${path}: ${field}: ${port} seems to expect HTTPS, and gets plain HTTP; did you mean to set ${PREFIX}backend-protocol: https?`
  return [tunnelProblem('PlainHttpToTlsPort', from.object, message, details)]
}

function route(claim: IngressClaim, address: Address, { scheme, originRequest }: Origin): void {
  const { host, from } = claim
  const path = claim.match.pattern || undefined
  if ('at' in address) {
    claim.rule = { path, service: `${scheme}://${address.at}`, originRequest }
    claim.serves = true
    const doubts = portProblems(claim, address, scheme)
    // A cluster IP takes only the ports that its Service declares.
    if (address.service.spec?.clusterIP !== 'None')
      claim.backendProblem = doubts.find(({ code }) => code === 'BackendPortUndeclared')
    from.problems.push(...doubts)
    return
  }
  const details = { field: backendField(claim), hosts: [host], reason: 'TransformFailed' }
  if (address instanceof Failure) {
    const message = `${host}${claim.path}: its Service cannot be read, so its rule stays as it is: ${address.message}`
    claim.backendProblem = tunnelProblem('BackendUnreadable', from.object, message, { ...details, transient: true })
    from.incomplete = message
  } else {
    claim.backendProblem = routeProblem(address.code, from.object, `${host}${claim.path}: ${address.message}`, {
      ...details,
      missing: address.missing,
    })
    claim.rule = { path, service: UNAVAILABLE }
  }
  from.problems.push(claim.backendProblem)
}

/** Reads each distinct backend once, and all of them together. */
export async function translate(kube: Reader, ingresses: Ingress[], { clusterDomain }: Settings): Promise<Source[]> {
  async function addressOf({ from, backend }: IngressClaim): Promise<Address> {
    const resolved = await resolveIngressBackend(kube, from.object, backend)
    if ('code' in resolved) return resolved
    const at = await dnsAddress(kube, resolved, clusterDomain)
    return typeof at === 'string' ? { ...resolved, at } : at
  }
  const keyOf = ({ from, backend: { name, port = 0, portName = '' } }: IngressClaim) =>
    `${from.object.metadata.namespace ?? ''}/${name}:${portName}:${port}`

  const sources = ingresses.map(parseIngress)
  const claims = sources.flatMap((source) => (source.origin ? source.claims : [])) as IngressClaim[]
  const distinct = new Map(claims.map((claim) => [keyOf(claim), claim]))
  const addresses = new Map(
    await all([...distinct].map(async ([key, claim]) => [key, await addressOf(claim).catch(asFailure)] as const)),
  )
  for (const claim of claims) route(claim, addresses.get(keyOf(claim)) as Address, claim.from.origin as Origin)
  return sources
}
