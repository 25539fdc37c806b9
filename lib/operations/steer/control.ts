import { z } from 'zod'
import { UNFINISHED_RESTORE } from '../../state/clusters.ts'
import { clusterNames, wakeCluster } from '../clusters.ts'
import { Refusal, type OperationContext } from '../context.ts'
import { recordOperation } from '../history.ts'
import { time } from '../shapes.ts'

export const runStateShape = z.object({ cluster: z.string(), stopped: z.enum(['paused', 'drained']).optional() })
type RunState = z.output<typeof runStateShape>

export const resyncShape = z.object({
  at: time.describe('A resync that began at or after this time answers the request'),
  stopped: z.array(runStateShape.required()).describe('The clusters that will not be resynced, and why'),
})

export async function startResync(
  context: OperationContext,
  cluster: string | undefined,
): Promise<z.output<typeof resyncShape>> {
  const { runtime } = context
  const at = runtime.clock.now()
  const names = await clusterNames(runtime, cluster)
  const stopped = (await runtime.state.clusters.list()).flatMap(({ name, stopped }) =>
    stopped && names.includes(name) ? { cluster: name, stopped } : [],
  )
  await context.requestResync(cluster)
  return { at, stopped }
}

/** A pass that has begun still ends. */
export async function pause(context: OperationContext, cluster: string): Promise<RunState> {
  const { runtime } = context
  await clusterNames(runtime, cluster)
  const { stopped } = await runtime.state.clusters.get(cluster)
  if (stopped) return { cluster, stopped }
  await runtime.state.clusters.update(cluster, { stopped: 'paused' })
  await recordOperation(context, { kind: 'pause', cluster })
  return { cluster, stopped: 'paused' }
}

/** A stopped cluster's passes forget that their keys were dirty or due, so every key is looked at again. */
export async function resume(context: OperationContext, cluster: string): Promise<RunState> {
  const { runtime } = context
  await clusterNames(runtime, cluster)
  const { stopped, restoring } = await runtime.state.clusters.get(cluster)
  if (restoring) throw new Refusal('conflict', UNFINISHED_RESTORE)
  await runtime.state.clusters.update(cluster, { stopped: undefined })
  if (stopped) await recordOperation(context, { kind: 'resume', cluster })
  await wakeCluster(runtime, cluster, 'resume')
  return { cluster }
}
