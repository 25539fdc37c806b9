import { z } from 'zod'
import type { Runtime } from '../../engine/index.ts'
import { summaryOf, usersIn } from '../../history/entry.ts'
import { HISTORY_KINDS, type HistoryHead, type StoredEntry } from '../../state/history.ts'
import { inParallel } from '../../support/batches.ts'
import { canonicalHost } from '../../support/names.ts'
import { clusterNames } from '../clusters.ts'
import { pageOf, pageShape, paging, placeIn } from '../paging.ts'
import { anyCluster, keyShape, texts, time, word } from '../shapes.ts'
import { hostIn } from './question.ts'

/** Of one entry. The rest are found by asking for a host. */
const MOST_SHOWN = 200

const kind = z.enum(HISTORY_KINDS)

const entry = z.object({
  id: z.string(),
  at: time,
  cluster: z.string(),
  kind,
  summary: z.string(),
  cause: z.string().optional().describe('The object that changed and its audit ID, or what else started it'),
  user: z.string().optional().describe('Who did it, where that is known. Several are joined by commas'),
  key: keyShape.optional(),
  hosts: texts.describe(`The first ${MOST_SHOWN} of the hosts that it concerns`),
  error: z.string().optional(),
  stepCount: z.int().describe('It can be more than `steps` holds'),
  steps: z.array(
    z.object({
      action: z.string(),
      type: z.string(),
      name: z.string(),
      why: z.string(),
      error: z.string().optional(),
      hosts: texts.optional(),
      started: z.boolean().optional().describe('The provider has accepted the deletion, and has not finished it'),
      user: z.string().optional().describe('Who changed the object that it was taken for'),
      cause: z.string().optional().describe('That object, and the audit ID'),
    }),
  ),
})
export type HistoryItem = z.output<typeof entry>

export const historyQuery = anyCluster.extend({
  host: word.optional().describe('Only the entries about this host, each with just the steps for it'),
  kind: kind.optional(),
  ...paging,
  limit: paging.limit.unwrap().default(50),
})
export const historyPage = pageShape(entry)
export type HistoryPage = z.output<typeof historyPage>
type Query = z.output<typeof historyQuery>

/** One pass can serve the changes of several people. A host's history shows only its own part. */
function narrowed(whole: StoredEntry, host: string): StoredEntry {
  const steps = whole.steps.filter(({ hosts }) => hosts?.includes(host))
  const own = { ...whole, hosts: [host], steps }
  if (steps.length === 0 || steps.length === whole.stepCount) return own
  if (whole.kind !== 'change') return { ...own, stepCount: steps.length }
  const user = whole.steps.some((step) => step.user) ? usersIn(steps) : whole.user
  const cause = steps.find((step) => step.cause)?.cause ?? whole.cause
  const error = steps.find((step) => step.error)?.error
  return { ...own, stepCount: steps.length, summary: summaryOf(steps), user, error, cause }
}

async function newestIn({ state, policy, clock }: Runtime, head: HistoryHead, query: Query): Promise<HistoryItem[]> {
  const host = query.host && canonicalHost(hostIn(query.host) ?? query.host)
  const from = { now: clock.now(), after: placeIn(query.next, z.string().regex(/^[\w.-]{1,100}$/)) }
  const found: HistoryItem[] = []
  // One more than fits tells whether there is a next page.
  for await (const one of state.history.read(head, policy.history, { ...from, first: query.limit + 1 })) {
    if ((query.kind ?? one.kind) !== one.kind || (host && !one.hosts.includes(host))) continue
    const { hosts, steps, ...rest } = host ? narrowed(one, host) : one
    found.push({ ...rest, hosts: hosts.slice(0, MOST_SHOWN), steps: steps.slice(0, MOST_SHOWN) })
    if (found.length > query.limit) break
  }
  return found
}

/** Newest first. A cluster that has been decommissioned still has its history. */
export async function listHistory(runtime: Runtime, query: Query): Promise<HistoryPage> {
  const heads = (await runtime.state.history.heads()).filter(({ cluster }) => cluster === (query.cluster ?? cluster))
  if (heads.length === 0) await clusterNames(runtime, query.cluster)
  const lists = await inParallel(heads, (head) => newestIn(runtime, head, query))
  return pageOf(lists.flat(), ({ id }) => id, query)
}
