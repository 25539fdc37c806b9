// A key that lists thousands of objects takes a while to learn what it desires. After a single edit it gets a head
// start: the list begins before anything else is known, and the cloud is read while the list is on its way.
import type { KubeObject } from '../contract/index.ts'
import { Snapshot } from '../kube/snapshot.ts'
import type { Work } from '../state/work.ts'
import { all } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { openCredit, type Scope } from './context.ts'
import type { Pass } from './pass.ts'
import { isBurst } from './schedule.ts'

/** Answers the object that the key was woken for. It only reads, so it need not wait for the cluster's standing. */
export async function readAhead(scope: Scope, work: Work): Promise<KubeObject | undefined> {
  const { controller, api } = scope.target
  const kind = controller.headStart?.kind
  // Only a pass that was allowed to act, and ran to its end, leaves stamps.
  if (!kind || !work.marks || isBurst(work) || !work.stamps) return undefined
  const [resource, namespace, name] = work.about?.split('/') ?? []
  // The pass's own snapshot would answer from the list.
  const lead = resource === kind.resource && name && new Snapshot(api).get(kind, namespace, name).catch(() => undefined)
  scope.snapshot.relist(kind)
  if (!lead) return undefined
  const accounts = unique(controller.drivers.flatMap(({ account }) => account ?? []))
  return (await all([lead, ...accounts.map((account) => openCredit(scope, account))]))[0]
}

/** Resolves when the reads have ended, however they did: the drivers that share them will report that. */
export async function warmUp({ scope, context, ledger }: Pass, object: KubeObject | undefined): Promise<void> {
  if (!object || scope.dry) return
  await scope.target.controller.headStart?.warmUp(object, ledger, context).catch(() => undefined)
}
