import { Failure, type KubeObject } from '../contract/index.ts'
import { pathOf, type KubeApi } from '../kube/api.ts'
import { LEASE, NAMESPACE } from '../kube/kinds.ts'
import type { ClusterState } from '../state/clusters.ts'
import { all } from '../support/batches.ts'
import { SECOND } from '../support/time.ts'
import type { Runtime, Target } from './runtime.ts'

/** Whether a controller may act in its cluster just now. */
export interface Standing {
  stopped?: ClusterState['stopped']
  /** Why it may only plan. */
  observing?: string
}

interface LeaderLease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number }
}

export async function identityOf(api: KubeApi): Promise<string> {
  return (await api.request<KubeObject>({ path: pathOf(NAMESPACE, undefined, 'kube-system') })).metadata.uid
}

/** `namespace/name` of a leader Lease that the controller being replaced still renews. */
export async function runningTwin({ api, controller }: Target, now: number): Promise<string | undefined> {
  const lists = (controller.twinLeases ?? []).map((name) =>
    api.list<LeaderLease>(LEASE, undefined, { fieldSelector: `metadata.name=${name}` }),
  )
  const renewed = (await all(lists)).flat().find(({ spec }) => {
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 15 } = spec ?? {}
    return holderIdentity && Date.parse(renewTime) + leaseDurationSeconds * SECOND > now
  })
  return renewed && `${renewed.metadata.namespace ?? ''}/${renewed.metadata.name}`
}

/** Rejects when the cluster cannot be reached, or is not the one that the records belong to. */
export async function standingOf(runtime: Runtime, target: Target, { pin = true } = {}): Promise<Standing> {
  const { clusters } = runtime.state
  const asking = all([identityOf(target.api), runningTwin(target, runtime.clock.now())])
  const [known] = await all([clusters.get(target.cluster), asking.catch(() => undefined)])
  if (known.stopped) return { stopped: known.stopped }

  const [identity, twin] = await asking
  const pinned = known.identity ?? (pin ? await clusters.pin(target.cluster, identity) : identity)
  if (pinned !== identity) {
    const message = `${target.cluster} is not the cluster it was: kube-system has the UID ${identity}, not ${pinned ?? ''}. If it was rebuilt, run "gatehouse rebind"`
    throw new Failure('conflict', message, { reason: 'ClusterChanged' })
  }
  if (target.mode === 'observe') return { observing: 'its mode is "observe"' }
  return twin ? { observing: `the controller that it replaces still renews the Lease ${twin}` } : {}
}
