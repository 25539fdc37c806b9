import { actionButton, purge } from '../actions.ts'
import { get } from '../api.ts'
import { h, type Child } from '../dom.ts'
import { span } from '../format.ts'
import { below, code, empty, heading, objectName, PAGE_SIZE, pager, quiet, table, type View } from '../parts.ts'
import type { RecordView } from '../replies.ts'

const idOf = ({ type, name }: RecordView): string => `${type}:${name}`

function timeLeft({ purgeAt = 0 }: RecordView, now: number): Child {
  return purgeAt > now ? h('span', { title: new Date(purgeAt).toLocaleString() }, span(purgeAt - now)) : 'due now'
}

export const deletedView: View = async ({ place, status }) => {
  const query = { cluster: place.cluster, state: 'soft-deleted', next: place.next, limit: PAGE_SIZE }
  const { items, next } = await get('records', query)
  const purgeButton = (record: RecordView) =>
    actionButton(status, 'Purge…', `Purge ${record.name}`, () => purge(record.cluster, idOf(record)))
  const records = table<RecordView>(
    'Soft-deleted records',
    [
      { title: 'Resource', cell: ({ type, name }) => [code(name), below(type)] },
      { title: 'Hosts', cell: ({ hosts }) => hosts?.join(', ') },
      { title: 'Was for', cell: ({ owner, cluster }) => [objectName(owner), below(cluster)] },
      { title: 'Time left', class: 'tight figure', cell: (record) => timeLeft(record, status.now) },
      { title: 'Actions', class: 'tight buttons', cell: purgeButton },
    ],
    items,
    (record) => `${record.cluster} ${record.key} ${idOf(record)}`,
  )
  return [
    heading('h1', 'Soft-deleted', quiet('Apply the object again before the time is up, and its resource is revived.')),
    items.length > 0 ? records : empty(next ? 'None on this page.' : 'Nothing is waiting to be purged.'),
    pager(place, next),
  ]
}
