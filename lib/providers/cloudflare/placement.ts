// Which zone a host's records belong in, and what may keep the host from being reached there.
import type { Context, Item } from '../../contract/index.ts'
import { inZone, NO_ZONE, type InZone } from '../zones.ts'
import { isActive, zoneFor, type CloudflareDns } from './dns.ts'
import type { Zone } from './schemas.ts'

export type Placement = InZone & {
  /** Set while the zone's traffic does not pass through Cloudflare. */
  inactiveZone?: { name: string; status: string }
  /** The zone's name, when the host lies deeper in it than its Universal SSL certificate reaches. */
  deepIn?: string
}

type Host = Pick<Item<unknown, Placement>, 'name' | 'spec' | 'record'>

function placementIn(zone: Zone, { name: host, record }: Host): Placement {
  const status = isActive(zone) ? zone.paused && 'paused' : zone.status
  // In a partial zone, each proxied host gets a certificate of its own.
  const isDeep = zone.type !== 'partial' && host.split('.').length > zone.name.split('.').length + 1
  return {
    ...inZone(zone.id, record?.outputs),
    ...(status && { inactiveZone: { name: zone.name, status } }),
    ...(isDeep && { deepIn: zone.name }),
  }
}

/** A host that is on its way out is where its record says. One that is in no zone has no placement. */
export async function placeHosts(
  dns: CloudflareDns,
  context: Context,
  hosts: Host[],
): Promise<(Partial<Placement> | undefined)[]> {
  const wanted = hosts.filter(({ spec }) => spec)
  const isHomeless = ({ record }: Host) => record?.failure?.reason === NO_ZONE
  const staysPut = (zones: Zone[], host: Host) => {
    const zone = zoneFor(zones, host.name)
    return zone ? zone.id === (host.record?.outputs.zoneId ?? zone.id) : isHomeless(host)
  }
  const isExpected = (zones: Zone[]) => wanted.every((host) => staysPut(zones, host))
  // A host that waits for its zone would not find it in a recent list.
  const list = () => (wanted.some(isHomeless) ? dns.zones(context, isExpected) : dns.recentZones(context, isExpected))
  const zones = wanted.length > 0 ? await list() : []
  return hosts.map((host) => {
    if (!host.spec) return host.record?.outputs
    const zone = zoneFor(zones, host.name)
    return zone && placementIn(zone, host)
  })
}
