import { asFailure, DISCOVER, keyName, type Failure, type ResourceRecord, type Step } from '../../contract/index.ts'
import { onlyObserved } from '../../hosts/chains.ts'
import { indexHosts } from '../../hosts/indexing.ts'
import { isResource } from '../../state/emitted.ts'
import type { Digests, StoredChain } from '../../state/hosts.ts'
import type { Journal } from '../../state/records.ts'
import { authorsOf, type Lease } from '../../state/work.ts'
import { all } from '../../support/batches.ts'
import { DryRun, LiveEffects } from '../reconcile/effects.ts'
import { Pass } from '../reconcile/pass.ts'
import { reconcile, type Reconciled } from '../reconcile/reconcile.ts'
import type { RunMode } from '../reconcile/run-mode.ts'
import type { Scope } from '../reconcile/scope.ts'
import { printable } from '../runtime.ts'
import { contact } from './contact.ts'
import { dispatch } from './dispatch.ts'
import { markDirty } from './mark.ts'
import { prefetch } from './prefetch.ts'

interface Attempt {
  mode: RunMode
  /** Whether it was to compare with the cloud instead of trusting the records. */
  verify: boolean
  /** What was done or tried. A plan has none. */
  steps: Step[]
  /** Why the pass must be repeated, apart from the failures that its records hold. */
  errors: Failure[]
  /** The first record that holds a failure. */
  failing?: ResourceRecord
  lateCreates: ResourceRecord[]
  /** As a pass that was free to act found them, and as it left them. */
  records?: { before: ResourceRecord[]; after: ResourceRecord[] }
}

/** `reads` are the key's dependencies from now on, and `hosts` stand for its stored chains. */
type Completed = Reconciled & { reads: string[]; hosts: Digests; hostsChanged: boolean }

export type PassOutcome = Attempt &
  (
    | { result: 'skipped' }
    | { result: 'failed'; wrote: boolean }
    | ({ result: 'planned'; why: string; planned: number } & Completed)
    | ({ result: 'reconciled'; unverified: boolean; journal: Journal } & Completed)
  )

/** Runs one pass under a lease, or only plans it, as the run mode allows. It never rejects. */
export async function runPass(scope: Scope, lease: Lease): Promise<PassOutcome> {
  const { runtime, target } = scope
  const { key, before } = lease
  const verify = before.verify === true || lease.takenOver
  const earlier = verify ? undefined : before.stamps
  const unstarted = { mode: {}, verify, steps: [], errors: [], lateCreates: [] }
  const starting = { mode: contact(runtime, target), records: runtime.state.records.load(key, earlier) }
  const prefetching = verify ? undefined : prefetch(scope, lease, starting).catch(() => undefined)
  const start = await all([starting.mode, starting.records]).catch(asFailure)
  // Nothing may outlast the pass.
  if (!Array.isArray(start) || start[0].stopped) await prefetching
  if (!Array.isArray(start)) return { ...unstarted, result: 'failed', errors: [start], wrote: false }

  const [mode, records] = start
  // Checking whether the legacy controller has stopped must not spend the rate limit that it is still living on.
  const stillWaiting = mode.observing && before.observing && before.markedAt === undefined && !before.failures
  if (mode.stopped ?? stillWaiting) return { ...unstarted, mode, result: 'skipped' }

  const live = new LiveEffects(scope)
  const pass = new Pass(scope, key, records, { effects: mode.observing ? new DryRun() : live, verify })
  const ended = await complete(pass, lease, mode, prefetching).catch(asFailure)
  const { errors, steps, blocked, unverified } = pass
  const after = pass.records.resources()
  const failing = after.find(({ failure }) => failure)
  const acted = mode.observing ? { steps: [] } : { steps, records: { before: records.filter(isResource), after } }
  const attempt = { mode, verify, errors, failing, ...acted, lateCreates: live.lateCreates }
  if (ended instanceof Error)
    return {
      ...attempt,
      result: 'failed',
      errors: [ended, ...errors],
      wrote: steps.length + pass.records.written.size > 0,
    }
  if (mode.observing)
    return {
      ...attempt,
      ...ended,
      result: 'planned',
      why: mode.observing,
      planned: steps.length + blocked.length + (ended.upcoming?.length ?? 0),
    }
  const journal = runtime.state.records.remember(key, pass.records.stored(), earlier, pass.records.written)
  return { ...attempt, ...ended, result: 'reconciled', unverified, journal }
}

async function complete(
  pass: Pass,
  lease: Lease,
  { observing }: RunMode,
  prefetching?: Promise<void>,
): Promise<Completed> {
  const reconciled = await (pass.key.name === DISCOVER ? discover(pass) : reconcile(pass, lease.before, prefetching))
  const reads = reconciled.vacant ? [] : pass.context.kube.reads.entries()
  const [readMore, { digests: hosts, changed: hostsChanged }] = await all([
    storeReads(pass, lease, reads),
    storeChains(pass, lease, observing ? onlyObserved(reconciled.chains, observing) : reconciled.chains),
    dispatchWrites(pass),
    wake(pass, lease, reconciled.wakes),
  ])
  // A change between a read and the storing of its dependency enqueued nothing, so everything is read once more.
  return { ...reconciled, ...(readMore && { dueAt: pass.now }), reads, hosts, hostsChanged }
}

/** Starts the keys that no dependency would enqueue. */
async function discover({ scope: { runtime, target }, context, key }: Pass): Promise<Reconciled> {
  const [names, items] = await all([
    target.controller.keys(context.kube),
    runtime.state.work.list(key.cluster, key.controller),
  ])
  const listening = new Set(items.filter(({ reads }) => reads?.length).map((item) => item.key.name))
  const fresh = names
    .filter((name) => !listening.has(name))
    .map((name) => ({ key: { ...key, name }, cause: 'discovery' }))
  await markDirty(runtime, fresh)
  return { vacant: true, spared: [], chains: [] }
}

/** Returns whether a dependency was added. */
async function storeReads(pass: Pass, lease: Lease, reads: string[]): Promise<boolean> {
  const { work, dependencies } = pass.scope.runtime.state
  const known = lease.before.reads ?? []
  const added = lease.before.readsInDoubt ? reads : reads.filter((read) => !known.includes(read))
  const dropped = known.filter((read) => !reads.includes(read))
  if (added.length + dropped.length === 0) return false
  // The work item lists a dependency before it exists, so none is ever left behind.
  if (!(await work.noteReads(lease, [...reads, ...dropped]))) return false
  await dependencies.store(lease.key, added, dropped)
  return added.length > 0
}

function storeChains(
  { scope: { runtime }, key, before: records, verify, now }: Pass,
  { before }: Lease,
  chains: StoredChain[],
) {
  const isNew = !before.history && records.length === 0
  return indexHosts(runtime.state.hosts, {
    ...{ key, chains, now },
    known: verify && key.name !== DISCOVER ? undefined : isNew ? {} : before.hosts,
    served: () => new Set(records.flatMap(({ readyAt, hosts = [] }) => (readyAt === undefined ? [] : hosts))),
    printable: (text) => printable(runtime, text),
  })
}

/** The keys learn of the change that caused this pass, so that the history names its author. */
function wake({ scope, key }: Pass, { before }: Lease, names: string[] = []): Promise<void> {
  const { cause = keyName(key), about } = before
  const authors = before.authors && authorsOf(before)
  return markDirty(
    scope.runtime,
    names.map((name) => ({ key: { ...key, name }, cause, about, authors })),
  )
}

/** Triggers skip our own writes, so the other keys that they concern are marked dirty from here. */
async function dispatchWrites({ scope, key, context }: Pass): Promise<void> {
  const cause = `a write by ${keyName(key)}`
  const changes = context.kube.writes.map(({ kind: { group, resource }, namespace, name }) => {
    return { cluster: key.cluster, group, resource, namespace, name, cause }
  })
  await dispatch(scope.runtime, changes, key)
}
