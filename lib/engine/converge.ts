import { setImmediate } from 'node:timers/promises'
import { Failure, idOf, type Observation, type Outcome, type ResourceRecord } from '../contract/index.ts'
import { all, inParallel } from '../support/batches.ts'
import { afterRejection, decide, needsALook, type Decision } from './decide.ts'
import { askController, type Wanted } from './desire.ts'
import type { Failed, Pass } from './pass.ts'
import { confirmed, described, isDescribed, type Want } from './want.ts'

const MOST_WAVES = 50

type Write = Extract<Decision, { verdict: 'write' }>

/** A throttled create made nothing, but says nothing of an earlier attempt whose reply was lost. */
function leftNothing(failure: Failure, before: ResourceRecord | undefined): boolean {
  const attemptedBefore = before?.state === 'pending' && before.origin !== undefined
  return failure.rejected || (failure.kind === 'throttled' && !attemptedBefore)
}

/**
 * Brings every desired resource to its spec, in waves, each after the resources that it needs. Everything is observed
 * at the start, together. When a wave changes a record that `desire` looked at, `desire` runs again.
 */
export class Convergence {
  /** The spec hash that each resource has been dealt with at. */
  readonly #handled = new Map<string, string | undefined>()
  readonly #seen = new Map<string, { hash?: string; observation: Observation }>()
  /** What a plan would have created by now. */
  readonly #planned = new Set<string>()
  /** Ids of resources that the last wave wrote, and whose records do not say so yet. */
  #unconfirmed: string[] = []

  constructor(
    private readonly pass: Pass,
    public wanted: Wanted,
  ) {}

  /** Nothing is changed before `cleared` resolves. */
  async run(cleared?: Promise<unknown>): Promise<void> {
    for (let waves = 0; waves < MOST_WAVES; waves++) {
      const open = [...this.wanted.wants.values()].filter((want) => this.#isOpen(want))
      if (open.length > 0) await all([this.#observe(open), cleared])
      if (open.length > 0) await this.#carryOut(this.#nextWave(open))
      else await this.#confirm().then(() => this.#describeAll())

      if (this.pass.ledger.outdated) this.wanted = await askController(this.pass)
      else if (open.length === 0) return
    }
    throw new Error(`The desired state was still changing after ${MOST_WAVES} rounds`)
  }

  #isOpen(want: Want): boolean {
    if (!this.#handled.has(want.id)) return needsALook(this.pass, want)
    return want.hash !== undefined && this.#handled.get(want.id) !== want.hash
  }

  async #observe(open: Want[]): Promise<void> {
    const unseen = open.filter(({ id, hash }) => this.#seen.get(id)?.hash !== hash)
    const observations = await this.pass.observe(
      unseen.map(({ id, hash, resource: { type, name, spec, sharing } }) => {
        const record = this.pass.ledger.get(id)
        return { type, name, spec, sharing, record, changed: record?.specHash !== hash }
      }),
    )
    unseen.forEach(({ id, hash }, i) => this.#seen.set(id, { hash, observation: observations[i] as Observation }))
  }

  #nextWave(open: Want[]): Decision[] {
    const waiting = new Set(open.map(({ id }) => id))
    const wave = open.filter(({ resource }) => !resource.needs?.some((id) => waiting.has(id)))
    if (wave.length === 0)
      throw new Error(`Resources need each other in a circle: ${[...waiting].slice(0, 5).join(', ')}`)
    return wave.flatMap((want) => {
      this.#handled.set(want.id, want.hash)
      const seen = this.#seen.get(want.id)
      const blocked = want.resource.needs?.some((id) => !this.#isInPlace(id))
      if (seen && !blocked) return [decide(this.pass, want, seen.observation)]
      // What could not be compared now must be once it is free.
      if (this.pass.verify && this.pass.ledger.get(want.id)?.origin) this.pass.unverified = true
      return []
    })
  }

  #isInPlace(id: string): boolean {
    const want = this.wanted.wants.get(id)
    if (!want || this.#planned.has(id)) return true
    const record = this.pass.ledger.get(id)
    if (record?.state !== 'active' || record.failure?.kind === 'conflict') return false
    return want.hash === undefined || want.hash === record.specHash
  }

  async #carryOut(decisions: Decision[]): Promise<void> {
    const { pass } = this
    const writes = decisions.filter((decision) => decision.verdict === 'write')
    const before = new Map(writes.map(({ want }) => [want.id, pass.ledger.get(want.id)]))
    const intents = writes.map(({ record }) => record)
    const failures: Failed[] = []
    for (const decision of decisions) {
      const { want, record } = decision
      if (decision.verdict === 'fail') {
        failures.push({ record, failure: decision.failure, specHash: want.hash })
        if (pass.scope.dry)
          pass.step(
            record.origin ? 'update' : 'create',
            record,
            'it cannot be checked or is in conflict',
            decision.failure,
          )
      } else if (decision.verdict === 'accept') {
        intents.push(confirmed(record, want, decision.found, pass.context.now()))
        if (decision.action)
          pass.step(decision.action, record, decision.action === 'adopt' ? 'it already exists' : 'its owner is back')
      }
    }
    await pass.ledger.save(intents)
    await inParallel(
      intents.filter(({ sharing }) => sharing),
      (record) => this.#claim(record, before.has(idOf(record))),
    )
    await pass.fail(failures)
    if (pass.scope.dry) await this.#pretend(writes)
    else await this.#write(writes, before)
  }

  /** The record comes first, so that no claim is ever left without a record to withdraw it. */
  async #claim(record: ResourceRecord, writing: boolean): Promise<void> {
    await this.pass.claims.join(record)
    if (writing && record.state === 'pending' && record.origin === 'created')
      await this.pass.claims.setCreated(record, true)
  }

  async #write(writes: Write[], before: Map<string, ResourceRecord | undefined>): Promise<void> {
    const { pass } = this
    const operations = writes.map(({ operation, record }) => ({ ...operation, type: record.type }))
    const [outcomes] = await all([pass.apply(operations), this.#confirm()])
    const done: ResourceRecord[] = []
    const failures: Failed[] = []
    for (const [i, { want, record, operation, action, why }] of writes.entries()) {
      const answer = outcomes[i] as Outcome
      const outcome =
        answer === 'gone' ? new Failure('retry', `${record.name} disappeared while it was written`) : answer
      pass.step(action, record, why, outcome instanceof Failure ? outcome : undefined)
      if (!(outcome instanceof Failure)) {
        done.push(confirmed({ ...record, readyAt: undefined }, want, outcome, pass.context.now()))
        continue
      }
      const nothingMade = operation.action === 'create' && leftNothing(outcome, before.get(want.id))
      if (nothingMade) await pass.claims.setCreated(record, false)
      failures.push({ record: nothingMade ? afterRejection(record) : record, failure: outcome, specHash: want.hash })
    }
    // Nothing rests on the outputs of these, so a crash before they are stored only leaves them to be looked at again.
    const canWait = ({ type }: ResourceRecord) => pass.driver(type).numerous
    pass.ledger.assume(done.filter(canWait))
    this.#unconfirmed = done.filter(canWait).map(idOf)
    await pass.ledger.save(done.filter((record) => !canWait(record)))
    await pass.fail(failures)
  }

  /** Runs beside the next wave's calls, once they are out. */
  async #confirm(): Promise<void> {
    const ids = this.#unconfirmed.splice(0)
    if (ids.length === 0) return
    await setImmediate()
    await this.pass.ledger.save(ids.flatMap((id) => this.pass.ledger.get(id) ?? []))
  }

  async #pretend(writes: Write[]): Promise<void> {
    for (const { want, record, action, why } of writes) {
      this.pass.step(action, record, why)
      this.#planned.add(want.id)
    }
    const updates = writes.filter(({ operation }) => operation.action === 'update')
    await this.pass.ledger.save(updates.map(({ record, want }) => confirmed(record, want, record, this.pass.now)))
  }

  /** Owners, notes and the like can change while the spec does not. */
  async #describeAll(): Promise<void> {
    const { pass } = this
    const records: ResourceRecord[] = []
    for (const want of this.wanted.wants.values()) {
      const record = pass.ledger.get(want.id)
      if (record && !isDescribed(record, want) && !pass.ledger.isAssumed(want.id)) records.push(described(record, want))
      const awaited =
        record || want.hash !== undefined ? undefined : want.resource.needs?.find((id) => this.#planned.has(id))
      if (awaited && !this.#planned.has(want.id)) {
        pass.step('create', want.resource, `once ${awaited} exists`)
        this.#planned.add(want.id)
      }
    }
    await pass.ledger.save(records)
  }
}
