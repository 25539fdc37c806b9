import type { Runtime, Target } from '../engine/runtime.ts'
import { runningTwin } from '../engine/standing.ts'
import { inParallel } from '../support/batches.ts'
import { Refusal } from './context.ts'

/** The controller that we replace uses the same finalizers and resources. While it runs, they are its own. */
export async function withoutTwins(runtime: Runtime, targets: Target[], { deleting }: { deleting: boolean }) {
  const twins = await inParallel(targets, (target) => runningTwin(target, runtime.clock.now()))
  const running = twins.flatMap((twin) => (twin ? [`Another controller renews the Lease ${twin}`] : []))
  if (deleting && running[0])
    throw new Refusal('conflict', `${running[0]} and uses these resources. A plain drain leaves them to it`)
  return {
    ours: targets.filter((_, i) => !twins[i]),
    warnings: running.map((sentence) => `${sentence}: its finalizers are left to it`),
  }
}
