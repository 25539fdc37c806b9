import { z } from 'zod'
import { keyName } from '../../contract/index.ts'
import type { Runtime } from '../../engine/index.ts'
import type { Work } from '../../state/work.ts'
import { inParallel } from '../../support/batches.ts'
import { clusterNames } from '../clusters.ts'
import { pageOf, pageShape, paging } from '../paging.ts'
import { anyCluster, keyShape, texts, time } from '../shapes.ts'

const pass = z.object({
  at: time,
  took: z.number(),
  cause: z.string(),
  steps: z.int(),
  did: texts.optional().describe('The first few steps'),
  error: z.string().optional(),
})

export const workShape = z.object({
  cluster: z.string(),
  key: keyShape,
  pending: z.boolean().describe('Marked, due or being worked on'),
  dueAt: time.optional().describe('When a worker will next try it. Absent: at the next change or difference'),
  error: z.string().optional(),
  failures: z.int().optional(),
  held: z.int().optional().describe('Objects whose removal waits for approval'),
  observing: z.string().optional().describe('Why it only plans'),
  history: z.array(pass),
})
export type WorkView = z.output<typeof workShape>

export const isPending = ({ markedAt, leaseId, dueAt = Infinity }: Work, now: number): boolean =>
  markedAt !== undefined || leaseId !== undefined || dueAt <= now

export const tally = (items: Work[], now: number) => ({
  keys: items.length,
  pending: items.filter((item) => isPending(item, now)).length,
  failingKeys: items.filter(({ error }) => error).length,
  held: items.reduce((sum, { held }) => sum + (held?.objects ?? 0), 0),
})

export function viewOfWork({ state, clock }: Runtime, work: Work): WorkView {
  const { key, error, failures, held, observing, history = [] } = work
  return {
    cluster: key.cluster,
    key: keyName(key),
    pending: isPending(work, clock.now()),
    dueAt: work.leaseId ? work.leasedAt : state.work.nextAttempt(work),
    error,
    failures,
    held: held?.objects,
    observing: observing?.why,
    history,
  }
}

async function allWork(runtime: Runtime, cluster: string | undefined): Promise<WorkView[]> {
  const lists = await inParallel(await clusterNames(runtime, cluster), (name) => runtime.state.work.list(name))
  return lists.flat().map((work) => viewOfWork(runtime, work))
}

const FIELD_FOR = { pending: 'pending', failing: 'error', held: 'held', observing: 'observing' } as const

export const workQuery = anyCluster.extend({
  state: z.enum(['pending', 'failing', 'held', 'observing']).optional(),
  ...paging,
})
export const workPage = pageShape(workShape)

export async function listWork(
  runtime: Runtime,
  query: z.output<typeof workQuery>,
): Promise<z.output<typeof workPage>> {
  const items = (await allWork(runtime, query.cluster)).filter((work) => !query.state || work[FIELD_FOR[query.state]])
  return pageOf(items, ({ cluster, key }) => `${cluster} ${key}`, query)
}

export const activityQuery = anyCluster.extend(paging)
export const activityPage = pageShape(pass.extend({ cluster: z.string(), key: keyShape }))

/** The passes that did something or failed, newest first, as far as each key remembers them. */
export async function listActivity(
  runtime: Runtime,
  query: z.output<typeof activityQuery>,
): Promise<z.output<typeof activityPage>> {
  const passes = (await allWork(runtime, query.cluster)).flatMap(({ cluster, key, history }) =>
    history.filter(({ steps, error }) => steps > 0 || error).map((summary) => ({ cluster, key, ...summary })),
  )
  return pageOf(passes, ({ at, cluster, key }) => `${Number.MAX_SAFE_INTEGER - at} ${cluster} ${key}`, query)
}
