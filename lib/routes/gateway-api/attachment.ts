import { placeOf, type KubeObject, type Problem, type Reader } from '../../contract/index.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { hasLabels } from '../../kube/snapshot.ts'
import { all } from '../../support/batches.ts'
import { memoised, unique } from '../../support/collections.ts'
import { corrected } from '../../support/fields.ts'
import { canonical } from '../../support/hash.ts'
import { routeProblem, type RouteProblemCode } from '../problems.ts'
import type { Namespaces, Selector } from './gateway-schema.ts'
import { intersect } from './hostnames.ts'
import { GROUP } from './kinds.ts'
import type { Listener } from './listeners.ts'
import { MOST_PARENTS, parentRef, routeSpec, type ParentRef, type RouteObject } from './route-schema.ts'
import { fieldOf } from './spec.ts'

/** What became of one of a route's `parentRefs`. */
export interface Attachment {
  ref: ParentRef
  /** The listeners that take the route, with the hostnames that it has on each. */
  to: { listener: Listener; hosts: string[] }[]
  refusal?: Problem
}

/** The hostnames that a route has on any listener. */
export const attachedHosts = ({ attachments }: { attachments: Attachment[] }): string[] =>
  unique(attachments.flatMap(({ to }) => to.flatMap(({ hosts }) => hosts)))

/** The listeners of a Gateway and of each ListenerSet that names it, by `parentId`. */
export type Parents = Map<string, Listener[]>

export const parentId = (ref: { group?: string; kind: string; namespace?: string; name: string }): string =>
  `${ref.group ?? GROUP}/${ref.kind}/${placeOf(ref)}`

export const idAsParent = ({ kind, metadata }: KubeObject): string => parentId({ ...metadata, kind })

/** Every pass over any Gateway asks this of every route, and more than once. */
const knownParents = new WeakMap<RouteObject, ParentRef[]>()

/** A route's `parentRefs`, with their namespace spelt out. The rest of it may be invalid. */
export function parentsOf(route: RouteObject): ParentRef[] {
  return memoised(knownParents, route, () => {
    // A route is refused for a misspelling, and the Gateway that it meant is the one to say so.
    const given =
      fieldOf(route, 'parentRefs') ?? fieldOf({ ...route, spec: corrected(routeSpec, route.spec) }, 'parentRefs')
    return (Array.isArray(given) ? given : [])
      .flatMap((ref) => parentRef.safeParse(corrected(parentRef, ref)).data ?? [])
      .map((ref) => ({ ...ref, namespace: ref.namespace ?? route.metadata.namespace }))
  })
}

/** A route's distinct references to these parents. */
export function refsTo(parents: { has(id: string): boolean }, route: RouteObject): ParentRef[] {
  const refs = parentsOf(route).filter((ref) => parents.has(parentId(ref)))
  return refs.length < 2 ? refs : [...new Map(refs.map((ref) => [canonical(ref), ref])).values()].slice(0, MOST_PARENTS)
}

function selects({ matchLabels, matchExpressions = [] }: Selector, object: KubeObject): boolean {
  const labels = new Map(Object.entries(object.metadata.labels ?? {}))
  return (
    hasLabels(object, matchLabels) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const listed = values.some((value) => value === labels.get(key))
      if (operator === 'In' || operator === 'NotIn') return listed === (operator === 'In')
      return operator === (labels.has(key) ? 'Exists' : 'DoesNotExist')
    })
  )
}

/** Whether an object in the namespace `own` admits one from `namespace`. */
export async function admits(kube: Reader, { from, selector }: Namespaces, own = '', namespace = ''): Promise<boolean> {
  if (from !== 'Selector') return from === 'All' || (from === 'Same' && namespace === own)
  const object = await kube.get(NAMESPACE, undefined, namespace)
  return !!object && !!selector && selects(selector, object)
}

/** Whether a selector had no Namespace to look at. */
export const lacksNamespace = async (
  kube: Reader,
  rules: (Namespaces | undefined)[],
  { metadata }: KubeObject,
): Promise<boolean> =>
  rules.some((rule) => rule?.from === 'Selector') && !(await kube.get(NAMESPACE, undefined, metadata.namespace ?? ''))

export async function attach(
  kube: Reader,
  route: RouteObject,
  hostnames: string[],
  ref: ParentRef,
  parents: Parents,
): Promise<Attachment> {
  const listeners = parents.get(parentId(ref)) ?? []
  const refused = (code: RouteProblemCode, message: string, missing?: boolean) => {
    return { ref, to: [], refusal: routeProblem(code, route, message, { field: 'spec.parentRefs', missing }) }
  }
  const named = listeners.filter(({ name, port }) => (ref.sectionName ?? name) === name && (ref.port ?? port) === port)
  if (named.length === 0)
    return refused('NoMatchingParent', `The ${ref.kind} serves no listener with this name and port`)

  const suited = named.filter(({ kinds }) => kinds.includes(route.kind))
  const verdicts = await all(
    suited.map(({ allowedRoutes }) => admits(kube, allowedRoutes.namespaces, ref.namespace, route.metadata.namespace)),
  )
  const allowing = suited.filter((_, i) => verdicts[i])
  if (allowing.length === 0) {
    const missing = await lacksNamespace(
      kube,
      suited.map(({ allowedRoutes }) => allowedRoutes.namespaces),
      route,
    )
    return refused('NotAllowedByListeners', `No listener allows ${route.kind}s from this namespace`, missing)
  }

  const to = allowing
    .map((listener) => ({ listener, hosts: intersect(listener.hostname, hostnames) }))
    .filter(({ hosts }) => hosts.length > 0)
  return to.length > 0
    ? { ref, to }
    : refused('NoMatchingListenerHostname', "No listener serves any of the route's hostnames")
}
