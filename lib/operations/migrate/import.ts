import type { z } from 'zod'
import { idOf, refName, type Key, type Migration } from '../../contract/index.ts'
import {
  isResource,
  legacyLease,
  patchObject,
  printable,
  readOnlyContext,
  seed,
  type Runtime,
  type Target,
  type TaskResult,
} from '../../engine/index.ts'
import { all, inParallel } from '../../support/batches.ts'
import { groupBy } from '../../support/collections.ts'
import { requireSameCluster, requireTargets, wakeCluster } from '../clusters.ts'
import type { OperationContext } from '../context.ts'
import { selectTargets } from '../inspect/plan.ts'
import { changeFor, merged, type Plan, type PlannedChange, type Proposal } from '../proposal.ts'
import { oneCluster, word } from '../shapes.ts'

export const importQuery = oneCluster.extend({ controller: word.optional() })

type Patch = Migration['patches'][number]

const NOTHING: Migration = { findings: [], seeds: [], patches: [] }

const keyIn = ({ cluster, name: controller }: Target, name: string): Key => ({ cluster, controller, name })
const nameOf = ({ at: { kind, namespace, name } }: Patch): string => refName({ kind: kind.kind, namespace, name })

function changesFor(target: Target, { findings, seeds, patches }: Migration): PlannedChange[] {
  const { cluster, name: controller } = target
  return [
    ...findings.map(({ kind, object, message }) => {
      const name = object ? refName(object) : ''
      return { cluster, action: kind, type: controller, name, owner: object, why: message }
    }),
    ...seeds.map(({ key, type, name, owner }) =>
      changeFor(keyIn(target, key), {
        action: 'record',
        type,
        name,
        owner,
        why: 'it exists already, and stays as it is',
      }),
    ),
    ...patches.map((patch) => ({
      cluster,
      action: 'patch' as const,
      type: 'object',
      name: nameOf(patch),
      why: patch.why,
    })),
  ]
}

async function survey(runtime: Runtime, target: Target): Promise<Plan & { target: Target; migration: Migration }> {
  const { cluster, name, controller } = target
  try {
    const [{ records }, lease] = await all([
      runtime.state.records.list(cluster, { controller: name }),
      legacyLease(runtime, target),
    ])
    const resources = records.filter(isResource)
    const context = readOnlyContext(runtime, target)
    const found = (await controller.migration?.(resources, context)) ?? NOTHING
    // A record without an origin only remembers a failure, such as the conflict that the seed resolves.
    const known = new Set(
      resources.filter(({ origin }) => origin).map((record) => `${record.key.name} ${idOf(record)}`),
    )
    const migration = { ...found, seeds: found.seeds.filter((one) => !known.has(`${one.key} ${idOf(one)}`)) }
    const warnings = lease
      ? [`${cluster}/${name} only observes until the old controller stops renewing the Lease ${lease}`]
      : []
    return { target, migration, changes: changesFor(target, migration), warnings }
  } catch (error) {
    return { target, migration: NOTHING, changes: [], errors: [`${cluster}/${name}: ${printable(runtime, error)}`] }
  }
}

async function patch(runtime: Runtime, target: Target, one: Patch): Promise<TaskResult> {
  try {
    await patchObject(runtime, target, one.at, one.patch)
    return { done: 1 }
  } catch (error) {
    return { errors: [`${nameOf(one)}: ${printable(runtime, error)}`] }
  }
}

async function migrate(runtime: Runtime, target: Target, { seeds, patches }: Migration): Promise<TaskResult[]> {
  const seeded = await inParallel([...groupBy(seeds, ({ key }) => key)], ([name, own]) =>
    seed(runtime, target, keyIn(target, name), own),
  )
  return [...seeded, ...(await inParallel(patches, (one) => patch(runtime, target, one)))]
}

/** Takes over from the controllers that ran before, or from ourselves after the table was lost. */
export async function importCluster(
  { runtime }: OperationContext,
  query: z.output<typeof importQuery>,
): Promise<Proposal> {
  const { cluster } = query
  const identity = await requireSameCluster(runtime, (await requireTargets(runtime, cluster))[0])
  const surveys = await inParallel(await selectTargets(runtime, query), (target) => survey(runtime, target))
  const plan = merged(surveys)
  return {
    ...plan,
    async carryOut() {
      await runtime.state.clusters.pin(cluster, identity)
      const parts = (await inParallel(surveys, ({ target, migration }) => migrate(runtime, target, migration))).flat()
      const problems = [...plan.errors, ...parts.flatMap(({ waiting = [], errors = [] }) => [...waiting, ...errors])]
      // A pass that ran without its seeds might make again what exists already.
      if (problems.length === 0) await wakeCluster(runtime, cluster, 'an import')
      return [...parts, { errors: plan.errors }]
    },
  }
}
