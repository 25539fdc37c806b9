import type { ResourceRecordSet, RRType } from '@aws-sdk/client-route-53'
import { groupBy } from '../../support/collections.ts'
import { isInDomain } from '../../support/names.ts'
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
import { loadBalancerZone } from './load-balancers.ts'
import { asConflict, type Change, type RecordSet, type Route53Dns } from './route53.ts'

export const route53AddressType = addressType(
  'route53-address',
  'Correct the host, or create a public hosted zone for it',
)

type LiveRecord = ZoneRecord & { set: RecordSet }

type Settings = { TTL?: number; EvaluateTargetHealth?: boolean }

function recordsIn(set: RecordSet): LiveRecord[] {
  const { Name: name, Type: type, AliasTarget: alias, ResourceRecords = [] } = set
  if (alias) return [{ name, type, value: alias.DNSName, aliasZone: alias.HostedZoneId, set }]
  return ResourceRecords.map(({ Value }) => {
    return { name, type, value: type === 'TXT' ? Value : canonicalAddress(Value), set }
  })
}

function setOf([first, ...more]: [ZoneRecord, ...ZoneRecord[]]): ResourceRecordSet {
  const named = { Name: `${first.name}.`, Type: first.type as RRType }
  const records = [first, ...more]
  const saved = (records.find(({ settings }) => settings)?.settings ?? {}) as Settings
  if (!first.aliasZone)
    return { ...named, TTL: saved.TTL ?? TTL, ResourceRecords: records.map(({ value }) => ({ Value: value })) }
  return {
    ...named,
    AliasTarget: {
      HostedZoneId: first.aliasZone,
      DNSName: `${first.value}.`,
      EvaluateTargetHealth: !!saved.EvaluateTargetHealth,
    },
  }
}

/** Route 53 changes whole sets, so the values that a replacement does not speak of are written again. */
function changesFor({ from, to }: Replacement<LiveRecord>): Change[] {
  const bySet = groupBy([...from, ...to], ({ name, type }) => `${type} ${name}`)
  const changes = [...bySet.values()].flatMap((records): Change[] => {
    const set = from.find((live) => records.includes(live))?.set
    const before = set ? recordsIn(set) : []
    const others = before.filter((record) => !from.some((live) => isSameRecord(live, record)))
    const [first, ...more] = [...others, ...to.filter((wanted) => records.includes(wanted))]
    if (!first) return set ? [{ Action: 'DELETE', ResourceRecordSet: { ...set, Name: `${set.Name}.` } }] : []
    const after: [ZoneRecord, ...ZoneRecord[]] = [first, ...more]
    if (after.length === before.length && after.every((a) => before.some((b) => isSameRecord(a, b)))) return []
    // Until the host is ours, a write must not overwrite a record that was made since the read.
    return [{ Action: from.length > 0 ? 'UPSERT' : 'CREATE', ResourceRecordSet: setOf(after) }]
  })
  // A CNAME cannot stand beside the record that it replaces, even within a batch.
  return changes.sort((a, b) => Number(b.Action === 'DELETE') - Number(a.Action === 'DELETE'))
}

/** Address records in the account's public hosted zones. */
export function route53Addresses(dns: Route53Dns): AddressProvider<LiveRecord> {
  return {
    type: route53AddressType,
    title: 'Route 53',
    account: dns.account,
    async zonesOf(context, hosts) {
      const zones = await dns.zones(context)
      return hosts.map(({ name: host, zoneId }) => {
        const holding = zones.filter(({ name }) => isInDomain(host, name))
        // Two zones may have the same name, and a host does not leave one for the other.
        return holding.find(({ id, name }) => id === zoneId && name === holding[0]?.name) ?? holding[0]
      })
    },
    async read(context, zoneId) {
      const sets = await dns.everyRecordSet(context, zoneId).catch(ignoring('NoSuchHostedZone'))
      return sets && groupBy(sets.flatMap(recordsIn), ({ name }) => name)
    },
    aliasesTo(name, value) {
      const aliasZone = loadBalancerZone(value)
      // A hostname does not say whether it has IPv6. If it has none, the second alias answers nothing.
      return aliasZone ? ['A', 'AAAA'].map((type) => ({ name, type, value, aliasZone })) : undefined
    },
    obstacle(zone, host) {
      const routed = zone.get(host)?.find(({ type, set }) => ADDRESS_TYPES.includes(type) && set.SetIdentifier)
      return routed && { message: `${host} has a record with a routing policy: ${routed.set.SetIdentifier ?? ''}` }
    },
    settingsOf: ({ set }): Settings => ({ TTL: set.TTL, EvaluateTargetHealth: set.AliasTarget?.EvaluateTargetHealth }),
    async write(context, zoneId, replacements) {
      const changes = replacements.flatMap(changesFor)
      if (changes.length > 0) await dns.change(context, zoneId, changes).catch(asConflict)
    },
  }
}
