// Replaces what a table holds, while other processes may be using it.
import { setTimeout as sleep } from 'node:timers/promises'
import { all, inParallel } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import { SECOND } from '../../support/time.ts'
import type { ClusterState } from '../clusters.ts'
import { inNewEpoch, isRevisions } from '../hosts.ts'
import type { State } from '../index.ts'
import type { ItemKey, Table } from '../table.ts'
import { distrusted } from '../work.ts'

const kindOf = ({ pk }: ItemKey): string => pk.split('#', 1).join()
const idOf = ({ pk, sk }: ItemKey): string => JSON.stringify([pk, sk])
const isCluster = (item: ItemKey): item is ItemKey & ClusterState => kindOf(item) === 'clusters'

/** A pass that takes its lease after the pause does nothing, so only those that are running now are waited for. */
async function passesEnd({ work, jobs }: State, clusters: string[]): Promise<void> {
  async function leases(): Promise<string[]> {
    const items = await inParallel(clusters, (cluster) => all([work.list(cluster), jobs.list(cluster)]))
    return items
      .flat(2)
      .flatMap((item) => (item.leaseId && (work.nextAttempt(item) ?? 0) > Date.now() ? item.leaseId : []))
  }
  const running = new Set(await leases())
  while (running.size > 0 && (await leases()).some((id) => running.has(id))) await sleep(SECOND / 4)
}

/**
 * Leaves every cluster stopped, since the backup may be behind the clouds. Until the last write they are also marked as
 * `restoring`, so that nobody takes half a table for a whole one. Returns them.
 */
export async function restore(
  { table, state }: { table: Table; state: State },
  items: ItemKey[],
  configured: string[],
): Promise<ClusterState[]> {
  const saved = new Map(items.filter(isCluster).map((cluster) => [cluster.name, cluster]))
  const names = unique([
    ...configured,
    ...saved.keys(),
    ...(await state.clusters.list()).map(({ name }) => name),
  ]).sort()
  await inParallel(names, (name) => state.clusters.update(name, { stopped: 'paused', restoring: true }))
  await passesEnd(state, names)

  const kept = new Set(items.map(idOf))
  const surplus: ItemKey[] = []
  for await (const { pk, sk } of table.scan())
    if (!isCluster({ pk, sk }) && !kept.has(idOf({ pk, sk }))) surplus.push({ pk, sk })
  const bulk = items.filter((item) => !isCluster(item) && !isRevisions(item))
  await table.batch(
    bulk.map((item) => (['work', 'job'].includes(kindOf(item)) ? distrusted(item) : item)),
    surplus,
  )
  // After the chains, or a reader could keep the replaced ones under the new epoch.
  await table.batch(items.filter(isRevisions).map(inNewEpoch))

  const clusters = names.map((name): ClusterState => ({ name, stopped: 'paused', ...saved.get(name) }))
  await table.batch(clusters.map((cluster) => ({ ...cluster, pk: 'clusters', sk: cluster.name })))
  return clusters
}
