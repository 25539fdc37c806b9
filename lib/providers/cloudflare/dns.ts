import type { Context } from '../../contract/index.ts'
import { all } from '../../support/batches.ts'
import { groupBy, memoised } from '../../support/collections.ts'
import { MINUTE } from '../../support/time.ts'
import type { CloudflareApi } from './api.ts'

/** The most operations that a batch may hold on the Free plan. */
export const BATCH_LIMIT = 200
/** Up to this many names in a zone are looked up one by one; more are cheaper to list. */
export const MOST_LOOKUPS = 3
const PAGE_SIZE = 5000

export interface Zone {
  id: string
  name: string
}

export interface NewRecord {
  type: string
  name: string
  content: string
  proxied: boolean
  ttl: number
  comment?: string | null
}

export interface DnsRecord extends NewRecord {
  id: string
}

export interface Batch {
  deletes?: { id: string }[]
  patches?: (Partial<NewRecord> & { id: string })[]
  posts?: NewRecord[]
}

export const sizeOf = ({ deletes = [], patches = [], posts = [] }: Batch): number =>
  deletes.length + patches.length + posts.length

const recordsPath = (zoneId: string): string => `/zones/${encodeURIComponent(zoneId)}/dns_records`
const lookUpsIn = (zoneId: string): string => `${recordsPath(zoneId)}?name`

function longestMatch(zones: Map<string, Zone>, host: string): Zone | undefined {
  const labels = host.split('.')
  return labels.map((_, i) => zones.get(labels.slice(i).join('.'))).find((zone) => zone)
}

/** The zones and DNS records of one account. */
export class CloudflareDns {
  #recent?: { until: number; zones: Map<string, Zone> }

  constructor(private readonly api: CloudflareApi) {}

  /** By name. */
  zones(context: Context): Promise<Map<string, Zone>> {
    return context.once(`${this.api.account.id}/zones`, async () => {
      const listed = await this.api.list<Zone>(context, '/zones', { 'account.id': this.api.accountId }, 50)
      const zones = new Map(listed.map(({ id, name }) => [name, { id, name }]))
      this.#recent = { until: context.now() + MINUTE, zones }
      return zones
    })
  }

  /** Zones rarely change, so a recent list is believed when it has an answer, though never when it has none. */
  async zoneOf(context: Context, host: string): Promise<Zone | undefined> {
    const recent =
      !context.sweeping && this.#recent && this.#recent.until > context.now() ? this.#recent.zones : undefined
    return (recent && longestMatch(recent, host)) ?? longestMatch(await this.zones(context), host)
  }

  everyRecord(context: Context, zoneId: string): Promise<DnsRecord[]> {
    return context.once(recordsPath(zoneId), () =>
      this.api.list<DnsRecord>(context, recordsPath(zoneId), {}, PAGE_SIZE),
    )
  }

  /** At least the records at and below the given names, by name. */
  async recordsUnder(context: Context, zoneId: string, names: string[]): Promise<Map<string, DnsRecord[]>> {
    const made = await context.once(lookUpsIn(zoneId), () => Promise.resolve(new Map<string, Promise<DnsRecord[]>>()))
    const lookUp = (name: string) =>
      memoised(made, name, () => this.api.list(context, recordsPath(zoneId), { 'name.endswith': name }, PAGE_SIZE))
    const few = names.length <= MOST_LOOKUPS && !context.sweeping
    const records = few ? (await all(names.map(lookUp))).flat() : await this.everyRecord(context, zoneId)
    return groupBy(new Map(records.map((record) => [record.id, record])).values(), ({ name }) => name.toLowerCase())
  }

  /** All of it happens, or none. */
  async send(context: Context, zoneId: string, batches: Batch[]): Promise<void> {
    const body: Batch = {
      deletes: batches.flatMap(({ deletes = [] }) => deletes),
      patches: batches.flatMap(({ patches = [] }) => patches),
      posts: batches.flatMap(({ posts = [] }) => posts),
    }
    if (sizeOf(body) === 0) return
    context.forget(recordsPath(zoneId))
    context.forget(lookUpsIn(zoneId))
    await this.api.call(context, { method: 'POST', path: `${recordsPath(zoneId)}/batch`, body })
  }
}
