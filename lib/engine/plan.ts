import {
  asFailure,
  DISCOVER,
  isPostponed,
  type Key,
  type KeyedRecord,
  type ResourceRecord,
  type Step,
} from '../contract/index.ts'
import type { Hold, Work } from '../state/work.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy, unique } from '../support/collections.ts'
import { same } from '../support/hash.ts'
import { contextFor, type Scope } from './context.ts'
import { Pass } from './pass.ts'
import { reconcile } from './reconcile.ts'

export interface KeyPlan {
  key: Key
  work?: Work
  steps: Step[]
  held?: Hold
  /** What the hold keeps from being removed. */
  spared: ResourceRecord[]
  /** A pass would write something: a step, or only a status, a finalizer or a record. */
  differs: boolean
  /** All that differs is the key's own dependencies or due time, so a pass need not ask the cloud again. */
  onlyBookkeeping?: boolean
  /** Why the plan is incomplete. */
  error?: string
}

async function planKey(scope: Scope, key: Key, records: ResourceRecord[], work: Work | undefined): Promise<KeyPlan> {
  const pass = new Pass(scope, key, records, true)
  try {
    const { held, spared, vacant, dueAt } = await reconcile(pass, work)
    const writes =
      pass.wouldWrite || pass.claims.changed || pass.ledger.written.size > 0 || pass.steps.some(({ error }) => !error)
    const bookkeeping = vacant
      ? work !== undefined
      : !same(pass.context.kube.reads.entries(), work?.reads) ||
        held?.hash !== work?.held?.hash ||
        (dueAt ?? Infinity) < (work?.dueAt ?? Infinity)
    const fault = pass.setbacks.find((failure) => !isPostponed(failure)) ?? pass.setbacks[0]
    return {
      key,
      work,
      steps: pass.steps,
      held,
      spared,
      differs: writes || bookkeeping || !!fault,
      onlyBookkeeping: bookkeeping && !writes && !fault && !held && !work?.held,
      error: fault && pass.printable(fault.message),
    }
  } catch (error) {
    return { key, work, steps: [], spared: [], differs: true, error: pass.printable(asFailure(error).message) }
  }
}

/** Every key of a controller: those that the cluster calls for, and those that the table knows. */
export async function inventory(scope: Scope) {
  const { runtime, target } = scope
  const { cluster, name: controller } = target
  const [wanted, items, { records }] = await all([
    target.controller.keys(contextFor(scope, { cluster, controller, name: DISCOVER }).kube),
    runtime.state.work.list(cluster, controller),
    runtime.state.records.list(cluster, { controller }),
  ])
  const works = new Map(items.map((item) => [item.key.name, item]))
  const recorded = groupBy(records, ({ key }) => key.name)
  const names = unique([...wanted, ...works.keys(), ...recorded.keys()]).filter((name) => name !== DISCOVER)
  const keys = names.map((name) => ({
    key: { cluster, controller, name },
    records: recorded.get(name) ?? [],
    work: works.get(name),
  }))
  return { keys, records, items }
}

/** Plans every key of a controller against the cloud, with one listing a kind. The scope must be dry. */
export async function planAll(scope: Scope): Promise<{ plans: KeyPlan[]; records: KeyedRecord[]; items: Work[] }> {
  const { keys, ...known } = await inventory(scope)
  return { ...known, plans: await inParallel(keys, ({ key, records, work }) => planKey(scope, key, records, work)) }
}
