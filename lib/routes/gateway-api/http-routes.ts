import type { KubeObject, Problem, Reader } from '../../contract/index.ts'
import { SERVICE } from '../../kube/kinds.ts'
import type { Service } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { oldestFirst } from '../../support/conditions.ts'
import type { BackendRef, RouteRule, ServiceBackend, Unresolved } from '../model.ts'
import { routeProblem, unsupportedFields } from '../problems.ts'
import { attach, refsTo, type Attachment } from './attachment.ts'
import { unlessGranted } from './grants.ts'
import type { Listener } from './listeners.ts'
import { unknownFields } from './problems.ts'
import { EMPTY_RULE, EVERY_REQUEST, routeSpec, type HttpRoute, type ParentRef } from './route-schema.ts'
import { readSpec } from './spec.ts'

/** What an HTTPRoute says, read from the object alone. */
export interface ParsedRoute {
  object: HttpRoute
  rules: RouteRule[]
  /** Set, with no rules, when its spec cannot be read. */
  invalid?: Problem
  /** Set when it has unknown fields. Its rules then only say which requests it was meant to take. */
  misspelt?: Problem
  /** Fields that are set and have no effect. */
  ignored: Problem[]
}

/** An HTTPRoute as one Gateway sees it. */
export interface GatewayRoute extends ParsedRoute {
  attachments: Attachment[]
  backends: Map<BackendRef, ServiceBackend | Unresolved>
}

export function parseHttpRoute(object: HttpRoute): ParsedRoute {
  const reading = readSpec(routeSpec, object)
  if (reading.error !== undefined) {
    const invalid = routeProblem('InvalidRoute', object, reading.error, { field: reading.field })
    return { object, rules: [], ignored: [], invalid }
  }
  const { hostnames: hosts = [], rules: written } = reading.spec
  const rules = (written.length > 0 ? written : [EMPTY_RULE]).map(({ matches, filters = [], backendRefs = [] }, i) => ({
    source: object,
    field: `spec.rules[${i}]`,
    hosts,
    matches: matches.length > 0 ? matches : [EVERY_REQUEST],
    filters,
    backends: backendRefs,
  }))
  const misspelt = unknownFields(object, reading.unknown, hosts)
  return { object, rules, misspelt, ignored: unsupportedFields(object, reading.ignored) }
}

async function resolveBackend(kube: Reader, route: KubeObject, ref: BackendRef): Promise<ServiceBackend | Unresolved> {
  if (ref.group !== '' || ref.kind !== SERVICE.kind)
    return { code: 'BackendNotAService', message: `The backend ${ref.name} is not a Service of the core group` }
  const refusal = await unlessGranted(kube, route, ref)
  if (refusal) return refusal

  const namespace = ref.namespace || (route.metadata.namespace ?? '')
  const which = `The Service ${namespace}/${ref.name}`
  const service = await kube.get<Service>(SERVICE, namespace, ref.name)
  if (!service) return { code: 'BackendNotFound', message: `${which} does not exist` }
  const port = service.spec?.ports?.find(({ port, protocol = 'TCP' }) => port === ref.port && protocol === 'TCP')
  if (port || service.spec?.type === 'ExternalName') return { service, port: port ?? { port: ref.port ?? 0 } }
  return { code: 'BackendPortNotFound', message: `${which} has no TCP port ${ref.port ?? 'without a number'}` }
}

async function readRoute(
  kube: Reader,
  object: HttpRoute,
  refs: ParentRef[],
  listeners: Listener[],
): Promise<GatewayRoute> {
  const parsed = parseHttpRoute(object)
  const { rules, invalid } = parsed
  const [attachments, backends] = await all([
    all(
      refs.map(async (ref) =>
        invalid ? { ref, to: [], refusal: invalid } : attach(kube, object, rules[0]?.hosts ?? [], ref, listeners),
      ),
    ),
    all(
      rules
        .flatMap((rule) => rule.backends)
        .map(async (ref) => [ref, await resolveBackend(kube, object, ref)] as const),
    ),
  ])
  return { ...parsed, attachments, backends: new Map(backends) }
}

/** The routes that name the Gateway at `namespace/name`, oldest first. */
export function readHttpRoutes(
  kube: Reader,
  gateway: string,
  objects: HttpRoute[],
  listeners: Listener[],
): Promise<GatewayRoute[]> {
  const naming = objects
    .map((object) => ({ object, refs: refsTo(gateway, object) }))
    .filter(({ refs }) => refs.length > 0)
  naming.sort((a, b) => oldestFirst(a.object, b.object))
  return all(naming.map(({ object, refs }) => readRoute(kube, object, refs, listeners)))
}
