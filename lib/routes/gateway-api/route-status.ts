import {
  idOf,
  placeOf,
  refTo,
  type Driver,
  type KubeObject,
  type Problem,
  type Records,
  type Resource,
} from '../../contract/index.ts'
import { entriesDriver, entriesType, type EntriesOutputs, type EntriesSpec } from '../../kube/entries-driver.ts'
import { memoised } from '../../support/collections.ts'
import type { Condition, Verdict } from '../../support/conditions.ts'
import { canonical, digest, isPlainObject } from '../../support/hash.ts'
import { attachedHosts, parentId, type Attachment } from './attachment.ts'
import { besideOthers, causeOf, unhonoured, verdict } from './conditions.ts'
import { ANY_HOST } from './hostnames.ts'
import { GATEWAY, HTTP_ROUTE, ROUTE_KINDS } from './kinds.ts'
import { parentRef, type ParentRef, type ParentStatus, type RouteObject } from './route-schema.ts'
import type { GatewayRoute } from './routes.ts'
import { objectsIn } from './spec.ts'

const typeName = (kind: string): string =>
  kind === HTTP_ROUTE.kind ? 'route-status' : `${kind.replace('Route', '').toLowerCase()}-route-status`

export const ROUTE_STATUS_TYPES = ROUTE_KINDS.map((kind) =>
  entriesType(typeName(kind.kind), 'route', kind, 'Gateway route'),
)

export const routeStatusOf = ({ kind, metadata }: KubeObject) => ({ type: typeName(kind), name: placeOf(metadata) })

/** A route, and what a Gateway's proxy made of it. */
export interface ReportedRoute extends Pick<GatewayRoute, 'object' | 'attachments' | 'ignored'> {
  /** References that lead nowhere. */
  unresolved: Problem[]
  /** Why some of its rules are not served. */
  dropped: Problem[]
  /** The hosts on which it needs a login, and has one. */
  protectedOn?: string[]
}

/** A record is one item of the table, which must stay small. */
const MOST_HOSTS = 32
const LONGEST_IDENTITY = 1024

const readRefs = new WeakMap<object, ParentRef | undefined>()

/** A pass over thousands of routes looks at each reference many times. */
const readRef = (given: unknown): ParentRef | undefined =>
  isPlainObject(given) ? memoised(readRefs, given, () => parentRef.safeParse(given).data) : undefined

/** It is recorded, and a reference may hold any amount of text. */
function identify(entry: ParentStatus): string {
  const text = canonical([entry.controllerName, readRef(entry.parentRef)])
  return text.length > LONGEST_IDENTITY ? digest(text) : text
}

/** The `parentId` of the Gateway whose key a driver runs under. */
export function gatewayOfKey(key: string): string {
  const [, namespace, name = ''] = key.split('/')
  return parentId({ kind: GATEWAY.kind, namespace, name })
}

/** We always spell out the namespace, so an entry says by itself whose it is. */
function isFor(parent: string, controllerName: string, entry: ParentStatus): boolean {
  const ref = entry.controllerName === controllerName && readRef(entry.parentRef)
  return !!ref && parentId(ref) === parent
}

/** Whether the route's status has an entry of ours for the parent with this `parentId`. */
export const mentions = ({ status }: RouteObject, parent: string, controllerName: string): boolean =>
  objectsIn(status?.parents).some((entry) => isFor(parent, controllerName, entry))

/** Whether the Gateway's controller has accepted the route, in this version or an earlier one. */
export const isAcceptedBy = (route: RouteObject, ref: ParentRef, controllerName: string): boolean =>
  conditionsFor(route, ref, controllerName).some(({ type, status }) => type === 'Accepted' && status === 'True')

/** Whether it has refused the route as that is now. */
export const isRefusedBy = (route: RouteObject, ref: ParentRef, controllerName: string): boolean =>
  conditionsFor(route, ref, controllerName).some(
    (it) => it.type === 'Accepted' && it.status === 'False' && it.observedGeneration === route.metadata.generation,
  )

function conditionsFor({ status }: RouteObject, parentRef: ParentRef, controllerName: string): Condition[] {
  const id = identify({ parentRef, controllerName })
  return objectsIn(objectsIn(status?.parents).find((entry) => identify(entry) === id)?.conditions)
}

/**
 * The generation of the route that is in the Gateway's last configuration, if one is: it was accepted, and not at a
 * time when that could not change.
 */
export function servedGeneration(
  { object, attachments }: ReportedRoute,
  controllerName: string,
  records: Records,
): number | undefined {
  const accepted = attachments
    .flatMap(({ ref }) => conditionsFor(object, ref, controllerName))
    .find((condition) => condition.type === 'Accepted' && condition.status === 'True')
  if (!accepted || records.get(idOf(routeStatusOf(object)))?.notes?.awaitsConfiguration) return undefined
  return accepted.observedGeneration ?? 0
}

/** The hosts on which the Gateway last served the route behind a login. */
export const lastProtectedOn = (route: KubeObject, records: Records): string[] =>
  (records.get(idOf(routeStatusOf(route)))?.notes?.protectedOn ?? []) as string[]

/** They keep one Gateway's entries in `status.parents`, beside those of other Gateways and controllers. */
export const routeStatusDrivers = (controllerName: string): Driver<EntriesSpec<ParentStatus>, EntriesOutputs>[] =>
  ROUTE_STATUS_TYPES.map((of) =>
    entriesDriver<ParentStatus, RouteObject>({
      of,
      subresource: 'status',
      read: (route) => objectsIn(route.status?.parents),
      write: (parents) => ({ status: { parents } }),
      identify,
      owns: (entry, { key }) => isFor(gatewayOfKey(key), controllerName, entry),
    }),
  )

function verdicts(
  { unresolved, dropped, ignored }: ReportedRoute,
  { refusal }: Attachment,
  served: boolean,
): Verdict[] {
  const accepted = served
    ? 'The route is accepted'
    : "The route is accepted, but is not yet in the Gateway's configuration"
  const partly = refusal ? undefined : causeOf(dropped)
  return [
    verdict('Accepted', accepted, refusal),
    verdict('ResolvedRefs', 'Every reference is resolved', causeOf(unresolved)),
    ...(partly ? [{ type: 'PartiallyInvalid', ok: true, ...partly, message: `Dropped Rule ${partly.message}` }] : []),
    ...unhonoured(ignored),
  ]
}

export interface Reporting {
  gateway: KubeObject
  controllerName: string
  /** Whether this pass makes a configuration, or keeps the last. */
  configuring: boolean
  records: Records
  now: number
}

export function routeStatus(
  route: ReportedRoute,
  { gateway, controllerName, configuring, records, now }: Reporting,
): Resource {
  const { object, attachments, protectedOn = [] } = route
  const served = configuring || servedGeneration(route, controllerName, records) !== undefined
  const entries = attachments.map((attachment): ParentStatus => {
    const previous = conditionsFor(object, attachment.ref, controllerName)
    const conditions = besideOthers(verdicts(route, attachment, served), previous, object, now)
    return { parentRef: attachment.ref, controllerName, conditions }
  })
  const hosts = attachedHosts(route)
  const notes = {
    ...(!served && { awaitsConfiguration: true }),
    ...(protectedOn.length > 0 && { protectedOn: protectedOn.slice(0, MOST_HOSTS) }),
  }
  return {
    ...routeStatusOf(object),
    // Were the route its owner, deleting many routes would look like a mass deletion to be held.
    owner: refTo(gateway),
    spec: { entries },
    removal: 'delete',
    notes: Object.keys(notes).length > 0 ? notes : undefined,
    hosts: hosts.filter((host) => host !== ANY_HOST).slice(0, MOST_HOSTS),
  }
}

/** Clears entries that no record accounts for from a route that has left the Gateway. */
export const staleStatus = (route: RouteObject): Resource => ({
  ...routeStatusOf(route),
  spec: { entries: [] },
  removal: 'delete',
})
