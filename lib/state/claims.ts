import { fullName, type Key } from '../contract/index.ts'
import type { ItemKey, Table } from './table.ts'
import { LEASE_IS_FREE } from './work.ts'

export interface Claimed {
  /** Whether one of the holders, present or past, created the resource. */
  created: boolean
  /** The ids of what past holders created. Absent until a creator has left it to others. */
  made?: string[]
  /** `cluster/controller/name` of each key that claims it, the earliest first. */
  holders: string[]
  /** The holders whose record is soft-deleted. */
  dormant: string[]
}

const partition = (resource: string): string => `claim#${resource}`
const head = (resource: string): ItemKey => ({ pk: partition(resource), sk: 'resource' })
const claim = (resource: string, key: Key): ItemKey => ({ pk: partition(resource), sk: `holder#${fullName(key)}` })

/** Who uses a resource that several keys may name. Everything but `read` is for the holder of its lease. */
export class Claims {
  constructor(
    private readonly table: Table,
    private readonly voidBefore: number,
  ) {}

  async read(resource: string): Promise<Claimed> {
    const items = await this.table.query<{ created?: boolean; made?: string[]; since?: number }>(partition(resource))
    const claims = items.filter(({ sk }) => sk.startsWith('holder#')).sort((a, b) => (a.since ?? 0) - (b.since ?? 0))
    const holder = ({ sk }: ItemKey) => sk.slice('holder#'.length)
    const made = items.find((item) => item.made)?.made
    return {
      created: items.some((item) => item.created),
      ...(made && { made }),
      holders: claims.map(holder),
      dormant: claims.filter(({ since }) => since === undefined).map(holder),
    }
  }

  /** A key may retake its own lease on a resource, since it already has the lease on itself. */
  async lock(resource: string, key: Key, now: number, until: number): Promise<boolean> {
    const id = fullName(key)
    const set = { leaseId: id, leasedAt: now, leaseUntil: until }
    const values = { id, now, voidBefore: this.voidBefore }
    return (await this.table.update(head(resource), { set, condition: LEASE_IS_FREE, values })) !== undefined
  }

  async unlock(
    resource: string,
    key: Key,
    until: number,
    { holders, created }: Omit<Claimed, 'dormant'>,
  ): Promise<void> {
    const ours = { condition: '#leaseId = :id AND #leaseUntil = :until', values: { id: fullName(key), until } }
    if (holders.length === 0 && !created) await this.table.delete(head(resource), ours)
    else await this.table.update(head(resource), { ...ours, set: { leaseId: undefined } })
  }

  async join(resource: string, key: Key, now: number): Promise<void> {
    await this.table.update(claim(resource, key), { setIfAbsent: { since: now } })
  }

  /** Keeps the claim, and gives up its place in the order. */
  async stepBack(resource: string, key: Key): Promise<void> {
    await this.table.update(claim(resource, key), { set: { since: undefined } })
  }

  async leave(resource: string, key: Key): Promise<void> {
    await this.table.delete(claim(resource, key))
  }

  async setCreated(resource: string, created: boolean): Promise<void> {
    await this.table.update(head(resource), { set: { created, ...(!created && { made: undefined }) } })
  }

  async setMade(resource: string, made: string[]): Promise<void> {
    await this.table.update(head(resource), { set: { made } })
  }
}
