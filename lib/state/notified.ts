import { pack, unpack, type Packed } from './packed.ts'
import type { Table } from './table.ts'
import type { Hold } from './work.ts'

/** What one destination has been told of a cluster, and still believes. */
export interface Notified {
  failing: string[]
  /** Hosts that were failing, and look ready now although that could not be verified. */
  unverified: string[]
  /** By key. */
  holds: Record<string, Hold>
  /** Each as the host and the time. */
  failovers?: string[]
  /** How many messages it has had. */
  sent: number
}

const partitionOf = (cluster: string): string => `notified#${cluster}`

export class NotifiedStore {
  constructor(private readonly table: Table) {}

  async get(cluster: string, destination: string): Promise<Notified> {
    const item = await this.table.get<Packed>({ pk: partitionOf(cluster), sk: destination })
    if (!item) return { failing: [], unverified: [], holds: {}, sent: 0 }
    return unpack(item) as Notified
  }

  /** Only the holder of the lease on the destination's job may call this. */
  async put(cluster: string, destination: string, notified: Notified): Promise<void> {
    const item = { pk: partitionOf(cluster), sk: destination, body: pack(notified) }
    await this.table.put(item)
  }

  async remove(cluster: string): Promise<void> {
    const items = await this.table.query(partitionOf(cluster))
    await this.table.batch([], items)
  }
}
