import { DISCOVER, type Context, type ResourceRecord } from '../../contract/index.ts'
import { Snapshot } from '../../kube/snapshot.ts'
import { isBurst, type Lease } from '../../state/work.ts'
import { DryRun } from '../reconcile/effects.ts'
import { Pass } from '../reconcile/pass.ts'
import type { RunMode } from '../reconcile/run-mode.ts'
import type { Scope } from '../reconcile/scope.ts'
import { isAnswering } from './contact.ts'

/**
 * Lets the controller start its reads for the object that changed, while the pass is still asking which cluster this is.
 * No provider is called until that is known.
 */
export async function prefetch(
  scope: Scope,
  { key, before }: Lease,
  start: { mode: Promise<RunMode>; records: Promise<ResourceRecord[]> },
): Promise<void> {
  const { target } = scope
  const [resource, namespace, name] = before.about?.split('/') ?? []
  if (!target.controller.prefetch || key.name === DISCOVER || !before.marks || isBurst(before) || !resource) return
  async function mayGoOn(): Promise<void> {
    if ((await start.mode).stopped) throw new Error(`${key.cluster} is stopped`)
  }
  if (!isAnswering(target)) await mayGoOn()

  // The pass's own snapshot would make it wait for the very list that it overlaps.
  const apart = { ...scope, snapshot: new Snapshot(target.api) }
  const view = new Pass(apart, key, await start.records, { effects: new DryRun() }).view()
  const call: Context['call'] = (...args) => mayGoOn().then(() => view.context.call(...args))
  await target.controller.prefetch({ resource, namespace, name }, { ...view, context: { ...view.context, call } })
}
