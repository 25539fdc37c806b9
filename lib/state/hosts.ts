import { randomUUID } from 'node:crypto'
import { keyName, type Chain, type Key, type ProbeResult } from '../contract/index.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy, memoised } from '../support/collections.ts'
import { same, sha256 } from '../support/hash.ts'
import { pack, unpack, type Packed } from './packed.ts'
import type { ItemKey, Table } from './table.ts'

export interface StoredChain extends Omit<Chain, 'object'> {
  /** `KIND/NAMESPACE/NAME` */
  object?: string
  /** It has been in place, so an earlier version may be serving, and a wait is a relapse. */
  served?: boolean
  /** Since when the same link has held it up. */
  since?: number
  /** Its controller only observes. */
  observed?: boolean
}

/** The chains of those of a key's hosts that fall into one bucket. */
export interface Shard {
  key: Key
  bucket: string
  digest: string
  chains: StoredChain[]
}

/** The digest of each shard that a key has, by bucket. */
export type Digests = Record<string, string>

export interface Finding extends ProbeResult {
  /** When it was first and last seen so. */
  since: number
  at: number
}

/** What the last resync of a controller found. */
export interface Examination {
  controller: string
  /** By the probe's type and name. What is in order has no entry. */
  findings: Record<string, Finding>
  /** Why something could not be looked at, by the same. */
  unknown: Record<string, string>
  /** Every key has its shards, so the records need not be read for hosts. */
  indexed: boolean
}

/** A counter for each group. The epoch tells them from earlier ones under the same name. */
type Revisions = { epoch?: string } & Record<`b${number}`, number>
type Cached = Map<string, { revision: string; shards: Promise<Shard[]> }>

const BUCKETS = 64
const REVISIONS = 'revisions'

export const bucketOf = (text: string): string => `b${parseInt(sha256(text).slice(0, 2), 16) % BUCKETS}`

const shardsIn = (cluster: string): string => `hosts#${cluster}`
const healthOf = (cluster: string): string => `health#${cluster}`
/** Keys fall into groups, and each group has a revision, so that a reader can tell what to read again. */
const groupOf = (key: Key): string => bucketOf(keyName(key))
const prefixOf = (key: Key): string => `${groupOf(key)}#${keyName(key)}#`
const itemKey = (key: Key, bucket: string): ItemKey => ({ pk: shardsIn(key.cluster), sk: prefixOf(key) + bucket })

export const isRevisions = ({ pk, sk }: ItemKey): boolean => pk.startsWith(healthOf('')) && sk === REVISIONS
/** For counters that go back, and would otherwise repeat values that readers have cached. */
export const inNewEpoch = (revisions: ItemKey): ItemKey & Revisions => ({ ...revisions, epoch: randomUUID() })

/** The hosts of each cluster, kept apart from the records so that they are cheap to read. Passes can rebuild it all. */
export class HostStore {
  readonly #cache = new Map<string, Cached>()

  constructor(private readonly table: Table) {}

  /** A key's shards: all of them, or those of one bucket. */
  async shardsOf(key: Key, bucket?: string): Promise<Shard[]> {
    if (!bucket) return this.#query(key.cluster, prefixOf(key))
    const item = await this.table.get<Packed>(itemKey(key, bucket))
    return item ? [unpack(item) as Shard] : []
  }

  /** Only the holder of the key's lease may call this. */
  async write(key: Key, shards: Shard[], emptied: string[]): Promise<void> {
    await this.table.batch(
      shards.map((shard) => ({ ...itemKey(key, shard.bucket), body: pack(shard) })),
      emptied.map((bucket) => itemKey(key, bucket)),
    )
    await this.table.update(
      { pk: healthOf(key.cluster), sk: REVISIONS },
      { add: { [groupOf(key)]: 1 }, setIfAbsent: { epoch: randomUUID() } },
    )
  }

  async examined(cluster: string, examination: Examination): Promise<void> {
    const at = { pk: healthOf(cluster), sk: examination.controller }
    const earlier = await this.table.get<Packed>(at)
    // An update, since the resync function has no right to put items.
    if (!earlier || !same(examination, unpack(earlier)))
      await this.table.update(at, { set: { body: pack(examination) } })
  }

  /** All of a cluster. It reads only the shards that may have changed since this process last asked. */
  async read(cluster: string): Promise<{ shards: Shard[]; examinations: Examination[] }> {
    const items = await this.table.query<Packed>(healthOf(cluster))
    const stored = (items.find(({ sk }) => sk === REVISIONS) ?? {}) as Revisions
    const revisions = Object.entries(stored).flatMap(([group, count]) =>
      typeof count === 'number' ? [[group, `${stored.epoch ?? ''} ${count}`] as const] : [],
    )
    const cached = memoised(this.#cache, cluster, (): Cached => new Map())
    const stale = revisions.filter(([group, revision]) => cached.get(group)?.revision !== revision)
    // Readers that come while this one waits share its read.
    const fresh = this.#groups(
      cluster,
      stale.map(([group]) => group),
    )
    for (const [group, revision] of stale)
      cached.set(group, { revision, shards: fresh.then((byGroup) => byGroup.get(group) ?? []) })
    fresh.catch(() => stale.forEach(([group]) => cached.delete(group)))
    const shards = await all(revisions.map(async ([group]) => cached.get(group)?.shards ?? []))
    return {
      shards: shards.flat(),
      examinations: items.filter(({ sk }) => sk !== REVISIONS).map((item) => unpack(item) as Examination),
    }
  }

  async remove(cluster: string): Promise<void> {
    const items = await all([shardsIn(cluster), healthOf(cluster)].map((pk) => this.table.query(pk)))
    await this.table.batch([], items.flat())
  }

  async #groups(cluster: string, groups: string[]): Promise<Map<string, Shard[]>> {
    const shards =
      groups.length > BUCKETS / 4
        ? await this.#query(cluster)
        : (await inParallel(groups, (group) => this.#query(cluster, `${group}#`))).flat()
    return groupBy(shards, ({ key }) => groupOf(key))
  }

  async #query(cluster: string, prefix?: string): Promise<Shard[]> {
    return (await this.table.query<Packed>(shardsIn(cluster), { prefix })).map((item) => unpack(item) as Shard)
  }
}
