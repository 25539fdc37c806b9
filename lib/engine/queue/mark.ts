import { fullName, isJobKey, type Key } from '../../contract/index.ts'
import { concernedBy } from '../../hosts/holding.ts'
import type { HoldingChange, HoldingEdit, HostInAccount } from '../../state/holders.ts'
import type { Dirty, Work } from '../../state/work.ts'
import { inParallel } from '../../support/batches.ts'
import type { Dispatcher } from '../runtime.ts'

export type DirtyKey = Dirty & { key: Key }

/** Stores the work in the table first and enqueues it afterwards, so that a lost message loses no work. */
export async function markDirty({ state, queue, clock }: Dispatcher, keys: DirtyKey[]): Promise<void> {
  if (keys.length === 0) return
  const now = clock.now()
  await inParallel(keys, ({ key, ...dirty }) => state.work.markDirty(key, dirty, now))
  await queue.enqueue(keys.map(({ key }) => ({ key, at: now })))
}

/** Enqueues a key or a job for the time at which its work item says that it is next due, if it is. */
export async function requeue({ state, queue, clock }: Dispatcher, item: Work): Promise<void> {
  const at = (isJobKey(item.key) ? state.jobs : state.work).nextAttempt(item)
  if (at !== undefined) await queue.enqueue([{ key: item.key, at: Math.max(at, clock.now()) }])
}

/** Has these keys compare their records with the holders of their hosts. */
export function markMoved(dispatcher: Dispatcher, keys: Key[], cause: string): Promise<void> {
  const distinct = new Map(keys.map((key) => [fullName(key), { key, cause, moved: true }]))
  return markDirty(dispatcher, [...distinct.values()])
}

/** Edits holdings, and wakes the keys that the changes concern. A resync makes up for a wake-up that is lost. */
export async function changeHoldings(
  dispatcher: Dispatcher,
  hosts: HostInAccount[],
  edit: HoldingEdit,
  { cause, except }: { cause: string; except?: Key },
): Promise<HoldingChange[]> {
  const changes = await dispatcher.state.holders.change(hosts, edit)
  const keys = changes.flatMap(concernedBy).filter((key) => !except || fullName(key) !== fullName(except))
  await markMoved(dispatcher, keys, cause)
  return changes
}
