import { asFailure, DISCOVER, keyName, type Change, type Key, type Log } from '../contract/index.ts'
import type { Lease, Work } from '../state/work.ts'
import { all } from '../support/batches.ts'
import { SECOND } from '../support/time.ts'
import { openScope, type Scope } from './context.ts'
import { readAhead, warmUp } from './head-start.ts'
import { afterLostLease } from './lost-lease.ts'
import { PASSES, STEPS } from './metrics.ts'
import { Pass } from './pass.ts'
import { reconcile, type Reconciled } from './reconcile.ts'
import { leaseLength, targetFor, type Runtime } from './runtime.ts'
import { causeOf, progressAfter } from './schedule.ts'
import { standingOf, type Standing } from './standing.ts'
import { recordsFor, summarise } from './summary.ts'
import { markAll, wake } from './wake.ts'

/** How often a controller that only observes looks whether it may act. */
const STANDING_RECHECK = 30 * SECOND

interface Attempt extends Partial<Reconciled> {
  pass: Pass
  standing: Standing
  /** Whether the pass ran to its end, so that its records are known to equal the table's. */
  complete: boolean
  reads?: string[]
}

/** Answers one ring with at most one pass. It rejects only when the table or the queue fails: ring again then. */
export async function work(runtime: Runtime, key: Key): Promise<void> {
  const target = targetFor(runtime, key)
  if (!target) return
  const { state, clock, policy } = runtime
  const startedAt = clock.now()
  const lease = await state.work.acquire(key, startedAt, startedAt + leaseLength(policy))
  if (!lease) {
    const item = await state.work.get(key)
    // A plain due time has a ring of its own. Repeating it here would keep duplicates alive for ever.
    if (item?.leaseId ?? item?.markedAt) await ringFor(runtime, item)
    return
  }
  try {
    await finish(lease, await attempt(openScope(runtime, target, { startedAt }), lease))
  } catch (error) {
    state.work.abandon(lease)
    throw error
  }
}

export async function ringFor({ state, bell, clock }: Runtime, item: Work): Promise<void> {
  const at = state.work.nextAttempt(item)
  if (at !== undefined) await bell.ring([{ key: item.key, at: Math.max(at, clock.now()) }])
}

async function attempt(scope: Scope, lease: Lease): Promise<Attempt> {
  const { runtime, target } = scope
  const { key, before } = lease
  const verify = before.verify === true || lease.takenOver
  const result: Attempt = { pass: new Pass(scope, key, [], verify), standing: {}, complete: false }
  try {
    const loading = recordsFor(scope, verify ? { key } : before)
    const asking = standingOf(runtime, target)
    const lead = verify ? undefined : readAhead(scope, before)
    const [standing, { records, unread }, object] = await all([asking, loading, lead])
    result.standing = standing
    // Looking whether the twin has stopped must not spend the rate limit that the twin is living on.
    const stillWaiting = standing.observing && before.observing && before.markedAt === undefined && !before.failures
    if (standing.stopped ?? stillWaiting) return result
    const pass = (result.pass = new Pass({ ...scope, dry: !!standing.observing }, key, records, verify, unread))
    const [, reconciled] = await all([
      warmUp(pass, object),
      key.name === DISCOVER ? discover(pass) : reconcile(pass, before),
    ])
    const reads = reconciled.vacant ? [] : pass.context.kube.reads.entries()
    const [readMore] = await all([storeReads(pass, lease, reads), announceWrites(pass)])
    // A change between a read and the storing of its entry woke nobody, so everything is read once more.
    return { ...result, ...reconciled, ...(readMore && { dueAt: pass.now }), reads, complete: true }
  } catch (error) {
    result.pass.setbacks.unshift(asFailure(error))
    return result
  }
}

/** Starts the keys that no dependency would wake. */
async function discover({ scope: { runtime, target }, context, key }: Pass): Promise<Reconciled> {
  const [names, items] = await all([
    target.controller.keys(context.kube),
    runtime.state.work.list(key.cluster, key.controller),
  ])
  const listening = new Set(items.filter(({ reads }) => reads?.length).map((item) => item.key.name))
  const fresh = names.filter((name) => !listening.has(name))
  await markAll(
    runtime,
    fresh.map((name) => ({ key: { ...key, name }, mark: { cause: 'discovery' } })),
  )
  return { vacant: true, spared: [] }
}

/** Answers whether an entry was added. */
async function storeReads(pass: Pass, lease: Lease, reads: string[]): Promise<boolean> {
  const { work: queue, dependencies } = pass.scope.runtime.state
  const known = lease.before.reads ?? []
  const added = lease.before.readsInDoubt ? reads : reads.filter((read) => !known.includes(read))
  const dropped = known.filter((read) => !reads.includes(read))
  if (added.length + dropped.length === 0) return false
  // The work item lists an entry before it exists, so none is ever orphaned.
  if (!(await queue.noteReads(lease, [...reads, ...dropped]))) return false
  await dependencies.store(lease.key, added, dropped)
  return added.length > 0
}

/** Triggers skip our own writes, so the other keys that they concern are woken from here. */
async function announceWrites({ scope, key, context }: Pass): Promise<void> {
  const cause = `a write by ${keyName(key)}`
  const changes = context.kube.writes.map(({ kind: { group, resource }, namespace, name }): Change => {
    return { cluster: key.cluster, group, resource, namespace, name, cause }
  })
  await wake(scope.runtime, changes, key)
}

/** What spares the next pass the reading of every record: in this process its memory, and in any other a summary. */
function shortcuts({ before, key }: Lease, { pass, complete }: Attempt): Pick<Work, 'stamps' | 'summary'> {
  const { scope, ledger } = pass
  if (!complete || scope.dry) return { stamps: undefined, summary: undefined }
  const since = before.stamps && !pass.verify ? { stamps: before.stamps, written: ledger.written } : undefined
  const stamps = scope.runtime.state.records.remember(key, ledger.isWhole ? ledger.stored() : [], since)
  return { stamps, summary: summarise(scope, ledger.stored(), stamps[0] ?? '') }
}

/** `verify` is only ever set here, since a mark may have set it too. The rest is used up by a pass that settles. */
function flagsAfter({ before }: Lease, { pass, complete, held }: Attempt): Partial<Work> {
  const wrote = pass.steps.length > 0 || pass.ledger.written.size > 0
  const verify = complete ? pass.unverified || pass.scope.dry || (pass.verify && !!held) : pass.verify || wrote
  const settled = complete && pass.setbacks.length === 0 && !pass.scope.dry
  return {
    ...(verify && { verify }),
    ...(settled && { deletions: before.deletions }),
    ...(before.approved && settled && { approved: undefined }),
  }
}

async function finish(lease: Lease, result: Attempt): Promise<void> {
  const { pass, standing, complete } = result
  const { runtime, target, startedAt } = pass.scope
  const { state, clock } = runtime
  const failed = pass.ledger.resources().find(({ failure }) => failure)
  const twinMayStop = standing.observing && target.mode === 'active'
  const progress = progressAfter(lease, {
    startedAt,
    now: clock.now(),
    dueAt: standing.observing ? (twinMayStop ? startedAt + STANDING_RECHECK : undefined) : result.dueAt,
    steps: pass.scope.dry ? [] : pass.steps,
    setbacks: pass.setbacks,
    failing: failed?.failure && `${failed.type} ${failed.name}: ${failed.failure.message}`,
    printable: (text) => pass.printable(text),
  })
  record(
    runtime.log.child({ cluster: lease.key.cluster, key: keyName(lease.key), cause: causeOf(lease) }),
    result,
    progress.error,
  )

  if (result.vacant && progress.dueAt === undefined && (await state.work.forget(lease))) return
  const released = await state.work.release(lease, {
    ...progress,
    ...flagsAfter(lease, result),
    ...shortcuts(lease, result),
    ...(complete && { reads: result.reads, readsInDoubt: undefined, held: result.held }),
    ...(complete && {
      observing: standing.observing ? { why: standing.observing, steps: pass.steps.length } : undefined,
    }),
  })
  if (released) await ringFor(runtime, released)
  else await afterLostLease(pass)
}

function record(log: Log, { pass, standing, held }: Attempt, error: string | undefined): void {
  const { meter, clock } = pass.scope.runtime
  const { cluster, controller } = pass.key
  const took = clock.now() - pass.now
  meter.record({
    metric: PASSES,
    value: took / SECOND,
    labels: { cluster, controller, result: error ? 'error' : 'ok' },
  })
  for (const step of pass.scope.dry ? [] : pass.steps) {
    const labels = { cluster, controller, action: step.action, result: step.error ? 'error' : 'ok' }
    meter.record({ metric: STEPS, value: 1, labels })
    log[step.error ? 'warn' : 'info']({ step }, `${step.action} ${step.type} ${step.name}`)
  }
  if (held) log.warn({ objects: held.objects }, 'removals wait for approval')
  const fields = { took, steps: pass.steps.length, verify: pass.verify, ...standing, error }
  if (error) log.warn(fields, 'pass failed')
  else log[pass.steps.length > 0 ? 'info' : 'debug'](fields, 'pass finished')
}
