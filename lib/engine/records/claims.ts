import {
  Failure,
  fullName,
  idOf,
  requeueAfter,
  type Driver,
  type Key,
  type Resource,
  type ResourceRecord,
} from '../../contract/index.ts'
import type { Claimed } from '../../state/claims.ts'
import { inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import type { Effects } from '../reconcile/effects.ts'
import type { Runtime } from '../runtime.ts'

type Named = Pick<Resource, 'type' | 'name' | 'sharing'>

/** A resource that keeps being made again must not make its claim grow without bound. */
const MOST_MADE = 10

/** Keys share a resource when they name it in the same account, or in the same cluster. */
export const claimName = (key: Key, driver: Driver, named: Named): string =>
  `${driver.scope === 'cloud' ? driver.account.id : key.cluster}#${idOf(named)}`

/** The shared resources that one pass has locked, and who claims each. For any other resource it does nothing. */
export class ClaimSet {
  readonly #held = new Map<string, Claimed & { resource: string }>()

  constructor(
    private readonly key: Key,
    private readonly runtime: Runtime,
    private readonly effects: Effects,
    private readonly driver: (type: string) => Driver,
  ) {}

  /** Returns why the resource cannot be worked on now, if so. */
  async lock(named: Named): Promise<Failure | undefined> {
    if (!named.sharing || this.#held.has(idOf(named))) return undefined
    const resource = claimName(this.key, this.driver(named.type), named)
    if (!(await this.effects.lockClaim(resource, this.key)))
      return requeueAfter(500, `Another key is working on ${named.name}`)
    this.#held.set(idOf(named), { ...(await this.runtime.state.claims.read(resource)), resource })
    return undefined
  }

  async unlock(): Promise<void> {
    await inParallel([...this.#held.values()], (held) => this.effects.unlockClaim(held.resource, this.key, held))
  }

  /** The conflict with another holder of an exclusive resource, if there is one. */
  conflict(named: Named): Failure | undefined {
    const [other] = named.sharing === 'exclusive' ? this.others(named) : []
    return other
      ? new Failure('conflict', `${named.name} is already used by ${other}`, { reason: 'Claimed' })
      : undefined
  }

  others(named: Named): string[] {
    return this.#held.get(idOf(named))?.holders.filter((holder) => holder !== fullName(this.key)) ?? []
  }

  /** Only the earliest holder updates a shared resource, or two that disagree would take turns for ever. */
  leads(named: Named): boolean {
    const { holders = [], dormant = [] } = this.#held.get(idOf(named)) ?? {}
    const leader = holders.find((holder) => !dormant.includes(holder))
    return leader === undefined || leader === fullName(this.key)
  }

  /** Whether we may delete it: it is not shared, or one of its holders created it. The last holder checks which. */
  releasable(record: ResourceRecord): boolean {
    const held = this.#held.get(idOf(record))
    const { id, replaced } = this.driver(record.type).instanceOf?.(record.outputs) ?? {}
    if (!held?.created || !id || this.others(record).length > 0) return held?.created ?? true
    if (record.origin === 'created' && !replaced) return true
    return held.made?.includes(id) ?? !replaced
  }

  async join(named: Named): Promise<void> {
    const [held, self] = [this.#held.get(idOf(named)), fullName(this.key)]
    if (!held || (held.holders.includes(self) && !held.dormant.includes(self))) return
    await this.effects.writeClaim((claims) => claims.join(held.resource, this.key, this.runtime.clock.now()))
    held.holders = [...this.others(named), self]
    held.dormant = held.dormant.filter((holder) => holder !== self)
  }

  /** A soft-deleted holder has no say in what the resource is like. */
  async stepBack(named: Named): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (held) await this.effects.writeClaim((claims) => claims.stepBack(held.resource, this.key))
  }

  async leave(record: ResourceRecord): Promise<void> {
    const held = this.#held.get(idOf(record))
    if (!held?.holders.includes(fullName(this.key))) return
    const others = this.others(record)
    const { id, replaced } = this.driver(record.type).instanceOf?.(record.outputs) ?? {}
    if (!this.releasable(record)) await this.setCreated(record, false)
    // Only its record knew which instance it made, and the last holder will need to know.
    else if (record.origin === 'created' && id && others.length > 0) {
      const made = unique([...(held.made ?? []), ...(replaced ? [] : [id])]).slice(-MOST_MADE)
      await this.effects.writeClaim((claims) => claims.setMade(held.resource, made))
      held.made = made
    }
    await this.effects.writeClaim((claims) => claims.leave(held.resource, this.key))
    held.holders = others
  }

  async setCreated(named: Named, created: boolean): Promise<void> {
    const held = this.#held.get(idOf(named))
    if (!held || held.created === created) return
    await this.effects.writeClaim((claims) => claims.setCreated(held.resource, created))
    held.created = created
    if (!created) held.made = undefined
  }
}
