import { concerns, fullName, type Change, type Key, type Kind } from '../contract/index.ts'
import type { Mark } from '../state/work.ts'
import { all, inParallel } from '../support/batches.ts'
import { memoised } from '../support/collections.ts'
import { signOf } from './deletions.ts'
import { CHANGES } from './metrics.ts'
import type { Intake } from './runtime.ts'

export interface Marking {
  key: Key
  mark: Mark
}

/** Notes the work durably, then rings for it. */
export async function markAll({ state, bell, clock }: Intake, markings: Marking[]): Promise<void> {
  if (markings.length === 0) return
  const now = clock.now()
  await inParallel(markings, ({ key, mark }) => state.work.mark(key, mark, now))
  await bell.ring(markings.map(({ key }) => ({ key, at: now })))
}

function note(intake: Intake, markings: Map<string, Marking>, key: Key, change: Change): void {
  const { mark } = memoised(markings, fullName(key), (): Marking => ({ key, mark: { cause: '', changes: 0 } }))
  mark.cause = change.cause ?? 'a change'
  mark.about = [change.resource, change.namespace, change.name].filter(Boolean).join('/')
  mark.changes = (mark.changes ?? 0) + 1
  mark.early ||= change.early
  const kind = change.deleted && watchedKind(intake, change)?.kind
  if (kind) (mark.deletions ??= new Set()).add(signOf({ ...change, kind }))
}

const watchedKind = (intake: Intake, change: Change): Kind | undefined =>
  intake
    .routings(change.cluster)
    .flatMap(({ watches }) => watches)
    .find((kind) => concerns(change, kind))

const routingsFor = (intake: Intake, change: Change) =>
  intake.routings(change.cluster).filter(({ watches }) => watches.some((kind) => concerns(change, kind)))

/**
 * Wakes the keys that the changes concern: those that a controller's routing names, and those that read the object.
 * `except` is the key that made the changes, which knows of them. Answers how many changes were to watched kinds.
 */
export async function wake(intake: Intake, announced: Change[], except?: Key): Promise<number> {
  const changes = announced.filter((change) => routingsFor(intake, change).length > 0)
  const routed = new Map<string, Marking>()
  for (const change of changes) {
    if (!except) intake.meter.record({ metric: CHANGES, value: 1, labels: { cluster: change.cluster } })
    for (const routing of routingsFor(intake, change)) {
      for (const name of routing.route(change)) {
        note(intake, routed, { cluster: change.cluster, controller: routing.name, name }, change)
      }
    }
  }
  const others = (markings: Map<string, Marking>) =>
    [...markings].flatMap(([name, marking]) => (except && name === fullName(except) ? [] : [marking]))

  async function wakeDependants(): Promise<void> {
    const dependants = new Map<string, Marking>()
    const unrouted = changes.filter((change) =>
      routingsFor(intake, change).some(({ fullyRoutes }) => !fullyRoutes?.some((kind) => concerns(change, kind))),
    )
    for (const { key, changes: outdated } of await intake.state.dependencies.dependants(unrouted)) {
      if (!routed.has(fullName(key))) for (const change of outdated) note(intake, dependants, key, change)
    }
    await markAll(intake, others(dependants))
  }

  await all([markAll(intake, others(routed)), wakeDependants()])
  return changes.length
}
