import { isPostponed, type Failure, type Step } from '../contract/index.ts'
import type { Lease, PassSummary, Progress, Work } from '../state/work.ts'
import { earliest } from '../support/collections.ts'
import { oneLine } from '../support/text.ts'
import { MINUTE, SECOND } from '../support/time.ts'
import { delayAfter, doubling } from './backoff.ts'

const REMEMBERED_PASSES = 5
/** A pass that served more changes than this is part of a burst; an apply of one application stays below it. */
const BURST = 3
const LONGEST_GATHERING = 2 * SECOND

export interface Ending {
  startedAt: number
  now: number
  dueAt?: number
  steps: Step[]
  setbacks: Failure[]
  /** The first failure that the key's records hold. */
  failing?: string
  printable(text: string): string
}

/** An early hint is looked into again at doubling delays, for a minute. */
export function nextRecheck({ before: { earlyAt } }: Lease, startedAt: number): number | undefined {
  if (earlyAt === undefined || startedAt - earlyAt >= MINUTE) return undefined
  return startedAt + Math.max(100, startedAt - earlyAt)
}

export const isBurst = ({ marks = 0 }: Work): boolean => marks > BURST

function gathering({ before }: Lease, { startedAt, now }: Ending): Pick<Progress, 'streak' | 'notBefore'> {
  if (!isBurst(before)) return { streak: undefined, notBefore: undefined }
  const continued = startedAt - (before.notBefore ?? 0) < LONGEST_GATHERING
  const streak = continued ? (before.streak ?? 0) + 1 : 1
  return { streak, notBefore: now + doubling(50, LONGEST_GATHERING, streak) }
}

export const causeOf = ({ before, takenOver }: Lease): string =>
  before.markedAt === undefined ? (takenOver ? 'an expired lease' : 'a due time') : (before.cause ?? 'a change')

/** When the key is due next, and what it tells an operator until then. */
export function progressAfter(lease: Lease, ending: Ending): Progress {
  const { before } = lease
  const { startedAt, now, steps, setbacks } = ending
  const fault = setbacks.find((failure) => !isPostponed(failure))
  const failures = fault ? (before.failures ?? 0) + 1 : undefined
  const error = fault ? ending.printable(fault.message) : ending.failing
  const retries = setbacks.map((failure) => now + delayAfter(failure, failures ?? 1))

  const summary: PassSummary = {
    at: startedAt,
    took: now - startedAt,
    cause: before.markedAt && before.about ? `${before.about}: ${causeOf(lease)}` : causeOf(lease),
    steps: steps.length,
    did: steps.slice(0, 2).map(({ action, type, name }) => oneLine(`${action} ${type} ${name}`, 100)),
    error: error && oneLine(error, 200),
  }
  // Passes that found nothing to do would otherwise push out those that explain something.
  const telling = (before.history ?? []).filter((pass) => pass.steps > 0 || pass.error)
  return {
    ...gathering(lease, ending),
    dueAt: earliest([ending.dueAt, nextRecheck(lease, startedAt), ...retries]),
    failures,
    error,
    history: [summary, ...telling].slice(0, REMEMBERED_PASSES),
  }
}
