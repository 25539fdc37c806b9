import { idOf, type Key, type Outputs, type Records, type ResourceRecord, type Typed } from '../../contract/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { same } from '../../support/hash.ts'
import type { Effects } from '../reconcile/effects.ts'
import { isResource } from '../../state/emitted.ts'

/** From this many records on, a write goes in batches. */
const MANY = 25

/** One key's records during a pass. It writes only what differs from the table. */
export class RecordSet implements Records {
  /** Ids whose records were written or deleted. */
  readonly written = new Set<string>()
  /** Whether something that was read through the last `watch()` has changed since. */
  outdated = false
  readonly #stored: Map<string, ResourceRecord>
  readonly #current: Map<string, ResourceRecord>
  readonly #created = new Set<string>()
  #watched = new Set<string>()

  constructor(
    private readonly key: Key,
    records: ResourceRecord[],
    private readonly effects: Effects,
  ) {
    this.#stored = new Map(records.map((record) => [idOf(record), record]))
    this.#current = new Map(this.#stored)
  }

  get<O extends Outputs = Outputs>(id: Typed<O>): ResourceRecord<O> | undefined {
    return this.#current.get(id) as ResourceRecord<O> | undefined
  }

  ofType<O extends Outputs = Outputs>(type: Typed<O>): ResourceRecord<O>[] {
    return [...this.#current.values()].filter((record) => record.type === type) as ResourceRecord<O>[]
  }

  resources(): ResourceRecord[] {
    return [...this.#current.values()].filter(isResource)
  }

  stored(): ResourceRecord[] {
    return [...this.#stored.values()]
  }

  watch(): Records {
    const watched = (this.#watched = new Set<string>())
    this.outdated = false
    return {
      get: (id) => (watched.add(id), this.get(id)),
      ofType: (type) => (watched.add(type), this.ofType(type)),
    }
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
      this.written.add(idOf(record))
      if (record.version === 0) this.#created.add(idOf(record))
    }
    const bulk = new Set(changed.filter((record) => this.#mayGoInBulk(record)))
    if (bulk.size < MANY) bulk.clear()
    const singly = changed.filter((record) => !bulk.has(record))
    const saved = await all([
      bulk.size > 0 ? this.effects.saveInBulk(this.key, [...bulk]) : [],
      inParallel(singly, (record) => this.effects.saveRecord(this.key, record)),
    ])
    for (const record of saved.flat()) {
      this.#stored.set(idOf(record), record)
      this.#set(record, record)
    }
  }

  async remove(records: ResourceRecord[]): Promise<void> {
    await inParallel(records, async (record) => {
      const stored = this.#stored.get(idOf(record))
      if (stored) {
        this.written.add(idOf(record))
        await this.effects.deleteRecord(this.key, stored)
        this.#stored.delete(idOf(record))
      }
      this.#set(record, undefined)
    })
  }

  /**
   * A batch cannot be conditional. That is safe for a plain record that began in this pass: if a stalled worker writes
   * it late, the verifying pass that follows a lost lease finds the resource again by its name.
   */
  #mayGoInBulk(record: ResourceRecord): boolean {
    return this.#created.has(idOf(record)) && record.removal === 'delete' && !record.sharing
  }

  #set(of: ResourceRecord, record: ResourceRecord | undefined): void {
    const id = idOf(of)
    if (this.#watched.has(id) || this.#watched.has(of.type)) this.outdated = true
    if (record) this.#current.set(id, record)
    else this.#current.delete(id)
  }
}
