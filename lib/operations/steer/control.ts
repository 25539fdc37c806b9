import { z } from 'zod'
import type { Runtime } from '../../engine/index.ts'
import { clusterNames, wakeCluster } from '../clusters.ts'
import type { OperationContext } from '../context.ts'

export const runStateShape = z.object({ cluster: z.string(), stopped: z.enum(['paused', 'drained']).optional() })
type RunState = z.output<typeof runStateShape>

/** Returns a time that the resyncs will not have begun before. */
export async function startResync(context: OperationContext, cluster: string | undefined): Promise<{ at: number }> {
  const { runtime } = context
  const at = runtime.clock.now()
  await clusterNames(runtime, cluster)
  await context.requestResync(cluster)
  return { at }
}

/** A pass that has begun still ends. */
export async function pause(runtime: Runtime, cluster: string): Promise<RunState> {
  await clusterNames(runtime, cluster)
  const { stopped = 'paused' } = await runtime.state.clusters.get(cluster)
  await runtime.state.clusters.update(cluster, { stopped })
  return { cluster, stopped }
}

/** A stopped cluster's passes forget that their keys were dirty or due, so every key is looked at again. */
export async function resume(runtime: Runtime, cluster: string): Promise<RunState> {
  await clusterNames(runtime, cluster)
  await runtime.state.clusters.update(cluster, { stopped: undefined })
  await wakeCluster(runtime, cluster, 'resume')
  return { cluster }
}
