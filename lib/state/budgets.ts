import type { Account } from '../contract/index.ts'
import type { ItemKey, Table } from './table.ts'

/** A window is counted in this many slices, plus the one that it only partly covers, so it never undercounts. */
const SLICES = 10

type Spent = { pausedUntil?: number } & Record<`slice${number}`, number>

type Limit = NonNullable<Account['limit']>

const itemKey = (account: Account): ItemKey => ({ pk: `account#${account.id}`, sk: 'budget' })
const sliceAt = ({ perMs }: Limit, now: number): number => Math.floor((now * SLICES) / perMs)

export interface Budget {
  /** Spends one call. If the account has none to spend, it returns the time at which it will. */
  spend(account: Account, now: number): Promise<number | undefined>
  pause(account: Account, until: number): Promise<void>
}

/** Calls made to each provider account, by every worker. */
export class Budgets implements Budget {
  /** Slices seen in the last reply that have left the window. The next write sweeps them out. */
  readonly #expired = new Map<string, string[]>()

  constructor(private readonly table: Table) {}

  /** Obeys the limits and pauses, but writes nothing. It is for commands that promise to leave no trace. */
  readonly readOnly: Budget = {
    spend: (account, now) => this.#peek(account, now),
    pause: () => Promise.resolve(),
  }

  async spend(account: Account, now: number): Promise<number | undefined> {
    if (!account.limit) return this.#peek(account, now)
    const slice = `slice${sliceAt(account.limit, now)}`
    const set = Object.fromEntries((this.#expired.get(account.id) ?? []).map((name) => [name, undefined]))
    const spent = await this.table.update<Spent>(itemKey(account), { add: { [slice]: 1 }, set, returning: 'ALL_NEW' })
    const freeAt = this.#freeAt(account, spent ?? {}, now)
    if (freeAt !== undefined) await this.table.update(itemKey(account), { add: { [slice]: -1 } })
    return freeAt
  }

  async pause(account: Account, until: number): Promise<void> {
    const condition = 'attribute_not_exists(#pausedUntil) OR #pausedUntil < :until'
    await this.table.update(itemKey(account), { set: { pausedUntil: until }, condition, values: { until } })
  }

  async #peek(account: Account, now: number): Promise<number | undefined> {
    return this.#freeAt(account, (await this.table.get<Spent>(itemKey(account))) ?? {}, now)
  }

  #freeAt({ id, limit }: Account, { pausedUntil = 0, ...counts }: Spent, now: number): number | undefined {
    if (pausedUntil > now) return pausedUntil
    if (!limit) return undefined
    const current = sliceAt(limit, now)
    const slices = Object.entries(counts)
      .filter(([name]) => name.startsWith('slice'))
      .map(([name, calls]) => ({ name, calls, index: Number(name.slice('slice'.length)) }))
    this.#expired.set(
      id,
      slices.filter(({ index }) => index < current - SLICES - 1).map(({ name }) => name),
    )
    const live = slices.filter(({ index, calls }) => calls > 0 && index >= current - SLICES && index <= current + 1)
    const used = live.reduce((sum, { calls }) => sum + calls, 0)
    if (used <= limit.calls) return undefined
    return Math.ceil(((Math.min(...live.map(({ index }) => index)) + SLICES + 1) * limit.perMs) / SLICES)
  }
}
