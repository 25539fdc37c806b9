import {
  asFailure,
  DISCOVER,
  Failure,
  keyName,
  requeueAfter,
  type CloudCall,
  type Context,
  type Key,
  type Metric,
} from '../../contract/index.ts'
import { Overlay } from '../../kube/overlay.ts'
import { Session, type Reading } from '../../kube/session.ts'
import { Snapshot } from '../../kube/snapshot.ts'
import type { Budget } from '../../state/budgets.ts'
import { memoised } from '../../support/collections.ts'
import { MINUTE } from '../../support/time.ts'
import { leaseLength, type Runtime, type Target } from '../runtime.ts'

const CLOUD_CALLS: Metric = {
  name: 'gatehouse_cloud_calls_total',
  help: 'Calls to providers, by account and result',
  type: 'counter',
}

/** One reading of a cluster and its clouds, with a deadline. A pass has its own; the keys of a resync share one. */
export interface Scope {
  runtime: Runtime
  target: Target
  snapshot: Reading
  listings: Map<string, Promise<unknown>>
  budget: Budget
  sweeping: boolean
  startedAt: number
  /** When a lease that was taken at `startedAt` runs out. */
  leaseEnd: number
}

type ScopeOptions = Partial<Pick<Scope, 'budget' | 'sweeping' | 'startedAt'>>

export function openScope(runtime: Runtime, target: Target, options: ScopeOptions = {}): Scope {
  const { budget = runtime.state.budgets, sweeping = false, startedAt = runtime.clock.now() } = options
  const [live, leaseEnd] = [new Snapshot(target.api), startedAt + leaseLength(runtime.policy)]
  const snapshot = target.overlay ? new Overlay(live, target.overlay, startedAt) : live
  return { runtime, target, snapshot, listings: new Map(), budget, sweeping, startedAt, leaseEnd }
}

/** For an operator's questions, which must write nothing at all: not even the count of calls. */
export const readOnlyScope = (runtime: Runtime, target: Target): Scope =>
  openScope(runtime, target, { sweeping: true, budget: runtime.state.budgets.readOnly })

export function checkDeadline({ runtime, startedAt }: Scope): void {
  if (runtime.clock.now() >= startedAt + runtime.policy.timeouts.pass) throw requeueAfter(0, 'The pass ran out of time')
}

export function refuseWrite(): never {
  throw new Error('A plan tried to write')
}

async function callCloud<T>(scope: Scope, call: CloudCall, send: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { clock, meter, around, policy } = scope.runtime
  const { account, name, write } = call
  const count = (result: string) =>
    meter.record({ metric: CLOUD_CALLS, value: 1, labels: { account: account.id, result } })
  checkDeadline(scope)
  const now = clock.now()
  const freeAt = await scope.budget.spend(account, now)
  if (freeAt !== undefined) {
    const message = `Waiting for the rate limit of ${account.id}`
    throw new Failure('throttled', message, { reason: 'RateLimited', retryIn: freeAt - now })
  }
  // The table may have kept us waiting.
  checkDeadline(scope)
  try {
    const reply = await around({ system: 'cloud', name, write }, () => send(AbortSignal.timeout(policy.timeouts.call)))
    count('ok')
    return reply
  } catch (error) {
    const failure = asFailure(error)
    count(failure.kind)
    if (failure.kind === 'throttled') await scope.budget.pause(account, clock.now() + (failure.retryIn ?? MINUTE))
    throw failure
  }
}

/** `beforeWrite` runs before every write to the cluster or a cloud, and throws to stop it. */
export function contextFor(scope: Scope, key: Key, beforeWrite: () => void): Context & { kube: Session } {
  return {
    cluster: key.cluster,
    key: keyName(key),
    kube: new Session(scope.snapshot, beforeWrite),
    sweeping: scope.sweeping,
    now: () => scope.runtime.clock.now(),
    async call(call, send) {
      if (call.write) beforeWrite()
      return callCloud(scope, call, send)
    },
    once: <T>(name: string, load: () => Promise<T>) => memoised(scope.listings, name, load) as Promise<T>,
    forget: (name) => scope.listings.delete(name),
    holdings: async ({ id }, hosts) =>
      (await scope.runtime.state.holders.read(hosts)).filter(({ account }) => account === id),
  }
}

/** For what a controller does outside any one key: listing its keys, a survey or a migration. */
export const controllerContext = (scope: Scope, beforeWrite: () => void = refuseWrite): Context =>
  contextFor(scope, { cluster: scope.target.cluster, controller: scope.target.name, name: DISCOVER }, beforeWrite)

/** For a task that writes outside a pass. */
export const writingContext = (scope: Scope): Context => controllerContext(scope, () => checkDeadline(scope))

export const readOnlyContext = (runtime: Runtime, target: Target): Context =>
  controllerContext(readOnlyScope(runtime, target))

/** For a job's reads, which count against the account's budget. */
export const countedContext = (runtime: Runtime, target: Target): Context =>
  controllerContext(openScope(runtime, target))
