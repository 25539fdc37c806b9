import { fullName, type Driver, type Handover, type Holding, type Key, type Resource } from '../../contract/index.ts'
import { doubted } from '../../hosts/holding.ts'
import { holdingId, unheld, type HoldingChange, type HostInAccount } from '../../state/holders.ts'
import { same } from '../../support/hash.ts'
import type { Effects } from '../reconcile/effects.ts'
import type { Scope } from '../reconcile/scope.ts'

export type Named = Pick<Resource, 'type' | 'name'>

/** The holdings of one pass's hosts, as it has read or changed them, and the locks that it has on them. */
export class HolderSet {
  /** Whether every holding of the fleet has been read. */
  complete = false
  readonly lock: NonNullable<Holding['lock']>
  readonly #drivers: Map<string, { account: string; handover: Handover }>
  readonly #known = new Map<string, Holding>()
  readonly #locked = new Map<string, Holding>()

  constructor(
    private readonly scope: Scope,
    private readonly key: Key,
    private readonly effects: Effects,
  ) {
    const handing = ({ type, account, handover }: Driver) =>
      account && handover ? [[type, { account: account.id, handover }] as const] : []
    this.#drivers = new Map(scope.target.controller.drivers.flatMap(handing))
    this.lock = { by: fullName(key), at: scope.startedAt, until: scope.leaseEnd }
  }

  /** Absent for a resource that is not a host's to hold. */
  handoverOf({ type }: Named): Handover | undefined {
    return this.#drivers.get(type)?.handover
  }

  /** The resource of this controller that a holding is about, if there can be one. */
  resourceOf({ account, host }: HostInAccount): Named | undefined {
    const [type] = [...this.#drivers].find(([, driver]) => driver.account === account) ?? []
    return type ? { type, name: host } : undefined
  }

  /** It must have been read. */
  of(named: Named): Holding {
    const host = this.#hostOf(named)
    return this.#known.get(holdingId(host)) ?? unheld(host)
  }

  /** The other cluster that holds it, if one does. */
  heldElsewhere(named: Named): string | undefined {
    const { holder } = this.of(named)
    return holder === this.key.cluster ? undefined : holder
  }

  all(): Holding[] {
    return [...this.#known.values()]
  }

  async readAll(): Promise<void> {
    if (this.#drivers.size === 0) return
    for (const holding of await this.scope.runtime.state.holders.read()) this.#known.set(holdingId(holding), holding)
    this.complete = true
  }

  async read(resources: Named[]): Promise<void> {
    const hosts = resources.filter((named) => this.handoverOf(named)).map((named) => this.#hostOf(named))
    const unknown = this.complete ? [] : hosts.filter((host) => !this.#known.has(holdingId(host)))
    if (unknown.length === 0) return
    const stored = await this.scope.runtime.state.holders.read(unknown.map(({ host }) => host))
    const byId = new Map(stored.map((holding) => [holdingId(holding), holding]))
    for (const host of unknown) this.#known.set(holdingId(host), byId.get(holdingId(host)) ?? unheld(host))
  }

  /** Edits the holding of each item. What would change nothing, going by what was read, costs no call. */
  async change<T>(
    items: T[],
    holdingOf: (item: T) => Holding,
    edit: (holding: Holding, item: T) => Holding,
  ): Promise<Map<T, HoldingChange>> {
    const planned = items.map((item) => ({ item, before: holdingOf(item), after: edit(holdingOf(item), item) }))
    const differing = planned.filter(({ before, after }) => !same(before, after))
    const byId = new Map(differing.map(({ item, before }) => [holdingId(before), item]))
    const itemOf = (holding: Holding) => byId.get(holdingId(holding)) as T
    const results = new Map(planned.map(({ item, ...change }) => [item, change]))
    if (differing.length === 0) return results

    // A write whose reply is lost may have taken the lock.
    for (const { after } of differing) if (after.lock === this.lock) this.#locked.set(holdingId(after), after)
    const made = await this.effects.changeHoldings(
      this.key,
      differing.map(({ before }) => before),
      (holding) => edit(holding, itemOf(holding)),
    )
    for (const change of made) {
      const id = holdingId(change.after)
      results.set(itemOf(change.after), change)
      this.#known.set(id, change.after)
      if (!this.hasLocked(change.after)) this.#locked.delete(id)
    }
    return results
  }

  hasLocked({ lock }: Holding): boolean {
    return same(lock, this.lock)
  }

  /** Ends a write. If the host has moved meanwhile, or the lock has run out, the holder may not have seen it. */
  unlocked(holding: Holding): Holding {
    if (!this.hasLocked(holding)) return doubted(holding)
    const free = { ...holding, lock: undefined }
    return holding.holder === this.key.cluster ? free : doubted(free)
  }

  async unlock(): Promise<void> {
    const hosts = [...this.#locked.values()]
    this.#locked.clear()
    if (hosts.length > 0) await this.effects.changeHoldings(this.key, hosts, (holding) => this.unlocked(holding))
  }

  #hostOf({ type, name }: Named): HostInAccount {
    return { host: name, account: this.#drivers.get(type)?.account ?? '' }
  }
}
