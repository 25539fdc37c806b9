import { keepPreviousData, useQuery } from '@tanstack/preact-query'
import { useRef } from 'preact/hooks'
import { ActionButton, PurgeDialog } from '../actions.tsx'
import { get } from '../api.ts'
import { span } from '../format.ts'
import { Badge, Empty, Heading } from '../parts/basics.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { ClusterTag, Name, ObjectName, ResourceName } from '../parts/names.tsx'
import { PAGE_SIZE, Pager, Table, type Column } from '../parts/table.tsx'
import { Due } from '../parts/time.tsx'
import type { Place } from '../place.ts'
import { useRecentHistory } from '../reading.ts'
import type { Entry, RecordView } from '../replies.ts'
import { useScene } from '../scene.ts'

const idOf = ({ cluster, key, type, name }: RecordView): string => `${cluster} ${key} ${type}:${name}`

/** A record that the cloud refuses to delete is `purging`. It is asked for last, so that none slips between the two. */
async function readDeleted({ cluster, next }: Place, signal: AbortSignal) {
  const waiting = await get('records', { cluster, state: 'soft-deleted', next, limit: PAGE_SIZE }, signal)
  if (next) return waiting
  const purging = await get('records', { cluster, state: 'purging', limit: PAGE_SIZE }, signal)
  const begun = new Set(purging.items.map(idOf))
  return { ...waiting, items: [...purging.items, ...waiting.items.filter((record) => !begun.has(idOf(record)))] }
}

function lastDeletion({ cluster, key, type, name, purgeAt = 0 }: RecordView, entries: Entry[]) {
  return entries
    .filter((entry) => entry.kind === 'change' && entry.cluster === cluster && entry.key === key && entry.at >= purgeAt)
    .flatMap(({ steps }) => steps)
    .find((step) => step.type === type && step.name === name && ['delete', 'forget'].includes(step.action))
}

/** The records are too costly to read again and again, so the end of a purge is learnt from the history. */
function Purging({ record }: { record: RecordView }) {
  const { now } = useScene()
  const entries = useRecentHistory().data?.items ?? []
  const seen = useRef<Entry['steps'][number]>(undefined)
  seen.current = lastDeletion(record, entries) ?? seen.current
  const refusal = seen.current ? seen.current.error : record.state === 'purging' && record.failure?.message
  const retryAt = record.failure?.retryAt ?? 0
  return (
    <div role="status">
      {refusal ? (
        <>
          <Badge tone="failing">Refused</Badge>
          <p class="error">{refusal}</p>
          <p class="small quiet">It is tried again {retryAt > now ? <Due time={retryAt} /> : 'by itself'}.</p>
        </>
      ) : seen.current && !seen.current.started ? (
        <Badge tone="leaving">Purged</Badge>
      ) : (
        <Badge tone="waiting">Started</Badge>
      )}
    </div>
  )
}

function Fate({ record }: { record: RecordView }) {
  const { now, clusters } = useScene()
  const { purgeAt = 0, state, cluster } = record
  if (state === 'purging') return <Purging record={record} />
  if (purgeAt > now) return <span title={new Date(purgeAt).toLocaleString()}>{span(purgeAt - now)} left</span>
  const stopped = clusters.find(({ name }) => name === cluster)?.stopped
  return stopped ? (
    <>
      Due, but {cluster} is {stopped}
    </>
  ) : (
    <Purging record={record} />
  )
}

function PurgeButton({ record: { cluster, type, name, state } }: { record: RecordView }) {
  const { show } = useScene()
  const ask = () => show(<PurgeDialog cluster={cluster} type={type} name={name} />)
  return (
    state === 'soft-deleted' && (
      <ActionButton label={`Purge ${name}`} onClick={ask}>
        Purge…
      </ActionButton>
    )
  )
}

const COLUMNS: Column<RecordView>[] = [
  {
    title: 'Resource',
    class: 'wide-column line',
    cell: ({ type, name, hosts = [] }) => (
      <>
        <ResourceName type={type} name={name} />
        <p class="small quiet">
          <Name>{hosts.filter((host) => host !== name).join(', ')}</Name>
        </p>
      </>
    ),
  },
  {
    title: 'Was for',
    class: 'line',
    cell: ({ owner, cluster }) => (
      <>
        <ObjectName of={owner} />
        <ClusterTag name={cluster} />
      </>
    ),
  },
  { title: 'Purge', class: 'quarter beside', cell: (record) => <Fate record={record} /> },
  { title: 'Actions', class: 'tight buttons', cell: (record) => <PurgeButton record={record} /> },
]

export function Deleted() {
  const { place } = useScene()
  const records = useQuery({
    queryKey: ['records', place.cluster, place.next],
    queryFn: ({ signal }) => readDeleted(place, signal),
    placeholderData: keepPreviousData,
  })
  return (
    <>
      <Heading title="Soft-deleted">
        <span class="quiet">Apply the object again before the time is up, and its resource is revived.</span>
      </Heading>
      <Loaded reply={records}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <Table label="Soft-deleted records" columns={COLUMNS} rows={items} keyOf={idOf} />
            ) : (
              <Empty>{next ? 'None on this page.' : 'Nothing is waiting to be purged.'}</Empty>
            )}
            <Pager next={next} />
            <p class="small quiet">
              This list is from {new Date(records.dataUpdatedAt || Date.now()).toLocaleTimeString()}. Press Refresh to
              read it again.
            </p>
          </>
        )}
      </Loaded>
    </>
  )
}
