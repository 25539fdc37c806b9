import { idOf, isTerminating, type Context, type Records } from '../../contract/index.ts'
import type { Ingress } from '../../kube/objects.ts'
import { MOST_LOOKUPS, type CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { configurationOf } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type TunnelOutputs, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { FINALIZER } from './desire.ts'
import { dnsId } from './hosts.ts'
import { hostsOf, namesClass } from './ingresses.ts'
import type { Settings } from './settings.ts'

/** Reads the routes and the DNS for an Ingress that we see for the first time. Any other may need no call at all. */
export function warmUpWith(settings: Settings, tunnels: Tunnels, dns: CloudflareDns) {
  return async (ingress: Ingress, records: Records, context: Context): Promise<void> => {
    const { id }: TunnelOutputs = records.get(idOf({ type: TUNNEL, name: settings.tunnelName }))?.outputs ?? {}
    const isNew = !isTerminating(ingress) && !ingress.metadata.finalizers?.includes(FINALIZER)
    const hosts = unique(hostsOf(ingress)).filter((host) => !records.get(dnsId(host)))
    if (!id || !isNew || !namesClass(ingress, settings) || hosts.length === 0 || hosts.length > MOST_LOOKUPS) return
    const lookUp = async (host: string) => {
      const zone = await dns.zoneOf(context, host)
      if (zone) await dns.recordsUnder(context, zone.id, [host])
    }
    await all([configurationOf(tunnels, context, id), ...hosts.map(lookUp)])
  }
}
