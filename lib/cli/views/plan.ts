import { refName } from '../../contract/index.ts'
import type { PlannedChange, PlanPage } from '../../operations/proposal.ts'
import { groupBy } from '../../support/collections.ts'
import { counted } from '../../support/text.ts'
import { colors, table } from '../output.ts'
import { resourceName } from './records.ts'

const { green, yellow, red, cyan, dim, bold } = colors

const LOOKS: Record<Exclude<PlannedChange['action'], Finding>, [sign: string, paint: (text: string) => string]> = {
  create: ['+', green],
  revive: ['+', green],
  update: ['~', yellow],
  patch: ['~', yellow],
  move: ['>', yellow],
  restore: ['<', yellow],
  rebind: ['~', yellow],
  stop: ['~', yellow],
  release: ['~', yellow],
  adopt: ['=', cyan],
  record: ['=', cyan],
  forget: ['-', dim],
  'soft-delete': ['-', red],
  delete: ['-', red],
  approve: ['-', red],
}

const FINDINGS = { unsupported: 'In use, and not supported', meaning: 'Meaning would change' }
type Finding = keyof typeof FINDINGS

const isStep = (change: PlannedChange): change is PlannedChange & { action: keyof typeof LOOKS } =>
  change.action in LOOKS

/** Whether carrying the plan out would do anything. */
export const hasSteps = ({ items }: PlanPage): boolean => items.some((change) => isStep(change) && !change.error)

function row({
  action,
  type,
  name,
  owner,
  why,
  error,
  held,
}: PlannedChange & { action: keyof typeof LOOKS }): string[] {
  const [sign, paint] = LOOKS[action]
  const reason = error ? red(error) : held ? yellow(`held for approval: ${why}`) : why
  return [
    error ? red(`! ${action}`) : paint(`${sign} ${action}`),
    resourceName(type, name),
    owner ? refName(owner) : '',
    reason,
  ]
}

function findings({ items }: PlanPage): string[] {
  return Object.entries(FINDINGS).flatMap(([kind, title]) => {
    const rows = items.filter(({ action }) => action === kind).map(({ type, name, why }) => [type, name, why])
    return rows.length > 0 ? [yellow(`${title}:`), ...table(rows, { indent: '  ' }), ''] : []
  })
}

function summary({ counts, held, blocked, errors }: PlanPage): string {
  const parts = [
    ...Object.keys(LOOKS).flatMap((action) => (counts[action] ? [`${counts[action]} to ${action}`] : [])),
    ...(held > 0 ? [`${counted(held, 'removal')} held for "gatehouse approve"`] : []),
    ...(blocked > 0 ? [`${blocked} that cannot be done`] : []),
  ]
  if (errors.length > 0) return `The plan is incomplete${parts.length > 0 ? `: ${parts.join(', ')}` : ''}.`
  return parts.length > 0 ? `Plan: ${parts.join(', ')}.` : 'No changes.'
}

export function planView(plan: PlanPage): string[] {
  const byKey = groupBy(plan.items.filter(isStep), ({ cluster, key }) => (key ? `${cluster} ${key}` : cluster))
  return [
    ...findings(plan),
    ...[...byKey].flatMap(([title, changes]) => [bold(title), ...table(changes.map(row), { indent: '  ' }), '']),
    ...plan.warnings.map((warning) => `${yellow('Note:')} ${warning}`),
    ...plan.errors.map((error) => `${red('Error:')} ${error}`),
    bold(summary(plan)),
  ]
}
