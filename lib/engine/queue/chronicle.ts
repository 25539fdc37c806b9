// What a pass adds to the history, and whose changes it was carrying out.
import { keyName, refName, type ResourceRecord, type Step } from '../../contract/index.ts'
import { entryFrom, summaryOf, usersIn, type Draft } from '../../history/entry.ts'
import { isUnsettled, newsIn } from '../../history/retries.ts'
import type { HistoryStep } from '../../state/history.ts'
import { authorsOf, type Author, type Lease, type Progress } from '../../state/work.ts'
import { counted } from '../../support/text.ts'
import type { Scope } from '../reconcile/scope.ts'
import { printable } from '../runtime.ts'
import type { PassOutcome } from './run-pass.ts'
import { fullCauseOf, nextRecheck } from './schedule.ts'

const MOST_AWAITING = 20

type Owned = Pick<Step, 'owner'>

const isAbout = ({ object }: Author, { owner }: Owned): boolean => !!owner && object === refName(owner)

function causeIn(authors: Author[]): string | undefined {
  const [first, ...others] = authors.filter(({ object }) => object)
  const more = others.length > 0 ? ', and other changes' : ''
  return first && [first.object, first.cause].filter(Boolean).join(': ') + more
}

/** Who stands behind a pass: those who have changed something since the last, and those who are still waiting. */
class Authors {
  readonly fresh: Author[]
  readonly awaiting: Author[]

  constructor(private readonly lease: Lease) {
    this.fresh = authorsOf(lease.before)
    this.awaiting = lease.before.awaiting ?? []
  }

  /** Of a large apply only the users are known, and not every object. */
  of(step: Owned): Author[] {
    const candidates = [
      this.fresh.filter((author) => isAbout(author, step)),
      this.awaiting.filter((author) => isAbout(author, step)),
      this.#general().filter(({ object }) => !object),
    ]
    return candidates.find((authors) => authors.length > 0) ?? []
  }

  /** A change to a Service, say, leads to steps for other objects. */
  describe(steps: Owned[]): Pick<Draft, 'user' | 'cause'> {
    const direct = [...new Set(steps.flatMap((step) => this.of(step)))]
    const authors = direct.length > 0 ? direct : this.#general()
    return { user: usersIn(authors), cause: causeIn(authors) ?? fullCauseOf(this.lease) }
  }

  #general(): Author[] {
    const { markedAt, failures, earlyAt, history: [last] = [] } = this.lease.before
    if (markedAt !== undefined) return this.fresh
    const isRecheck = earlyAt !== undefined && last && nextRecheck(this.lease.before, last.at) !== undefined
    return (failures ?? isRecheck) ? this.awaiting : []
  }
}

/** A change may take effect only in a later pass: after a retry or a resume, or once it has been committed. */
function stillAwaiting({ startedAt }: Scope, { before }: Lease, outcome: PassOutcome, authors: Authors): Author[] {
  const unsettled = outcome.records?.after.filter(isUnsettled) ?? []
  const isIncomplete = outcome.result === 'skipped' || outcome.errors.length > 0
  const mayBeUncommitted = nextRecheck(before, startedAt) !== undefined
  const waits = (author: Author) =>
    isIncomplete ||
    unsettled.some((record) => isAbout(author, record)) ||
    (mayBeUncommitted && !outcome.steps.some((step) => isAbout(author, step)))
  const earlier = authors.awaiting.filter(({ object }) => !authors.fresh.some((author) => author.object === object))
  return [...earlier, ...authors.fresh].filter(waits).slice(-MOST_AWAITING)
}

function heldStep({ type, name, hosts, removal }: ResourceRecord): HistoryStep {
  return {
    action: 'hold',
    type,
    name,
    hosts,
    why: `it is ${removal === 'retain' ? 'forgotten' : 'removed'} on approval`,
  }
}

function holdIn({ before }: Lease, outcome: PassOutcome, authors: Authors) {
  if (outcome.result !== 'reconciled' || !outcome.held) return undefined
  const { held, spared } = outcome
  if (held.hash === before.held?.hash && !before.observing) return undefined
  const summary = `Held the removals for ${counted(held.objects, 'object')}`
  return { kind: 'hold' as const, summary, ...authors.describe(spared), steps: spared.map(heldStep) }
}

function changeIn(steps: Step[], authors: Authors) {
  if (steps.length === 0) return undefined
  return {
    ...{ kind: 'change' as const, summary: summaryOf(steps), error: steps.find(({ error }) => error)?.error },
    ...authors.describe(steps),
    steps: steps.map((step) => ({ ...step, user: usersIn(authors.of(step)), cause: causeIn(authors.of(step)) })),
  }
}

/** Returns what the work item must remember for the next entry. A history that cannot be written fails no pass. */
export async function chronicle(scope: Scope, lease: Lease, outcome: PassOutcome): Promise<Progress> {
  const { runtime, startedAt: at } = scope
  const { key, before } = lease
  const authors = new Authors(lease)
  const isAskedFor = (step: Step) => authors.fresh.some((author) => isAbout(author, step))
  let recorded = before.recorded ?? []
  const news = outcome.records && newsIn({ ...outcome.records, steps: outcome.steps, recorded, isAskedFor })
  try {
    for (const draft of [changeIn(news?.steps ?? [], authors), holdIn(lease, outcome, authors)]) {
      if (!draft) continue
      const whole = { ...draft, at, cluster: key.cluster, key: keyName(key) }
      const entry = entryFrom(whole, (text) => runtime.secrets.redact(text))
      await runtime.state.history.append(entry, runtime.policy.history)
    }
    recorded = news?.recorded ?? recorded
  } catch (error) {
    const fields = { cluster: key.cluster, key: keyName(key), error: printable(runtime, error) }
    runtime.log.error(fields, 'the history could not be written')
  }
  const awaiting = stillAwaiting(scope, lease, outcome, authors)
  return { recorded: recorded.length > 0 ? recorded : undefined, awaiting: awaiting.length > 0 ? awaiting : undefined }
}
