import type { ItemKey, Table } from './table.ts'

/** What a provider last said about an account's tunnels. */
export interface Look {
  at: number
  /** Each has been down at every look since then. */
  down: { tag: string; since: number; looks: number }[]
  error?: string
}

const itemKey = (account: string): ItemKey => ({ pk: `account#${account}`, sk: 'look' })

/** One item an account, so that all the processes of a fleet make one call between them. */
export class LookStore {
  constructor(private readonly table: Table) {}

  /** Whoever has the turn may look, and nobody else until `nextAt`. */
  async take(account: string, now: number, nextAt: number): Promise<{ earlier: Look; isOurTurn: boolean }> {
    const taken = await this.table.update<{ look?: Look }>(itemKey(account), {
      set: { nextAt },
      condition: 'attribute_not_exists(#nextAt) OR #nextAt <= :now',
      values: { now },
      returning: 'ALL_NEW',
    })
    const item = taken ?? (await this.table.get<{ look?: Look }>(itemKey(account)))
    return { earlier: item?.look ?? { at: 0, down: [] }, isOurTurn: taken !== undefined }
  }

  /** An answer that comes after a later one is dropped. */
  async store(account: string, look: Look): Promise<void> {
    const condition = 'attribute_not_exists(#look) OR #look.#at < :at'
    await this.table.update(itemKey(account), { set: { look }, condition, values: { at: look.at } })
  }
}
