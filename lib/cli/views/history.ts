import type { HistoryItem } from '../../operations/inspect/history.ts'
import { counted } from '../../support/text.ts'
import { timestamp } from '../../support/time.ts'
import type { Answer } from '../client.ts'
import { colors, table } from '../output.ts'
import { resourceName } from './records.ts'

const { red, dim, bold } = colors

function entryView({ at, cluster, summary, user, cause, error, steps, stepCount }: HistoryItem): string[] {
  const rows = steps.map((step) => [
    step.error ? red(`! ${step.action}`) : `  ${step.action}`,
    resourceName(step.type, step.name),
    step.error ? red(step.error) : step.why,
  ])
  const hidden = stepCount - steps.length
  return [
    [timestamp(at), cluster, bold(summary), ...(user ? [`by ${user}`] : [])].join('  '),
    ...(cause ? [dim(`    Cause: ${cause}`)] : []),
    ...(error && !steps.some((step) => step.error === error) ? [`    ${red('Error:')} ${error}`] : []),
    ...table(rows, { indent: '  ' }),
    ...(hidden > 0 ? [dim(`    and ${counted(hidden, 'more step')}`)] : []),
  ]
}

export function historyView({ items, next }: Answer<'history'>): string[] {
  if (items.length === 0) return ['No history.']
  const entries = items.flatMap((item, i) => [...(i > 0 ? [''] : []), ...entryView(item)])
  return next === null ? entries : [...entries, '', `For older entries, add --all, or --next ${next}`]
}
