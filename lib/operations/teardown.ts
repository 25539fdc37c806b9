import { ABSENT, fullName, idOf, type Driver, type Key, type ResourceRecord, type Step } from '../contract/index.ts'
import { openScope, type Scope } from '../engine/context.ts'
import { NOTICE } from '../engine/ledger.ts'
import { Pass } from '../engine/pass.ts'
import { removeAll } from '../engine/remove.ts'
import type { Runtime, Target } from '../engine/runtime.ts'
import { willPass, type Leased } from './lease.ts'
import { changeFor, type Plan, type PartialResult } from './proposal.ts'

/** The records of one key, and the controller that can remove their resources. */
export interface Doomed {
  target: Target
  key: Key
  records: ResourceRecord[]
}

const withDrivers = (target: Target, replace: (driver: Driver) => Driver): Target => ({
  ...target,
  controller: { ...target.controller, drivers: target.controller.drivers.map(replace) },
})

const answering = ({ type, account }: Driver, answer: Awaited<ReturnType<Driver['observe']>>[number]): Driver => ({
  type,
  account,
  observe: (items) => Promise.resolve(items.map(() => answer)),
  apply: () => Promise.reject(new Error(`Nothing of the type ${type} was to be changed`)),
})

/** What was inside a cluster has gone with it. */
export const withoutCluster = (target: Target): Target =>
  withDrivers(target, (driver) => (driver.account ? driver : answering(driver, ABSENT)))

/** No pass will run here again, so nothing can be left soft-deleted for one to purge. */
async function removeEverything(runtime: Runtime, { target, key, records }: Doomed, options: Partial<Scope>) {
  const impatient = { ...runtime, policy: { ...runtime.policy, softDeleteGrace: 0 } }
  const overdue = records.map((record) => (record.state === 'soft-deleted' ? { ...record, purgeAt: 0 } : record))
  const pass = new Pass(openScope(impatient, target, options), key, overdue, true)
  try {
    await removeAll(pass, pass.ledger.resources())
  } finally {
    await pass.claims.unlock()
  }
  return pass
}

/** Each key is planned alone, so each would leave a shared resource to the others, although all of them are going. */
function goesWithItsLastHolder({ claims, key }: Pass, record: ResourceRecord): boolean {
  const others = claims.others(record)
  const allGoing = others.length > 0 && others.every((holder) => holder.startsWith(`${key.cluster}/`))
  return allGoing && record.removal !== 'retain' && claims.releasable(record)
}

/** From the table alone: whatever is recorded is taken to exist. */
export async function planTeardown(runtime: Runtime, doomed: Doomed): Promise<Plan> {
  const { key, records } = doomed
  const target = withDrivers(doomed.target, (driver) =>
    answering(driver, { ownership: 'ours', matches: true, outputs: {} }),
  )
  const pass = await removeEverything(runtime, { ...doomed, target }, { dry: true, traceless: true })
  const byId = new Map(records.map((record) => [idOf(record), record]))
  const explained = (step: Step): Step => {
    const record = byId.get(idOf(step))
    if (step.action === 'forget' && !(record && goesWithItsLastHolder(pass, record))) return step
    return {
      ...step,
      action: 'delete',
      why: record?.removal === 'soft' ? 'at once, with no grace period' : 'it is ours',
    }
  }
  return { changes: pass.steps.map((step) => changeFor(key, explained(step))), errors: leftIn(pass).errors }
}

function leftIn({ ledger, setbacks, key }: Pass): Required<Omit<PartialResult, 'done'>> {
  const waiting = setbacks.filter(willPass).map(({ message }) => `${fullName(key)}: ${message}`)
  const errors = setbacks.filter((failure) => !willPass(failure)).map(({ message }) => `${fullName(key)}: ${message}`)
  for (const { failure, state, type, name } of ledger.resources()) {
    if (state !== 'purging') continue
    if (failure && failure.kind !== 'throttled') errors.push(`${type} ${name}: ${failure.message}`)
    else waiting.push(`${type} ${name}: ${failure?.message ?? 'it is being deleted'}`)
  }
  const unexplained = ledger.resources().length > 0 && waiting.length + errors.length === 0
  return { waiting, errors: unexplained ? [`${fullName(key)} still has resources that need each other`] : errors }
}

/** Removes a key's resources in the engine's own order, honouring claims and `retain`. */
export async function tearDown(runtime: Runtime, target: Target, { lease: { key }, records, startedAt }: Leased) {
  const pass = await removeEverything(runtime, { target, key, records }, { startedAt, sweeping: true })
  const log = runtime.log.child({ cluster: key.cluster, key: fullName(key) })
  for (const step of pass.steps) log[step.error ? 'warn' : 'info']({ step }, `${step.action} ${step.type} ${step.name}`)
  const emptied = pass.ledger.resources().length === 0
  if (emptied) await pass.ledger.remove(pass.ledger.ofType(NOTICE))
  return { ...leftIn(pass), done: pass.steps.filter(({ error }) => !error).length, emptied }
}
