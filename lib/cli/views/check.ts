import type { Verdict } from '../../check/check.ts'
import type { Finding } from '../../check/findings.ts'
import type { Route } from '../../check/routes.ts'
import { refName } from '../../contract/index.ts'
import { counted, sentence } from '../../support/text.ts'
import { colors, table } from '../output.ts'

const { green, yellow, red, dim } = colors

const PAINTS = { error: red, warning: yellow, info: dim, unknown: dim, served: green, failing: red }

export const textOf = ({ object, message }: Finding): string =>
  `${object ? `${refName(object)}: ` : ''}${sentence(message)}`

const lineOf = (finding: Finding, level: keyof typeof PAINTS): string =>
  `${finding.file}:${finding.line}: ${PAINTS[level](level)} ${finding.code}: ${textOf(finding)}`

const rowOf = ({ host, paths, backends, controllers, login, object, outcome, cause }: Route): string[] => [
  ...[[host], paths, backends, controllers, [object]].map((words) => words.join(', ') || '-'),
  PAINTS[outcome](outcome) + (cause ? `: ${cause}` : login ? ', behind a login' : ''),
]

function summaryOf({ objects, skipped, suppressed, problems, unknown }: Verdict): string {
  const count = (level: string) => counted(problems.filter(({ severity }) => severity === level).length, level)
  const asides = [
    unknown.length > 0 &&
      `${counted(unknown.length, 'reference')} could not be followed; --complete takes those for wrong.`,
    suppressed > 0 && `Suppressed ${counted(suppressed, 'problem')}.`,
    skipped > 0 && `Skipped ${counted(skipped, 'object')} that no configured controller reads.`,
  ]
  return [`Checked ${counted(objects, 'object')}: ${count('error')}, ${count('warning')}.`, ...asides]
    .filter(Boolean)
    .join(' ')
}

export function checkView(verdict: Verdict): string[] {
  const { problems, unknown, routes } = verdict
  const header = ['HOST', 'PATHS', 'BACKENDS', 'CONTROLLERS', 'OBJECT', 'OUTCOME']
  const findings = [
    ...problems.flatMap((it) => [lineOf(it, it.severity), ...(it.fix ? [`  Fix: ${sentence(it.fix)}`] : [])]),
    ...unknown.map((it) => lineOf(it, 'unknown')),
  ]
  const sections = [findings, routes.length > 0 ? table(routes.map(rowOf), { header }) : []]
  return [...sections.flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])), summaryOf(verdict)]
}
