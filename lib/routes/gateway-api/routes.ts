// The routes of one Gateway: where each attaches, and what its references lead to.
import type { KubeObject, ListOptions, Reader } from '../../contract/index.ts'
import { SERVICE } from '../../kube/kinds.ts'
import type { Service } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { oldestFirst } from '../../support/conditions.ts'
import type { RouteRule, ServiceBackend, Unresolved } from '../model.ts'
import { attach, refsTo, type Attachment, type Parents } from './attachment.ts'
import { unlessGranted } from './grants.ts'
import { HTTP_ROUTE, ROUTE_KINDS, UDP_ROUTE } from './kinds.ts'
import type { OptionalKinds } from './optional-kinds.ts'
import { parseRoute, type ParsedRoute } from './parse-route.ts'
import type { Filter, RouteObject, ServiceRef } from './route-schema.ts'

/** A route as one Gateway sees it. */
export interface GatewayRoute extends ParsedRoute {
  attachments: Attachment[]
  backends: Map<ServiceRef, ServiceBackend | Unresolved>
}

/** A rule's own filters, and those of its backends. */
export const filtersIn = ({ filters, backends }: RouteRule): Filter[] => [
  ...filters,
  ...backends.flatMap((ref) => ref.filters ?? []),
]

/** Its backends, and those that get a copy of its requests. */
export const servicesIn = (rule: RouteRule): ServiceRef[] => [
  ...rule.backends,
  ...filtersIn(rule).flatMap(({ requestMirror }) => requestMirror?.backendRef ?? []),
]

async function resolveBackend(kube: Reader, route: KubeObject, ref: ServiceRef): Promise<ServiceBackend | Unresolved> {
  if (ref.group !== '' || ref.kind !== SERVICE.kind)
    return { code: 'BackendNotAService', message: `The backend ${ref.name} is not a Service of the core group` }
  const refusal = await unlessGranted(kube, route, ref)
  if (refusal) return refusal

  const namespace = ref.namespace || (route.metadata.namespace ?? '')
  const which = `The Service ${namespace}/${ref.name}`
  const service = await kube.get<Service>(SERVICE, namespace, ref.name)
  if (!service) return { code: 'BackendNotFound', message: `${which} does not exist` }
  const wanted = route.kind === UDP_ROUTE.kind ? 'UDP' : 'TCP'
  const port = service.spec?.ports?.find(({ port, protocol = 'TCP' }) => port === ref.port && protocol === wanted)
  if (port) return { service, port }
  if (ref.port && service.spec?.type === 'ExternalName') return { service, port: { port: ref.port } }
  return { code: 'BackendPortNotFound', message: `${which} has no ${wanted} port ${ref.port ?? 'without a number'}` }
}

async function readRoute(kube: Reader, object: RouteObject, parents: Parents): Promise<GatewayRoute> {
  const parsed = parseRoute(object)
  const { rules, invalid } = parsed
  const [attachments, backends] = await all([
    all(
      refsTo(parents, object).map(async (ref) =>
        invalid ? { ref, to: [], refusal: invalid } : attach(kube, object, rules[0]?.hosts ?? [], ref, parents),
      ),
    ),
    all(rules.flatMap(servicesIn).map(async (ref) => [ref, await resolveBackend(kube, object, ref)] as const)),
  ])
  return { ...parsed, attachments, backends: new Map(backends) }
}

/** Those of the objects that name one of the parents, oldest first. */
export function attachRoutes(kube: Reader, objects: RouteObject[], parents: Parents): Promise<GatewayRoute[]> {
  const naming = objects.filter((object) => refsTo(parents, object).length > 0).sort(oldestFirst)
  return all(naming.map((object) => readRoute(kube, object, parents)))
}

/** The routes of every kind that is not skipped. */
export async function listRoutes(kube: Reader, optional: OptionalKinds, options?: ListOptions): Promise<RouteObject[]> {
  const lists = ROUTE_KINDS.map((kind) =>
    kind === HTTP_ROUTE ? kube.list<RouteObject>(kind, options) : optional.list<RouteObject>(kind, options),
  )
  return (await all(lists)).flat()
}
