import { randomBytes, randomInt } from 'node:crypto'
import { fullName, idOf, keyName, type Key, type KeyedRecord, type ResourceRecord } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { sha256 } from '../support/hash.ts'
import type { Expression, ItemKey, Table } from './table.ts'

type Stored = ItemKey & { version: number; body: string }

/**
 * One revision for each recent pass that wrote records, the latest first. A revision is a random word followed by the
 * buckets that the pass wrote. The holder of a key's lease keeps it in the work item, and only this store reads it.
 */
export type Journal = string[]

/** A journal names at most this many buckets. A worker that is further behind reads every record. */
const MOST_JOURNAL_BUCKETS = 48
const MOST_CACHED_RECORDS = 100_000

/** One of 4,096, so that even a key of 20,000 records has only a few in each. */
const bucketOf = (id: string): string => sha256(id).slice(0, 3)
const bucketsIn = (journal: Journal): string[] => journal.flatMap((revision) => revision.split(' ').slice(1))
const partition = (cluster: string): string => `record#${cluster}`
const prefixOf = (key: Key): string => `${keyName(key)}#`

function itemKey(key: Key, record: ResourceRecord): ItemKey {
  const id = idOf(record)
  return { pk: partition(key.cluster), sk: `${prefixOf(key)}${bucketOf(id)}#${id}` }
}

/** As `after`, it makes a list go on from this record. */
export const positionOf = (record: KeyedRecord): string => itemKey(record.key, record).sk

// The record travels as one JSON string: it is never queried by field, and that is several times cheaper to decode.
function toItem(key: Key, record: ResourceRecord): Stored {
  return { ...itemKey(key, record), version: record.version, body: JSON.stringify({ ...record, key: undefined }) }
}

const fromItem = ({ body }: Stored): ResourceRecord => JSON.parse(body) as ResourceRecord

function withKey(cluster: string, item: Stored): KeyedRecord {
  const [, controller = '', name = ''] = /^([^/]*)\/([^#]*)/.exec(item.sk) ?? []
  return { ...fromItem(item), key: { cluster, controller, name } }
}

/** Random, so that a record which was deleted and made again never repeats a version that a stalled worker holds. */
const renewed = (record: ResourceRecord): ResourceRecord => ({ ...record, version: randomInt(1, 2 ** 47) })

const unchangedSince = ({ version }: ResourceRecord): Expression =>
  version === 0 ? { condition: 'attribute_not_exists(#pk)' } : { condition: '#version = :version', values: { version } }

const newRevision = (buckets: string[] = []): string => [randomBytes(6).toString('base64url'), ...buckets].join(' ')

function extended(earlier: Journal | undefined, written: Set<string>): Journal {
  if (!earlier || written.size > MOST_JOURNAL_BUCKETS) return [newRevision()]
  if (written.size === 0) return earlier
  const journal = [newRevision(unique([...written].map(bucketOf))), ...earlier]
  while (bucketsIn(journal).length > MOST_JOURNAL_BUCKETS) journal.pop()
  return journal
}

export class StaleRecord extends Error {
  constructor(record: ResourceRecord) {
    super(`Another worker changed the record of ${idOf(record)}`)
  }
}

/** One item a resource, in buckets, so that a warm worker reads only the buckets that someone else changed. */
export class RecordStore {
  readonly #cache = new Map<string, { revision?: string; records: ResourceRecord[] }>()
  #cached = 0

  constructor(private readonly table: Table) {}

  /**
   * All of a key's records. Given the journal that the last holder of the lease left, it reads only the buckets that
   * were written since this process last held it.
   */
  async load(key: Key, journal: Journal = []): Promise<ResourceRecord[]> {
    const cached = this.#cache.get(fullName(key))
    const behind = journal.findIndex((revision) => revision === cached?.revision)
    if (!cached || behind === -1) return this.#query(key)
    if (behind === 0) return cached.records
    const stale = new Set(bucketsIn(journal.slice(0, behind)))
    const fresh = await inParallel([...stale], (bucket) => this.#query(key, bucket))
    return [...cached.records.filter((record) => !stale.has(bucketOf(idOf(record)))), ...fresh.flat()]
  }

  /** Caches the records that a pass leaves, and returns the journal with the ids that the pass has written. */
  remember(key: Key, records: ResourceRecord[], earlier: Journal | undefined, written: Set<string>): Journal {
    const journal = extended(earlier, written)
    this.#evict(fullName(key))
    for (const oldest of this.#cache.keys()) {
      if (this.#cached + records.length <= MOST_CACHED_RECORDS) break
      this.#evict(oldest)
    }
    if (records.length === 0) return journal
    this.#cache.set(fullName(key), { revision: journal[0], records })
    this.#cached += records.length
    return journal
  }

  /** A cluster's records in a stable order. Pass `next` back as `after` for the following page. */
  async list(
    cluster: string,
    { controller, after, limit }: { controller?: string; after?: string; limit?: number } = {},
  ): Promise<{ records: KeyedRecord[]; next?: string }> {
    const prefix = controller && `${controller}/`
    const items = await this.table.query<Stored>(partition(cluster), { prefix, after, limit })
    const next = items.length === limit ? items.at(-1)?.sk : undefined
    return { records: items.map((item) => withKey(cluster, item)), next }
  }

  /** Writes the record if nobody else has since it was read. */
  async save(key: Key, record: ResourceRecord): Promise<ResourceRecord> {
    const next = renewed(record)
    if (!(await this.table.put(toItem(key, next), unchangedSince(record)))) throw new StaleRecord(record)
    return next
  }

  /** Writes many records with few calls, and so without a condition. */
  async saveInBulk(key: Key, records: ResourceRecord[]): Promise<ResourceRecord[]> {
    const next = records.map(renewed)
    await this.table.batch(next.map((record) => toItem(key, record)))
    return next
  }

  async delete(key: Key, record: ResourceRecord): Promise<void> {
    if (!(await this.table.delete(itemKey(key, record), unchangedSince(record)))) throw new StaleRecord(record)
  }

  async #query(key: Key, bucket = ''): Promise<ResourceRecord[]> {
    return (await this.table.query<Stored>(partition(key.cluster), { prefix: prefixOf(key) + bucket })).map(fromItem)
  }

  #evict(name: string): void {
    this.#cached -= this.#cache.get(name)?.records.length ?? 0
    this.#cache.delete(name)
  }
}
