import { randomInt } from 'node:crypto'
import { requeueAfter, type Holding } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { bucketOf } from './hosts.ts'
import { pack, unpack, type Packed } from './packed.ts'
import type { Table } from './table.ts'

export type HostInAccount = Pick<Holding, 'host' | 'account'>
export type HoldingEdit = (holding: Holding) => Holding

export interface HoldingChange {
  before: Holding
  after: Holding
}

type Stored = Packed & { version: number }

/** `version` is absent while the table has no such item. */
interface Shard {
  version?: number
  holdings: Map<string, Holding>
}

const PARTITION = 'holders'
/** Up to this many shards are read one by one; more are cheaper to list. */
const MOST_GETS = 8
const MOST_ATTEMPTS = 10

export const holdingId = ({ host, account }: HostInAccount): string => `${host} ${account}`

export const unheld = ({ host, account }: HostInAccount): Holding => ({
  ...{ host, account, generation: 0 },
  ...{ offers: [], former: [], tags: [] },
})

const isVoid = ({ holder, offers, lock, replaced }: Holding): boolean =>
  !holder && offers.length === 0 && !lock && !replaced

/** Who holds each host of the fleet. Hosts share items, so that a thousand change hands in a few dozen writes. */
export class HolderStore {
  /** As this process last saw them. A write is tried on that first, since its condition shows whether it was right. */
  readonly #last = new Map<string, Shard>()

  constructor(
    private readonly table: Table,
    /** Locks taken before this time belong to a process that is known to be dead. */
    private readonly voidBefore: number,
  ) {}

  /** Those of these hosts, in any account, or of all. */
  async read(hosts?: string[]): Promise<Holding[]> {
    const buckets = hosts && unique(hosts.map(bucketOf))
    const shards =
      buckets && buckets.length <= MOST_GETS
        ? await inParallel(buckets, (bucket) => this.#get(bucket))
        : await this.#list()
    const wanted = hosts && new Set(hosts)
    return shards.flatMap(({ holdings }) => [...holdings.values()]).filter(({ host }) => wanted?.has(host) ?? true)
  }

  /** Edits each by a conditional write. `edit` runs again whenever someone else was quicker. */
  async change(hosts: HostInAccount[], edit: HoldingEdit): Promise<HoldingChange[]> {
    const byBucket = groupBy(hosts, ({ host }) => bucketOf(host))
    return (await inParallel([...byBucket], ([bucket, own]) => this.#changeIn(bucket, own, edit))).flat()
  }

  async #changeIn(bucket: string, hosts: HostInAccount[], edit: HoldingEdit): Promise<HoldingChange[]> {
    let guess = this.#last.get(bucket)
    for (let attempts = 0; attempts < MOST_ATTEMPTS; attempts++, guess = undefined) {
      const shard = guess ?? (await this.#get(bucket))
      const changes = hosts.map((host) => {
        const before = shard.holdings.get(holdingId(host)) ?? unheld(host)
        return { before, after: edit(before) }
      })
      const differs = changes.some(({ before, after }) => !same(before, after))
      if (differs ? await this.#write(bucket, shard, changes) : !guess) return changes
    }
    throw requeueAfter(100, "Others keep changing the hosts' holders")
  }

  async #write(sk: string, { version, holdings: earlier }: Shard, changes: HoldingChange[]): Promise<boolean> {
    const holdings = new Map(earlier)
    for (const { after } of changes) {
      if (isVoid(after)) holdings.delete(holdingId(after))
      else holdings.set(holdingId(after), after)
    }
    const unchanged = { condition: version ? '#version = :version' : 'attribute_not_exists(#pk)', values: { version } }
    // Random, so that an item which was deleted and made again never repeats a version.
    const next = holdings.size > 0 ? randomInt(1, 2 ** 47) : undefined
    const item = { pk: PARTITION, sk, version: next, body: pack([...holdings.values()]) }
    const written = await (next ? this.table.put(item, unchanged) : this.table.delete({ pk: PARTITION, sk }, unchanged))
    if (written) this.#last.set(sk, { version: next, holdings })
    return written
  }

  async #get(sk: string): Promise<Shard> {
    return this.#opened(sk, await this.table.get<Stored>({ pk: PARTITION, sk }))
  }

  async #list(): Promise<Shard[]> {
    return (await this.table.query<Stored>(PARTITION)).map((item) => this.#opened(item.sk, item))
  }

  #opened(bucket: string, item: Stored | undefined): Shard {
    const last = this.#last.get(bucket)
    if (last && last.version === item?.version) return last
    const holdings = (item ? (unpack(item) as Holding[]) : []).map((holding) =>
      holding.lock && holding.lock.at < this.voidBefore ? { ...holding, lock: undefined } : holding,
    )
    const shard = { version: item?.version, holdings: new Map(holdings.map((it) => [holdingId(it), it])) }
    this.#last.set(bucket, shard)
    return shard
  }
}
