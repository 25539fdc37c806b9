import { keyName, type Clock } from '../contract/index.ts'
import type { Examination, Shard } from '../state/hosts.ts'
import type { State } from '../state/index.ts'
import { all } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { chainsOnRecord, type Types } from './chains.ts'
import type { Health, Host } from './host.ts'
import { verdictOn, type Evidence } from './verdict.ts'

/** The part of the runtime that it takes. No cluster or provider is asked. */
export interface HostReader {
  state: State
  clock: Clock
  resourceTypes: Types
  targets: { cluster: string; name: string }[]
}

/** Until a resync has seen that every key has its shards, the hosts of those that lack them are taken from the records. */
async function unindexed(reader: HostReader, cluster: string, shards: Shard[], examinations: Examination[]) {
  const { state, targets, resourceTypes } = reader
  const controllers = unique([
    ...targets.filter((target) => target.cluster === cluster).map(({ name }) => name),
    ...(await state.clusters.heartbeats(cluster)).map(({ controller }) => controller),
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

/** Every host of a cluster, with its health. Whatever tells a user how a host fares gets it from here. */
export async function readHosts(reader: HostReader, cluster: string): Promise<Host[]> {
  const { state, clock } = reader
  const [{ shards, examinations }, { stopped, unreachable }] = await all([
    state.hosts.read(cluster),
    state.clusters.get(cluster),
  ])
  const indexed = shards.flatMap(({ key, chains }) => {
    const examination = examinations.find(({ controller }) => controller === key.controller)
    return chains.map((chain): Evidence => ({ key: keyName(key), chain, examination }))
  })
  const evidence = [...indexed, ...(await unindexed(reader, cluster, shards, examinations))]
  const blind = stopped ? `${cluster} is ${stopped}` : unreachable && `${cluster} cannot be reached: ${unreachable}`
  const now = clock.now()
  return [...groupBy(evidence, ({ chain }) => chain.host)].map(([name, own]) => {
    const host = verdictOn(cluster, name, own, now)
    return blind ? { ...host, unverified: blind } : host
  })
}

export function countHosts(hosts: Host[]): Record<Health, number> {
  const counts = { failing: 0, waiting: 0, ready: 0, leaving: 0 }
  for (const { health } of hosts) counts[health]++
  return counts
}
