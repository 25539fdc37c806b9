import { get } from '../api.ts'
import { h, type Child } from '../dom.ts'
import { number } from '../format.ts'
import { badge, banner, below, code, empty, heading, objectName, pager, quiet, table, type View } from '../parts.ts'
import type { PlannedChange, PlanPage } from '../replies.ts'

/** Every page of a plan is planned anew, so the pages are long. */
const PLAN_PAGE = 500

const SIGNS: Record<string, [sign: string, tone: string] | undefined> = {
  create: ['+', 'ready'],
  revive: ['+', 'ready'],
  delete: ['−', 'failing'],
  'soft-delete': ['−', 'failing'],
  forget: ['−', 'leaving'],
}

function action(name: string, count?: number): Child {
  const [sign, tone] = SIGNS[name] ?? ['~', 'waiting']
  return h('span', { class: `action ${tone}` }, `${sign} `, count !== undefined && `${number(count)} to `, name)
}

export const changeTable = (changes: PlannedChange[]): Child =>
  table<PlannedChange>(
    'Changes',
    [
      { title: 'Action', class: 'tight', cell: (change) => [action(change.action), change.held && quiet(' held')] },
      { title: 'Resource', class: 'resource', cell: ({ type, name }) => [code(name), below(type)] },
      { title: 'For', cell: ({ owner, cluster }) => [objectName(owner), below(cluster)] },
      { title: 'Why', cell: ({ why, error }) => [why, error && h('div', { class: 'failing' }, error)] },
    ],
    changes,
  )

export const planNotes = ({ errors, warnings }: PlanPage): Child => [
  errors.map((error) => banner('failing', `The plan is incomplete: ${error}`)),
  warnings.map((warning) => banner('waiting', warning)),
]

export const planView: View = async ({ place }) => {
  const plan = await get('plan', { cluster: place.cluster, next: place.next, limit: PLAN_PAGE })
  const counts = Object.entries(plan.counts).map(([name, count]) => action(name, count))
  const nothing =
    plan.errors.length + plan.warnings.length > 0
      ? 'No changes in what could be read.'
      : 'No changes. Everything matches.'
  return [
    heading(
      'h1',
      'Plan',
      counts,
      plan.held > 0 && badge('waiting', `${number(plan.held)} held`),
      plan.blocked > 0 && badge('failing', `${number(plan.blocked)} blocked`),
      quiet('Planning writes nothing. It calls the cloud APIs, so it is repeated only by Refresh.'),
    ),
    planNotes(plan),
    plan.items.length > 0 ? changeTable(plan.items) : empty(nothing),
    pager(place, plan.next),
  ]
}
