import { Failure } from '../../contract/index.ts'
import { identityOf, renewedLease } from '../../kube/cluster-info.ts'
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

/** Rejects when the cluster cannot be reached, or is not the one that the records belong to. */
export async function runModeOf(runtime: Runtime, target: Target, { pin = true } = {}): Promise<RunMode> {
  const { clusters } = runtime.state
  const asking = all([identityOf(target.api), legacyLease(runtime, target)])
  const [known] = await all([clusters.get(target.cluster), asking.catch(() => undefined)])
  if (known.stopped) return { stopped: known.stopped }

  const [identity, lease] = await asking
  const pinned = known.identity ?? (pin ? await clusters.pin(target.cluster, identity) : identity)
  if (pinned !== identity) {
    const message = `${target.cluster} is not the cluster it was: kube-system has the UID ${identity}, not ${pinned ?? ''}. If it was rebuilt, run "gatehouse rebind"`
    throw new Failure('conflict', message, { reason: 'ClusterChanged' })
  }
  if (target.mode === 'observe') return { observing: 'its mode is "observe"' }
  return lease ? { observing: `the controller that it replaces still renews the Lease ${lease}` } : {}
}
