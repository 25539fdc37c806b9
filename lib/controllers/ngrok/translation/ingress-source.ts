// What one Ingress says: by itself, and with the Services and policies that it names.
import type { Problem, Reader } from '../../../contract/index.ts'
import { SERVICE } from '../../../kube/kinds.ts'
import type { Ingress } from '../../../kube/objects.ts'
import { jsonIn } from '../../../providers/ngrok/fields.ts'
import { dnsAddress } from '../../../routes/endpoints.ts'
import { DEFAULT_BACKEND, expectsTls, ingressRules, portDoubt, resolveIngressBackend } from '../../../routes/ingress.ts'
import type { BackendRef, RouteRule, ServiceBackend } from '../../../routes/model.ts'
import { hostsIn } from '../../../routes/problems.ts'
import { all } from '../../../support/batches.ts'
import { sha256 } from '../../../support/hash.ts'
import { POLICY } from '../kinds.ts'
import { readPolicy } from '../policy.ts'
import { isError } from '../problems.ts'
import { annotatedPolicy, annotationOf, optionsOf, textMap, type Options } from './annotations.ts'
import { generatedName, type Upstream } from './generated.ts'
import { sourceProblem, type TranslationProblemCode } from './problems.ts'
import { pathMatch, phasesOf, type PathMatch, type Policy } from './traffic-policy.ts'

const HTTP2 = ['kubernetes.io/h2c', 'ngrok.com/http2', 'k8s.ngrok.com/http2']

/** A port of a Service. */
export interface Backend {
  /** The operator's name for its AgentEndpoint. */
  name: string
  upstream: Upstream
}

/** One path on one host. It leads to a backend or to a policy, and otherwise it is closed. */
export interface Path {
  host: string
  field: string
  /** As the user wrote it. */
  written: string
  match: PathMatch
  ref: BackendRef
  backend?: Backend
  policy?: Policy
  /** Why it is closed. */
  problem?: Problem
}

export interface Source {
  ingress: Ingress
  options: Options
  paths: Path[]
  /** The policy in its annotation. */
  policy?: Policy
  /** Why this version is not published. */
  refusal?: Problem
  problems: Problem[]
}

export const namesPolicy = ({ group, kind }: BackendRef): boolean => group === POLICY.group && kind === POLICY.kind

type Trouble = { code: TranslationProblemCode; message: string; missing?: boolean }

function pathProblem(ingress: Ingress, path: Path, { code, message, missing }: Trouble): Problem {
  const { host, written, field } = path
  return sourceProblem(code, ingress, `${host}${written}: ${message}`, { field, hosts: [host], missing })
}

function pathsOf(ingress: Ingress, { field, hosts, matches: [match], backends: [ref] }: RouteRule): (Path | Problem)[] {
  const problem = (code: TranslationProblemCode, message: string, at = field) => [
    sourceProblem(code, ingress, `${at} ${message}`, { field: at, hosts }),
  ]
  const named = field === DEFAULT_BACKEND ? hostsIn(ingress) : hosts
  if (named.length === 0)
    return field === DEFAULT_BACKEND
      ? problem('DefaultBackendIgnored', 'is ignored: no rule has a host, and ngrok publishes named hosts only')
      : problem('RuleWithoutHost', 'has no host, and ngrok publishes named hosts only', field.split('.http.')[0])
  if (!match || !ref) return ingress.spec?.defaultBackend ? [] : problem('RuleWithoutPaths', 'has no http paths')

  return named.flatMap((host) => {
    const path: Path = { host, field, written: match.path.value, match: pathMatch(match.path), ref }
    if (ref.kind !== SERVICE.kind && !namesPolicy(ref))
      path.problem = pathProblem(ingress, path, {
        code: 'UnsupportedBackend',
        message: `a backend is a Service or an ${POLICY.kind}`,
      })
    const doubt = /[*^$|(]/.test(path.written)
      ? pathProblem(ingress, path, {
          code: 'PathIsLiteral',
          message: 'a path is no pattern, and matches only as it is written',
        })
      : []
    return [path, path.problem ?? doubt].flat()
  })
}

/** All that the Ingress shows by itself. */
export function parseIngress(ingress: Ingress): Source {
  const options = optionsOf(ingress)
  const parts = ingressRules(ingress).flatMap((rule) => pathsOf(ingress, rule))
  const problems = [...options.problems, ...parts.filter((part) => 'code' in part)]
  if (ingress.spec?.tls?.length) {
    const message = 'spec.tls is ignored: ngrok terminates TLS with its own certificates'
    problems.push(sourceProblem('TLSIgnored', ingress, message, { field: 'spec.tls' }))
  }
  const paths = parts.filter((part) => 'match' in part)
  return { ingress, options, paths, refusal: options.problems.find(isError), problems }
}

type Resolved = Pick<Path, 'backend' | 'policy'> & { doubts?: Trouble[] }

/** `undefined` when the Service does not say. */
function schemeOf({ service, port }: ServiceBackend): string | undefined | Trouble {
  const written = annotationOf(service, 'app-protocols')
  if (!written) return undefined
  const protocols = jsonIn(written.value, textMap)
  const scheme = protocols?.[port.name ?? '']?.toLowerCase()
  if (protocols && [undefined, 'http', 'https'].includes(scheme)) return scheme
  const expected = 'a JSON object that gives HTTP or HTTPS for the name of a port'
  const message = `the annotation ${written.name} of the Service ${service.metadata.name} must be ${expected}`
  return { code: 'UnsupportedBackend', message }
}

async function resolveService(kube: Reader, ingress: Ingress, ref: BackendRef): Promise<Resolved | Trouble> {
  const found = await resolveIngressBackend(kube, ingress, ref)
  if ('code' in found) return found
  const [address, scheme] = [await dnsAddress(kube, found, ''), schemeOf(found)]
  if (typeof address !== 'string') return address
  if (typeof scheme === 'object') return scheme

  const { name, namespace = '', uid } = found.service.metadata
  const doubts: Trouble[] = []
  const undeclared = portDoubt(found)
  if (undeclared) doubts.push({ code: 'BackendPortUndeclared', message: undeclared })
  if (!scheme && expectsTls(found.port)) {
    const message = `the Service ${name} is sent plain HTTP on port ${found.port.port}, unless its annotation ngrok.com/app-protocols says HTTPS`
    doubts.push({ code: 'PlainHttpToTlsPort', message })
  }
  const upstream: Upstream = {
    // The short name works under any cluster domain.
    url: `${scheme ?? 'http'}://${name}.${namespace}${address.slice(address.lastIndexOf(':'))}`,
    protocol: HTTP2.includes(found.port.appProtocol ?? '') ? 'http2' : undefined,
  }
  const endpoint = generatedName(`${sha256(uid).slice(0, 5)}-${name}-${namespace}-${found.port.port}`)
  return { backend: { name: endpoint, upstream }, doubts }
}

async function resolvePolicy(kube: Reader, ingress: Ingress, { name }: BackendRef): Promise<Resolved | Trouble> {
  const found = await readPolicy(kube, ingress, name)
  if ('code' in found) return found
  const policy = phasesOf(found.rules)
  const message = `the ${POLICY.kind} ${name} has on_tcp_connect rules, which run before the path is known`
  return policy.on_tcp_connect ? { code: 'TrafficPolicyUnusable', message } : { policy }
}

async function resolvePath(kube: Reader, ingress: Ingress, path: Path): Promise<{ path: Path; problems: Problem[] }> {
  if (path.problem) return { path, problems: [] }
  const resolved = await (namesPolicy(path.ref) ? resolvePolicy : resolveService)(kube, ingress, path.ref)
  const problemFor = (trouble: Trouble) => pathProblem(ingress, path, trouble)
  if ('code' in resolved) {
    const problem = problemFor(resolved)
    return { path: { ...path, problem }, problems: [problem] }
  }
  const { doubts = [], ...target } = resolved
  return { path: { ...path, ...target }, problems: doubts.map(problemFor) }
}

/** `classless` says that the IngressClass which it names does not exist. */
export async function readIngress(kube: Reader, ingress: Ingress, classless = false): Promise<Source> {
  const source = parseIngress(ingress)
  const [policy, resolved] = await all([
    annotatedPolicy(kube, ingress, source.options),
    all(source.paths.map((path) => resolvePath(kube, ingress, path))),
  ])
  const message = `The IngressClass ${ingress.spec?.ingressClassName ?? ''} does not exist`
  const refusals = [
    ...('code' in policy ? [policy] : []),
    ...(classless ? [sourceProblem('IngressClassNotFound', ingress, message, { field: 'spec.ingressClassName' })] : []),
  ]
  return {
    ...source,
    paths: resolved.map(({ path }) => path),
    policy: 'code' in policy ? undefined : phasesOf(policy.rules),
    refusal: source.refusal ?? refusals[0],
    problems: [...source.problems, ...refusals, ...resolved.flatMap(({ problems }) => problems)],
  }
}
