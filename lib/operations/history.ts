// Puts what operators do into the history.
import { messageOf } from '../contract/index.ts'
import { entryFrom, type Draft } from '../history/entry.ts'
import type { HistoryEntry } from '../state/history.ts'
import { counted } from '../support/text.ts'
import { Refusal, type OperationContext } from './context.ts'
import { countOf, isFinding, type Plan, type Result } from './proposal.ts'

const SUMMARIES = {
  pause: () => 'Paused the cluster',
  resume: () => 'Resumed the cluster',
  approval: ({ changes }: Plan) => `Approved ${counted(countOf(changes), 'removal')}`,
  purge: ({ changes: [first] }: Plan) => `Started the purge of ${first?.name ?? 'a resource'}`,
  move: ({ changes }: Plan) =>
    changes[0]?.action === 'restore'
      ? `Put back the earlier records of ${counted(changes.length, 'host')}`
      : `Started the move of ${counted(changes.length, 'host')}`,
  import: () => 'Imported the cluster',
  drain: () => 'Drained the cluster',
  rebind: () => "Accepted the cluster's new identity",
  decommission: () => 'Decommissioned the cluster',
}

export interface Operation {
  kind: keyof typeof SUMMARIES
  cluster: string
}

/** The command line asks again while an operation is unfinished, and may meet the same error each time. */
async function repeatsTheLast({ runtime }: OperationContext, entry: HistoryEntry): Promise<boolean> {
  const { state, policy } = runtime
  const head = (await state.history.heads()).find(({ cluster }) => cluster === entry.cluster)
  if (!head) return false
  for await (const last of state.history.read(head, policy.history, { now: entry.at, first: 1 }))
    return (['kind', 'user', 'error', 'stepCount'] as const).every((field) => last[field] === entry[field])
  return false
}

/** It never rejects: what has been done must not be reported as failed. */
export async function recordOperation(
  context: OperationContext,
  operation: Operation,
  details: Partial<Draft> = {},
): Promise<void> {
  const { state, policy, clock, secrets, log } = context.runtime
  const summary = details.summary ?? SUMMARIES[operation.kind]({ changes: [] })
  const draft = { ...operation, ...details, summary, at: clock.now(), user: context.user }
  const entry = entryFrom(draft, (text) => secrets.redact(text))
  try {
    if (!entry.error || !(await repeatsTheLast(context, entry))) await state.history.append(entry, policy.history)
  } catch (error) {
    log.error({ ...operation, user: context.user, error: messageOf(error) }, 'the history could not be written')
  }
}

/** Carries a plan out, and records it unless it was refused, had nothing to do, or could only wait. */
export async function recording(
  context: OperationContext,
  operation: Operation,
  plan: Plan,
  carryOut: () => Promise<Result>,
): Promise<Result> {
  const steps = plan.changes.filter((change) => !isFinding(change))
  const unfinished = `The ${operation.kind} did not finish`
  const result = await carryOut().catch(async (error: unknown) => {
    if (!(error instanceof Refusal))
      await recordOperation(context, operation, { steps, summary: unfinished, error: messageOf(error) })
    throw error
  })
  const { finished, done, errors } = result
  // An import with nothing to seed still starts the passes that adopt the rest.
  if (done > 0 || errors.length > 0 || (finished && operation.kind === 'import')) {
    const summary = finished ? SUMMARIES[operation.kind](plan) : errors[0] ? unfinished : `Began the ${operation.kind}`
    await recordOperation(context, operation, { steps, summary, error: errors[0] })
  }
  return result
}
