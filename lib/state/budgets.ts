import type { Account } from '../contract/index.ts'
import type { ItemKey, Table } from './table.ts'

/** A window is counted in this many slices, plus the one that it only partly covers, so it never undercounts. */
const SLICES = 10

const MOST_CREDIT = 4
/** Credit is this share of what is left, so it would take a hundred passes at once to overdraw. */
const CREDIT_SHARE = 1 / 100

type Spent = { pausedUntil?: number } & Record<`slice${number}`, number>

export interface Balance {
  /** Set when the account has no call to spend until then. */
  freeAt?: number
  /** How many calls a pass may make before it hears from the table again. */
  credit?: number
}

type Limit = NonNullable<Account['limit']>

const itemKey = (account: Account): ItemKey => ({ pk: `account#${account.id}`, sk: 'budget' })
const sliceAt = ({ perMs }: Limit, now: number): number => Math.floor((now * SLICES) / perMs)

/** Calls made to each provider account, by every worker. */
export class Budgets {
  /** Slices seen in the last reply that have left the window. The next write sweeps them out. */
  readonly #expired = new Map<string, string[]>()

  constructor(private readonly table: Table) {}

  /** Spends one call, if there is one to spend. */
  async spend(account: Account, now: number): Promise<Balance> {
    const balance = await this.count(account, now)
    if (account.limit && balance.freeAt !== undefined)
      await this.table.update(itemKey(account), { add: { [`slice${sliceAt(account.limit, now)}`]: -1 } })
    return balance
  }

  /** Counts a call that is made whatever the answer. */
  async count(account: Account, now: number): Promise<Balance> {
    const { limit } = account
    if (!limit) return this.peek(account, now)
    const current = sliceAt(limit, now)
    const set = Object.fromEntries((this.#expired.get(account.id) ?? []).map((name) => [name, undefined]))
    const update = { add: { [`slice${current}`]: 1 }, set, returning: 'ALL_NEW' } as const
    return this.#balanceOf(account, (await this.table.update<Spent>(itemKey(account), update)) ?? {}, now)
  }

  /** Counts nothing. */
  async peek(account: Account, now: number): Promise<Balance> {
    return this.#balanceOf(account, (await this.table.get<Spent>(itemKey(account))) ?? {}, now)
  }

  async pause(account: Account, until: number): Promise<void> {
    const condition = 'attribute_not_exists(#pausedUntil) OR #pausedUntil < :until'
    await this.table.update(itemKey(account), { set: { pausedUntil: until }, condition, values: { until } })
  }

  #balanceOf({ id, limit }: Account, { pausedUntil = 0, ...counts }: Spent, now: number): Balance {
    if (pausedUntil > now) return { freeAt: pausedUntil }
    if (!limit) return {}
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
    if (used <= limit.calls) return { credit: Math.min(MOST_CREDIT, Math.floor((limit.calls - used) * CREDIT_SHARE)) }
    return { freeAt: Math.ceil(((Math.min(...live.map(({ index }) => index)) + SLICES + 1) * limit.perMs) / SLICES) }
  }
}
