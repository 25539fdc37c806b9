// Tells news from retries, so that a failure is in the history once, however often it is met again.
import { idOf, isLive, type ResourceRecord, type Step } from '../contract/index.ts'
import { unique } from '../support/collections.ts'
import { sha256 } from '../support/hash.ts'

export interface Attempts {
  steps: Step[]
  /** The key's resources when the pass began, and when it ended. */
  before: ResourceRecord[]
  after: ResourceRecord[]
  /** The failures that are in the history already, each as `<resource>:<error>` in hashes. */
  recorded: string[]
  /** Whether someone has just changed the step's object, which makes even the same failure news. */
  isAskedFor(step: Step): boolean
}

/** A work item must stay small. In an outage, one mark stands for every resource with the same error. */
const MOST_MARKS = 40
const ANY = '*'

const hashOf = (text: string): string => sha256(text).slice(0, 6)
const resourceOf = (named: Pick<Step, 'type' | 'name'>): string => hashOf(idOf(named))

/** Request ids, times and the resource's own name do not make it another error. */
const errorOf = ({ name, error = '' }: Step): string =>
  hashOf(error.replaceAll(name, '').replace(/[\w:.-]*\d[\w:.-]*/g, (word) => (word.length > 3 ? '' : word)))

export const isUnsettled = ({ failure, state }: ResourceRecord): boolean =>
  failure !== undefined || state === 'pending' || state === 'purging'

function stepFor(record: ResourceRecord, why: string, error?: string): Step {
  const { type, name, owner, hosts, state, origin } = record
  const action = !isLive(record) ? 'delete' : state === 'active' && origin ? 'update' : 'create'
  return { action, type, name, owner, hosts, why, error }
}

/** A conflict is found without a step, and so is the refusal of an operation that an earlier pass started. */
function refusals(unsettled: ResourceRecord[], stepped: Set<string>): Step[] {
  return unsettled.flatMap((record) => {
    const { failure } = record
    if (!failure || failure.unchecked || stepped.has(idOf(record))) return []
    return stepFor(record, isLive(record) ? 'it is not as it should be' : 'it is to be removed', failure.message)
  })
}

function bounded(marks: string[]): string[] {
  if (marks.length <= MOST_MARKS) return marks
  const byError = unique(marks.map((mark) => mark.replace(/^[^:]+/, ANY)))
  return byError.length <= MOST_MARKS ? byError : [`${ANY}:${ANY}`]
}

/** Returns the steps that belong in the history, and what to give to the key's next pass as `recorded`. */
export function newsIn(attempts: Attempts): { steps: (Step & { started?: boolean })[]; recorded: string[] } {
  const { steps, before, after, recorded } = attempts
  const unsettled = after.filter(isUnsettled)
  const stepped = new Set<string>(steps.map(idOf))
  const open = new Set(unsettled.map(resourceOf))
  const failedBefore = new Set(recorded.map((mark) => mark.split(':')[0]))
  const markOf = (step: Step) => `${resourceOf(step)}:${errorOf(step)}`

  // A retry that has only begun is no news yet.
  const isRepeat = (step: Step) =>
    step.error
      ? [markOf(step), `${ANY}:${errorOf(step)}`, `${ANY}:${ANY}`].some((mark) => recorded.includes(mark))
      : failedBefore.has(resourceOf(step)) && open.has(resourceOf(step))
  const found = refusals(unsettled, stepped)
  const deleting = new Set<string>(unsettled.filter(({ state, failure }) => state === 'purging' && !failure).map(idOf))
  const finished = before.filter((record) => {
    if (!isUnsettled(record) || !record.origin || stepped.has(idOf(record)) || open.has(resourceOf(record)))
      return false
    return record.state === 'purging' || (!record.failure && failedBefore.has(resourceOf(record)))
  })

  const lasting = recorded.filter((mark) =>
    mark.startsWith(ANY) ? unsettled.some(({ failure }) => failure) : open.has(mark.split(':')[0] ?? ''),
  )
  return {
    steps: [
      ...steps
        .filter((step) => attempts.isAskedFor(step) || !isRepeat(step))
        .map((step) => (deleting.has(idOf(step)) ? { ...step, started: true } : step)),
      ...found.filter((step) => !isRepeat(step)),
      ...finished.map((record) => stepFor(record, 'what an earlier pass began has finished')),
    ],
    recorded: bounded(unique([...lasting, ...[...steps, ...found].filter(({ error }) => error).map(markOf)])),
  }
}
