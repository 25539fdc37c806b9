import {
  Failure,
  idOf,
  isRequeue,
  isTransient,
  refName,
  type DesiredState,
  type Observation,
  type ResourceRecord,
} from '../../contract/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { admit, settle } from '../holders/join.ts'
import { confirmed, described, indexDesired, isDescribed, type DesiredResource } from '../records/record.ts'
import { afterRejection, decide, mustObserve, type Decision } from './decide.ts'
import type { Applied } from './effects.ts'
import type { Failed, Pass } from './pass.ts'

const MOST_WAVES = 50

type Write = Extract<Decision, { verdict: 'write' }>

/** A throttled create made nothing, but says nothing of an earlier attempt whose reply was lost. */
function leftNothing(failure: Failure, before: ResourceRecord | undefined): boolean {
  const attemptedBefore = before?.state === 'pending' && before.origin !== undefined
  return failure.rejected || (failure.kind === 'throttled' && !attemptedBefore)
}

const isSettled = ({ state, specHash, failure }: ResourceRecord, { hash }: DesiredResource): boolean =>
  state === 'active' && specHash === hash && (!failure || !!failure.unchecked)

/**
 * Brings every desired resource to its spec, in waves, each after the resources that it needs. Everything is observed
 * at the start, together. When a wave changes a record that the controller looked at, the controller is asked again.
 */
export class Applier {
  /** What the controller last returned, and its resources by id. */
  state: DesiredState = { resources: [] }
  desired = new Map<string, DesiredResource>()
  /** Objects whose finalizer could not be written. Nothing would hold up their deletion, so nothing is made for them. */
  unguarded = new Set<string>()
  /** The spec hash that each resource has been dealt with at. */
  readonly #handled = new Map<string, string | undefined>()
  readonly #seen = new Map<string, { hash?: string; observation: Observation }>()
  /** What a dry run would have created by now. */
  readonly #planned = new Set<string>()

  constructor(private readonly pass: Pass) {}

  async readDesiredState(): Promise<void> {
    this.state = await this.pass.desiredState()
    this.desired = indexDesired(this.state.resources)
  }

  /** Nothing is changed before `prepared` resolves. */
  async run(prepared?: Promise<unknown>): Promise<void> {
    for (let waves = 0; waves < MOST_WAVES; waves++) {
      const open = [...this.desired.values()].filter((desired) => this.#isOpen(desired))
      await all([this.#observe(open), prepared])
      await (open.length > 0 ? this.#carryOut(this.#nextWave(open)) : this.#describeAll())
      if (this.pass.records.outdated) await this.readDesiredState()
      else if (open.length === 0) return
    }
    throw new Error(`The desired state was still changing after ${MOST_WAVES} rounds`)
  }

  #isOpen(desired: DesiredResource): boolean {
    if (!this.#handled.has(desired.id)) return mustObserve(this.pass, desired)
    return desired.hash !== undefined && this.#handled.get(desired.id) !== desired.hash
  }

  async #observe(open: DesiredResource[]): Promise<void> {
    const unseen = open.filter(({ id, hash }) => this.#seen.get(id)?.hash !== hash)
    const observations = await this.pass.observe(
      unseen.map(({ id, hash, resource: { type, name, spec, sharing } }) => {
        const record = this.pass.records.get(id)
        return { type, name, spec, sharing, record, changed: record?.specHash !== hash }
      }),
    )
    unseen.forEach(({ id, hash }, i) => this.#seen.set(id, { hash, observation: observations[i] as Observation }))
  }

  #nextWave(open: DesiredResource[]): Decision[] {
    const waiting = new Set(open.map(({ id }) => id))
    const wave = open.filter(({ resource }) => !resource.needs?.some((id) => waiting.has(id)))
    if (wave.length === 0)
      throw new Error(`Resources need each other in a circle: ${[...waiting].slice(0, 5).join(', ')}`)
    return wave.flatMap((desired) => {
      this.#handled.set(desired.id, desired.hash)
      const seen = this.#seen.get(desired.id)
      if (seen && this.#awaitsPlanned(desired, seen.observation)) return []
      if (seen && !this.#isBlocked(desired)) return [decide(this.pass, desired, seen.observation)]
      // What could not be compared now must be once it is free.
      if (this.pass.verify && this.pass.records.get(desired.id)?.origin) this.pass.unverified = true
      return []
    })
  }

  /** A plan cannot look inside what it has only pretended to make. That is no fault: the controller names the step. */
  #awaitsPlanned({ resource: { needs = [] } }: DesiredResource, seen: Observation): boolean {
    return seen instanceof Failure && isRequeue(seen) && needs.some((need) => this.#planned.has(need))
  }

  #isBlocked({ id, resource: { owner, needs = [] } }: DesiredResource): boolean {
    const unguarded = owner && this.unguarded.has(refName(owner)) && !this.pass.records.get(id)?.origin
    return !!unguarded || needs.some((need) => !this.#isInPlace(need))
  }

  #isInPlace(id: string): boolean {
    const desired = this.desired.get(id)
    if (!desired || this.#planned.has(id)) return true
    const record = this.pass.records.get(id)
    if (record?.state !== 'active' || record.failure?.kind === 'conflict') return false
    return desired.hash === undefined || desired.hash === record.specHash
  }

  async #carryOut(wave: Decision[]): Promise<void> {
    const { pass } = this
    const decisions = await admit(pass, wave)
    const writes = decisions.filter((decision) => decision.verdict === 'write')
    const before = new Map(writes.map(({ desired }) => [desired.id, pass.records.get(desired.id)]))
    const intents = writes.map(({ record }) => record)
    const failures: Failed[] = []
    for (const decision of decisions) {
      const { desired, record } = decision
      if (decision.verdict === 'fail') {
        const action = record.origin ? 'update' : 'create'
        pass.step(action, record, 'it cannot be checked or is in conflict', decision.failure, pass.blocked)
        const unchecked = isTransient(decision.failure) && isSettled(record, desired) ? true : undefined
        failures.push({ record, failure: decision.failure, specHash: desired.hash, unchecked })
      } else if (decision.verdict === 'accept') {
        intents.push(confirmed(record, desired, decision.found, pass.context.now()))
        if (decision.action)
          pass.step(decision.action, record, decision.action === 'adopt' ? 'it already exists' : 'its owner is back')
      }
    }
    // The record comes first, so that no claim is ever left without a record to withdraw it.
    await pass.records.save(intents)
    await inParallel(intents, async (record) => {
      await pass.claims.join(record)
      const creating = before.has(idOf(record)) && record.state === 'pending' && record.origin === 'created'
      if (creating) await pass.claims.setCreated(record, true)
    })
    await pass.fail(failures)
    await this.#write(writes, before)
  }

  async #write(writes: Write[], before: Map<string, ResourceRecord | undefined>): Promise<void> {
    const { pass } = this
    const results = await pass.apply(writes.map(({ operation }) => operation))
    const done: ResourceRecord[] = []
    const failures: Failed[] = []
    for (const [i, { desired, record, operation, action, why }] of writes.entries()) {
      const result = results[i] as Applied
      const outcome =
        result === 'gone' ? new Failure('retry', `${record.name} disappeared while it was written`) : result
      pass.step(action, record, why, outcome instanceof Failure ? outcome : undefined)
      if (outcome === 'planned') this.#planned.add(desired.id)
      else if (outcome instanceof Failure) {
        const nothingMade = operation.action === 'create' && leftNothing(outcome, before.get(desired.id))
        if (nothingMade) await pass.claims.setCreated(record, false)
        failures.push({
          record: nothingMade ? afterRejection(record) : record,
          failure: outcome,
          specHash: desired.hash,
        })
      } else
        done.push(
          confirmed({ ...record, readyAt: undefined, waitingSince: undefined }, desired, outcome, pass.context.now()),
        )
    }
    await all([pass.records.save(done), settle(pass, done)])
    await pass.fail(failures)
  }

  /** Owners, notes and the like can change while the spec does not. */
  async #describeAll(): Promise<void> {
    const { pass } = this
    const records: ResourceRecord[] = []
    for (const desired of this.desired.values()) {
      const record = pass.records.get(desired.id)
      if (record && !isDescribed(record, desired) && !pass.records.isAssumed(desired.id))
        records.push(described(record, desired))
    }
    await pass.records.save(records)
  }
}
