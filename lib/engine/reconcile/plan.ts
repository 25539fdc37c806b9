import { DISCOVER, isRequeue, type Key, type KubeObject, type ResourceRecord, type Step } from '../../contract/index.ts'
import type { StoredChain } from '../../state/hosts.ts'
import type { Hold, Work } from '../../state/work.ts'
import { all, inParallel } from '../../support/batches.ts'
import { groupBy, unique } from '../../support/collections.ts'
import { same } from '../../support/hash.ts'
import { selectionOf } from '../records/hold.ts'
import { printable, type Runtime, type Target } from '../runtime.ts'
import { DryRun } from './effects.ts'
import { Pass } from './pass.ts'
import { reconcile } from './reconcile.ts'
import { controllerContext, readOnlyScope, type Scope } from './scope.ts'

/** A key, and what the table holds for it. */
export interface StoredKey {
  key: Key
  records: ResourceRecord[]
  work?: Work
}

export interface KeyPlan extends StoredKey {
  steps: Step[]
  held?: Hold
  /** What the hold keeps from being removed. */
  spared: ResourceRecord[]
  /** A pass would write something: a step, or only a status, a finalizer or a record. */
  differs: boolean
  /** All that differs is the key's own dependencies or due time, so a pass need not ask the cloud again. */
  onlyBookkeeping?: boolean
  /** Why a resource that should be in place could not be looked at. */
  unchecked?: string
  /** Why the plan is incomplete. */
  error?: string
  /** Absent when the desired state could not be read. */
  chains?: StoredChain[]
  objects?: KubeObject[]
}

async function planKey(scope: Scope, { key, records, work }: StoredKey): Promise<KeyPlan> {
  const effects = new DryRun()
  const pass = new Pass(scope, key, records, { effects, verify: true })
  try {
    const { held, spared, upcoming = [], chains, objects, vacant, dueAt = Infinity } = await reconcile(pass, work)
    const writes = effects.wouldWrite || pass.steps.length > 0
    const bookkeeping = vacant
      ? work !== undefined
      : !same(pass.context.kube.reads.entries(), work?.reads) ||
        selectionOf(scope.target) !== work?.selection ||
        held?.hash !== work?.held?.hash ||
        dueAt < (work?.dueAt ?? Infinity)
    const fault = pass.errors.find((failure) => !isRequeue(failure)) ?? pass.errors[0]
    const differs = writes || bookkeeping || !!fault
    const onlyBookkeeping = bookkeeping && !writes && !fault && !held && !work?.held
    const steps = [...pass.steps, ...pass.blocked, ...upcoming]
    const unchecked = pass.records.resources().find(({ failure }) => failure?.unchecked)?.failure?.message
    const error = fault && printable(scope.runtime, fault)
    return { key, records, work, steps, held, spared, differs, onlyBookkeeping, unchecked, error, chains, objects }
  } catch (error) {
    return { key, records, work, steps: [], spared: [], differs: true, error: printable(scope.runtime, error) }
  }
}

/** Every key of a controller: those that the cluster calls for, and those that the table knows. */
export async function inventory(scope: Scope) {
  const { runtime, target } = scope
  const { cluster, name: controller } = target
  const [calledFor, items, { records }] = await all([
    target.controller.keys(controllerContext(scope).kube),
    runtime.state.work.list(cluster, controller),
    runtime.state.records.list(cluster, { controller }),
  ])
  const works = new Map(items.map((item) => [item.key.name, item]))
  const recorded = groupBy(records, ({ key }) => key.name)
  const keys = unique([...calledFor, ...works.keys(), ...recorded.keys()])
    .filter((name) => name !== DISCOVER)
    .map((name) => ({ key: { cluster, controller, name }, records: recorded.get(name) ?? [], work: works.get(name) }))
  return { keys, records, items }
}

/** Plans every key of a controller against the cloud, with one listing a kind. */
export async function planAll(scope: Scope) {
  const { keys, ...known } = await inventory(scope)
  return { ...known, plans: await inParallel(keys, (stored) => planKey(scope, stored)) }
}

export const plan = async (runtime: Runtime, target: Target): Promise<KeyPlan[]> =>
  (await planAll(readOnlyScope(runtime, target))).plans

export const listKeys = async (runtime: Runtime, target: Target): Promise<StoredKey[]> =>
  (await inventory(readOnlyScope(runtime, target))).keys
