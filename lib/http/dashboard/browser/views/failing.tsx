import { counted, number, sum } from '../format.ts'
import { Empty, Heading } from '../parts/basics.tsx'
import { HostTable } from '../parts/host-table.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { ClusterTag, Name } from '../parts/names.tsx'
import { PAGE_SIZE, Pager, Table, type Column } from '../parts/table.tsx'
import { Due } from '../parts/time.tsx'
import { Troubles } from '../parts/troubles.tsx'
import { addressOf, viewOf } from '../place.ts'
import { useReply } from '../reading.ts'
import type { Replies } from '../replies.ts'
import { useScene } from '../scene.ts'

type Failure = Pick<Replies['work']['items'][number], 'cluster' | 'key' | 'error' | 'dueAt'>

const COLUMNS: Column<Failure>[] = [
  {
    title: 'Key',
    class: 'third line',
    cell: ({ cluster, key }) => (
      <>
        <code>
          <Name>{key}</Name>
        </code>
        <ClusterTag name={cluster} />
      </>
    ),
  },
  { title: 'Error', class: 'line', cell: ({ error }) => <span class="error">{error}</span> },
  { title: 'Next attempt', class: 'tight labelled', cell: ({ dueAt }) => dueAt !== undefined && <Due time={dueAt} /> },
]

const FailureTable = ({ rows }: { rows: Failure[] }) => (
  <Table label="Failing work" columns={COLUMNS} rows={rows} keyOf={({ cluster, key }) => `${cluster} ${key}`} />
)

/** For more than the status lists. */
function PagedFailures() {
  const { cluster, next } = useScene().place
  const work = useReply('work', { cluster, state: 'failing', next, limit: PAGE_SIZE })
  return (
    <Loaded reply={work}>
      {(page) => (
        <>
          <p class="quiet">A list this long is read again only by Refresh.</p>
          <FailureTable rows={page.items} />
          <Pager next={page.next} />
        </>
      )}
    </Loaded>
  )
}

export function Failing() {
  const { place, clusters } = useScene()
  const hosts = useReply('hosts', { cluster: place.cluster, health: 'failing', limit: PAGE_SIZE })
  const listed = clusters.flatMap(({ name, failing }) => failing.map((failure) => ({ cluster: name, ...failure })))
  const keys = sum(clusters.map(({ failingKeys }) => failingKeys))
  const isAllElseWell = keys === 0 && clusters.every(({ troubles }) => troubles.length === 0)
  return (
    <>
      <Heading title="Failing">
        {!!hosts.data?.matched && <span class="quiet">{counted(hosts.data.matched, 'host')}</span>}
      </Heading>
      <Troubles />
      <Loaded reply={hosts}>
        {({ items, next, matched }) => (
          <>
            {items.length > 0 ? (
              <HostTable hosts={items} />
            ) : (
              <Empty>{isAllElseWell ? 'Nothing is failing.' : 'No host is known to be failing.'}</Empty>
            )}
            {next && (
              <a href={addressOf(viewOf('hosts', { health: 'failing' }))}>All {number(matched)} failing hosts</a>
            )}
          </>
        )}
      </Loaded>
      {keys > 0 && (
        <>
          <Heading level="h2" title="Failing work">
            <span class="quiet">The last pass ended with an error. It is tried again by itself.</span>
          </Heading>
          {keys > listed.length ? <PagedFailures /> : <FailureTable rows={listed} />}
        </>
      )}
    </>
  )
}
