import type { HistoryEntry, HistoryStep } from '../state/history.ts'
import { groupBy, unique } from '../support/collections.ts'
import { counted, oneLine } from '../support/text.ts'

export type Draft = Omit<HistoryEntry, 'hosts' | 'stepCount' | 'steps'> & { steps?: HistoryStep[] }

const PAST: Record<string, string> = { forget: 'forgot', stop: 'stopped' }
const pastOf = (action: string): string => PAST[action] ?? action.replace(/e?$/, 'ed')

/** Such as "Created 2 resources, failed to delete 1 resource". */
export function summaryOf(steps: HistoryStep[]): string {
  const verbs = groupBy(steps, ({ action, error, started }) =>
    error ? `failed to ${action}` : started ? `began to ${action}` : pastOf(action),
  )
  const text = [...verbs].map(([verb, own]) => `${verb} ${counted(own.length, 'resource')}`).join(', ')
  return text.charAt(0).toUpperCase() + text.slice(1)
}

/** Such as "admin, ci". */
export function usersIn(changes: { user?: string }[]): string | undefined {
  const users = unique(changes.flatMap(({ user }) => user ?? []))
  const more = users.length > 5 ? ` and ${users.length - 5} more` : ''
  return users.length > 0 ? users.slice(0, 5).join(', ') + more : undefined
}

/** Redacts and shortens every text, and puts failed steps first, so that they are the last to be cut off. */
export function entryFrom({ steps = [], ...draft }: Draft, redact: (text: string) => string): HistoryEntry {
  const fit = (text: string) => oneLine(redact(text), 500).toWellFormed()
  const stored = ({ action, type, name, why, error, hosts, started, user, cause }: HistoryStep): HistoryStep => ({
    ...{ action, type, name: fit(name), why: fit(why), error: error && fit(error) },
    ...{ hosts, started, user: user && fit(user), cause: cause && fit(cause) },
  })
  const { summary, cause, user, error } = draft
  return {
    ...draft,
    ...{ summary: fit(summary), cause: cause && fit(cause), user: user && fit(user), error: error && fit(error) },
    hosts: unique(steps.flatMap(({ hosts = [] }) => hosts)),
    stepCount: steps.length,
    steps: steps.toSorted((a, b) => Number(!a.error) - Number(!b.error)).map(stored),
  }
}
