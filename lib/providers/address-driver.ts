// A host's A, AAAA or CNAME records and the TXT record that is their owner tag, which are written and removed together.
import { isIP, isIPv4 } from 'node:net'
import {
  ABSENT,
  Failure,
  foreign,
  type Context,
  type Driver,
  type Item,
  type Observation,
  type Operation,
  type Outcome,
} from '../contract/index.ts'
import { bisecting, byGroup, inParallel, packed } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { SECOND } from '../support/time.ts'
import {
  addressesAt,
  awaitingRelease,
  externalDnsOwnerIn,
  externalDnsTags,
  ownerIn,
  ownerTagName,
  ownerTagText,
  textsAt,
} from './address-ownership.ts'
import {
  isSameRecord,
  TTL,
  type AddressOutputs,
  type AddressProvider,
  type AddressSpec,
  type HostZone,
  type ZoneRecord,
  type ZoneRecords,
} from './address.ts'
import { balancerTag, restoring, takeover } from './succession.ts'
import { inZone, noZone } from './zones.ts'

/** This many records, old and new together, fit into one request to any provider. */
const BATCH_SIZE = 200

type Host = Item<AddressSpec, AddressOutputs> & { outputs: AddressOutputs }
type Write<R> = Operation<AddressSpec, AddressOutputs, R[]>

/** After a cluster was rebuilt, its tags still name the owner that is on record. */
function tagsOf<R extends ZoneRecord>({ name, record, outputs }: Host, zone: ZoneRecords<R>): R[] {
  const owners = [outputs.owner, record?.outputs.owner ?? outputs.owner]
  return textsAt(zone, ownerTagName(name)).filter(({ value }) => owners.includes(ownerIn(value) ?? ''))
}

function rivalFor(host: Host, zone: ZoneRecords<ZoneRecord>): string | undefined {
  const { name } = host
  const [external] = externalDnsTags(zone, name)
  if (external)
    return `${name} belongs to external-dns (owner "${externalDnsOwnerIn(external.value) ?? ''}"), says the TXT record ${external.name}`
  const [other] = textsAt(zone, ownerTagName(name)).flatMap(({ value }) => ownerIn(value) ?? [])
  return other && tagsOf(host, zone).length === 0 ? `${name} belongs to the cluster ${other}` : undefined
}

function placed({ record }: Item<AddressSpec, AddressOutputs>, spec: AddressSpec, zone: HostZone): AddressOutputs {
  return {
    ...spec,
    ...inZone(zone.id, record?.outputs),
    ...(zone.inactive && { inactiveZone: { name: zone.name, status: zone.inactive } }),
  }
}

export function addressDriver<R extends ZoneRecord>(
  provider: AddressProvider<R>,
): Driver<AddressSpec, AddressOutputs, R[]> {
  function recordsFor(name: string, { owner, addresses }: AddressSpec): ZoneRecord[] {
    const leadingTo = (value: string): ZoneRecord[] =>
      isIP(value)
        ? [{ name, type: isIPv4(value) ? 'A' : 'AAAA', value }]
        : (provider.aliasesTo?.(name, value) ?? [{ name, type: 'CNAME', value }])
    return [...addresses.flatMap(leadingTo), { name: ownerTagName(name), type: 'TXT', value: ownerTagText(owner) }]
  }

  /** A record that someone has pointed elsewhere, or has claimed, is theirs now. */
  function judgeLeaving(host: Host, zone: ZoneRecords<R>): Observation<AddressOutputs, R[]> {
    const { name, outputs } = host
    const tags = tagsOf(host, zone)
    if (tags.length === 0) return ABSENT
    const isClaimed = !!(provider.obstacle?.(zone, name) ?? rivalFor(host, zone))
    const own = addressesAt(zone, name).filter(({ value }) => !isClaimed && outputs.addresses.includes(value))
    return { ownership: 'ours', matches: false, outputs, live: [...own, ...tags] }
  }

  function judge(host: Host, zone: ZoneRecords<R>): Observation<AddressOutputs, R[]> {
    const { name, spec, record, outputs } = host
    if (!spec) return judgeLeaving(host, zone)
    const obstacle = provider.obstacle?.(zone, name)
    if (obstacle) return obstacle.mayPass ? awaitingRelease(obstacle.message, record) : foreign(obstacle.message)
    const rival = rivalFor(host, zone)
    if (rival) return foreign(rival)

    const [addresses, tags] = [addressesAt(zone, name), tagsOf(host, zone)]
    const live = [...addresses, ...tags]
    if (live.length === 0) return { ...ABSENT, outputs }
    const written = addresses.map(({ value }) => value).filter((value) => record?.outputs.addresses?.includes(value))
    // Any other record without a tag may be external-dns's, which can keep its claims where we cannot see them.
    const lostItsTag = record?.state === 'active' && record.readyAt !== undefined && written.length === addresses.length
    const [first] = addresses
    if (first && tags.length === 0 && !lostItsTag) {
      const advice = `create the TXT record ${ownerTagName(name)} with the text ${ownerTagText(spec.owner)}`
      const what = `${name} already has a DNS record that is not ours: ${first.type} ${first.value}`
      return foreign(`${what}. To hand it to Gatehouse, ${advice}`)
    }

    const wanted = recordsFor(name, spec)
    const matches = live.length === wanted.length && wanted.every((it) => live.some((other) => isSameRecord(it, other)))
    // What is there stays on record beside what is wanted, until the write is known to have happened.
    const owner = tags.map(({ value }) => ownerIn(value))[0] ?? spec.owner
    const known = { ...outputs, owner, addresses: unique([...spec.addresses, ...written]) }
    return { ownership: 'ours', matches, outputs: known, live }
  }

  /** What is not ours, the host's holder may still take. */
  function observed(host: Host, zone: ZoneRecords<R>): Observation<AddressOutputs, R[]> {
    const seen = judge(host, zone)
    const { name, outputs, succession } = host
    const obstacle = provider.obstacle?.(zone, name)
    if (('live' in seen && seen.live) || (obstacle && !obstacle.mayPass)) return seen
    const taken = takeover(provider, zone, { name, succession, tag: balancerTag(outputs.owner) })
    if (!taken) return seen
    const { records: live, displaced, detail } = taken
    return { ownership: 'ours', matches: false, outputs, live, displaced, detail }
  }

  async function observeIn(context: Context, zoneId: string, hosts: Host[]) {
    const made = hosts.filter(({ record }) => record?.outputs.zoneId === zoneId && record.readyAt !== undefined)
    const isWhole = (host: Host, zone: ZoneRecords<R>) =>
      !!host.record?.failure || (tagsOf(host, zone).length > 0 && zone.has(host.name))
    const names = hosts.map(({ name }) => name)
    const zone = await provider.read(context, zoneId, names, (seen) => made.every((host) => isWhole(host, seen)))
    // The records went with their zone. A host that is still wanted is placed anew at the next attempt.
    const gone = new Failure('retry', `The zone ${zoneId} is gone`, { reason: 'ZoneGone' })
    return hosts.map((host) => (zone ? observed(host, zone) : host.spec ? gone : ABSENT))
  }

  /** A host's records stay in a zone that it has moved from, which resolvers may still ask, until the host goes. */
  async function leaveFormerZones(context: Context, { name, record }: Write<R>): Promise<void> {
    const host = { name, record, changed: false, outputs: record.outputs as AddressOutputs }
    for (const zoneId of record.outputs.formerZoneIds ?? []) {
      const zone = await provider.read(context, zoneId, [name])
      // Changes of address were not made there, so its tag alone says that they are ours.
      const tags = zone && !rivalFor(host, zone) ? tagsOf(host, zone) : []
      if (zone && tags.length > 0)
        await provider.write(context, zoneId, [{ from: [...addressesAt(zone, name), ...tags], to: [] }])
    }
  }

  async function writeIn(context: Context, zoneId: string, operations: Write<R>[]) {
    for (const operation of operations) if (operation.action === 'delete') await leaveFormerZones(context, operation)
    const writes = operations.map((operation) => ({
      operation,
      from: operation.action === 'create' ? [] : (operation.found.live ?? []),
      to: operation.action === 'delete' ? [] : recordsFor(operation.name, operation.spec),
    }))
    async function send(batch: typeof writes): Promise<Outcome<AddressOutputs>[]> {
      await provider.write(context, zoneId, batch)
      return batch.map(({ operation }) =>
        operation.action === 'delete' ? 'gone' : { outputs: { ...operation.record.outputs, ...operation.spec } },
      )
    }
    const batches = packed(writes, ({ from, to }) => from.length + to.length, BATCH_SIZE)
    // Route 53 refuses a change to a zone while another is under way.
    return (await inParallel(batches, (batch) => bisecting(batch, send), 1)).flat()
  }

  /** A host that is on its way out is where its record says. One that is in no zone has no outputs. */
  async function place(context: Context, items: Item<AddressSpec, AddressOutputs>[]) {
    const wanted = items.filter(({ spec }) => spec).map(({ name, record }) => ({ name, ...record?.outputs }))
    const found = wanted.length > 0 ? await provider.zonesOf(context, wanted) : []
    const zones = new Map(wanted.map(({ name }, i) => [name, found[i]]))
    return items.map((item) => {
      const zone = zones.get(item.name)
      return { ...item, outputs: item.spec ? zone && placed(item, item.spec, zone) : item.record?.outputs }
    })
  }

  return {
    ...provider.type,
    account: provider.account,
    handover: {
      drainTime: TTL * SECOND,
      termsOf: (spec) => ({ tag: balancerTag((spec as AddressSpec).owner) }),
      restore: restoring(provider),
    },
    observe: async (items, context) =>
      byGroup(
        await place(context, items),
        ({ outputs }) => outputs?.zoneId,
        async (zoneId, hosts) =>
          zoneId ? observeIn(context, zoneId, hosts as Host[]) : hosts.map(({ name }) => noZone(name, provider.title)),
      ),
    apply: (operations, context) =>
      byGroup(
        operations,
        ({ record }) => record.outputs.zoneId ?? '',
        (zoneId, group) => writeIn(context, zoneId, group),
      ),
  }
}
