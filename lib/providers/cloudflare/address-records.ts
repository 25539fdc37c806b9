import { groupBy } from '../../support/collections.ts'
import { ADDRESS_TYPES } from '../address-ownership.ts'
import {
  addressType,
  canonicalAddress,
  isSameRecord,
  TTL,
  type AddressProvider,
  type Replacement,
  type ZoneRecord,
} from '../address.ts'
import { ignoring } from '../failures.ts'
import type { CloudflareApi } from './api.ts'
import { CloudflareDns, isActive, ZONE_GONE, zoneFor, type Batch, type NewRecord } from './dns.ts'
import { tunnelClaims, tunnelTag, unquoted } from './ownership.ts'
import type { DnsRecord, Zone } from './schemas.ts'
import { withSecondLook } from './second-look.ts'
import { isTunnelHost } from './tunnel-driver.ts'

export const cloudflareAddressType = addressType(
  'cloudflare-address',
  'Correct the host, or add its zone to the account and to the API token',
)

const COMMENT = 'Managed by Gatehouse for a Gateway'

export type LiveRecord = DnsRecord & ZoneRecord

export const withValue = (record: DnsRecord): LiveRecord => ({
  ...record,
  value: record.type === 'TXT' ? `"${unquoted(record.content)}"` : canonicalAddress(record.content),
})

/** A batch reaches the name servers record by record, so a record is edited wherever it can be. Its type cannot. */
function batchFor({ from, to }: Replacement<LiveRecord>): Required<Batch> {
  const spare = from.filter((live) => !to.some((wanted) => isSameRecord(live, wanted)))
  // We switch the proxy on only for a tunnel. If someone else has, switching it off would lay the load balancer bare.
  const isProxied = from.some(({ proxied, value }) => proxied && !isTunnelHost(value))
  const batch: Required<Batch> = { deletes: [], patches: [], posts: [] }
  for (const { name, type, value, settings } of to.filter(
    (wanted) => !from.some((live) => isSameRecord(live, wanted)),
  )) {
    const proxied = isProxied && ADDRESS_TYPES.includes(type)
    const record = { name, type, content: value, proxied, ttl: proxied ? 1 : TTL, ...settings } as NewRecord
    const at = spare.findIndex((live) => live.type === type)
    const [old] = at < 0 ? [] : spare.splice(at, 1)
    if (old) batch.patches.push({ ...record, id: old.id })
    else batch.posts.push({ comment: COMMENT, ...record })
  }
  return { ...batch, deletes: spare.map(({ id }) => ({ id })) }
}

/** Address records in a Cloudflare account. */
export function cloudflareAddresses(api: CloudflareApi): AddressProvider<LiveRecord> {
  const dns = new CloudflareDns(api)
  return {
    type: cloudflareAddressType,
    title: 'the Cloudflare account',
    account: api.account,
    async zonesOf(context, hosts) {
      const isExpected = (zones: Zone[]) =>
        hosts.every(({ name, zoneId }) => {
          const zone = zoneFor(zones, name)
          return zone && zone.id === (zoneId ?? zone.id)
        })
      const zones = await dns.recentZones(context, isExpected)
      return hosts.map(({ name }) => {
        const zone = zoneFor(zones, name)
        return zone && { ...zone, inactive: isActive(zone) ? undefined : (zone.status ?? undefined) }
      })
    },
    read(context, zoneId, hosts, isExpected = () => true) {
      async function look() {
        const records = [...(await dns.recordsUnder(context, zoneId, hosts)).values()].flat()
        return groupBy(records.map(withValue), ({ name }) => name)
      }
      const lookAgain = () => (dns.forget(context, zoneId), look())
      return look()
        .then((first) => withSecondLook(first, isExpected, lookAgain))
        .catch(ignoring(ZONE_GONE))
    },
    obstacle(zone, host) {
      const [claim] = tunnelClaims(zone, host)
      return claim && { message: `${host} belongs to the tunnel "${claim.tunnel}"`, mayPass: true }
    },
    otherTags: (zone, host) =>
      tunnelClaims(zone, host).map(({ record, tunnel }) => ({ record, tag: tunnelTag(tunnel) })),
    settingsOf: ({ content, proxied, ttl, comment, tags }) => ({
      ...{ content, proxied: !!proxied, ttl: ttl ?? 1, comment: comment ?? '' },
      ...(tags?.length && { tags }),
    }),
    write: (context, zoneId, replacements) => dns.send(context, zoneId, replacements.map(batchFor)),
  }
}
