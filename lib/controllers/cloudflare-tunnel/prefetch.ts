import { idOf, isTerminating, KEEP, type Controller } from '../../contract/index.ts'
import { INGRESS } from '../../kube/kinds.ts'
import type { Ingress } from '../../kube/objects.ts'
import { configurationOf } from '../../providers/cloudflare/configuration.ts'
import { MOST_LOOKUPS, type CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { DNS } from '../../providers/cloudflare/host-driver.ts'
import { isOpen, ROUTE } from '../../providers/cloudflare/route-driver.ts'
import { TUNNEL, type Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { demandOf } from '../../routes/access.ts'
import { namesClass } from '../../routes/ingress.ts'
import { all } from '../../support/batches.ts'
import { digest } from '../../support/hash.ts'
import { publishHosts, routeId } from './hosts.ts'
import type { Settings } from './settings.ts'
import { translate } from './translate.ts'

/**
 * Listing every Ingress takes about as long as a call to Cloudflare, so the two overlap. The Ingress that changed is
 * translated alone, and the cloud is read only if that differs from its records: an idle event must cost no call.
 */
export function prefetchWith(settings: Settings, tunnels: Tunnels, dns: CloudflareDns): Controller['prefetch'] {
  return async ({ resource, namespace, name }, { kube, records, context }) => {
    const { tunnelName, confineHosts } = settings
    const resourceId = idOf({ type: TUNNEL, name: tunnelName })
    const tunnelId = records.get(resourceId)?.outputs.id
    const ingress =
      tunnelId && resource === INGRESS.resource && (await kube.get<Ingress>(INGRESS, namespace, name ?? ''))
    if (!ingress || isTerminating(ingress) || !namesClass(ingress, settings) || demandOf(ingress)) return

    const tunnel = { resourceId, spec: { tunnelId, tunnelName } }
    const alone = publishHosts(await translate(kube, [ingress], settings), { records, confineHosts, tunnel })
    const differing = alone.filter(({ spec, ...desired }) => {
      const record = records.get(idOf(desired))
      if (spec === KEEP || !record) return spec !== KEEP
      // One Ingress does not tell what a host should be that others name too.
      const isOnlyOurs = record.owner?.uid === ingress.metadata.uid && !record.notes?.shared
      // Nor does it tell of a login.
      if (!isOpen(records.get(routeId(desired.name)))) return false
      return isOnlyOurs && !record.failure && record.specHash !== digest(spec)
    })
    const hosts = differing.filter(({ type }) => type === DNS).map((host) => host.name)
    const lookUp = async (host: string) => {
      const zone = await dns.zoneOf(context, host)
      if (zone) await dns.recordsUnder(context, zone.id, [host])
    }
    await all([
      differing.some(({ type }) => type === ROUTE) && configurationOf(tunnels, context, tunnelId),
      ...(hosts.length <= MOST_LOOKUPS ? hosts.map(lookUp) : []),
    ])
  }
}
