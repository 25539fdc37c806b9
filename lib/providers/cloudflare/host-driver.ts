import {
  ABSENT,
  cloudType,
  Failure,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
  type Tagged,
  type Typed,
} from '../../contract/index.ts'
import { all, bisecting, byGroup, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { BATCH_LIMIT, sizeOf, type Batch, type CloudflareDns, type DnsRecord } from './dns.ts'
import { hasOldTag, TAG_PREFIX, tagContent, taggedTunnel } from './ownership.ts'
import { tunnelHost, type Tunnels } from './tunnel-driver.ts'

export interface HostSpec {
  tunnelId: string
  tunnelName: string
}

type HostOutputs = { zoneId: string; tunnelId: string; tunnelName: string }

export const DNS: Typed<HostOutputs> = 'cloudflare-dns'
export const dnsType = cloudType(DNS, 'dns')

/** What is in the zone for one host. */
interface Live {
  address?: DnsRecord
  tags: DnsRecord[]
}

const ADDRESS_TYPES = ['CNAME', 'A', 'AAAA']
const LONGEST_COMMENT = 100

const pointsAt = (record: DnsRecord | undefined, tunnelId: string): record is DnsRecord =>
  record?.type === 'CNAME' && record.content === tunnelHost(tunnelId)

const foreign = (detail: string): Observation<HostOutputs, Live> => ({
  ownership: 'foreign',
  matches: false,
  outputs: {},
  detail,
})

function judge(
  { name, spec, record }: Item<HostSpec, HostOutputs>,
  outputs: HostOutputs,
  zone: Map<string, DnsRecord[]>,
): Observation<HostOutputs, Live> {
  const address = zone.get(name)?.find(({ type }) => ADDRESS_TYPES.includes(type))
  const claims = (zone.get(TAG_PREFIX + name) ?? []).filter(taggedTunnel)
  // After a change of tunnel, the tag still names the one before.
  const tags = claims.filter((claim) => [outputs.tunnelName, record?.outputs.tunnelName].includes(taggedTunnel(claim)))
  const [rival] = tags.length > 0 ? [] : claims
  if (rival) return foreign(`${name} belongs to the tunnel "${taggedTunnel(rival) ?? ''}"`)

  const ours = tags.length > 0 || (!!address && hasOldTag(address, outputs.tunnelName))
  if (!ours && !address) return { ...ABSENT, outputs }
  const inTheWay = address && (ours ? !!spec && address.type !== 'CNAME' : !pointsAt(address, outputs.tunnelId))
  if (inTheWay) return foreign(`${name} already has a DNS record that is not ours: ${address.type} ${address.content}`)

  const tagged = tags.some((tag) => taggedTunnel(tag) === outputs.tunnelName)
  const matches = tagged && pointsAt(address, outputs.tunnelId) && address.proxied
  // The old tunnel's name stays on record until the tag has been rewritten.
  const tunnelName = tags.map(taggedTunnel).find((tunnel) => !tagged && tunnel) ?? outputs.tunnelName
  return {
    ownership: ours ? 'ours' : 'adoptable',
    matches,
    outputs: { ...outputs, tunnelName },
    live: { address, tags },
  }
}

function changesFor(operation: Operation<HostSpec, HostOutputs, Live>, commentTemplate: string): Batch {
  const { name, record } = operation
  const { address, tags }: Live = (operation.action !== 'create' && operation.found.live) || { tags: [] }
  if (operation.action === 'delete') {
    // A CNAME that someone has pointed elsewhere is theirs now.
    const doomed = pointsAt(address, record.outputs.tunnelId ?? '') ? [address, ...tags] : tags
    return { deletes: doomed.map(({ id }) => ({ id })) }
  }
  const { tunnelId, tunnelName } = operation.spec
  const fields: Record<string, string> = { TunnelName: tunnelName, TunnelId: tunnelId, Hostname: name }
  const text = commentTemplate.replace(/\{\{\s*\.(\w+)\s*\}\}/g, (whole, field: string) => fields[field] ?? whole)
  const common = { ttl: 1, ...(text && { comment: text.slice(0, LONGEST_COMMENT) }) }
  const cname = { type: 'CNAME', name, content: tunnelHost(tunnelId), proxied: true, ...common }
  const txt = { type: 'TXT', name: TAG_PREFIX + name, content: tagContent(tunnelName), proxied: false, ...common }
  const [tag] = tags
  return {
    posts: [...(address ? [] : [cname]), ...(tag ? [] : [txt])],
    patches: [
      ...(address && !(address.content === cname.content && address.proxied) ? [{ ...cname, id: address.id }] : []),
      ...(tag && !tags.some((other) => taggedTunnel(other) === tunnelName) ? [{ ...txt, id: tag.id }] : []),
    ],
  }
}

/** Fills each batch as far as it goes, and never parts a host's records. */
function packed<T extends { changes: Batch }>(hosts: T[]): T[][] {
  const batches: T[][] = []
  let room = 0
  for (const host of hosts) {
    if (batches.length === 0 || sizeOf(host.changes) > room) {
      batches.push([])
      room = BATCH_LIMIT
    }
    batches.at(-1)?.push(host)
    room -= sizeOf(host.changes)
  }
  return batches
}

export async function taggedHosts(
  dns: CloudflareDns,
  context: Context,
  zoneIds: string[],
  tunnel: HostSpec,
): Promise<Tagged<HostOutputs>[]> {
  const found = await inParallel(zoneIds, async (zoneId) => {
    const records = await dns.everyRecord(context, zoneId)
    const tags = records.filter(
      (record) => record.name.startsWith(TAG_PREFIX) && taggedTunnel(record) === tunnel.tunnelName,
    )
    const old = records.filter((record) => hasOldTag(record, tunnel.tunnelName))
    const hosts = unique([...tags.map(({ name }) => name.slice(TAG_PREFIX.length)), ...old.map(({ name }) => name)])
    return hosts.map((name) => ({ name, hosts: [name], outputs: { zoneId, ...tunnel } }))
  })
  return found.flat()
}

/** A host's proxied CNAME to the tunnel and the TXT record that is its owner tag, which are written and removed together. */
export function hostDriver(
  dns: CloudflareDns,
  tunnels: Tunnels,
  settings: { tunnelName: string; dnsComment: string },
): Driver<HostSpec, HostOutputs, Live> {
  async function write(
    context: Context,
    zoneId: string,
    operations: Operation<HostSpec, HostOutputs, Live>[],
  ): Promise<Outcome<HostOutputs>[]> {
    const hosts = operations.map((operation) => ({ operation, changes: changesFor(operation, settings.dnsComment) }))
    const send = async (batch: typeof hosts): Promise<Outcome<HostOutputs>[]> => {
      await dns.send(
        context,
        zoneId,
        batch.map(({ changes }) => changes),
      )
      return batch.map(({ operation }) =>
        operation.action === 'delete' ? 'gone' : { outputs: { zoneId, ...operation.spec } },
      )
    }
    return (await inParallel(packed(hosts), (batch) => bisecting(batch, send), 4)).flat()
  }

  return {
    ...dnsType,
    account: tunnels.api.account,
    async observe(items, context) {
      const placed = await all(
        items.map(async (item) => {
          const known = item.record?.outputs as HostOutputs
          const zoneId = item.spec ? (await dns.zoneOf(context, item.name))?.id : known.zoneId
          return { item, zoneId, tunnel: item.spec ?? known }
        }),
      )
      return byGroup(
        placed,
        ({ zoneId }) => zoneId,
        async (zoneId, group): Promise<Observation<HostOutputs, Live>[]> => {
          const homeless = (host: string) =>
            new Failure('conflict', `${host} is in no zone of the Cloudflare account`, { reason: 'NoZone' })
          if (!zoneId) return group.map(({ item }) => homeless(item.name))
          const zone = await dns.recordsUnder(
            context,
            zoneId,
            group.map(({ item }) => item.name),
          )
          return group.map(({ item, tunnel }) => judge(item, { ...tunnel, zoneId }, zone))
        },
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
      return tunnelId ? taggedHosts(dns, context, zoneIds, { tunnelId, tunnelName }) : []
    },
  }
}
