import { get } from '../api.ts'
import { h, type Child } from '../dom.ts'
import { ago, number } from '../format.ts'
import { code, empty, heading, PAGE_SIZE, pager, quiet, table, type View } from '../parts.ts'
import type { Pass } from '../replies.ts'

function outcome({ did = [], steps, error }: Pass, most: number): Child {
  const shown = did.slice(0, most)
  const more = steps > shown.length && quiet(` and ${number(steps - shown.length)} more`)
  return [
    shown.map((step, index) => h('div', {}, step, index === shown.length - 1 && more)),
    error ? h('div', { class: 'failing' }, error) : steps === 0 && quiet('Nothing to change'),
  ]
}

export const activityTable = (passes: Pass[], now: number, mostSteps = Infinity): Child =>
  table<Pass>(
    'Activity',
    [
      { title: 'When', class: 'tight', cell: ({ at }) => ago(at, now) },
      { title: 'Work', class: 'work', cell: ({ cluster, key }) => [quiet(cluster, ' '), code(key)] },
      { title: 'What happened', cell: (pass) => outcome(pass, mostSteps) },
      { title: 'Cause', class: 'cause', cell: ({ cause }) => h('span', { class: 'quiet', title: cause }, cause) },
      { title: 'Took', class: 'tight figure', cell: ({ took }) => quiet(`${number(Math.round(took))} ms`) },
    ],
    passes,
  )

export const activityView: View = async ({ place, status }) => {
  const { items, next } = await get('activity', { cluster: place.cluster, next: place.next, limit: PAGE_SIZE })
  return [
    heading('h1', 'Activity', quiet('The latest passes that changed something or failed.')),
    items.length > 0 ? activityTable(items, status.now) : empty('Nothing has happened yet.'),
    pager(place, next),
  ]
}
