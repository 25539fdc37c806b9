import { isRequeue } from '../../contract/index.ts'
import { isBurst, type Lease, type PassSummary, type Work } from '../../state/work.ts'
import { backoff } from '../../support/backoff.ts'
import { earliest } from '../../support/collections.ts'
import { oneLine } from '../../support/text.ts'
import { MINUTE, SECOND, timestamp } from '../../support/time.ts'
import type { Scope } from '../reconcile/scope.ts'
import { selectionOf } from '../records/hold.ts'
import { lengthened, retryDelay, STUCK_AFTER } from '../records/record.ts'
import { printable } from '../runtime.ts'
import type { PassOutcome } from './run-pass.ts'

const REMEMBERED_PASSES = 5
/** How long the passes of a burst wait for more changes to gather. */
const GATHERING = { first: 50, max: 2 * SECOND }
/** How often a controller that only observes checks whether the legacy controller has stopped. */
const LEGACY_RECHECK = 30 * SECOND

export const causeOf = ({ before, takenOver }: Lease): string =>
  before.markedAt === undefined ? (takenOver ? 'an expired lease' : 'a due time') : (before.cause ?? 'a change')

/** With the object that changed, where there is one. */
export const fullCauseOf = (lease: Lease): string =>
  lease.before.markedAt && lease.before.about ? `${lease.before.about}: ${causeOf(lease)}` : causeOf(lease)

/** An early hint is looked into again at doubling delays, for a minute. */
export function nextRecheck({ earlyAt }: Work, startedAt: number): number | undefined {
  if (earlyAt === undefined || startedAt - earlyAt >= MINUTE) return undefined
  return startedAt + Math.max(100, startedAt - earlyAt)
}

function gathering(before: Work, startedAt: number, now: number): Partial<Work> {
  if (!isBurst(before)) return { streak: undefined, notBefore: undefined }
  const streak = startedAt - (before.notBefore ?? 0) < GATHERING.max ? (before.streak ?? 0) + 1 : 1
  return { streak, notBefore: now + backoff(GATHERING, streak) }
}

function ownDueTime({ target, startedAt }: Scope, outcome: PassOutcome): number | undefined {
  if (outcome.mode.observing) return target.mode === 'active' ? startedAt + LEGACY_RECHECK : undefined
  return outcome.result === 'reconciled' ? outcome.dueAt : undefined
}

/** What each result leaves for the next pass. `verify` is set here and never cleared, since a change may have set it. */
function leftForNext({ target }: Scope, before: Work, outcome: PassOutcome): Partial<Work> {
  const verifyIf = (needed: boolean) => needed && { verify: true }
  if (outcome.result === 'skipped') return { stamps: undefined, ...verifyIf(outcome.verify) }
  if (outcome.result === 'failed')
    return { stamps: undefined, hosts: undefined, ...verifyIf(outcome.verify || outcome.wrote || !!before.moved) }
  const completed = { reads: outcome.reads, readsInDoubt: undefined, hosts: outcome.hosts, held: outcome.held }
  if (outcome.result === 'planned')
    return { ...completed, stamps: undefined, verify: true, observing: { why: outcome.why, steps: outcome.planned } }
  return {
    ...completed,
    stamps: outcome.journal,
    observing: undefined,
    ...verifyIf(outcome.unverified || (outcome.verify && !!outcome.held)),
    // Only a pass that did everything uses up the announced deletions, the approval and an edit of the settings.
    ...(outcome.errors.length === 0 && {
      deletions: before.deletions,
      selection: selectionOf(target),
      ...(before.approved && { approved: undefined }),
    }),
  }
}

/** The changes to a key's work item after a pass: when it is due next, and what it tells an operator until then. */
export function workAfter(scope: Scope, lease: Lease, outcome: PassOutcome): Partial<Work> {
  const { runtime, startedAt } = scope
  const { before } = lease
  const { steps, errors, failing } = outcome
  const now = runtime.clock.now()
  const fault = errors.find((failure) => !isRequeue(failure))
  const failures = fault ? (before.failures ?? 0) + 1 : undefined
  const recorded = failing?.failure && `${failing.type} ${failing.name}: ${failing.failure.message}`
  const waiting = steps.some((step) => !step.error) ? undefined : errors.find(isRequeue)
  const since = waiting && (before.waitingSince ?? now)
  const stuck =
    since && now - since >= STUCK_AFTER ? `Waiting since ${timestamp(since)}: ${waiting.message}` : undefined
  const trouble = fault ?? stuck
  const error = trouble ? printable(runtime, trouble) : recorded
  const retries = errors.map((failure) => {
    const delay = retryDelay(failure, failures ?? 1)
    return now + (isRequeue(failure) ? lengthened(delay, since ?? now, now) : delay)
  })

  const summary: PassSummary = {
    at: startedAt,
    took: now - startedAt,
    cause: fullCauseOf(lease),
    steps: steps.length,
    did: steps.slice(0, 2).map(({ action, type, name }) => oneLine(`${action} ${type} ${name}`, 100)),
    error: error && oneLine(error, 200),
  }
  // Passes that found nothing to do would otherwise push out those that explain something.
  const notable = (before.history ?? []).filter((pass) => pass.steps > 0 || pass.error)
  return {
    ...gathering(before, startedAt, now),
    ...leftForNext(scope, before, outcome),
    dueAt: earliest([ownDueTime(scope, outcome), nextRecheck(before, startedAt), ...retries]),
    failures,
    waitingSince: since,
    error,
    history: [summary, ...notable].slice(0, REMEMBERED_PASSES),
  }
}
