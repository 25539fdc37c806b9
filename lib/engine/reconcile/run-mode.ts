import { Failure } from '../../contract/index.ts'
import { identityOf, IF_UNRELATED, renewedLease } from '../../kube/cluster-info.ts'
import type { ClusterState } from '../../state/clusters.ts'
import { all } from '../../support/batches.ts'
import type { Runtime, Target } from '../runtime.ts'

/** Whether a controller may act in its cluster just now. It may when neither field is set. */
export interface RunMode {
  stopped?: ClusterState['stopped']
  /** Why it may only plan. */
  observing?: string
}

/** Returns `namespace/name` of a leader Lease that the legacy controller still renews. */
export const legacyLease = ({ clock }: Runtime, { api, controller }: Target): Promise<string | undefined> =>
  renewedLease(api, controller.legacyLeases ?? [], clock.now())

/** Who answers at the cluster's address, and whether the legacy controller runs there. */
export const askCluster = (runtime: Runtime, target: Target) =>
  all([identityOf(target.api), legacyLease(runtime, target)])

/** For an operator's questions: it writes nothing. It rejects as `modeFor` does, and when the cluster cannot be reached. */
export async function runModeOf(runtime: Runtime, target: Target): Promise<RunMode> {
  const { stopped, identity: pinned } = await runtime.state.clusters.get(target.cluster)
  if (stopped) return { stopped }
  const [identity, lease] = await askCluster(runtime, target)
  return modeFor(target, { pinned: pinned ?? identity, identity, lease })
}

/** Throws when the cluster is not the one that the records belong to. */
export function modeFor(
  target: Target,
  { pinned, identity, lease }: { pinned?: string; identity: string; lease?: string },
): RunMode {
  if (pinned !== identity) {
    const message = `${target.cluster} is not the cluster it was: kube-system has the UID ${identity}, not ${pinned ?? ''}. If it was rebuilt, run "gatehouse rebind"`
    throw new Failure('conflict', message, { reason: 'ClusterChanged' })
  }
  if (target.mode === 'observe') return { observing: 'its mode is "observe"' }
  return lease ? { observing: `the controller that it replaces still renews the Lease ${lease}; ${IF_UNRELATED}` } : {}
}
