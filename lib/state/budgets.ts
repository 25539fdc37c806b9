import type { Account } from '../contract/index.ts'
import type { ItemKey, Table } from './table.ts'

/** A window is counted in this many slices, plus the one that it only partly covers, so it never undercounts. */
const SLICES = 10

type Spent = { pausedUntil?: number } & Record<`slice${number}`, number>

const itemKey = (account: Account): ItemKey => ({ pk: `account#${account.id}`, sk: 'budget' })

/** Calls made to each provider account, by every worker. */
export class Budgets {
  /** Slices seen in the last reply that have left the window. The next write sweeps them out. */
  readonly #expired = new Map<string, string[]>()

  constructor(private readonly table: Table) {}

  /** Spends one call. If there is none to spend, answers the time at which there will be. */
  async spend(account: Account, now: number): Promise<number | undefined> {
    if (!account.limit) return this.pausedUntil(account, now)
    const length = account.limit.perMs / SLICES
    const current = Math.floor(now / length)
    const swept = Object.fromEntries((this.#expired.get(account.id) ?? []).map((name) => [name, undefined]))
    const add = (calls: number, set = {}) =>
      this.table.update<Spent>(itemKey(account), { add: { [`slice${current}`]: calls }, set, returning: 'ALL_NEW' })

    const spent = (await add(1, { ...swept })) ?? {}
    const slices = Object.entries(spent)
      .filter(([name]) => name.startsWith('slice'))
      .map(([name, calls]) => ({ name, calls, index: Number(name.slice('slice'.length)) }))
    const inWindow = ({ index }: { index: number }) => index >= current - SLICES && index <= current + 1
    this.#expired.set(
      account.id,
      slices.filter(({ index }) => index < current - SLICES - 1).map(({ name }) => name),
    )

    const live = slices.filter((slice) => inWindow(slice) && slice.calls > 0)
    const paused = (spent.pausedUntil ?? 0) > now
    if (!paused && live.reduce((sum, { calls }) => sum + calls, 0) <= account.limit.calls) return undefined
    await add(-1)
    return paused ? spent.pausedUntil : Math.ceil((Math.min(...live.map(({ index }) => index)) + SLICES + 1) * length)
  }

  async pausedUntil(account: Account, now: number): Promise<number | undefined> {
    const until = (await this.table.get<Spent>(itemKey(account)))?.pausedUntil
    return until !== undefined && until > now ? until : undefined
  }

  async pause(account: Account, until: number): Promise<void> {
    const condition = 'attribute_not_exists(#pausedUntil) OR #pausedUntil < :until'
    await this.table.update(itemKey(account), { set: { pausedUntil: until }, condition, values: { until } })
  }
}
