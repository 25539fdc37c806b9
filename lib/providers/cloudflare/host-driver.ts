import {
  ABSENT,
  cloudType,
  Failure,
  foreign,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Tagged,
  type Typed,
} from '../../contract/index.ts'
import { bisecting, byGroup, inParallel, packed } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { canonicalHost } from '../../support/names.ts'
import { SECOND } from '../../support/time.ts'
import { ADDRESS_TYPES, awaitingRelease, ownerIn, ownerTagName } from '../address-ownership.ts'
import { ignoring } from '../failures.ts'
import { restoring, takeover } from '../succession.ts'
import { noZone } from '../zones.ts'
import { cloudflareAddresses, cloudflareAddressType, withValue } from './address-records.ts'
import { BATCH_LIMIT, sizeOf, ZONE_GONE, ZONE_UNREADABLE, type Batch, type CloudflareDns } from './dns.ts'
import { hasOldTag, tagContent, taggedHost, taggedTunnel, tagName, tunnelClaims, tunnelTag } from './ownership.ts'
import { placeHosts, type Placement } from './placement.ts'
import type { DnsRecord } from './schemas.ts'
import { withSecondLook } from './second-look.ts'
import { tunnelHost, type Tunnels } from './tunnel-driver.ts'

export interface HostSpec {
  tunnelId: string
  tunnelName: string
  /** `namespace/name` of its CloudflareAccess, which the other clusters that want the host must know of. */
  login?: string
}

export type HostOutputs = Placement & Pick<HostSpec, keyof HostSpec>
type HostItem = Item<HostSpec, HostOutputs>

export const DNS: Typed<HostOutputs> = 'cloudflare-dns'
export const dnsType = {
  ...cloudType(DNS, 'dns', 'CNAME'),
  fixes: {
    ...cloudflareAddressType.fixes,
    NotHandedOver: 'Look at the standby with "gatehouse hosts"',
    [ZONE_UNREADABLE]: "Give the API token the right to edit the zone's DNS",
  },
}

/** What is in the zone for one host. */
interface Live {
  address?: DnsRecord
  tags: DnsRecord[]
  /** Records of an earlier holder that cannot be edited into ours. */
  spare?: DnsRecord[]
}

const LONGEST_COMMENT = 100
/** A proxied name leads to Cloudflare whichever tunnel has it, so only Cloudflare's own network has to catch up. */
export const DRAIN_TIME = 10 * SECOND

const pointsAt = (record: DnsRecord | undefined, tunnelId: string): boolean =>
  record?.type === 'CNAME' && canonicalHost(record.content) === tunnelHost(tunnelId)

function judge(
  { name, spec, record }: HostItem,
  outputs: HostOutputs,
  zone: Map<string, DnsRecord[]>,
): Observation<HostOutputs, Live> {
  const address = zone.get(name)?.find(({ type }) => ADDRESS_TYPES.includes(type))
  const claims = tunnelClaims(zone, name).flatMap((claim) => (claim.tunnel ? claim.record : []))
  // After a change of tunnel, the tag still names the one before.
  const tags = claims.filter((claim) => [outputs.tunnelName, record?.outputs.tunnelName].includes(taggedTunnel(claim)))
  const [rival] = tags.length > 0 ? [] : claims
  if (rival) return foreign(`${name} belongs to the tunnel "${taggedTunnel(rival) ?? ''}"`)

  const ours = tags.length > 0 || (!!address && hasOldTag(address, outputs.tunnelName))
  if (!ours && !address) return { ...ABSENT, outputs }
  const inTheWay = address && (ours ? !!spec && address.type !== 'CNAME' : !pointsAt(address, outputs.tunnelId))
  const [balancer] = zone.get(ownerTagName(name))?.flatMap(({ content }) => ownerIn(content) ?? []) ?? []
  if (inTheWay && spec && balancer)
    return awaitingRelease(`${name} leads to the load balancer of a Gateway in the cluster ${balancer}`, record)
  if (inTheWay) return foreign(`${name} already has a DNS record that is not ours: ${address.type} ${address.content}`)

  const tagged = tags.some((tag) => taggedTunnel(tag) === outputs.tunnelName)
  const matches = tagged && pointsAt(address, outputs.tunnelId) && !!address?.proxied
  // The old tunnel's name stays on record until the tag has been rewritten.
  const tunnelName = tags.map(taggedTunnel).find((tunnel) => !tagged && tunnel) ?? outputs.tunnelName
  return {
    ownership: ours ? 'ours' : 'adoptable',
    matches,
    outputs: { ...outputs, tunnelName },
    live: { address, tags },
  }
}

/** Whether records that we made in this zone are missing from a read of it. */
function contradicts({ record }: HostItem, zoneId: string, seen: Observation<HostOutputs, Live> | undefined): boolean {
  if (!record?.origin || record.state === 'pending' || record.outputs.zoneId !== zoneId) return false
  if (record.failure?.kind === 'conflict') return false
  const live = seen && 'live' in seen ? seen.live : undefined
  return !live?.address || live.tags.length === 0
}

function changesFor(operation: Operation<HostSpec, HostOutputs, Live>, commentTemplate: string): Batch {
  const { name, record } = operation
  const { address, tags, spare = [] }: Live = (operation.action !== 'create' && operation.found.live) || { tags: [] }
  if (operation.action === 'delete') {
    // A CNAME that someone has pointed elsewhere is theirs now.
    const doomed = address && pointsAt(address, record.outputs.tunnelId ?? '') ? [address, ...tags] : tags
    return { deletes: [...doomed, ...spare].map(({ id }) => ({ id })) }
  }
  const { tunnelId, tunnelName } = operation.spec
  const fields: Record<string, string> = { TunnelName: tunnelName, TunnelId: tunnelId, Hostname: name }
  const text = commentTemplate.replace(/\{\{\s*\.(\w+)\s*\}\}/g, (whole, field: string) => fields[field] ?? whole)
  const common = { ttl: 1 as const, ...(text && { comment: text.slice(0, LONGEST_COMMENT) }) }
  const cname = { type: 'CNAME', name, content: tunnelHost(tunnelId), proxied: true, ...common } as const
  const [tag] = tags
  const at = tag?.name ?? tagName(name)
  const txt = { type: 'TXT', name: at, content: tagContent(tunnelName), proxied: false, ...common } as const
  return {
    deletes: spare.map(({ id }) => ({ id })),
    posts: [...(address ? [] : [cname]), ...(tag ? [] : [txt])],
    patches: [
      ...(address && !(pointsAt(address, tunnelId) && address.proxied) ? [{ ...cname, id: address.id }] : []),
      ...(tag && !tags.some((other) => taggedTunnel(other) === tunnelName) ? [{ ...txt, id: tag.id }] : []),
    ],
  }
}

/** The hosts in a zone that are tagged for a tunnel. */
export async function taggedHosts(
  dns: CloudflareDns,
  context: Context,
  zoneId: string,
  tunnel: HostSpec,
): Promise<Tagged<HostOutputs>[]> {
  const records = await dns.everyRecord(context, zoneId)
  const tags = records.filter((record) => taggedTunnel(record) === tunnel.tunnelName)
  const old = records.filter((record) => hasOldTag(record, tunnel.tunnelName))
  const hosts = unique([...tags.flatMap(({ name }) => taggedHost(name) ?? []), ...old.map(({ name }) => name)])
  return hosts.map((name) => ({ name, hosts: [name], outputs: { zoneId, ...tunnel } }))
}

/** A host's proxied CNAME to the tunnel and the TXT record that is its owner tag, which are written and removed together. */
export function hostDriver(
  dns: CloudflareDns,
  tunnels: Tunnels,
  settings: { tunnelName: string; dnsComment: string },
): Driver<HostSpec, HostOutputs, Live> {
  const addresses = cloudflareAddresses(tunnels.api)

  /** What is not ours, the host's holder may still take. */
  function observed(item: HostItem, outputs: HostOutputs, zone: Map<string, DnsRecord[]>) {
    const seen = judge(item, outputs, zone)
    if ('absent' in seen || ('live' in seen && seen.live)) return seen
    const withValues = { get: (name: string) => zone.get(name)?.map(withValue) }
    const taken = takeover(addresses, withValues, { ...item, tag: tunnelTag(outputs.tunnelName) })
    if (!taken) return seen
    const { records, displaced, detail } = taken
    // A batch reaches the name servers record by record, so a record is edited wherever it can be.
    const edited = item.spec ? records : []
    const [address, tags] = [edited.find(({ type }) => type === 'CNAME'), edited.filter(taggedTunnel).slice(0, 1)]
    const live = { address, tags, spare: records.filter((record) => record !== address && record !== tags[0]) }
    return { ownership: 'ours' as const, matches: false, outputs, live, displaced, detail }
  }

  async function observeIn(context: Context, zoneId: string, hosts: { item: HostItem; outputs: HostOutputs }[]) {
    const names = hosts.map(({ item }) => item.name)
    const look = async () => {
      const zone = await dns.recordsUnder(context, zoneId, names)
      return hosts.map(({ item, outputs }) => observed(item, outputs, zone))
    }
    const isExpected = (seen: Observation<HostOutputs, Live>[]) =>
      !hosts.some(({ item }, i) => contradicts(item, zoneId, seen[i]))
    try {
      return await withSecondLook(await look(), isExpected, () => (dns.forget(context, zoneId), look()))
    } catch (error) {
      // The records went with their zone. A host that is still wanted is placed anew at the next attempt.
      if (!(error instanceof Failure) || error.reason !== ZONE_GONE) throw error
      return hosts.map(({ item }) => (item.spec ? error : ABSENT))
    }
  }

  /** A host's records stay in a zone that it has moved from, which resolvers may still ask, until the host goes. */
  async function leaveFormerZones(context: Context, { name, record }: Operation<HostSpec, HostOutputs, Live>) {
    for (const zoneId of record.outputs.formerZoneIds ?? []) {
      const host = { item: { name, record, changed: false }, outputs: record.outputs as HostOutputs }
      const [found] = (await observeIn(context, zoneId, [host]).catch(ignoring(ZONE_UNREADABLE))) ?? []
      if (found && 'live' in found)
        await dns.send(context, zoneId, [changesFor({ action: 'delete', name, record, found }, '')])
    }
  }

  async function write(
    context: Context,
    zoneId: string,
    operations: Operation<HostSpec, HostOutputs, Live>[],
  ): Promise<Outcome<HostOutputs>[]> {
    for (const operation of operations) if (operation.action === 'delete') await leaveFormerZones(context, operation)
    const hosts = operations.map((operation) => ({ operation, changes: changesFor(operation, settings.dnsComment) }))
    const send = async (batch: typeof hosts): Promise<Outcome<HostOutputs>[]> => {
      await dns.send(
        context,
        zoneId,
        batch.map(({ changes }) => changes),
      )
      return batch.map(({ operation }) =>
        operation.action === 'delete' ? 'gone' : { outputs: { ...operation.record.outputs, ...operation.spec } },
      )
    }
    const batches = packed(hosts, ({ changes }) => sizeOf(changes), BATCH_LIMIT)
    return (await inParallel(batches, (batch) => bisecting(batch, send), 4)).flat()
  }

  return {
    ...dnsType,
    account: tunnels.api.account,
    handover: {
      drainTime: DRAIN_TIME,
      termsOf: (spec) => ({ tag: tunnelTag((spec as HostSpec).tunnelName), login: (spec as HostSpec).login }),
      restore: restoring(addresses),
    },
    async observe(items, context) {
      const placements = await placeHosts(dns, context, items)
      const hosts = items.map((item, i) => {
        const outputs = item.spec ? { ...placements[i], ...item.spec } : item.record?.outputs
        return { item, outputs: outputs as HostOutputs, zoneId: placements[i]?.zoneId }
      })
      return byGroup(
        hosts,
        ({ zoneId }) => zoneId,
        async (zoneId, group) =>
          zoneId ? observeIn(context, zoneId, group) : group.map(({ item }) => noZone(item.name, addresses.title)),
      )
    },
    apply: (operations, context) =>
      byGroup(
        operations,
        ({ record }) => record.outputs.zoneId ?? '',
        (zoneId, group) => write(context, zoneId, group),
      ),
    async listTagged(records, context) {
      const zoneIds = unique(records.flatMap(({ outputs }) => outputs.zoneId ?? []))
      const { tunnelName } = settings
      const tunnelId = await tunnels.idOf(context, tunnelName)
      if (!tunnelId) return []
      // The hosts of such a zone report it themselves, and it must not hold up the others.
      const inZone = (zoneId: string) =>
        taggedHosts(dns, context, zoneId, { tunnelId, tunnelName }).catch(ignoring(ZONE_GONE, ZONE_UNREADABLE))
      return (await inParallel(zoneIds, inZone)).flatMap((found) => found ?? [])
    },
  }
}
