import { useEffect } from 'preact/hooks'
import { resultsAreShown } from '../focus.ts'
import { counted, number, sum } from '../format.ts'
import { Badge, Banner, Empty, Heading, TONES, type Tone } from '../parts/basics.tsx'
import { HostTable } from '../parts/host-table.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { PAGE_SIZE, Pager } from '../parts/table.tsx'
import { Troubles } from '../parts/troubles.tsx'
import { addressOf, type Place } from '../place.ts'
import { REFRESH_INTERVAL, useReply } from '../reading.ts'
import type { HostPage } from '../replies.ts'
import { useScene } from '../scene.ts'

const changed = (place: Place, change: Partial<Place>): string => addressOf({ ...place, next: undefined, ...change })

function Filters({ counts }: Pick<HostPage, 'counts'>) {
  const { place } = useScene()
  const filter = (health: Tone | undefined, count: number) => (
    <a key={health} href={changed(place, { health })} aria-current={health === place.health ? 'true' : undefined}>
      {health ? <Badge tone={health} /> : 'all'} <span class="quiet">{number(count)}</span>
    </a>
  )
  return (
    <nav class="filters" aria-label="Health">
      {filter(undefined, sum(Object.values(counts)))}
      {TONES.map((tone) => filter(tone, counts[tone]))}
    </nav>
  )
}

/** A filter that was left on must not look like a host that does not exist. */
function FilterNotices({ page: { counts, matched } }: { page: HostPage }) {
  const { place } = useScene()
  const hidden = sum(Object.values(counts)) - matched
  const clear = (change: Partial<Place>, words = 'Clear the filter') => <a href={changed(place, change)}>{words}</a>
  return (
    <>
      {hidden > 0 && (place.search ?? matched === 0) && (
        <Banner tone="waiting" action={clear({ health: undefined })}>
          The filter “{place.health}” hides {counted(hidden, place.search ? 'matching host' : 'host')}.
        </Banner>
      )}
      {place.outdated && (
        <Banner tone="leaving" action={clear({ outdated: undefined })}>
          Only hosts that are out of date are shown.
        </Banner>
      )}
      {place.cluster && place.search && matched + hidden === 0 && (
        <Banner tone="leaving" action={clear({ cluster: undefined }, 'Search all clusters')}>
          Only the cluster {place.cluster} was searched.
        </Banner>
      )}
    </>
  )
}

function nothingFor({ search, health, outdated }: Place): string {
  if (search) return `No ${health ? `${health} ` : ''}host matches.`
  if (health ?? outdated) return `No host is ${health ?? 'out of date'}.`
  return 'No object names a host yet.'
}

export function Hosts() {
  const { place } = useScene()
  const { cluster, search, health, outdated, next } = place
  // Someone who types or turns pages is answered from what the server has just read.
  const atFirst = (search ?? next) ? { maxAge: REFRESH_INTERVAL } : {}
  const hosts = useReply('hosts', { cluster, search, health, outdated, next, limit: PAGE_SIZE }, { atFirst })
  useEffect(() => {
    if (!hosts.isPending && !hosts.isPlaceholderData) resultsAreShown()
  })
  return (
    <>
      <Heading title="Hosts">
        <span class="quiet" role="status">
          {hosts.data &&
            !hosts.isPlaceholderData &&
            `${counted(hosts.data.matched, 'host')}${search ? ` for “${search}”` : ''}`}
        </span>
        {hosts.data && <Filters counts={hosts.data.counts} />}
      </Heading>
      <Troubles />
      <Loaded reply={hosts}>
        {(page) => (
          <>
            <FilterNotices page={page} />
            {page.items.length > 0 ? <HostTable hosts={page.items} /> : <Empty>{nothingFor(place)}</Empty>}
            <Pager next={page.next} />
          </>
        )}
      </Loaded>
    </>
  )
}
