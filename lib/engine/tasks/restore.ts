import type { Driver, Holding } from '../../contract/index.ts'
import { doubted, isLockedAgainst, vacated } from '../../hosts/holding.ts'
import { same } from '../../support/hash.ts'
import { changeHoldings, markDirty } from '../queue/mark.ts'
import { openScope, writingContext } from '../reconcile/scope.ts'
import { printable, type Runtime, type Target } from '../runtime.ts'
import type { TaskResult } from './lease.ts'

const WRITER = 'a restore'

/** A driver of this process that can write the host's records. Any cluster's will do, as only the provider is asked. */
export function driverOf({ targets }: Runtime, { account }: Holding): { target: Target; driver: Driver } | undefined {
  return targets
    .flatMap((target) => target.controller.drivers.map((driver) => ({ target, driver })))
    .find(({ target, driver }) => target.mode === 'active' && driver.handover && driver.account?.id === account)
}

/** Puts back the records that a host's arrival replaced. Afterwards nobody holds it. */
export async function restoreRecords(runtime: Runtime, holding: Holding): Promise<TaskResult> {
  const { host } = holding
  const { target, driver } = driverOf(runtime, holding) as { target: Target; driver: Driver }
  const scope = openScope(runtime, target)
  const lock = { by: WRITER, at: scope.startedAt, until: scope.leaseEnd }
  const change = async (edit: (latest: Holding) => Holding) =>
    (await changeHoldings(runtime, [holding], edit, { cause: WRITER }))[0]?.after as Holding

  const locked = await change((it) => (it.replaced && !isLockedAgainst(it, WRITER, lock.at) ? { ...it, lock } : it))
  if (!locked.replaced) return {}
  if (!same(locked.lock, lock)) return { waiting: [`A pass is writing the DNS records of ${host}`] }
  try {
    const tags = locked.tags.map(({ tag }) => tag)
    await driver.handover?.restore(host, locked.replaced, tags, writingContext(scope))
  } catch (error) {
    await change((it) => (same(it.lock, lock) ? doubted({ ...it, lock: undefined }) : it))
    return { errors: [`${host}: ${printable(runtime, error)}`] }
  }
  const { offers } = await change((it) => ({ ...vacated(it), replaced: undefined }))
  // The last holder's record still says that the host is in place.
  await markDirty(
    runtime,
    offers.map(({ key }) => ({ key, cause: WRITER, verify: true })),
  )
  return { done: 1 }
}
