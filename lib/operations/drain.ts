import type { z } from 'zod'
import { fullName, refName, refTo, type Subject } from '../contract/index.ts'
import { contextFor, openScope, viewFor, type Scope } from '../engine/context.ts'
import { releaseFinalizers } from '../engine/finalizers.ts'
import { Ledger } from '../engine/ledger.ts'
import { Pass } from '../engine/pass.ts'
import { inventory } from '../engine/plan.ts'
import type { Runtime, Target } from '../engine/runtime.ts'
import { all, inParallel } from '../support/batches.ts'
import { unique } from '../support/collections.ts'
import { readingScope, requireSameCluster, requireTargets } from './clusters.ts'
import { underLease, willPass, type Leased } from './lease.ts'
import { printable, type OperationContext } from './context.ts'
import { merged } from './plan.ts'
import { changeFor, type Plan, type PartialResult, type Proposal } from './proposal.ts'
import { flag, oneCluster } from './shapes.ts'
import { planTeardown, tearDown, type Doomed } from './teardown.ts'
import { withoutTwins } from './twins.ts'

export const drainQuery = oneCluster.extend({ delete: flag.describe('Also delete every resource, ending all traffic') })

async function keysOf(scope: Scope): Promise<Doomed[]> {
  return (await inventory(scope)).keys.map(({ key, records }) => ({ target: scope.target, key, records }))
}

async function withOurFinalizer(scope: Scope, { target: { controller }, key, records }: Doomed): Promise<Subject[]> {
  const { finalizers = [] } = controller
  if (finalizers.length === 0) return []
  const context = contextFor(scope, key)
  const view = viewFor(scope, key, context, new Ledger(scope, key, records))
  const { subjects = [] } = await controller.desire(key.name, view)
  return subjects.filter(({ object }) => object.metadata.finalizers?.some((name) => finalizers.includes(name)))
}

async function planKey(scope: Scope, doomed: Doomed, deleting: boolean): Promise<Plan> {
  const { runtime } = scope
  const removals = deleting ? await planTeardown(runtime, doomed) : { changes: [] }
  try {
    const changes = (await withOurFinalizer(scope, doomed)).map(({ object }) => {
      const why = 'so that it can be deleted without us'
      return changeFor(doomed.key, { action: 'release', type: 'finalizer', name: refName(refTo(object)), why })
    })
    return merged([removals, { changes }])
  } catch (error) {
    return merged([removals, { changes: [], errors: [`${fullName(doomed.key)}: ${printable(runtime, error)}`] }])
  }
}

async function release(
  runtime: Runtime,
  target: Target,
  { lease: { key }, records, startedAt }: Leased,
): Promise<PartialResult> {
  const scope = openScope(runtime, target, { startedAt })
  const subjects = await withOurFinalizer({ ...scope, dry: true }, { target, key, records })
  // A pass that knows of no record has no reason to keep a finalizer.
  const pass = new Pass(scope, key, [], false)
  const unwanted = subjects.map((subject) => ({ ...subject, wanted: false }))
  await releaseFinalizers(pass, unwanted, new Map())
  return {
    done: subjects.length - pass.setbacks.length,
    waiting: pass.setbacks.filter(willPass).map(({ message }) => message),
    errors: pass.setbacks.filter((failure) => !willPass(failure)).map(({ message }) => message),
  }
}

/** The lease shows that no pass from before the stop is still at work, and so that none puts a finalizer back. */
async function drainTarget(runtime: Runtime, target: Target, deleting: boolean): Promise<PartialResult[]> {
  return inParallel(await keysOf(readingScope(runtime, target)), ({ key }) =>
    underLease(runtime, { key }, async (leased) => {
      const removed = deleting ? await tearDown(runtime, target, leased) : { done: 0, emptied: true }
      if (!removed.emptied) return removed
      const released = await release(runtime, target, leased)
      return { ...released, done: removed.done + (released.done ?? 0) }
    }),
  )
}

export async function drain({ runtime }: OperationContext, query: z.output<typeof drainQuery>): Promise<Proposal> {
  const { cluster, delete: deleting } = query
  const { clusters, records: store } = runtime.state
  const targets = await requireTargets(runtime, cluster)
  await requireSameCluster(runtime, targets[0])
  const [{ ours, warnings }, { stopped }, { records }] = await all([
    withoutTwins(runtime, targets, { deleting }),
    clusters.get(cluster),
    store.list(cluster),
  ])
  const plans = await inParallel(ours, async (target) => {
    const scope = readingScope(runtime, target)
    return merged(await inParallel(await keysOf(scope), (doomed) => planKey(scope, doomed, deleting)))
  })

  const unconfigured = unique(records.map(({ key }) => key.controller)).filter(
    (name) => !targets.some((target) => target.name === name),
  )
  warnings.push(...unconfigured.map((name) => `The section ${name} is gone, so its finalizers and resources stay`))
  if (!deleting && records.some(({ state }) => state === 'soft-deleted'))
    warnings.push('Soft-deleted resources are not purged while the cluster is drained')
  const why = deleting ? 'no pass runs again' : 'no pass runs again, and traffic goes on as it is'
  const stop = stopped === 'drained' ? [] : [{ cluster, action: 'stop' as const, type: 'cluster', name: cluster, why }]
  return {
    ...merged([{ changes: stop, warnings }, ...plans]),
    async carryOut() {
      await clusters.update(cluster, { stopped: 'drained' })
      const parts = await inParallel(ours, (target) => drainTarget(runtime, target, deleting))
      return [{ done: stop.length }, ...parts.flat()]
    },
  }
}
