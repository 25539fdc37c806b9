import type { Context, Probe, ProbeResult } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { TUNNEL, type Tunnels } from './tunnel-driver.ts'

const FIX = "Check the connector's pods and logs, and that they can reach Cloudflare on port 7844"

const found = (state: ProbeResult['state'], code: string, message: string, fix = FIX): ProbeResult => ({
  state,
  cause: { code, message, fix },
})

async function examine(tunnels: Tunnels, context: Context, id: string): Promise<ProbeResult> {
  const tunnel = await tunnels.withId(context, id)
  if (!tunnel || tunnel.deleted_at) {
    const fix = 'Gatehouse makes it again. If that does not happen, run "gatehouse doctor"'
    return found('failing', 'TunnelDeleted', `The tunnel ${tunnel?.name ?? id} has been deleted`, fix)
  }
  const { name, status, conns_inactive_at: downAt } = tunnel
  if (status === 'inactive') return found('waiting', 'TunnelInactive', `No connector has joined the tunnel ${name} yet`)
  // The status can lag behind the connections.
  if (status === 'down' || (await tunnels.connectors(context, id)).length === 0) {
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
