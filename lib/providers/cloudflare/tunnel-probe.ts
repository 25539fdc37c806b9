import type { Context, Link, Lookout, Probe, ProbeResult } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { tunnelTag } from './ownership.ts'
import { ROUTE } from './route-driver.ts'
import { TUNNEL, type Tunnels } from './tunnel-driver.ts'

const FIX = "Check the connector's pods and logs, and that they can reach Cloudflare on port 7844"

const found = (state: ProbeResult['state'], code: string, message: string, fix = FIX): ProbeResult => ({
  state,
  cause: { code, message, fix },
})

const connectorsOn = (tunnels: Tunnels, context: Context, id: string) =>
  context.once(`connectors ${id}`, () => tunnels.connectors(context, id))

async function examine(tunnels: Tunnels, context: Context, id: string): Promise<ProbeResult> {
  const tunnel = await tunnels.withId(context, id)
  if (!tunnel || tunnel.deleted_at) {
    const fix = 'Gatehouse makes it again. If that does not happen, run "gatehouse doctor"'
    return found('failing', 'TunnelDeleted', `The tunnel ${tunnel?.name ?? id} has been deleted`, fix)
  }
  const { name, status, conns_inactive_at: downAt } = tunnel
  if (status === 'inactive') return found('waiting', 'TunnelInactive', `No connector has joined the tunnel ${name} yet`)
  // The status can lag behind the connections.
  if (status === 'down' || (await connectorsOn(tunnels, context, id)).length === 0) {
    const since = status === 'down' && downAt ? ` since ${downAt}` : ''
    return found('failing', 'TunnelDown', `The tunnel ${name} is down: Cloudflare has had no connector on it${since}`)
  }
  if (status !== 'degraded') return { state: 'ready' }
  return found('ready', 'TunnelDegraded', `The tunnel ${name} serves, but has lost some of its connections`)
}

/** Cloudflare's own view of a tunnel, which is named by its id. */
export const tunnelProbe = (tunnels: Tunnels): Probe => ({
  type: TUNNEL,
  scope: 'cloud',
  examine: (ids, context) => all(ids.map((id) => examine(tunnels, context, id))),
})

export const loadedAt = (tunnelId: string, version: number): Link['probe'] => ({
  type: ROUTE,
  name: `${tunnelId} ${version}`,
})

/** Whether a tunnel's connectors have loaded a version of its configuration. One that does not say is taken to have. */
export function routeProbe(tunnels: Tunnels): Probe {
  async function examineRoute(context: Context, name: string): Promise<ProbeResult> {
    const [id = '', version] = name.split(' ')
    const connectors = await connectorsOn(tunnels, context, id)
    const isBehind = connectors.some(({ config_version: loaded }) => (loaded ?? Infinity) < Number(version))
    return isBehind
      ? found('waiting', 'RouteNotLoaded', 'A connector has not loaded the route yet')
      : { state: 'ready' }
  }
  return { type: ROUTE, scope: 'cloud', examine: (names, context) => all(names.map((it) => examineRoute(context, it))) }
}

/** A tunnel that is `degraded` serves, and one that is `inactive` never has. */
export const tunnelLookout = (tunnels: Tunnels): Lookout => ({
  account: tunnels.api.account.id,
  down: async (context) =>
    (await tunnels.all(context)).filter(({ status }) => status === 'down').map(({ name }) => tunnelTag(name)),
})
