// How a resync tells that a trigger has gone quiet. A key that differs proves nothing by itself: the cloud may have
// drifted, or Gatehouse may have been upgraded. An object must have changed too, with no event since the last resync.
import type { Heartbeat } from '../../state/clusters.ts'
import { isBusy } from '../../state/work.ts'
import { digest } from '../../support/hash.ts'
import type { KeyPlan } from '../reconcile/plan.ts'
import type { Scope } from '../reconcile/scope.ts'
import { selectionOf } from '../records/hold.ts'
import { LAST_EVENT_PRECISION } from './dispatch.ts'

/** It leaves out the status and the finalizers, since no event announces our own writes. */
export function seenIn({ target }: Scope, plans: KeyPlan[]): Heartbeat['seen'] {
  if (plans.some(({ objects }) => !objects)) return undefined
  const written = plans
    .flatMap(({ objects = [] }) => objects)
    .map(({ metadata: { uid, generation, annotations } }) => [uid, [generation, annotations]] as const)
  return { selection: selectionOf(target), objects: digest(Object.fromEntries(written)) }
}

/** `stale` are the keys that the resync has found to need a pass. */
export async function noteMissed(scope: Scope, seen: Heartbeat['seen'], stale: KeyPlan[]): Promise<void> {
  const { runtime, target, startedAt } = scope
  const { clusters } = runtime.state
  const keys = stale.filter(({ work }) => !work || !isBusy(work)).length
  if (!seen || keys === 0) return
  const last = (await clusters.heartbeats(target.cluster)).find(({ controller }) => controller === target.name)
  if (!last?.seen || last.error || last.seen.selection !== seen.selection || last.seen.objects === seen.objects) return
  const { lastEventAt = 0 } = await clusters.get(target.cluster)
  if (lastEventAt > Math.min(last.at, startedAt - LAST_EVENT_PRECISION)) return
  await clusters.update(target.cluster, { missed: { at: startedAt, keys } })
}
