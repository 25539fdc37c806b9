import { z } from 'zod'
import type { Runtime } from '../engine/runtime.ts'
import { clusterNames, wakeCluster } from './clusters.ts'
import type { Operator } from './operator.ts'

export const standingShape = z.object({ cluster: z.string(), stopped: z.enum(['paused', 'drained']).optional() })
type Standing = z.output<typeof standingShape>

/** Answers a time that the resyncs will not have begun before. */
export async function startResync(operator: Operator, cluster: string | undefined): Promise<{ at: number }> {
  const { runtime } = operator
  const at = runtime.clock.now()
  await clusterNames(runtime, cluster)
  await operator.requestResync(cluster)
  return { at }
}

/** A pass that has begun still ends. */
export async function pause(runtime: Runtime, cluster: string): Promise<Standing> {
  await clusterNames(runtime, cluster)
  const { stopped = 'paused' } = await runtime.state.clusters.get(cluster)
  await runtime.state.clusters.update(cluster, { stopped })
  return { cluster, stopped }
}

/** A stopped cluster's passes drop their marks and due times, so every key is looked at again. */
export async function resume(runtime: Runtime, cluster: string): Promise<Standing> {
  await clusterNames(runtime, cluster)
  await runtime.state.clusters.update(cluster, { stopped: undefined })
  await wakeCluster(runtime, cluster, 'resume')
  return { cluster }
}
