import { keyName } from '../contract/index.ts'
import type { Runtime } from '../engine/runtime.ts'
import type { ClusterState, Heartbeat } from '../state/clusters.ts'
import { all, inParallel } from '../support/batches.ts'
import { unique } from '../support/collections.ts'

export interface ClusterStatus extends ClusterState {
  keys: number
  /** Keys that are marked, due or being worked on. */
  pending: number
  failing: { key: string; error: string; dueAt?: number }[]
  /** Objects whose removal waits for approval. */
  held: number
  lastResyncAt?: number
  controllers: Heartbeat[]
}

/** Those in the configuration, and those that other processes run from the same table. */
export async function clusterNames({ state, targets }: Runtime): Promise<string[]> {
  return unique([
    ...targets.map(({ cluster }) => cluster),
    ...(await state.clusters.list()).map(({ name }) => name),
  ]).sort()
}

export async function fleetStatus(runtime: Runtime): Promise<ClusterStatus[]> {
  const { state, clock } = runtime
  return inParallel(await clusterNames(runtime), async (name) => {
    const [{ identity, stopped, lastEventAt }, items, controllers] = await all([
      state.clusters.get(name),
      state.work.list(name),
      state.clusters.heartbeats(name),
    ])
    const resyncs = controllers.flatMap(({ succeededAt }) => succeededAt ?? [])
    return {
      ...{ name, identity, stopped, lastEventAt, controllers },
      keys: items.length,
      pending: items.filter(({ markedAt, leaseId, dueAt = Infinity }) => markedAt ?? leaseId ?? dueAt <= clock.now())
        .length,
      failing: items.flatMap(({ key, error, dueAt }) => (error ? [{ key: keyName(key), error, dueAt }] : [])),
      held: items.reduce((sum, { held }) => sum + (held?.objects ?? 0), 0),
      lastResyncAt: resyncs.length > 0 ? Math.min(...resyncs) : undefined,
    }
  })
}
