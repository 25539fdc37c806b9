import { idOf, postponed, type Key, type Records, type ResourceRecord } from '../contract/index.ts'
import { all, inParallel } from '../support/batches.ts'
import { same } from '../support/hash.ts'
import type { Scope } from './context.ts'
import { leaseLength } from './runtime.ts'
import type { Unread } from './summary.ts'
import type { Want } from './want.ts'

/** Records of this type remember which Events were sent. They stand for no resource. */
export const NOTICE = 'notice'

/** From this many records on, a write goes in batches. */
const MANY = 25

/** One key's records during a pass. It writes what differs from the table, and in a plan only notes that it would. */
export class Ledger implements Records {
  /** Ids whose records were written, or in a plan would have been. */
  readonly written = new Set<string>()
  readonly #stored: Map<string, ResourceRecord>
  readonly #current: Map<string, ResourceRecord>
  readonly #born = new Set<string>()
  /** Ids whose records stand in for ones that were not read. */
  readonly #presumed = new Set<string>()
  #consulted = new Set<string>()
  #outdated = false

  constructor(
    private readonly scope: Scope,
    private readonly key: Key,
    records: ResourceRecord[],
    private readonly unread?: Unread,
  ) {
    this.#stored = new Map(records.map((record) => [idOf(record), record]))
    this.#current = new Map(this.#stored)
  }

  get(id: string): ResourceRecord | undefined {
    return this.#current.get(id)
  }

  ofType(type: string): ResourceRecord[] {
    return [...this.#current.values()].filter((record) => record.type === type)
  }

  resources(): ResourceRecord[] {
    return [...this.#current.values()].filter((record) => record.type !== NOTICE)
  }

  stored(): ResourceRecord[] {
    return [...this.#stored.values()]
  }

  /** A view for `desire`. `outdated` tells when something that was read through it has changed since. */
  watched(): Records {
    const consulted = (this.#consulted = new Set<string>())
    this.#outdated = false
    return {
      get: (id) => (consulted.add(id), this.get(id)),
      ofType: (type) => (consulted.add(type), this.ofType(type)),
    }
  }

  get outdated(): boolean {
    return this.#outdated
  }

  get isLeased(): boolean {
    const { runtime, startedAt } = this.scope
    return runtime.clock.now() < startedAt + leaseLength(runtime.policy)
  }

  /** Whether every record is the table's own, and none is presumed. */
  get isWhole(): boolean {
    return this.unread?.isEmpty ?? true
  }

  /** Reads the unread records that `desire` asked for. If there are any, it is outdated. */
  async readConsulted(): Promise<void> {
    if (this.unread) await this.#take(this.unread, this.unread.groupsBehind(this.#consulted))
  }

  /** Presumes the unread records that are just as wanted, and reads the others. */
  async accountFor(wants: Iterable<Want>): Promise<void> {
    if (!this.unread) return
    const { presumed, differing } = this.unread.compare(wants)
    for (const id of this.#presumed) for (const records of [this.#stored, this.#current]) records.delete(id)
    this.#presumed.clear()
    for (const record of presumed) {
      this.#presumed.add(idOf(record))
      for (const records of [this.#stored, this.#current]) records.set(idOf(record), record)
    }
    await this.#take(this.unread, differing)
  }

  /** Makes records known to this pass without storing them. */
  assume(records: ResourceRecord[]): void {
    for (const record of records) this.#set(record, record)
  }

  isAssumed(id: string): boolean {
    return this.#current.get(id) !== this.#stored.get(id)
  }

  async save(records: ResourceRecord[]): Promise<void> {
    const changed = records
      .map((record) => ({ ...record, version: this.#stored.get(idOf(record))?.version ?? 0 }))
      .filter((record) => !same(record, this.#stored.get(idOf(record))))
    for (const record of changed) {
      if (this.#presumed.has(idOf(record)))
        throw new Error(`The record of ${idOf(record)} was changed without being read`)
      this.written.add(idOf(record))
      if (record.version === 0) this.#born.add(idOf(record))
    }
    if (this.scope.dry) {
      this.assume(changed)
      return
    }
    const store = this.scope.runtime.state.records
    const bulk = new Set(changed.filter((record) => this.#mayGoInBulk(record)))
    if (bulk.size < MANY) bulk.clear()
    const singly = changed.filter((record) => !bulk.has(record))
    const saved = await all([
      this.#whileLeased(() => store.saveInBulk(this.key, [...bulk])),
      inParallel(singly, (record) => this.#whileLeased(() => store.save(this.key, record))),
    ])
    for (const record of saved.flat()) {
      this.#stored.set(idOf(record), record)
      this.#set(record, record)
    }
  }

  async remove(records: ResourceRecord[]): Promise<void> {
    await inParallel(records, async (record) => {
      const stored = this.#stored.get(idOf(record))
      if (stored) this.written.add(idOf(record))
      if (stored && !this.scope.dry) {
        await this.#whileLeased(() => this.scope.runtime.state.records.delete(this.key, stored))
        this.#stored.delete(idOf(record))
      }
      this.#set(record, undefined)
    })
  }

  async #take(unread: Unread, groups: number[]): Promise<void> {
    for (const record of await unread.read(groups)) {
      this.#presumed.delete(idOf(record))
      this.#stored.set(idOf(record), record)
      this.#set(record, record)
    }
  }

  /**
   * A batch cannot be conditional. That is safe for a plain record that began in this pass: if a stalled worker writes
   * it late, the verifying pass that follows a lost lease finds the resource again by its name.
   */
  #mayGoInBulk(record: ResourceRecord): boolean {
    return this.#born.has(idOf(record)) && record.removal === 'delete' && !record.sharing
  }

  #whileLeased<T>(write: () => Promise<T>): Promise<T> {
    return this.isLeased ? write() : Promise.reject(postponed('The lease ran out', 0))
  }

  #set(of: ResourceRecord, record: ResourceRecord | undefined): void {
    const id = idOf(of)
    if (this.#consulted.has(id) || this.#consulted.has(of.type)) this.#outdated = true
    if (record) this.#current.set(id, record)
    else this.#current.delete(id)
  }
}
