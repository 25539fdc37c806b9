import {
  asFailure,
  Failure,
  isPostponed,
  type Action,
  type Context,
  type Driver,
  type Item,
  type Key,
  type Observation,
  type Operation,
  type Outcome,
  type ResourceRecord,
  type Sharing,
  type Step,
} from '../contract/index.ts'
import type { Session } from '../kube/session.ts'
import { byGroup, inParallel } from '../support/batches.ts'
import { oneLine } from '../support/text.ts'
import { delayAfter } from './backoff.ts'
import { HeldClaims } from './claims.ts'
import { contextFor, type Scope } from './context.ts'
import { Ledger } from './ledger.ts'
import type { Unread } from './summary.ts'

/** More passing failures than this at once are an outage: they are charged to the key, not written to each record. */
const OUTAGE = 25

export interface Failed {
  record: ResourceRecord
  failure: Failure
  specHash?: string
}

/** What the stages of one reconciliation share. */
export class Pass {
  readonly context: Context & { kube: Session }
  readonly ledger: Ledger
  readonly claims: HeldClaims
  readonly steps: Step[] = []
  /** Why the pass must be repeated, apart from the failures that its records hold. */
  readonly setbacks: Failure[] = []
  /** The intents of creates that were answered after the lease had run out. */
  readonly createdLate: ResourceRecord[] = []
  /** The cloud may differ from the records in a way that they do not show. */
  unverified = false
  /** A plan found something to write besides its steps: a status, an Event, a finalizer. */
  wouldWrite = false

  constructor(
    readonly scope: Scope,
    readonly key: Key,
    records: ResourceRecord[],
    /** Compare with the cloud instead of trusting the records. */
    readonly verify: boolean,
    unread?: Unread,
  ) {
    this.context = contextFor(scope, key)
    this.ledger = new Ledger(scope, key, records, unread)
    this.claims = new HeldClaims(scope, key)
  }

  /** The time by which the whole pass decides what is due. */
  get now(): number {
    return this.scope.startedAt
  }

  driver(type: string): Driver {
    const driver = this.scope.target.controller.drivers.find((candidate) => candidate.type === type)
    return driver ?? unconfigured(type)
  }

  /** Text from outside, made fit for a record, a status or an Event. */
  printable(text: string): string {
    return oneLine(this.scope.runtime.secrets.redact(text))
  }

  step(
    action: Action,
    { type, name, owner }: Pick<ResourceRecord, 'type' | 'name' | 'owner'>,
    why: string,
    failure?: Failure,
  ): void {
    if (failure && isPostponed(failure)) return
    this.steps.push({
      action,
      type,
      name,
      owner,
      why: this.printable(why),
      error: failure && this.printable(failure.message),
    })
  }

  /** Observes under the lease of whatever is shared. */
  async observe(items: (Item<unknown> & { type: string; sharing?: Sharing })[]): Promise<Observation[]> {
    const refusals = await inParallel(items, async (item) => {
      if (!item.sharing) return undefined
      return (
        (await this.claims.lock(item, this.driver(item.type))) ??
        (item.spec === undefined ? undefined : this.claims.rival(item))
      )
    })
    const free = items.filter((_, i) => !refusals[i])
    const observations = (await this.#byDriver(free, (driver, batch) => driver.observe(batch, this.context))).values()
    return refusals.map((refusal) => refusal ?? (observations.next().value as Observation))
  }

  async apply(operations: (Operation<unknown> & { type: string })[]): Promise<Outcome[]> {
    const outcomes = await this.#byDriver(operations, (driver, batch) => driver.apply(batch, this.context))
    if (!this.ledger.isLeased)
      for (const [i, { action, record }] of operations.entries())
        if (action === 'create' && !(outcomes[i] instanceof Failure)) this.createdLate.push(record)
    return outcomes
  }

  /** Runs a write to one of the user's objects. Its failure repeats the pass, and holds up no other object. */
  async attempt(write: () => Promise<unknown>): Promise<boolean> {
    this.wouldWrite = true
    if (this.scope.dry) return true
    try {
      await write()
      return true
    } catch (error) {
      this.setbacks.push(asFailure(error))
      return false
    }
  }

  /** Leaves something undone that no record accounts for, so the next pass must compare everything. */
  defer(failure: Failure): void {
    this.setbacks.push(failure)
    this.unverified = true
  }

  async fail(failures: Failed[]): Promise<void> {
    const isPassing = ({ failure }: Failed) => failure.kind === 'retry' || failure.kind === 'throttled'
    const outage = failures.filter(isPassing).length > OUTAGE
    const lasting: ResourceRecord[] = []
    for (const failed of failures) {
      if (isPostponed(failed.failure)) {
        if (this.driver(failed.record.type).account) this.defer(failed.failure)
        else this.setbacks.push(failed.failure)
      } else if (outage && isPassing(failed)) {
        this.defer(failed.failure)
        this.ledger.assume([this.#withFailure(failed)])
      } else lasting.push(this.#withFailure(failed))
    }
    await this.ledger.save(lasting)
  }

  #withFailure({ record, failure, specHash }: Failed): ResourceRecord {
    const { kind, reason } = failure
    const message = this.printable(failure.message)
    const previous = record.failure?.specHash === specHash && record.failure?.kind === kind ? record.failure : undefined
    const outputs = failure.outputs ?? record.outputs
    // Meeting the same failure again before its time is up is no new attempt.
    if (previous?.message === message && previous.retryAt > this.now) return { ...record, outputs }
    const attempts = (previous?.attempts ?? 0) + 1
    const retryAt = this.context.now() + Math.max(1, delayAfter(failure, attempts))
    return { ...record, outputs, failure: { kind, reason, message, attempts, retryAt, specHash } }
  }

  #byDriver<T extends { type: string }, R>(
    items: T[],
    ask: (driver: Driver, batch: T[]) => Promise<R[]>,
  ): Promise<(R | Failure)[]> {
    return byGroup(
      items,
      ({ type }) => type,
      (type, batch) => ask(this.driver(type), batch),
    )
  }
}

/** Stands in for a provider whose settings were removed: its resources stay, and say why. */
function unconfigured(type: string): Driver {
  const refuse = () =>
    Promise.reject(new Failure('retry', `No provider is configured for ${type}`, { reason: 'NoProvider' }))
  return { type, account: { id: 'none' }, observe: refuse, apply: refuse }
}
