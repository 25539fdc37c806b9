import {
  Failure,
  fullName,
  idOf,
  postponed,
  type Driver,
  type Key,
  type Resource,
  type ResourceRecord,
} from '../contract/index.ts'
import type { Claimed } from '../state/claims.ts'
import { inParallel } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import type { Scope } from './context.ts'
import { leaseLength } from './runtime.ts'

type Named = Pick<Resource, 'type' | 'name' | 'sharing'>

/** A resource that keeps being made again must not make its claim grow without bound. */
const MOST_MADE = 10

/**
 * A resource with no room for a mark can be deleted and made again under its name, by anyone. Its driver then gives the
 * `id` that it last saw, and `replaced` once that is not the one that the record made or first saw.
 */
const instanceOf = ({ outputs }: ResourceRecord) => outputs as { id?: string; replaced?: boolean }

/** The shared resources that one pass has locked, and who claims each. A plan reads the claims and locks nothing. */
export class HeldClaims {
  /** Whether a claim was written, or in a plan would have been. */
  changed = false
  readonly #held = new Map<string, Claimed & { resource: string }>()
  readonly #self: string
  readonly #until: number

  constructor(
    private readonly scope: Scope,
    private readonly key: Key,
  ) {
    this.#self = fullName(key)
    this.#until = scope.startedAt + leaseLength(scope.runtime.policy)
  }

  get #claims() {
    return this.scope.runtime.state.claims
  }

  /** Answers why the resource cannot be worked on now, if so. */
  async lock(named: Named, driver: Driver): Promise<Failure | undefined> {
    if (!named.sharing || this.#held.has(idOf(named))) return undefined
    const resource = `${driver.account?.id ?? this.key.cluster}#${idOf(named)}`
    const locked =
      this.scope.dry || (await this.#claims.lock(resource, this.key, this.scope.runtime.clock.now(), this.#until))
    if (!locked) return postponed(`Another key is working on ${named.name}`, 500)
    this.#held.set(idOf(named), { ...(await this.#claims.read(resource)), resource })
    return undefined
  }

  /** The conflict with another holder of an exclusive resource, if there is one. */
  rival(named: Named): Failure | undefined {
    const [other] = named.sharing === 'exclusive' ? this.others(named) : []
    return other
      ? new Failure('conflict', `${named.name} is already used by ${other}`, { reason: 'Claimed' })
      : undefined
  }

  others(named: Named): string[] {
    return this.#held.get(idOf(named))?.holders.filter((holder) => holder !== this.#self) ?? []
  }

  /** Only the earliest holder updates a shared resource, or two that disagree would take turns for ever. */
  leads(named: Named): boolean {
    const { holders = [], dormant = [] } = this.#held.get(idOf(named)) ?? {}
    return (holders.find((holder) => !dormant.includes(holder)) ?? this.#self) === this.#self
  }

  /** Whether we may delete it: it is not shared, or one of its holders created it. The last holder checks which. */
  releasable(record: ResourceRecord): boolean {
    const held = this.#held.get(idOf(record))
    const { id, replaced } = instanceOf(record)
    if (!held?.created || !id || this.others(record).length > 0) return held?.created ?? true
    if (record.origin === 'created' && !replaced) return true
    return held.made?.includes(id) ?? !replaced
  }

  async join(named: Named): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (!held || (held.holders.includes(this.#self) && !held.dormant.includes(this.#self))) return
    await this.#write(() => this.#claims.join(held.resource, this.key, this.scope.runtime.clock.now()))
    held.holders = [...this.others(named), this.#self]
    held.dormant = held.dormant.filter((holder) => holder !== this.#self)
  }

  /** A soft-deleted holder has no say in what the resource is like. */
  async stepBack(named: Named): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (held) await this.#write(() => this.#claims.stepBack(held.resource, this.key))
  }

  async leave(record: ResourceRecord): Promise<void> {
    const held = this.#held.get(idOf(record))
    if (!held?.holders.includes(this.#self)) return
    const others = this.others(record)
    const { id, replaced } = instanceOf(record)
    if (!this.releasable(record)) await this.setCreated(record, false)
    // Only its record knew which one it made, and the last holder will need to know.
    else if (record.origin === 'created' && id && others.length > 0) {
      const made = unique([...(held.made ?? []), ...(replaced ? [] : [id])]).slice(-MOST_MADE)
      await this.#write(() => this.#claims.setMade(held.resource, made))
      held.made = made
    }
    await this.#write(() => this.#claims.leave(held.resource, this.key))
    held.holders = others
  }

  async setCreated(named: Named, created: boolean): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (!held || held.created === created) return
    await this.#write(() => this.#claims.setCreated(held.resource, created))
    held.created = created
    if (!created) held.made = undefined
  }

  /** Says that we created it after all. The lease is gone by then, and the fact needs none. */
  async ownUp(named: Named): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (held) await this.#claims.setCreated(held.resource, true)
  }

  async unlock(): Promise<void> {
    if (this.scope.dry) return
    await inParallel([...this.#held.values()], (held) =>
      this.#claims.unlock(held.resource, this.key, this.#until, held),
    )
  }

  async #write(write: () => Promise<void>): Promise<void> {
    this.changed = true
    if (this.scope.runtime.clock.now() >= this.#until) throw postponed('The lease ran out', 0)
    if (!this.scope.dry) await write()
  }
}
