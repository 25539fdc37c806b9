import { pack, unpack, type Packed } from './packed.ts'
import type { Table } from './table.ts'

export const HISTORY_KINDS = [
  ...(['change', 'hold', 'approval', 'pause', 'resume'] as const),
  ...(['drain', 'purge', 'rebind', 'import', 'decommission', 'move', 'failover', 'restore'] as const),
] as const

export interface HistoryStep {
  action: string
  type: string
  name: string
  why: string
  error?: string
  hosts?: string[]
  /** The provider has accepted the deletion, and has not finished it. */
  started?: boolean
  /** Who changed the object that it was taken for, and in which request. */
  user?: string
  cause?: string
}

export interface HistoryEntry {
  at: number
  cluster: string
  kind: (typeof HISTORY_KINDS)[number]
  summary: string
  cause?: string
  user?: string
  key?: string
  hosts: string[]
  error?: string
  stepCount: number
  steps: HistoryStep[]
}

/** Ids sort newest first, across clusters too. */
export type StoredEntry = HistoryEntry & { id: string }

export interface HistoryLimits {
  retention: number
  maxEntries: number
}

/** One item for each cluster that has a history. It outlasts a decommission, and goes with the last entry. */
export interface HistoryHead {
  cluster: string
  /** The number of the newest entry. */
  serial: number
  oldestAt: number
  newestAt: number
}

interface Item extends Packed {
  at: number
  serial: number
}

/** Compressed. About 5,000 steps fit. */
const MOST_BYTES = 64 * 1024
/** Entries are deleted this many at a time, which is one call. Readers skip those that are waiting for it. */
const PRUNE_EVERY = 25
const LARGEST_READ = 500

const HEADS = 'histories'
const entriesOf = (cluster: string): string => `history#${cluster}`
const descending = (count: number): string => String(10 ** 14 - 1 - Math.floor(count)).padStart(14, '0')
const half = <T>(items: T[]): T[] => items.slice(0, Math.floor(items.length / 2))

/** Steps are given up before hosts, so that the entry is still found in each host's history. */
function packToFit(entry: HistoryEntry): Uint8Array {
  const body = pack(entry)
  if (body.length <= MOST_BYTES) return body
  const { steps, hosts } = entry
  if (steps.length > 100 || hosts.length === 0) return packToFit({ ...entry, steps: half(steps) })
  return packToFit({ ...entry, hosts: half(hosts) })
}

const isKept = (item: Item, { serial }: HistoryHead, limits: HistoryLimits, now: number): boolean =>
  item.at > now - limits.retention && item.serial > serial - limits.maxEntries

/** What was changed in each cluster, and by whom. An entry is never changed once it is written. */
export class HistoryStore {
  constructor(private readonly table: Table) {}

  heads(): Promise<HistoryHead[]> {
    return this.table.query<HistoryHead>(HEADS)
  }

  async append(entry: HistoryEntry, limits: HistoryLimits): Promise<void> {
    const { cluster, at } = entry
    const head = (await this.table.update<HistoryHead>(
      { pk: HEADS, sk: cluster },
      { set: { cluster, newestAt: at }, setIfAbsent: { oldestAt: at }, add: { serial: 1 }, returning: 'ALL_NEW' },
    )) as HistoryHead
    const { serial } = head
    const sk = `${descending(at)}-${descending(serial)}-${cluster}`
    const item: Item = { pk: entriesOf(cluster), sk, at, serial, body: packToFit(entry) }
    await this.table.put(item)
    if (serial > limits.maxEntries && serial % PRUNE_EVERY === 0) await this.prune(head, limits, at)
  }

  /** Newest first. It reads `first` entries, and more only if the caller goes on. */
  async *read(
    head: HistoryHead,
    limits: HistoryLimits,
    { now, after, first }: { now: number; after?: string; first: number },
  ): AsyncGenerator<StoredEntry> {
    for (let limit = Math.min(first, LARGEST_READ); ; limit = Math.min(4 * limit, LARGEST_READ)) {
      const items = await this.table.query<Item>(entriesOf(head.cluster), { after, limit })
      for (const item of items.filter((one) => isKept(one, head, limits, now)))
        yield { id: item.sk, ...(unpack(item) as HistoryEntry) }
      if (items.length < limit) return
      after = items.at(-1)?.sk
    }
  }

  /** Deletes the oldest entries that are beyond the limits. Returns whether there may be more. */
  async prune(head: HistoryHead, limits: HistoryLimits, now: number): Promise<boolean> {
    const { cluster, serial, newestAt } = head
    const limit = 4 * PRUNE_EVERY
    const oldest = await this.table.query<Item>(entriesOf(cluster), { limit, backwards: true })
    const doomed = oldest.filter((item) => !isKept(item, head, limits, now))
    await this.table.batch([], doomed)
    if (doomed.length === limit) return true

    const at = { pk: HEADS, sk: cluster }
    const oldestAt = oldest.find((item) => !doomed.includes(item))?.at
    if (oldestAt !== undefined)
      await this.table.update(at, { set: { oldestAt }, condition: 'attribute_exists(#serial)' })
    else if (newestAt <= now - limits.retention)
      await this.table.delete(at, { condition: '#serial = :serial', values: { serial } })
    return false
  }
}
