import {
  asFailure,
  cloudType,
  Failure,
  isRequeue,
  isTransient,
  type Action,
  type Context,
  type DesiredState,
  type Driver,
  type Item,
  type Key,
  type Log,
  type Observation,
  type Operation,
  type ResourceRecord,
  type Sharing,
  type Step,
  type View,
} from '../../contract/index.ts'
import type { Session } from '../../kube/session.ts'
import { all, byGroup, inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { HolderSet } from '../holders/holder-set.ts'
import { answerFor, successionFor } from '../holders/records.ts'
import { ClaimSet } from '../records/claims.ts'
import { RecordSet } from '../records/record-set.ts'
import { retryDelay } from '../records/record.ts'
import { printable, type Target } from '../runtime.ts'
import type { Applied, Effects } from './effects.ts'
import { contextFor, type Scope } from './scope.ts'

/** More transient failures than this at once are an outage: they are charged to the key, not written to each record. */
export const OUTAGE = 25

export interface Failed {
  record: ResourceRecord
  failure: Failure
  specHash?: string
  unchecked?: boolean
}

type Observable = Item<unknown> & { type: string; sharing?: Sharing }

type Named = Pick<ResourceRecord, 'type' | 'name' | 'owner' | 'hosts'>

/** When a provider's settings have been removed, its resources stay, and their records say why. */
export function driverFor({ controller }: Target, type: string): Driver {
  const driver = controller.drivers.find((candidate) => candidate.type === type)
  if (driver) return driver
  const refuse = () =>
    Promise.reject(new Failure('retry', `No provider is configured for ${type}`, { reason: 'NoProvider' }))
  return { ...cloudType(type, 'workload'), account: { id: 'none' }, observe: refuse, apply: refuse }
}

/** Of the steps that fail alike in an outage, the first few stand for the rest. */
export function logSteps(log: Log, steps: Step[]): void {
  const failed = groupBy(steps, ({ error }) => error)
  for (const [error, alike] of failed) {
    for (const step of error ? alike.slice(0, OUTAGE) : alike)
      log[error ? 'warn' : 'info']({ step }, `${step.action} ${step.type} ${step.name}`)
    if (error && alike.length > OUTAGE) log.warn({ steps: alike.length - OUTAGE, error }, 'more steps failed alike')
  }
}

/** What the stages of one reconciliation share. */
export class Pass {
  readonly effects: Effects
  /** Compare with the cloud instead of trusting the records. */
  readonly verify: boolean
  /** The time by which the whole pass decides what is due. */
  readonly now: number
  readonly context: Context & { kube: Session }
  readonly records: RecordSet
  readonly claims: ClaimSet
  readonly holders: HolderSet
  readonly steps: Step[] = []
  /** Steps that could not even be tried. A plan shows them; after a pass, the records do. */
  readonly blocked: Step[] = []
  /** Why the pass must be repeated, apart from the failures that its records hold. */
  readonly errors: Failure[] = []
  /** The cloud may differ from the records in a way that they do not show. */
  unverified = false

  constructor(
    readonly scope: Scope,
    readonly key: Key,
    /** The records as the pass found them. */
    readonly before: ResourceRecord[],
    { effects, verify = false }: { effects: Effects; verify?: boolean },
  ) {
    this.effects = effects
    this.verify = verify
    this.now = scope.startedAt
    this.context = contextFor(scope, key, () => effects.beforeWrite())
    this.records = new RecordSet(key, before, effects)
    this.claims = new ClaimSet(key, scope.runtime, effects, (type) => this.driver(type))
    this.holders = new HolderSet(scope, key, effects)
  }

  async unlock(): Promise<void> {
    await all([this.claims.unlock(), this.holders.unlock()])
  }

  driver(type: string): Driver {
    return driverFor(this.scope.target, type)
  }

  view(): View {
    const { context, key, now } = this
    const load = () => this.scope.runtime.state.records.list(key.cluster, { controller: key.controller })
    const otherRecords = async () =>
      (await context.once('records', load)).records.filter((record) => record.key.name !== key.name)
    return { kube: context.kube, records: this.records, otherRecords, now, context }
  }

  /** Asks the controller. Afterwards `records.outdated` tells when it must be asked again. */
  desiredState(): Promise<DesiredState> {
    return this.scope.target.controller.desiredState(this.key.name, { ...this.view(), records: this.records.watch() })
  }

  step(action: Action, { type, name, owner, hosts }: Named, why: string, failure?: Failure, list = this.steps): void {
    if (failure && isRequeue(failure)) return
    const { runtime } = this.scope
    list.push({
      action,
      type,
      name,
      owner,
      hosts,
      why: printable(runtime, why),
      error: failure && printable(runtime, failure),
    })
  }

  /**
   * Locks whatever is shared before it is observed. A plan takes no lock, so it reads the claims on a settled resource
   * only when that turns out to differ.
   */
  async observe(items: Observable[]): Promise<Observation[]> {
    const claim = async (item: Observable) =>
      (await this.claims.lock(item)) ?? (item.spec === undefined ? undefined : this.claims.conflict(item))
    const canWait = ({ spec, record, changed }: Observable) =>
      this.effects.dry && spec !== undefined && record?.state === 'active' && !record.failure && !changed
    const shared = items.filter(({ sharing }) => sharing)
    const answers = new Map<Observable, Observation | undefined>()
    await inParallel(shared, async (item) => answers.set(item, canWait(item) ? undefined : await claim(item)))
    await this.holders.read(items)
    for (const item of items) answers.set(item, answers.get(item) ?? answerFor(this, item))

    const free = items.filter((item) => !answers.get(item))
    const withSuccession = (item: Observable) => ({ ...item, succession: successionFor(this, item) })
    const observe = (type: string, batch: Observable[]) =>
      this.driver(type).observe(batch.map(withSuccession), this.context)
    const observations = await byGroup(free, ({ type }) => type, observe)
    free.forEach((item, i) => answers.set(item, observations[i]))

    await inParallel(shared.filter(canWait), async (item) => {
      const seen = answers.get(item) as Observation
      const differs = !(seen instanceof Failure) && ('absent' in seen || !seen.matches)
      if (differs) answers.set(item, (await claim(item)) ?? seen)
    })
    return items.map((item) => answers.get(item) as Observation)
  }

  apply(operations: Operation<unknown>[]): Promise<Applied[]> {
    const apply = (type: string, batch: typeof operations) => this.effects.apply(this.driver(type), batch, this.context)
    return byGroup(operations, ({ record }) => record.type, apply)
  }

  /** Returns whether the write succeeded. Its failure repeats the pass, and holds up no other object. */
  async writeObject(send: () => Promise<unknown>): Promise<boolean> {
    try {
      await this.effects.writeObject(send)
      return true
    } catch (error) {
      this.errors.push(asFailure(error))
      return false
    }
  }

  /** Leaves something undone that no record accounts for, so the next pass must compare everything. */
  defer(failure: Failure): void {
    this.errors.push(failure)
    this.unverified = true
  }

  async fail(failures: Failed[]): Promise<void> {
    const outage = failures.filter(({ failure }) => isTransient(failure)).length > OUTAGE
    const lasting: ResourceRecord[] = []
    for (const failed of failures) {
      if (isRequeue(failed.failure)) {
        if (this.driver(failed.record.type).scope === 'cloud') this.defer(failed.failure)
        else this.errors.push(failed.failure)
      } else if (outage && isTransient(failed.failure)) {
        this.defer(failed.failure)
        this.records.assume([this.#withFailure(failed)])
      } else lasting.push(this.#withFailure(failed))
    }
    await this.records.save(lasting)
  }

  #withFailure({ record, failure, specHash, unchecked }: Failed): ResourceRecord {
    const { kind, reason } = failure
    const message = printable(this.scope.runtime, failure)
    const previous = record.failure?.specHash === specHash && record.failure?.kind === kind ? record.failure : undefined
    const outputs = failure.outputs ?? record.outputs
    // Meeting the same failure again before its time is up is no new attempt.
    if (previous?.message === message && previous.retryAt > this.now) return { ...record, outputs }
    const attempts = (previous?.attempts ?? 0) + 1
    const retryAt = this.context.now() + Math.max(1, retryDelay(failure, attempts))
    return { ...record, outputs, failure: { kind, reason, message, attempts, retryAt, specHash, unchecked } }
  }
}
