import { keyName, type Clock } from '../contract/index.ts'
import { overdueAfter, type ClusterState, type Heartbeat } from '../state/clusters.ts'
import type { Examination, Shard } from '../state/hosts.ts'
import type { State } from '../state/index.ts'
import { all } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { timestamp } from '../support/time.ts'
import { chainsOnRecord, type Types } from './chains.ts'
import type { Health, Host } from './host.ts'
import { verdictOn, type Evidence } from './verdict.ts'

/** The part of the runtime that it takes. No cluster or provider is asked. */
export interface HostReader {
  state: State
  clock: Clock
  policy: { resyncInterval: number }
  resourceTypes: Types
  targets: { cluster: string; name: string }[]
}

interface Stored {
  shards: Shard[]
  examinations: Examination[]
  heartbeats: Heartbeat[]
}

/** Until a resync has seen that every key has its shards, the hosts of those that lack them are taken from the records. */
async function unindexed(reader: HostReader, cluster: string, { shards, examinations, heartbeats }: Stored) {
  const { state, targets, resourceTypes } = reader
  const controllers = unique([
    ...targets.filter((target) => target.cluster === cluster).map(({ name }) => name),
    ...heartbeats.map(({ controller }) => controller),
  ])
  const isIndexed = (name: string) => examinations.some(({ controller, indexed }) => controller === name && indexed)
  const behind = controllers.some(isIndexed) ? controllers.filter((name) => !isIndexed(name)) : [undefined]
  const lists = await all(behind.map((controller) => state.records.list(cluster, { controller })))
  const indexed = new Set(behind.length > 0 ? shards.map(({ key }) => keyName(key)) : [])
  const byKey = groupBy(
    lists.flatMap(({ records }) => records),
    ({ key }) => keyName(key),
  )
  return [...byKey]
    .filter(([key]) => !indexed.has(key))
    .flatMap(([key, records]) => chainsOnRecord(resourceTypes, records).map((chain): Evidence => ({ key, chain })))
}

function blindTo({ name, stopped, unreachable, refused, identity, answeredAs }: ClusterState): string | undefined {
  if (stopped) return `${name} is ${stopped}`
  if (unreachable ?? refused) return `${name} cannot be reached: ${unreachable ?? refused ?? ''}`
  return answeredAs && answeredAs !== identity ? `${name} is not the cluster it was` : undefined
}

/** What the table has on a cluster's hosts. */
export interface ClusterReading {
  cluster: string
  at: number
  /** By host. */
  evidence: Map<string, Evidence[]>
  /** Why nothing that happens in the cluster is seen. */
  blind?: string
}

export async function readCluster(reader: HostReader, cluster: string): Promise<ClusterReading> {
  const { state, clock, policy } = reader
  const [{ shards, examinations }, standing, heartbeats] = await all([
    state.hosts.read(cluster),
    state.clusters.get(cluster),
    state.clusters.heartbeats(cluster),
  ])
  const now = clock.now()
  const overdue = heartbeats.filter(({ at }) => now - at > overdueAfter(policy.resyncInterval))
  const indexed = shards.flatMap(({ key, chains }) => {
    const isOwn = ({ controller }: { controller: string }) => controller === key.controller
    const [examination, last] = [examinations.find(isOwn), overdue.find(isOwn)]
    const stale = last && `${last.controller} has not resynced since ${timestamp(last.at)}`
    return chains.map((chain): Evidence => ({ key: keyName(key), chain, examination, stale }))
  })
  const evidence = [...indexed, ...(await unindexed(reader, cluster, { shards, examinations, heartbeats }))]
  return { cluster, at: now, evidence: groupBy(evidence, ({ chain }) => chain.host), blind: blindTo(standing) }
}

/** Every host of a cluster, with its health. Whatever tells a user how a host fares gets it from here. */
export async function readHosts(reader: HostReader, cluster: string): Promise<Host[]> {
  const { at, evidence, blind } = await readCluster(reader, cluster)
  return [...evidence].map(([name, own]) => {
    const host = verdictOn(cluster, name, own, at)
    return blind ? { ...host, unverified: blind } : host
  })
}

export function countHosts(hosts: Host[]): Record<Health, number> {
  const counts = { failing: 0, waiting: 0, ready: 0, leaving: 0 }
  for (const { health } of hosts) counts[health]++
  return counts
}
