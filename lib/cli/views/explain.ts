import type { Explanation } from '../../operations/inspect/explain.ts'
import type { WorkView } from '../../operations/inspect/work.ts'
import { counted, oneLine } from '../../support/text.ts'
import type { Answer } from '../client.ts'
import { colors, relative, table } from '../output.ts'
import { chainView } from './hosts.ts'
import { outlookOf, resourceName, stateOf } from './records.ts'

const { green, red, bold } = colors
const indent = '  '

const section = (title: string, lines: string[]): string[] => (lines.length > 0 ? ['', bold(title), ...lines] : [])

function objectLines({ object }: Explanation): string[] {
  if (!object?.exists) return []
  const { uid, generation, deletedAt, finalizers, status } = object
  const fields = {
    uid,
    generation: generation?.toString(),
    deleted: deletedAt,
    finalizers: finalizers?.join(', '),
    status: status === undefined ? undefined : oneLine(JSON.stringify(status), 400),
  }
  return table(
    Object.entries(fields).flatMap(([name, value]) => (value ? [[name, value]] : [])),
    { indent },
  )
}

function passLines({ key, history, pending, dueAt }: WorkView, now: number): string[] {
  const rows = history.map(({ at, took, cause, steps, did = [], error }) => {
    const more = steps > did.length ? [counted(steps - did.length, 'more step')] : []
    const outcome = [...did, ...more, ...(error ? [red(error)] : [])].join('; ')
    return [relative(at, now), `${took} ms`, cause, outcome || 'nothing to do']
  })
  const later =
    dueAt === undefined ? 'when something changes, or a resync finds a difference' : relative(Math.max(now, dueAt), now)
  const lines = rows.length > 0 ? table(rows, { header: ['WHEN', 'TOOK', 'CAUSE', 'OUTCOME'], indent }) : []
  return section(`Passes of ${key}`, [...lines, `${indent}Next: ${pending ? 'now' : later}`])
}

function explanationView(explanation: Explanation, now: number): string[] {
  const { cluster, subject, healthy, diagnosis, hosts, records, work } = explanation
  const rows = records.map((record) => [
    resourceName(record.type, record.name),
    stateOf(record),
    outlookOf(record, now),
  ])
  return [
    bold(`${subject} in ${cluster}`),
    ...diagnosis.map((sentence) => `${indent}${healthy ? green('✓') : red('✗')} ${sentence}`),
    ...hosts.flatMap((host) => chainView(host, indent)),
    ...section('Object', objectLines(explanation)),
    ...section('Records', table(rows, { indent })),
    ...work.flatMap((one) => passLines(one, now)),
  ]
}

export const explainView = ({ items, now }: Answer<'explain'>): string[] =>
  items.flatMap((explanation, i) => [...(i > 0 ? [''] : []), ...explanationView(explanation, now)])
