// What the DNS providers have in common, for the records that lead a host to a load balancer.
import { isIP, SocketAddress } from 'node:net'
import { cloudType, type Account, type Context, type Outputs, type SavedRecord, type Typed } from '../contract/index.ts'
import { canonicalHost } from '../support/names.ts'
import { NO_ZONE, type DnsZone, type InZone } from './zones.ts'

/** In seconds. It is short because a load balancer that is made again has another address. */
export const TTL = 60

export interface AddressSpec {
  /** What the owner tag names. */
  owner: string
  /** IP addresses, or one hostname. */
  addresses: string[]
}

export type AddressOutputs = InZone & {
  /** Set while no resolver asks the zone. */
  inactiveZone?: { name: string; status: string }
  owner: string
  /** What we may have written. A record that says anything else is not deleted. */
  addresses: string[]
}

/** The fix for a conflict with a record that is not ours. */
const IN_THE_WAY =
  'Use another host, or take the place of that record with "gatehouse move HOST --to CLUSTER --replace-record"'

export const addressType = (type: Typed<AddressOutputs>, noZoneFix: string) => ({
  ...cloudType(type, 'dns', 'DNS record'),
  fixes: { [NO_ZONE]: noZoneFix, Conflict: IN_THE_WAY },
})

/** One value of a record set. */
export type ZoneRecord = SavedRecord

/** A TXT record that says whose a host is. */
export interface OwnerTag<R> {
  record: R
  tag: string
}

/** A zone's records, by name. */
export type ZoneRecords<R> = Map<string, R[]>

export type Lookup<R> = Pick<ZoneRecords<R>, 'get'>

/** The records that a host has, and those that it is to have instead. Some may be in both. */
export interface Replacement<R> {
  from: R[]
  to: ZoneRecord[]
}

export interface HostZone extends DnsZone {
  /** Its status, unless that is `active`. */
  inactive?: string
}

/** A DNS provider, as the driver needs it. `R` is a record as it was read. */
export interface AddressProvider<R extends ZoneRecord = ZoneRecord> {
  type: ReturnType<typeof addressType>
  /** Such as "the Cloudflare account". */
  title: string
  account: Account
  /** The closest public zone of each host. `zoneId` is where it was last. */
  zonesOf(context: Context, hosts: { name: string; zoneId?: string }[]): Promise<(HostZone | undefined)[]>
  /** At least the records whose names end in one of the hosts, and all in a resync. Nothing if the zone is gone. */
  read(
    context: Context,
    zoneId: string,
    hosts: string[],
    isExpected?: (zone: ZoneRecords<R>) => boolean,
  ): Promise<ZoneRecords<R> | undefined>
  /** The records that lead a host to a hostname, where they are not a CNAME. */
  aliasesTo?(host: string, hostname: string): ZoneRecord[] | undefined
  /** Why the host cannot be ours, for a reason that only this provider knows. */
  obstacle?(zone: ZoneRecords<R>, host: string): { message: string; mayPass?: boolean } | undefined
  /** Owner tags of a kind that only this provider has. */
  otherTags?(zone: Lookup<R>, host: string): OwnerTag<R>[]
  /** What it takes, besides its value, to write a record again as it is. */
  settingsOf(record: R): Outputs
  /** All of it happens, or none. */
  write(context: Context, zoneId: string, replacements: Replacement<R>[]): Promise<void>
}

/** An address as it is compared. IPv6 has many spellings. */
export const canonicalAddress = (address: string): string =>
  isIP(address) === 6 ? new SocketAddress({ address, family: 'ipv6' }).address : canonicalHost(address)

export const isSameRecord = (a: ZoneRecord, b: ZoneRecord): boolean =>
  a.name === b.name && a.type === b.type && a.value === b.value && a.aliasZone === b.aliasZone
