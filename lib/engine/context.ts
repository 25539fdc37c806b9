import { setImmediate } from 'node:timers/promises'
import {
  asFailure,
  Failure,
  keyName,
  postponed,
  type Account,
  type CloudCall,
  type Context,
  type Key,
  type Records,
  type View,
} from '../contract/index.ts'
import { Session } from '../kube/session.ts'
import { Snapshot } from '../kube/snapshot.ts'
import type { Balance } from '../state/budgets.ts'
import { all } from '../support/batches.ts'
import { memoised } from '../support/collections.ts'
import { MINUTE } from '../support/time.ts'
import { CLOUD_CALLS } from './metrics.ts'
import type { Runtime, Target } from './runtime.ts'

/** What the keys of one resync share. A pass for a single key has one to itself. */
export interface Scope {
  runtime: Runtime
  target: Target
  snapshot: Snapshot
  listings: Map<string, Promise<unknown>>
  /** By account, how many calls may be counted while they are made, and not before. */
  credit: Map<string, number>
  startedAt: number
  deadline: number
  /** Nothing is written to the cluster, the cloud or the records. */
  dry: boolean
  sweeping: boolean
  /** Not even the count of calls is written to the table. */
  traceless?: boolean
}

export function openScope(runtime: Runtime, target: Target, options: Partial<Scope> = {}): Scope {
  const startedAt = options.startedAt ?? runtime.clock.now()
  const deadline = startedAt + runtime.policy.timeouts.pass
  const snapshot = new Snapshot(target.api)
  return {
    runtime,
    target,
    snapshot,
    listings: new Map(),
    credit: new Map(),
    startedAt,
    deadline,
    dry: false,
    sweeping: false,
    ...options,
  }
}

function permit({ runtime, deadline, dry }: Scope, write: boolean): void {
  if (write && dry) throw new Error('A plan tried to write')
  if (runtime.clock.now() >= deadline) throw postponed('The pass ran out of time', 0)
}

/** After a 429. A balance that was read before it must not bring the credit back. */
const REVOKED = -1

function setCredit({ credit }: Scope, { id }: Account, balance: Balance | undefined): void {
  if (credit.get(id) !== REVOKED) credit.set(id, balance?.credit ?? 0)
}

/** Spares the pass's first calls to the account the wait for the table. */
export async function openCredit(scope: Scope, account: Account): Promise<void> {
  const { state, clock } = scope.runtime
  setCredit(scope, account, await state.budgets.peek(account, clock.now()))
}

async function spend(scope: Scope, account: Account): Promise<void> {
  const { budgets } = scope.runtime.state
  const now = scope.runtime.clock.now()
  const balance = await (scope.traceless ? budgets.peek(account, now) : budgets.spend(account, now))
  if (!scope.traceless) setCredit(scope, account, balance)
  if (balance.freeAt === undefined) return
  throw new Failure('throttled', `Waiting for the rate limit of ${account.id}`, {
    reason: 'RateLimited',
    retryIn: balance.freeAt - now,
  })
}

/** If the table fails, the call's result must not be lost with it. The next call then has no credit, and asks first. */
async function countMeanwhile(scope: Scope, account: Account): Promise<void> {
  const { state, clock } = scope.runtime
  // The call's own request goes out first.
  await setImmediate()
  setCredit(scope, account, await state.budgets.count(account, clock.now()).catch(() => undefined))
}

async function callCloud<T>(scope: Scope, call: CloudCall, send: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { state, clock, meter, around, policy } = scope.runtime
  const { account, name, write } = call
  const count = (result: string) => {
    meter.record({ metric: CLOUD_CALLS, value: 1, labels: { account: account.id, result } })
  }
  permit(scope, write)
  const credit = scope.credit.get(account.id) ?? 0
  if (credit > 0) scope.credit.set(account.id, credit - 1)
  else await spend(scope, account)
  // The table may have kept us waiting.
  permit(scope, write)
  try {
    const sending = around({ system: 'cloud', name, write }, () => send(AbortSignal.timeout(policy.timeouts.call)))
    const [reply] = await all([sending, credit > 0 && countMeanwhile(scope, account)])
    count('ok')
    return reply
  } catch (error) {
    const failure = asFailure(error)
    count(failure.kind)
    if (failure.kind === 'throttled' && !scope.traceless) {
      scope.credit.set(account.id, REVOKED)
      await state.budgets.pause(account, clock.now() + (failure.retryIn ?? MINUTE))
    }
    throw failure
  }
}

export function contextFor(scope: Scope, key: Key): Context & { kube: Session } {
  return {
    cluster: key.cluster,
    key: keyName(key),
    kube: new Session(scope.snapshot, () => {
      permit(scope, true)
    }),
    sweeping: scope.sweeping,
    now: () => scope.runtime.clock.now(),
    call: (call, send) => callCloud(scope, call, send),
    once: <T>(name: string, load: () => Promise<T>) => memoised(scope.listings, name, load) as Promise<T>,
    forget: (name) => scope.listings.delete(name),
  }
}

/** What `desire` is given. */
export function viewFor({ runtime, startedAt }: Scope, key: Key, context: Context, records: Records): View {
  const { cluster, controller, name } = key
  const load = () => runtime.state.records.list(cluster, { controller })
  const otherRecords = async () => {
    const listed = await context.once(`records/${cluster}/${controller}`, load)
    return listed.records.filter((record) => record.key.name !== name)
  }
  return { kube: context.kube, records, otherRecords, now: startedAt, context }
}
