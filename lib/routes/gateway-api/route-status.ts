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
import { unique } from '../../support/collections.ts'
import type { Verdict } from '../../support/conditions.ts'
import { canonical, digest } from '../../support/hash.ts'
import { pointsAt, type Attachment } from './attachment.ts'
import { besideOthers, causeOf, unhonoured, verdict } from './conditions.ts'
import { ANY_HOST } from './hostnames.ts'
import type { GatewayRoute } from './http-routes.ts'
import { HTTP_ROUTE } from './kinds.ts'
import { parentRef, type HttpRoute, type ParentStatus } from './route-schema.ts'
import { objectsIn } from './spec.ts'

export const routeStatusType = entriesType('route-status', 'route', HTTP_ROUTE, 'Gateway route')

/** A route, and what a Gateway's proxy made of it. */
export interface ReportedRoute extends Pick<GatewayRoute, 'object' | 'attachments' | 'ignored'> {
  /** References that lead nowhere. */
  unresolved: Problem[]
  /** Why some of its rules are not served. */
  dropped: Problem[]
}

/** A record is one item of the table, which must stay small. */
const MOST_HOSTS = 32
const LONGEST_IDENTITY = 1024

/** It is recorded, and a reference may hold any amount of text. */
function identify(entry: ParentStatus): string {
  const text = canonical([entry.controllerName, parentRef.safeParse(entry.parentRef).data])
  return text.length > LONGEST_IDENTITY ? digest(text) : text
}

/** We always spell out the namespace, so an entry says by itself whose it is. */
function isFor(key: string, controllerName: string, entry: ParentStatus): boolean {
  const ref = entry.controllerName === controllerName && parentRef.safeParse(entry.parentRef).data
  return !!ref && pointsAt(ref, key)
}

/**
 * Whether the route is in the Gateway's last configuration: it was accepted, and not at a time when that could not
 * change. `key` is the Gateway's `namespace/name`.
 */
export function wasServed(
  key: string,
  controllerName: string,
  { metadata, status }: HttpRoute,
  records: Records,
): boolean {
  const accepted = objectsIn(status?.parents)
    .filter((entry) => isFor(key, controllerName, entry))
    .flatMap(({ conditions }) => objectsIn(conditions))
    .some((condition) => condition.type === 'Accepted' && condition.status === 'True')
  return accepted && !records.get(idOf({ ...routeStatusType, name: placeOf(metadata) }))?.notes?.awaitsConfiguration
}

/** Keeps one Gateway's entries in `status.parents`, beside those of other Gateways and controllers. */
export const routeStatusDriver = (controllerName: string): Driver<EntriesSpec<ParentStatus>, EntriesOutputs> =>
  entriesDriver<ParentStatus, HttpRoute>({
    of: routeStatusType,
    subresource: 'status',
    read: (route) => objectsIn(route.status?.parents),
    write: (parents) => ({ status: { parents } }),
    identify,
    owns: (entry, { key }) => isFor(key.slice(key.indexOf('/') + 1), controllerName, entry),
  })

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
  const { object, attachments } = route
  const served = configuring || wasServed(placeOf(gateway.metadata), controllerName, object, records)
  const entries = attachments.map((attachment): ParentStatus => {
    const entry = { parentRef: attachment.ref, controllerName }
    const previous = objectsIn(object.status?.parents).find((other) => identify(other) === identify(entry))?.conditions
    return { ...entry, conditions: besideOthers(verdicts(route, attachment, served), previous, object, now) }
  })
  const hosts = unique(attachments.flatMap(({ to }) => to.flatMap((it) => it.hosts)))
  return {
    type: routeStatusType.type,
    name: placeOf(object.metadata),
    // Were the route its owner, deleting many routes would look like a mass deletion to be held.
    owner: refTo(gateway),
    spec: { entries },
    removal: 'delete',
    notes: served ? undefined : { awaitsConfiguration: true },
    hosts: hosts.filter((host) => host !== ANY_HOST).slice(0, MOST_HOSTS),
  }
}

/** Clears entries that no record accounts for from routes that have left the Gateway. */
export function staleStatus(key: string, controllerName: string, left: HttpRoute[]): Resource[] {
  return left
    .filter(({ status }) => objectsIn(status?.parents).some((entry) => isFor(key, controllerName, entry)))
    .map(({ metadata }) => ({
      type: routeStatusType.type,
      name: placeOf(metadata),
      spec: { entries: [] },
      removal: 'delete',
    }))
}
