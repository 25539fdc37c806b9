import { legacyLease, type Runtime, type Target } from '../../engine/index.ts'
import { IF_UNRELATED } from '../../kube/cluster-info.ts'
import { inParallel } from '../../support/batches.ts'
import { Refusal } from '../context.ts'

/** The legacy controller uses the same finalizers and resources. While it runs, they are its own. */
export async function withoutLegacyControllers(
  runtime: Runtime,
  targets: Target[],
  { deleting }: { deleting: boolean },
) {
  const leases = await inParallel(targets, (target) => legacyLease(runtime, target))
  const running = leases.flatMap((lease) => (lease ? [`Another controller renews the Lease ${lease}`] : []))
  if (deleting && running[0])
    throw new Refusal(
      'conflict',
      `${running[0]} and uses these resources. A plain drain leaves them to it; ${IF_UNRELATED}`,
    )
  return {
    ours: targets.filter((_, i) => !leases[i]),
    warnings: running.map((sentence) => `${sentence}: its finalizers are left to it`),
  }
}
