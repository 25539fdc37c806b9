import { randomUUID } from 'node:crypto'
import type { Measurement } from '../contract/index.ts'
import { MINUTE } from '../support/time.ts'
import type { ItemKey, Table } from './table.ts'

export interface ClusterState {
  name: string
  /** The UID of `kube-system` at first contact. */
  identity?: string
  /** No pass runs while it is set. */
  stopped?: 'paused' | 'drained'
  /** A restore has begun to replace its items, and has not finished. */
  restoring?: boolean
  lastEventAt?: number
  /** When a process that does not run the cluster last asked the one that does for a resync. */
  resyncRequestedAt?: number
  /** Why its API server could not be reached, and when the next worker may try. */
  unreachable?: string
  probeAt?: number
  /** Why its API server refused our credential. */
  refused?: string
  /** The UID of `kube-system` when another cluster last answered in its place. */
  answeredAs?: string
  /** The kinds that cannot be watched, and why the first cannot. */
  brokenWatch?: { kinds: string[]; error: string }
  /** When a resync last found changes that no event had announced, and to how many keys. */
  missed?: { at: number; keys: number }
  /** When `decommission` asked whether any other process still reaches it. */
  doubtedAt?: number
}

/** What the last resync of one controller in one cluster found. */
export interface Heartbeat {
  controller: string
  /** When it was last tried, and when it last succeeded. */
  at: number
  succeededAt?: number
  took?: number
  /** Tells one process's heartbeats from another's. */
  by?: string
  keys?: number
  marked?: number
  error?: string
  gauges?: Measurement[]
  findings?: string[]
  /** Hashes of the settings that select the controller's objects, and of those objects as they were written. */
  seen?: { selection?: string; objects: string }
}

/** A process asks the table what is due and requested. That reads every key, so each puts it off by this many ms. */
export const POLL_INTERVAL_A_KEY = 20

/** A heartbeat older than this means that three resyncs in a row have not happened. */
export const overdueAfter = (resyncInterval: number): number => Math.max(3 * resyncInterval, MINUTE)

export const UNFINISHED_RESTORE =
  'A restore of the table has not finished. Wait for it, or run "gatehouse restore" again'

export const THIS_PROCESS = randomUUID()

const itemKey = (name: string): ItemKey => ({ pk: 'clusters', sk: name })

/** Every cluster that any process sharing the table has worked on. */
export class Clusters {
  constructor(private readonly table: Table) {}

  async get(name: string): Promise<ClusterState> {
    return (await this.table.get<ClusterState>(itemKey(name))) ?? { name }
  }

  list(): Promise<ClusterState[]> {
    return this.table.query<ClusterState>('clusters')
  }

  /** A field set to `undefined` is removed. */
  async update(name: string, fields: Partial<ClusterState>): Promise<void> {
    await this.table.update(itemKey(name), { set: { ...fields, name } })
  }

  /** Returns the identity that is pinned afterwards, which is an earlier one if there was one. */
  async pin(name: string, identity: string): Promise<string | undefined> {
    const update = { set: { name }, setIfAbsent: { identity }, returning: 'ALL_NEW' } as const
    return (await this.table.update<ClusterState>(itemKey(name), update))?.identity
  }

  /** Returns whether the caller is the one who may try an unreachable cluster now. */
  async takeProbe(name: string, now: number, until: number): Promise<boolean> {
    const update = { set: { probeAt: until }, condition: '#probeAt <= :now', values: { now } }
    return (await this.table.update(itemKey(name), update)) !== undefined
  }

  async beat(cluster: string, heartbeat: Heartbeat): Promise<void> {
    await this.table.update(
      { pk: `resync#${cluster}`, sk: heartbeat.controller },
      { set: { ...heartbeat, by: THIS_PROCESS } },
    )
  }

  heartbeats(cluster: string): Promise<Heartbeat[]> {
    return this.table.query<Heartbeat>(`resync#${cluster}`)
  }

  async remove(name: string): Promise<void> {
    const heartbeats = await this.table.query(`resync#${name}`)
    await this.table.batch([], [...heartbeats, itemKey(name)])
  }
}
