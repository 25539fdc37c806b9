import type {
  AAAARecordParam,
  ARecordParam,
  CNAMERecordParam,
  RecordBatchParams,
  TXTRecordParam,
} from 'cloudflare/resources/dns/records'
import { Failure, type Context } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { groupBy, memoised } from '../../support/collections.ts'
import { canonicalHost, isInDomain } from '../../support/names.ts'
import { MINUTE } from '../../support/time.ts'
import type { CloudflareApi } from './api.ts'
import { batchOf, recordSchema, zoneSchema, type DnsRecord, type Zone } from './schemas.ts'
import { withSecondLook } from './second-look.ts'

/** The most operations that a batch may hold on the Free plan. */
export const BATCH_LIMIT = 200
/** Up to this many names in a zone are looked up one by one; more are cheaper to list. */
export const MOST_LOOKUPS = 3
const PAGE_SIZE = 5000

/** The reasons of a failure to read a zone's records. */
export const ZONE_GONE = 'ZoneGone'
export const ZONE_UNREADABLE = 'ZoneUnreadable'

export type NewRecord = ARecordParam | AAAARecordParam | CNAMERecordParam | TXTRecordParam

export interface Batch {
  deletes?: { id: string }[]
  patches?: (NewRecord & { id: string })[]
  posts?: NewRecord[]
}

export const sizeOf = ({ deletes = [], patches = [], posts = [] }: Batch): number =>
  deletes.length + patches.length + posts.length

const recordsPath = (zoneId: string): string => `/zones/${encodeURIComponent(zoneId)}/dns_records`
const lookUpsIn = (zoneId: string): string => `${recordsPath(zoneId)}?name`

export const isActive = ({ status }: Zone): boolean => (status ?? 'active') === 'active'

/** The longest of the active zones that hold the host. Any other does not answer for it, and so comes last. */
export function zoneFor(zones: Zone[], host: string): Zone | undefined {
  return zones
    .filter(({ name }) => isInDomain(host, name))
    .sort((a, b) => Number(isActive(b)) - Number(isActive(a)) || b.name.length - a.name.length)[0]
}

/** The zones and DNS records of one account. */
export class CloudflareDns {
  #recent?: { until: number; zones: Zone[] }

  constructor(private readonly api: CloudflareApi) {}

  async #listZones(context: Context): Promise<Zone[]> {
    const request = { path: '/zones', query: { 'account.id': this.api.accountId } }
    const zones = await this.api.list(context, request, zoneSchema, 50)
    this.#recent = { until: context.now() + MINUTE, zones }
    return zones
  }

  /** As they are listed in this pass. A list that is not as expected is read once more. */
  async zones(context: Context, isExpected = (zones: Zone[]) => zones.length > 0): Promise<Zone[]> {
    const first = await context.once(`${this.api.account.id}/zones`, () => this.#listZones(context))
    return withSecondLook(first, isExpected, () => this.#zonesAgain(context))
  }

  #zonesAgain(context: Context): Promise<Zone[]> {
    return context.once(`${this.api.account.id}/zones again`, () => this.#listZones(context))
  }

  /** Zones rarely change, so a recent list is believed when it is as expected, though never when it is not. */
  async recentZones(context: Context, isExpected: (zones: Zone[]) => boolean): Promise<Zone[]> {
    const recent = !context.sweeping && this.#recent && this.#recent.until > context.now() && this.#recent.zones
    return recent && isExpected(recent) ? recent : this.zones(context, isExpected)
  }

  async zoneOf(context: Context, host: string): Promise<Zone | undefined> {
    const recent = await this.recentZones(context, (zones) => zones.length > 0)
    return zoneFor(recent, host) ?? zoneFor(await this.zones(context), host)
  }

  /** Cloudflare refuses alike a zone that was deleted and one that the token may not read. Two lists tell them apart. */
  async #explained(context: Context, zoneId: string, error: unknown): Promise<unknown> {
    if (!(error instanceof Failure) || ![400, 403, 404].includes(error.status ?? 0)) return error
    const isIt = ({ id }: Zone) => id === zoneId
    const zone = (await this.#zonesAgain(context)).find(isIt) ?? (await this.zones(context)).find(isIt)
    const { status, message } = error
    if (!zone) return new Failure('retry', `The zone ${zoneId} is gone: ${message}`, { reason: ZONE_GONE })
    if (status !== 403) return error
    const why = `The API token may not read the DNS records of the zone ${zone.name}: ${message}`
    return new Failure('retry', why, { reason: ZONE_UNREADABLE, status })
  }

  async #listRecords(context: Context, zoneId: string, query = {}): Promise<DnsRecord[]> {
    try {
      return await this.api.list(context, { path: recordsPath(zoneId), query }, recordSchema, PAGE_SIZE)
    } catch (error) {
      throw await this.#explained(context, zoneId, error)
    }
  }

  everyRecord(context: Context, zoneId: string): Promise<DnsRecord[]> {
    return context.once(recordsPath(zoneId), () => this.#listRecords(context, zoneId))
  }

  /** At least the records at and below the given names, by name. A wildcard stands for all that it covers. */
  async recordsUnder(context: Context, zoneId: string, names: string[]): Promise<Map<string, DnsRecord[]>> {
    const made = await context.once(lookUpsIn(zoneId), () => Promise.resolve(new Map<string, Promise<DnsRecord[]>>()))
    const lookUp = (name: string) =>
      memoised(made, name, () => this.#listRecords(context, zoneId, { 'name.endswith': name.replace(/^\*/, '') }))
    const few = names.length <= MOST_LOOKUPS && !context.sweeping
    const records = few ? (await all(names.map(lookUp))).flat() : await this.everyRecord(context, zoneId)
    return groupBy(new Map(records.map((record) => [record.id, record])).values(), ({ name }) => name)
  }

  async recordsAt(context: Context, zoneId: string, name: string): Promise<DnsRecord[]> {
    return (await this.recordsUnder(context, zoneId, [name])).get(name) ?? []
  }

  /** The target of the CNAME at the name. */
  async target(context: Context, zoneId: string, name: string): Promise<string | undefined> {
    const content = (await this.recordsAt(context, zoneId, name)).find(({ type }) => type === 'CNAME')?.content
    return content && canonicalHost(content)
  }

  /** Makes the next read of the zone's records a new one. */
  forget(context: Context, zoneId: string): void {
    context.forget(recordsPath(zoneId))
    context.forget(lookUpsIn(zoneId))
  }

  /** All of it happens, or none. */
  async send(context: Context, zoneId: string, batches: Batch[]): Promise<void> {
    const body = {
      deletes: batches.flatMap(({ deletes = [] }) => deletes),
      patches: batches.flatMap(({ patches = [] }) => patches),
      posts: batches.flatMap(({ posts = [] }) => posts),
    } satisfies Omit<RecordBatchParams, 'zone_id'>
    if (sizeOf(body) === 0) return
    this.forget(context, zoneId)
    await this.api.call(context, { method: 'POST', path: `${recordsPath(zoneId)}/batch`, body }, batchOf(sizeOf(body)))
  }
}
