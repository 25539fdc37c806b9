import { placeOf, type KubeObject, type Problem, type Reader } from '../../contract/index.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { hasLabels } from '../../kube/snapshot.ts'
import { all } from '../../support/batches.ts'
import { corrected } from '../../support/fields.ts'
import { canonical } from '../../support/hash.ts'
import { routeProblem, type RouteProblemCode } from '../problems.ts'
import type { Selector } from './gateway-schema.ts'
import { intersect } from './hostnames.ts'
import { GATEWAY, GROUP } from './kinds.ts'
import type { Listener } from './listeners.ts'
import { MOST_PARENTS, parentRef, routeSpec, type HttpRoute, type ParentRef } from './route-schema.ts'
import { fieldOf } from './spec.ts'

/** What became of one of a route's `parentRefs`. */
export interface Attachment {
  ref: ParentRef
  /** The listeners that take the route, with the hostnames that it has on each. */
  to: { listener: Listener; hosts: string[] }[]
  refusal?: Problem
}

export const pointsAt = (ref: ParentRef, key: string): boolean =>
  ref.group === GROUP && ref.kind === GATEWAY.kind && placeOf(ref) === key

/** A route's `parentRefs`, with their namespace spelt out. The rest of it may be invalid. */
export function parentsOf(route: HttpRoute): ParentRef[] {
  // A route is refused for a misspelling, and the Gateway that it meant is the one to say so.
  const given =
    fieldOf(route, 'parentRefs') ?? fieldOf({ ...route, spec: corrected(routeSpec, route.spec) }, 'parentRefs')
  return (Array.isArray(given) ? given : [])
    .flatMap((ref) => parentRef.safeParse(corrected(parentRef, ref)).data ?? [])
    .map((ref) => ({ ...ref, namespace: ref.namespace ?? route.metadata.namespace }))
}

/** A route's distinct references to a Gateway. */
export function refsTo(key: string, route: HttpRoute): ParentRef[] {
  const refs = parentsOf(route).filter((ref) => pointsAt(ref, key))
  return [...new Map(refs.map((ref) => [canonical(ref), ref])).values()].slice(0, MOST_PARENTS)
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

async function allows(kube: Reader, listener: Listener, ref: ParentRef, namespace = ''): Promise<boolean> {
  const { from, selector } = listener.allowedRoutes.namespaces
  if (!listener.takesRoutes) return false
  if (from !== 'Selector') return from === 'All' || (from === 'Same' && namespace === ref.namespace)
  const object = await kube.get(NAMESPACE, undefined, namespace)
  return !!object && !!selector && selects(selector, object)
}

export async function attach(
  kube: Reader,
  route: HttpRoute,
  hostnames: string[],
  ref: ParentRef,
  listeners: Listener[],
): Promise<Attachment> {
  const refused = (code: RouteProblemCode, message: string) => {
    return { ref, to: [], refusal: routeProblem(code, route, message, { field: 'spec.parentRefs' }) }
  }
  const named = listeners.filter(({ name, port }) => (ref.sectionName ?? name) === name && (ref.port ?? port) === port)
  if (named.length === 0) return refused('NoMatchingParent', 'The Gateway has no listener with this name and port')

  const verdicts = await all(named.map((listener) => allows(kube, listener, ref, route.metadata.namespace)))
  const allowing = named.filter((_, i) => verdicts[i])
  if (allowing.length === 0)
    return refused('NotAllowedByListeners', 'No listener allows an HTTPRoute from this namespace')

  const to = allowing
    .map((listener) => ({ listener, hosts: intersect(listener.hostname, hostnames) }))
    .filter(({ hosts }) => hosts.length > 0)
  return to.length > 0
    ? { ref, to }
    : refused('NoMatchingListenerHostname', "No listener serves any of the route's hostnames")
}
