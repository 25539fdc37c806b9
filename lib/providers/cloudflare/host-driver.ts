import {
  ABSENT,
  Failure,
  type Context,
  type Driver,
  type Item,
  type Marked,
  type Observation,
  type Operation,
  type Outcome,
} from '../../contract/index.ts'
import { all, bisecting, byGroup, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { BATCH_LIMIT, sizeOf, type Batch, type CloudflareDns, type DnsRecord } from './dns.ts'
import { hasOldMark, MARK_PREFIX, markContent, markedTunnel } from './ownership.ts'
import { tunnelHost, type Tunnels } from './tunnel-driver.ts'

export const DNS = 'cloudflare-dns'

export interface HostSpec {
  tunnelId: string
  tunnelName: string
}

type HostOutputs = { zoneId: string; tunnelId: string; tunnelName: string }

/** What is in the zone for one host. */
interface Live {
  address?: DnsRecord
  marks: DnsRecord[]
}

const ADDRESS_TYPES = ['CNAME', 'A', 'AAAA']
const LONGEST_COMMENT = 100

const pointsAt = (record: DnsRecord | undefined, tunnelId: string): record is DnsRecord =>
  record?.type === 'CNAME' && record.content === tunnelHost(tunnelId)

const foreign = (detail: string): Observation<Live> => ({ ownership: 'foreign', matches: false, outputs: {}, detail })

function judge(
  { name, spec, record }: Item<HostSpec>,
  outputs: HostOutputs,
  zone: Map<string, DnsRecord[]>,
): Observation<Live> {
  const address = zone.get(name)?.find(({ type }) => ADDRESS_TYPES.includes(type))
  const claims = (zone.get(MARK_PREFIX + name) ?? []).filter(markedTunnel)
  // After a change of tunnel, the mark still names the one before.
  const marks = claims.filter((claim) => [outputs.tunnelName, record?.outputs.tunnelName].includes(markedTunnel(claim)))
  const [rival] = marks.length > 0 ? [] : claims
  if (rival) return foreign(`${name} belongs to the tunnel "${markedTunnel(rival) ?? ''}"`)

  const ours = marks.length > 0 || (!!address && hasOldMark(address, outputs.tunnelName))
  if (!ours && !address) return { ...ABSENT, outputs }
  const inTheWay = address && (ours ? !!spec && address.type !== 'CNAME' : !pointsAt(address, outputs.tunnelId))
  if (inTheWay) return foreign(`${name} already has a DNS record that is not ours: ${address.type} ${address.content}`)

  const marked = marks.some((mark) => markedTunnel(mark) === outputs.tunnelName)
  const matches = marked && pointsAt(address, outputs.tunnelId) && address.proxied
  // The old tunnel's name stays on record until the mark has been rewritten.
  const tunnelName = marks.map(markedTunnel).find((tunnel) => !marked && tunnel) ?? outputs.tunnelName
  return {
    ownership: ours ? 'ours' : 'adoptable',
    matches,
    outputs: { ...outputs, tunnelName },
    live: { address, marks },
  }
}

function changesFor(operation: Operation<HostSpec, Live>, commentTemplate: string): Batch {
  const { name, record } = operation
  const { address, marks }: Live = (operation.action !== 'create' && operation.found.live) || { marks: [] }
  if (operation.action === 'delete') {
    // A CNAME that someone has pointed elsewhere is theirs now.
    const doomed = pointsAt(address, (record.outputs as HostOutputs).tunnelId) ? [address, ...marks] : marks
    return { deletes: doomed.map(({ id }) => ({ id })) }
  }
  const { tunnelId, tunnelName } = operation.spec
  const fields: Record<string, string> = { TunnelName: tunnelName, TunnelId: tunnelId, Hostname: name }
  const text = commentTemplate.replace(/\{\{\s*\.(\w+)\s*\}\}/g, (whole, field: string) => fields[field] ?? whole)
  const common = { ttl: 1, ...(text && { comment: text.slice(0, LONGEST_COMMENT) }) }
  const cname = { type: 'CNAME', name, content: tunnelHost(tunnelId), proxied: true, ...common }
  const txt = { type: 'TXT', name: MARK_PREFIX + name, content: markContent(tunnelName), proxied: false, ...common }
  const [mark] = marks
  return {
    posts: [...(address ? [] : [cname]), ...(mark ? [] : [txt])],
    patches: [
      ...(address && !(address.content === cname.content && address.proxied) ? [{ ...cname, id: address.id }] : []),
      ...(mark && !marks.some((other) => markedTunnel(other) === tunnelName) ? [{ ...txt, id: mark.id }] : []),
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

export async function markedHosts(
  dns: CloudflareDns,
  context: Context,
  zoneIds: string[],
  tunnel: HostSpec,
): Promise<Marked[]> {
  const found = await inParallel(zoneIds, async (zoneId) => {
    const records = await dns.everyRecord(context, zoneId)
    const marks = records.filter(
      (record) => record.name.startsWith(MARK_PREFIX) && markedTunnel(record) === tunnel.tunnelName,
    )
    const old = records.filter((record) => hasOldMark(record, tunnel.tunnelName))
    const hosts = unique([...marks.map(({ name }) => name.slice(MARK_PREFIX.length)), ...old.map(({ name }) => name)])
    return hosts.map((name) => ({ name, hosts: [name], outputs: { zoneId, ...tunnel } }))
  })
  return found.flat()
}

/** A host's proxied CNAME to the tunnel and its ownership TXT, which are written and removed together. */
export function hostDriver(
  dns: CloudflareDns,
  tunnels: Tunnels,
  settings: { tunnelName: string; dnsComment: string },
): Driver<HostSpec, Live> {
  async function write(context: Context, zoneId: string, operations: Operation<HostSpec, Live>[]): Promise<Outcome[]> {
    const hosts = operations.map((operation) => ({ operation, changes: changesFor(operation, settings.dnsComment) }))
    const send = async (batch: typeof hosts): Promise<Outcome[]> => {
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
    type: DNS,
    account: tunnels.api.account,
    numerous: true,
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
        async (zoneId, group): Promise<Observation<Live>[]> => {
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
        ({ record }) => (record.outputs as HostOutputs).zoneId,
        (zoneId, group) => write(context, zoneId, group),
      ),
    async marked(records, context) {
      const zoneIds = unique(records.flatMap(({ outputs }) => (outputs as Partial<HostOutputs>).zoneId ?? []))
      const { tunnelName } = settings
      const tunnelId = await tunnels.idOf(context, tunnelName)
      return tunnelId ? markedHosts(dns, context, zoneIds, { tunnelId, tunnelName }) : []
    },
  }
}
