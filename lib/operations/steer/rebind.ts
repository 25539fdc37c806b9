import { inParallel } from '../../support/batches.ts'
import { identities, requireTargets, wakeCluster } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { planOf } from '../inspect/plan.ts'
import { merged, requireComplete, type Proposal } from '../proposal.ts'

/** Accepts whichever cluster answers now. The plan includes what the passes will then do, which may be to delete. */
export async function rebind({ runtime }: OperationContext, { cluster }: { cluster: string }): Promise<Proposal> {
  const targets = await requireTargets(runtime, cluster)
  const { live, pinned = live } = await identities(runtime, targets[0])
  if (live === pinned)
    return { changes: [], warnings: [`${cluster} is still the cluster it was`], carryOut: () => Promise.resolve([]) }

  const why = `kube-system had the UID ${pinned}`
  const rebinding = { changes: [{ cluster, action: 'rebind' as const, type: 'identity', name: live, why }] }
  const plan = merged([rebinding, ...(await inParallel(targets, (target) => planOf(runtime, target)))])
  return {
    ...plan,
    async carryOut() {
      requireComplete(plan)
      await runtime.state.clusters.update(cluster, { identity: live })
      await wakeCluster(runtime, cluster, 'rebind')
      return [{ done: 1 }]
    },
  }
}
