import { get } from '../api.ts'
import { h } from '../dom.ts'
import { due, number } from '../format.ts'
import { banner, below, code, empty, heading, PAGE_SIZE, pager, quiet, table, type View } from '../parts.ts'
import type { WorkView } from '../replies.ts'

export const failingView: View = async ({ place, status }) => {
  const { items, next } = await get('work', {
    cluster: place.cluster,
    state: 'failing',
    next: place.next,
    limit: PAGE_SIZE,
  })
  const resyncs = status.clusters.flatMap(({ name, controllers }) =>
    controllers.flatMap(({ controller, error }) =>
      error ? `The resync of ${controller} in ${name} failed: ${error}` : [],
    ),
  )
  const failures = table<WorkView>(
    'Failing work',
    [
      { title: 'Work', class: 'work', cell: ({ cluster, key }) => [code(key), below(cluster)] },
      { title: 'Error', cell: ({ error }) => h('span', { class: 'failing' }, error) },
      {
        title: 'Woken by',
        class: 'cause',
        cell: ({ history }) => quiet(history.toSorted((a, b) => b.at - a.at)[0]?.cause),
      },
      { title: 'In a row', class: 'tight figure', cell: ({ failures }) => !!failures && number(failures) },
      { title: 'Next attempt', class: 'tight', cell: ({ dueAt }) => due(dueAt, status.now) },
    ],
    items,
    ({ cluster, key }) => `${cluster} ${key}`,
  )
  return [
    heading('h1', 'Failing', quiet('Work whose last pass ended with an error. It is tried again by itself.')),
    resyncs.map((words) => banner('failing', words)),
    items.length > 0 ? failures : resyncs.length === 0 && empty('Nothing is failing.'),
    pager(place, next),
  ]
}
