import { placeOf, refTo, type Driver, type KubeObject, type Resource } from '../../../contract/index.ts'
import { entriesDriver, type EntriesSpec } from '../../../kube/entries-driver.ts'
import { unique } from '../../../support/collections.ts'
import type { Verdict } from '../../../support/conditions.ts'
import { canonical, digest } from '../../../support/hash.ts'
import { parentRef, type HttpRoute, type ParentStatus } from '../api/route.ts'
import { objectsIn } from '../api/schema.ts'
import { pointsAt, type Attachment } from '../attachment.ts'
import { ANY_HOST } from '../hostnames.ts'
import { HTTP_ROUTE } from '../kinds.ts'
import type { Route } from '../routes.ts'
import { routing } from '../routing.ts'
import { besideOthers, unhonoured, verdict } from './verdicts.ts'

export const ROUTE_STATUS = 'route-status'

/** A record is one item of the table, which must stay small. */
const MOST_HOSTS = 32
const LONGEST_IDENTITY = 1024

/** It is recorded, and a reference may hold any amount of text. */
function identify(entry: ParentStatus): string {
  const text = canonical([entry.controllerName, parentRef.safeParse(entry.parentRef).data])
  return text.length > LONGEST_IDENTITY ? digest(text) : text
}

/** We always spell out the namespace, as NGINX Gateway Fabric does, so an entry says by itself whose it is. */
function isFor(key: string, controllerName: string, entry: ParentStatus): boolean {
  const ref = entry.controllerName === controllerName && parentRef.safeParse(entry.parentRef).data
  return !!ref && pointsAt(ref, key)
}

/** Tells a route that arrived while the configuration could not change from one that is in it. */
const NOT_YET = "The route is accepted, but is not yet in the Gateway's configuration"

/** Whether the Gateway with this key has told the route that it is in the configuration. */
export const wasServed = (key: string, controllerName: string, { status }: HttpRoute): boolean =>
  objectsIn(status?.parents)
    .filter((entry) => isFor(key, controllerName, entry))
    .flatMap(({ conditions }) => objectsIn(conditions))
    .some((condition) => condition.type === 'Accepted' && condition.status === 'True' && condition.message !== NOT_YET)

/** Keeps one Gateway's entries in `status.parents`, beside those of other Gateways and controllers. */
export const routeStatusDriver = (controllerName: string): Driver<EntriesSpec<ParentStatus>> =>
  entriesDriver<ParentStatus, HttpRoute>({
    type: ROUTE_STATUS,
    kind: HTTP_ROUTE,
    subresource: 'status',
    read: (route) => objectsIn(route.status?.parents),
    write: (parents) => ({ status: { parents } }),
    identify,
    owns: (entry, { key }) => isFor(key.slice(routing.name.length + 1), controllerName, entry),
  })

function verdicts({ unresolved, dropped, ignored }: Route, { refusal }: Attachment, served: boolean): Verdict[] {
  const [first] = unresolved
  const message = unique(unresolved.map((problem) => problem.message)).join('; ')
  const partial = {
    type: 'PartiallyInvalid',
    ok: true,
    reason: 'UnsupportedValue',
    message: `Dropped Rule ${dropped.join('; ')}`,
  }
  return [
    verdict('Accepted', served ? 'The route is accepted' : NOT_YET, refusal),
    verdict('ResolvedRefs', 'Every reference is resolved', first && { reason: first.reason, message }),
    ...(dropped.length > 0 && !refusal ? [partial] : []),
    ...unhonoured(ignored),
  ]
}

export interface Reporting {
  gateway: KubeObject
  controllerName: string
  /** Whether this pass makes a configuration, or keeps the last. */
  configuring: boolean
  now: number
}

export function routeStatus(route: Route, { gateway, controllerName, configuring, now }: Reporting): Resource {
  const { object, attachments } = route
  const served = configuring || wasServed(placeOf(gateway.metadata), controllerName, object)
  const entries = attachments.map((attachment): ParentStatus => {
    const entry = { parentRef: attachment.ref, controllerName }
    const previous = objectsIn(object.status?.parents).find((other) => identify(other) === identify(entry))?.conditions
    return { ...entry, conditions: besideOthers(verdicts(route, attachment, served), previous, object, now) }
  })
  const hosts = unique(attachments.flatMap(({ to }) => to.flatMap((it) => it.hosts)))
  return {
    type: ROUTE_STATUS,
    name: placeOf(object.metadata),
    // Were the route its owner, deleting many routes would look like a mass deletion to be held.
    owner: refTo(gateway),
    spec: { entries },
    removal: 'delete',
    hosts: hosts.filter((host) => host !== ANY_HOST).slice(0, MOST_HOSTS),
  }
}

/** Clears entries that no record accounts for from routes that have left the Gateway. */
export function staleStatus(key: string, controllerName: string, left: HttpRoute[]): Resource[] {
  return left
    .filter(({ status }) => objectsIn(status?.parents).some((entry) => isFor(key, controllerName, entry)))
    .map(({ metadata }) => ({ type: ROUTE_STATUS, name: placeOf(metadata), spec: { entries: [] }, removal: 'delete' }))
}
