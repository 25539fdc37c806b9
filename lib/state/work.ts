import { randomUUID } from 'node:crypto'
import { fullName, keyName, type Key } from '../contract/index.ts'
import { earliest, unique } from '../support/collections.ts'
import type { Digests } from './hosts.ts'
import type { Journal } from './records.ts'
import type { ItemKey, Table } from './table.ts'

/** Someone whose change a pass is to carry out. */
export interface Author {
  user: string
  /** `KIND/NAMESPACE/NAME`, and the audit ID. Past the first few objects, only users are remembered. */
  object?: string
  cause?: string
}

/** Why a key is dirty. */
export interface Dirty {
  cause: string
  /** The object that changed, for an operator to whom an audit ID says little. */
  about?: string
  /** How many changes it stands for. A high count tells a burst from an edit. */
  changes?: number
  /** Compare with the cloud instead of trusting the records. */
  verify?: boolean
  /** Some of its hosts may have another holder. */
  moved?: boolean
  /** The change may not be committed yet: look again for a while. */
  early?: boolean
  /** A deletion hash for each object that was reported deleted. */
  deletions?: Set<string>
  authors?: Author[]
}

export interface PassSummary {
  at: number
  took: number
  cause: string
  steps: number
  /** The first few steps, in words. */
  did?: string[]
  error?: string
}

/** Removals that wait for an operator. */
export interface Hold {
  /** Of the objects concerned, so that an approval covers exactly what was shown. */
  hash: string
  objects: number
}

/** What a pass leaves for the next. */
export interface Progress {
  dueAt?: number
  /** A burst is left to gather until then. */
  notBefore?: number
  streak?: number
  /** Passes in a row that ended in an error. */
  failures?: number
  /** Since when passes have got nowhere, although none met a fault. */
  waitingSince?: number
  error?: string
  held?: Hold
  /** A hash of the controller's `selectedBy`, as of the last pass that did everything. */
  selection?: string
  /** Why the key only plans, and how many steps it would take. */
  observing?: { why: string; steps: number }
  history?: PassSummary[]
  /** The record store's journal, under the name that format 1 gave it. */
  stamps?: Journal
  /** What the host store has for the key. Absent when that is not known. */
  hosts?: Digests
  /** The authors of changes that have not taken effect yet. */
  awaiting?: Author[]
  /** Hashes of the failures that are in the history already. */
  recorded?: string[]
}

export interface Work extends Progress {
  key: Key
  /** Since when the key has been dirty, and for how many changes. */
  markedAt?: number
  marks?: number
  cause?: string
  about?: string
  /** Each in JSON, since only strings can be added to a set. */
  authors?: Set<string>
  verify?: boolean
  moved?: boolean
  earlyAt?: number
  /** They outlast the lease's taking, so a crash does not turn a deletion into a loss. */
  deletions?: Set<string>
  /** The hash of the hold that an operator approved. */
  approved?: string
  /** The dependency entries that may exist for this key. */
  reads?: string[]
  /** A pass began to change those entries and did not finish, so any of them may be missing. */
  readsInDoubt?: boolean
  leaseId?: string
  leasedAt?: number
  leaseUntil?: number
}

export interface Lease {
  key: Key
  id: string
  /** The item as it was before the lease was taken, and so while it was still dirty. */
  before: Work
  /** The holder before never released it, so anything may be half done. */
  takenOver: boolean
}

/** An apply of one application stays within three changes. */
export const isBurst = ({ marks = 0 }: Work): boolean => marks > 3

export const isBusy = ({ leaseId, markedAt }: Work): boolean => leaseId !== undefined || markedAt !== undefined

const MOST_AUTHORS = 16

export const authorsOf = ({ authors = new Set() }: Work): Author[] =>
  [...authors].sort().map((text) => JSON.parse(text) as Author)

/** The ways to add these authors to an item, the fullest first. Each holds only while the item has room for it. */
function additions(authors: Author[]): { authors: Set<string>; room: number }[] {
  if (authors.length === 0) return []
  const texts = (some: Author[]) => unique(some.map((author) => JSON.stringify(author))).slice(0, MOST_AUTHORS)
  const users = (some: Author[]) => texts(some.map(({ user }) => ({ user })))
  return [
    { authors: new Set([...texts(authors), ...users(authors.slice(MOST_AUTHORS))]), room: MOST_AUTHORS },
    { authors: new Set(users(authors)), room: 3 * MOST_AUTHORS },
  ]
}

export const LEASE_IS_FREE =
  '(attribute_not_exists(#leaseId) OR #leaseId = :id OR #leaseUntil <= :now OR #leasedAt < :voidBefore)'
const IS_DUE = '(attribute_exists(#markedAt) OR attribute_exists(#leaseId) OR #dueAt <= :now)'
const HAS_GATHERED = '(attribute_not_exists(#notBefore) OR #notBefore <= :now)'
/** Earlier releases wrote these. One of them that shares the table would act on a stale value, so they are removed. */
const OBSOLETE = { sawDelete: undefined, summary: undefined }
const NO_LEASE = { leaseId: undefined, leasedAt: undefined, leaseUntil: undefined }

/** For an item from a backup. Its key's other items were read at other moments, so nothing that it says of them holds. */
export const distrusted = (item: ItemKey): ItemKey & Partial<Work> => ({
  ...{ ...item, ...NO_LEASE },
  ...{ stamps: undefined, hosts: undefined, readsInDoubt: true, verify: true },
})

/** One item a key: whether it needs a pass, when, and who is running one. */
export class WorkStore {
  /** Leases that this process could not release. It need not wait for them to run out. */
  readonly #abandoned = new Map<string, string>()

  constructor(
    private readonly table: Table,
    /** Leases taken before this time belong to a process that is known to be dead. */
    private readonly voidBefore: number,
    private readonly partition: 'work' | 'job' = 'work',
  ) {}

  get(key: Key): Promise<Work | undefined> {
    return this.table.get<Work>(this.#at(key))
  }

  list(cluster: string, controller?: string): Promise<Work[]> {
    return this.table.query<Work>(`${this.partition}#${cluster}`, { prefix: controller && `${controller}/` })
  }

  async markDirty(
    key: Key,
    { cause, about, changes = 1, verify, moved, early, deletions, authors = [] }: Dirty,
    now: number,
  ): Promise<void> {
    const update = {
      set: {
        key,
        cause,
        about,
        ...(verify && { verify }),
        ...(moved && { moved }),
        ...(early && { earlyAt: now }),
      },
      setIfAbsent: { markedAt: now },
      add: { marks: changes, ...(deletions && { deletions }) },
    }
    for (const { authors: added, room } of additions(authors)) {
      const condition = 'attribute_not_exists(#authors) OR size(#authors) < :room'
      const add = { ...update.add, authors: added }
      if (await this.table.update(this.#at(key), { ...update, add, condition, values: { room } })) return
    }
    await this.table.update(this.#at(key), update)
  }

  /** When a worker should next try the key; `undefined` when there is nothing to do. */
  nextAttempt(work: Work): number | undefined {
    if (work.leaseId) return (work.leasedAt ?? 0) < this.voidBefore ? this.voidBefore : work.leaseUntil
    const due = earliest([work.markedAt, work.dueAt])
    return due === undefined ? undefined : Math.max(due, work.notBefore ?? 0)
  }

  /**
   * Taking the lease makes the key clean, so a key that is dirty at release was changed during the pass.
   * With `evenIfIdle` it takes a key that is not due, or not known.
   */
  async acquire(key: Key, now: number, until: number, evenIfIdle = false): Promise<Lease | undefined> {
    const id = this.#abandoned.get(fullName(key)) ?? randomUUID()
    this.#abandoned.delete(fullName(key))
    const taken = {
      markedAt: undefined,
      marks: undefined,
      authors: undefined,
      verify: undefined,
      moved: undefined,
      ...OBSOLETE,
    }
    const taking = this.table.update<Partial<Work>>(this.#at(key), {
      set: { key, leaseId: id, leasedAt: now, leaseUntil: until, ...taken },
      condition: evenIfIdle ? LEASE_IS_FREE : `${LEASE_IS_FREE} AND ${IS_DUE} AND ${HAS_GATHERED}`,
      values: { id, now, voidBefore: this.voidBefore },
      returning: 'ALL_OLD',
    })
    const before = await taking.catch((error: unknown) => {
      this.abandon({ key, id })
      throw error
    })
    return before && { key, id, before: { ...before, key }, takenOver: before.leaseId !== undefined }
  }

  /** Takes the given `deletions` off the item. Returns `undefined` when the lease has passed to someone else. */
  release(lease: Lease, progress: Partial<Work>): Promise<Work | undefined> {
    return this.#whileLeased(lease, { ...progress, ...NO_LEASE })
  }

  abandon({ key, id }: Pick<Lease, 'key' | 'id'>): void {
    this.#abandoned.set(fullName(key), id)
  }

  async noteReads(lease: Lease, reads: string[]): Promise<boolean> {
    return (await this.#whileLeased(lease, { reads, readsInDoubt: true })) !== undefined
  }

  /** Removes a key that has nothing left, unless it has become dirty meanwhile. */
  forget(lease: Lease): Promise<boolean> {
    const condition = '#leaseId = :id AND attribute_not_exists(#markedAt)'
    return this.table.delete(this.#at(lease.key), { condition, values: { id: lease.id } })
  }

  /** Returns false when the hold is no longer the one that was shown. */
  async approve(key: Key, hash: string): Promise<boolean> {
    const update = { set: { approved: hash }, condition: '#held.#hash = :hash', values: { hash } }
    return (await this.table.update(this.#at(key), update)) !== undefined
  }

  /** For a cluster that is stopped for good. It asks for no lease. */
  async clear(cluster: string): Promise<void> {
    const keys = (await this.list(cluster)).map(({ key }) => this.#at(key))
    await this.table.batch([], keys)
  }

  #at(key: Key): ItemKey {
    return { pk: `${this.partition}#${key.cluster}`, sk: keyName(key) }
  }

  #whileLeased({ key, id }: Lease, { deletions, ...set }: Partial<Work>): Promise<Work | undefined> {
    return this.table.update<Work>(this.#at(key), {
      set,
      subtract: deletions && { deletions },
      condition: '#leaseId = :id',
      values: { id },
      returning: 'ALL_NEW',
    })
  }
}
