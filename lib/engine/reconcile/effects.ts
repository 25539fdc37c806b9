import {
  Failure,
  requeueAfter,
  type Context,
  type Driver,
  type Holding,
  type Key,
  type Measurement,
  type Operation,
  type Outcome,
  type ResourceRecord,
} from '../../contract/index.ts'
import type { Claims } from '../../state/claims.ts'
import type { HoldingChange, HoldingEdit } from '../../state/holders.ts'
import { changeHoldings, markMoved } from '../queue/mark.ts'
import { checkDeadline, refuseWrite, type Scope } from './scope.ts'

/** `planned` is a create that a dry run did not make. Its outputs are unknown, so nothing can be built on them. */
export type Applied = Outcome | 'planned'

/** Every way in which a pass changes the world. A pass and its plan run the same code, with different effects. */
export interface Effects {
  readonly dry: boolean
  /** Throws when nothing may be written to the cluster or a cloud. */
  beforeWrite(): void
  apply(driver: Driver, operations: Operation<unknown>[], context: Context): Promise<Applied[]>
  /** Sends a status, a finalizer or an Event. */
  writeObject(send: () => Promise<unknown>): Promise<unknown>
  /** These two return the records as they were stored. */
  saveRecord(key: Key, record: ResourceRecord): Promise<ResourceRecord>
  saveInBulk(key: Key, records: ResourceRecord[]): Promise<ResourceRecord[]>
  deleteRecord(key: Key, record: ResourceRecord): Promise<void>
  /** Returns false while another key has the lock. */
  lockClaim(resource: string, key: Key): Promise<boolean>
  unlockClaim(resource: string, key: Key, claimed: { holders: string[]; created: boolean }): Promise<void>
  writeClaim(write: (claims: Claims) => Promise<void>): Promise<void>
  /** Given the holdings as they were read. It needs no lease, since each edit is made on the latest. */
  changeHoldings(key: Key, holdings: Holding[], edit: HoldingEdit): Promise<HoldingChange[]>
  /** Has keys of other clusters look at who holds their hosts. */
  wake(keys: Key[]): Promise<void>
  measure(measurement: Measurement): void
}

const NEW_HOLDER = 'a change of holder'

export class LiveEffects implements Effects {
  readonly dry = false
  /** The intents of creates that were answered after the lease had run out. */
  readonly lateCreates: ResourceRecord[] = []

  constructor(private readonly scope: Scope) {}

  beforeWrite = () => checkDeadline(this.scope)

  apply: Effects['apply'] = async (driver, operations, context) => {
    const outcomes = await driver.apply(operations, context)
    const created = operations.filter(({ action }, i) => action === 'create' && !(outcomes[i] instanceof Failure))
    if (!this.#isLeased()) this.lateCreates.push(...created.map(({ record }) => record))
    return outcomes
  }

  writeObject: Effects['writeObject'] = (send) => send()
  saveRecord: Effects['saveRecord'] = async (key, record) => this.#leasedState().records.save(key, record)
  saveInBulk: Effects['saveInBulk'] = async (key, records) => this.#leasedState().records.saveInBulk(key, records)
  deleteRecord: Effects['deleteRecord'] = async (key, record) => this.#leasedState().records.delete(key, record)
  writeClaim: Effects['writeClaim'] = async (write) => write(this.#leasedState().claims)
  measure: Effects['measure'] = (measurement) => this.scope.runtime.meter.record(measurement)

  wake: Effects['wake'] = (keys) => markMoved(this.scope.runtime, keys, NEW_HOLDER)

  changeHoldings: Effects['changeHoldings'] = (except, holdings, edit) =>
    changeHoldings(this.scope.runtime, holdings, edit, { cause: NEW_HOLDER, except })

  lockClaim: Effects['lockClaim'] = (resource, key) =>
    this.scope.runtime.state.claims.lock(resource, key, this.scope.runtime.clock.now(), this.scope.leaseEnd)

  unlockClaim: Effects['unlockClaim'] = (resource, key, claimed) =>
    this.scope.runtime.state.claims.unlock(resource, key, this.scope.leaseEnd, claimed)

  #isLeased(): boolean {
    return this.scope.runtime.clock.now() < this.scope.leaseEnd
  }

  #leasedState() {
    if (!this.#isLeased()) throw requeueAfter(0, 'The lease ran out')
    return this.scope.runtime.state
  }
}

/** Changes nothing, and returns what a write that succeeded would have. */
export class DryRun implements Effects {
  readonly dry = true
  /** Whether a real pass would have written anything. */
  wouldWrite = false

  beforeWrite = refuseWrite

  apply: Effects['apply'] = (_driver, operations) =>
    this.#pretend(
      operations.map(({ action, record: { outputs } }) =>
        action === 'update' ? { outputs } : action === 'delete' ? 'gone' : 'planned',
      ),
    )

  writeObject = () => this.#pretend(undefined)
  saveRecord: Effects['saveRecord'] = (_key, record) => this.#pretend(record)
  saveInBulk: Effects['saveInBulk'] = (_key, records) => this.#pretend(records)
  deleteRecord = () => this.#pretend(undefined)
  writeClaim = () => this.#pretend(undefined)
  changeHoldings: Effects['changeHoldings'] = (_key, holdings, edit) =>
    this.#pretend(holdings.map((before) => ({ before, after: edit(before) })))

  wake = () => Promise.resolve()
  measure = () => undefined
  lockClaim = () => Promise.resolve(true)
  unlockClaim = () => Promise.resolve()

  #pretend<T>(result: T): Promise<T> {
    this.wouldWrite = true
    return Promise.resolve(result)
  }
}
