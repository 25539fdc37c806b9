import type { z } from 'zod'
import { DISCOVER, idOf, refName, type Key, type Migration, type Seed } from '../contract/index.ts'
import { contextFor, openScope } from '../engine/context.ts'
import { NOTICE } from '../engine/ledger.ts'
import { Pass } from '../engine/pass.ts'
import type { Runtime, Target } from '../engine/runtime.ts'
import { runningTwin } from '../engine/standing.ts'
import { newRecord } from '../engine/want.ts'
import { all, inParallel } from '../support/batches.ts'
import { groupBy } from '../support/collections.ts'
import { readingScope, requireSameCluster, requireTargets, wakeCluster } from './clusters.ts'
import { underLease } from './lease.ts'
import { printable, type OperationContext } from './context.ts'
import { merged, selectTargets } from './plan.ts'
import { changeFor, type Plan, type PlannedChange, type PartialResult, type Proposal } from './proposal.ts'
import { oneCluster, word } from './shapes.ts'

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
    const [{ records }, twin] = await all([
      runtime.state.records.list(cluster, { controller: name }),
      runningTwin(target, runtime.clock.now()),
    ])
    const resources = records.filter(({ type }) => type !== NOTICE)
    const context = contextFor(readingScope(runtime, target), keyIn(target, DISCOVER))
    const found = (await controller.migration?.(resources, context)) ?? NOTHING
    // A record without an origin only remembers a failure, such as the conflict that the seed resolves.
    const known = new Set(
      resources.filter(({ origin }) => origin).map((record) => `${record.key.name} ${idOf(record)}`),
    )
    const migration = { ...found, seeds: found.seeds.filter((seed) => !known.has(`${seed.key} ${idOf(seed)}`)) }
    const warnings = twin
      ? [`${cluster}/${name} only observes until the old controller stops renewing the Lease ${twin}`]
      : []
    return { target, migration, changes: changesFor(target, migration), warnings }
  } catch (error) {
    return { target, migration: NOTHING, changes: [], errors: [`${cluster}/${name}: ${printable(runtime, error)}`] }
  }
}

/** A seeded record has no spec hash, so the next pass compares it with the cloud before it trusts it. */
async function store(pass: Pass, seeds: Seed[]): Promise<PartialResult> {
  const fresh = seeds.filter((seed) => !pass.ledger.get(idOf(seed))?.origin)
  const refusals = await inParallel(
    fresh,
    async (seed) => (await pass.claims.lock(seed, pass.driver(seed.type))) ?? pass.claims.rival(seed),
  )
  const free = fresh.filter((_, i) => !refusals[i])
  await pass.ledger.save(free.map(({ key, ...seed }) => ({ ...newRecord(seed, pass.now), ...seed, state: 'active' })))
  await inParallel(free, async (seed) => {
    await pass.claims.join(seed)
    if (seed.origin === 'created') await pass.claims.setCreated(seed, true)
  })
  const messages = (conflicts: boolean) =>
    refusals.flatMap((failure) => (failure && (failure.kind === 'conflict') === conflicts ? [failure.message] : []))
  return { done: free.length, waiting: messages(false), errors: messages(true) }
}

function seed(runtime: Runtime, target: Target, key: Key, seeds: Seed[]): Promise<PartialResult> {
  return underLease(runtime, { key, cause: 'an import' }, ({ records, startedAt }) => {
    const pass = new Pass(openScope(runtime, target, { startedAt }), key, records, false)
    return store(pass, seeds).finally(() => pass.claims.unlock())
  })
}

async function patch(runtime: Runtime, target: Target, one: Patch): Promise<PartialResult> {
  try {
    await contextFor(openScope(runtime, target), keyIn(target, DISCOVER)).kube.patch(one.at, one.patch)
    return { done: 1 }
  } catch (error) {
    return { errors: [`${nameOf(one)}: ${printable(runtime, error)}`] }
  }
}

async function migrate(runtime: Runtime, target: Target, { seeds, patches }: Migration): Promise<PartialResult[]> {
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
