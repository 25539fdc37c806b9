import {
  asFailure,
  Failure,
  idOf,
  isLive,
  KEEP,
  kept,
  type DesiredState,
  type Records,
  type Resource,
  type ResourceRecord,
  type Step,
  type View,
} from '../../contract/index.ts'
import { DNS } from '../../providers/cloudflare/host-driver.ts'
import { ROUTE } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type TunnelOutputs, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { pollInterval } from '../../support/backoff.ts'
import { unique } from '../../support/collections.ts'
import { digest } from '../../support/hash.ts'
import { MINUTE } from '../../support/time.ts'
import { later } from '../../support/upcoming.ts'
import { routeId } from './hosts.ts'

/** Stands for the id and the token of a tunnel that is yet to be made. What holds it is kept back from the drivers. */
export const UNKNOWN = 'unknown'

/** What belongs on the configured tunnel, whether or not that is ready for it. */
export interface Wanted {
  name: string
  /** Absent until the tunnel exists. */
  id?: string
  connector: Resource[]
  hosts: Resource[]
}

/** A change of `tunnelName` that has not finished. */
export interface Switchover {
  to: string
  /** Hosts that have no route in the new tunnel yet, or whose DNS cannot follow. The connector stays on the old one for them. */
  stragglers: string[]
}

export type Staged = Pick<DesiredState, 'resources' | 'upcoming' | 'dueAt' | 'incomplete'> & { switchover?: Switchover }

const isElsewhere = (record: ResourceRecord | undefined, id: string | undefined): boolean =>
  !!record?.origin && isLive(record) && record.outputs.tunnelId !== id

const isApplied = (resource: Resource, records: Records): boolean =>
  resource.spec === KEEP || records.get(idOf(resource))?.specHash === digest(resource.spec)

/** Returns the step that a resource still needs, if any. A route is made anew in another tunnel. */
function stepFor(resource: Resource, records: Records, why: string): Step[] {
  if (isApplied(resource, records)) return []
  return [later(records.get(idOf(resource))?.origin && resource.type !== ROUTE ? 'update' : 'create', resource, why)]
}

const asItIs = (resource: Resource): Resource => ({ ...resource, spec: KEEP })

/** The hosts that passes will move. One that is kept or held moves only once the user acts. */
const movableIn = (hosts: Resource[]): Set<string> =>
  new Set(hosts.filter(({ type, spec }) => type === ROUTE && spec !== KEEP).map(({ name }) => name))

function stragglersOf(records: Records, { id, connector }: Wanted, movable: Set<string>): string[] {
  const served = [...records.ofType(ROUTE), ...records.ofType(DNS)].filter((record) => isElsewhere(record, id))
  // Once the connector has left, waiting for one host's DNS would only keep the others down too.
  const hasLeft = connector.every((resource) => isApplied(resource, records))
  return unique(served.map(({ name }) => name)).filter((host) => {
    const route = records.get(routeId(host))
    return route?.state !== 'active' || route.outputs.tunnelId !== id || (!hasLeft && !movable.has(host))
  })
}

/**
 * Keeps back what the tunnel is not ready for, and names it for a plan. Nothing is made before the tunnel exists. From
 * a former tunnel the routes move first, then the connector, and the DNS records once Cloudflare shows it connected.
 */
export async function staged({ records, context, now }: View, tunnels: Tunnels, wanted: Wanted): Promise<Staged> {
  const { name, id, connector, hosts } = wanted
  const resources = [...connector, ...hosts]
  const own = records.get<TunnelOutputs>(idOf({ type: TUNNEL, name }))
  const former = records.ofType(TUNNEL).filter((record) => record.name !== name && record.origin)
  const switching = former.length > 0 && records.ofType(ROUTE).some(({ origin }) => origin)
  if (id && !switching) return { resources }

  const movable = movableIn(hosts)
  const stragglers = switching ? stragglersOf(records, wanted, movable) : []
  const asking = id && stragglers.length === 0
  const connectors = asking
    ? await context.once(`connectors ${id}`, () => tunnels.connectors(context, id)).catch(asFailure)
    : []
  if (!(connectors instanceof Failure) && connectors.length > 0) return { resources }

  const connected = `once the tunnel ${name} has a connector`
  const moves = (resource: Resource) =>
    resource.type === DNS && switching && isElsewhere(records.get(idOf(resource)), id)
  function waitOf(resource: Resource): string | undefined {
    if (moves(resource)) return connected
    if (!id) return `once the tunnel ${name} exists`
    return stragglers.length > 0 && connector.includes(resource)
      ? `once every route is in the tunnel ${name}`
      : undefined
  }
  const waits = resources.map((resource) => ({ resource, why: waitOf(resource) }))
  // A plan lists nothing that waits for the user.
  const isStuck = stragglers.some((host) => !movable.has(host))
  const isStillNamed = isStuck || hosts.some((resource) => moves(resource) && resource.spec === KEEP)
  const upcoming = [
    ...waits
      .filter(({ resource }) => !isStuck || !(moves(resource) || connector.includes(resource)))
      .flatMap(({ resource, why }) => (why ? stepFor(resource, records, why) : [])),
    ...(isStillNamed ? [] : former.map((record) => later('forget', record, connected))),
  ]
  return {
    resources: [
      ...waits.map(({ resource, why }) => (why ? asItIs(resource) : resource)),
      ...(switching ? former.map(kept) : []),
    ],
    upcoming: id || !own?.failure ? upcoming : [],
    switchover: switching && id ? { to: name, stragglers } : undefined,
    dueAt: asking ? now + pollInterval(own?.createdAt ?? now, now, 5 * MINUTE, 1 / 5) : undefined,
    incomplete: connectors instanceof Failure ? connectors.message : undefined,
  }
}
