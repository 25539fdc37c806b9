import { ActionButton, ApproveDialog, useCommands } from '../actions.tsx'
import { counted, isOrAre, number, sum } from '../format.ts'
import { Badge, Banner, Empty, Heading, TONES, type Tone } from '../parts/basics.tsx'
import { HistoryTable } from '../parts/history.tsx'
import { HostTable } from '../parts/host-table.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { Troubles } from '../parts/troubles.tsx'
import { addressOf, viewOf } from '../place.ts'
import { useRecentHistory, useReply } from '../reading.ts'
import type { ClusterStatus } from '../replies.ts'
import { useScene } from '../scene.ts'
import { ClusterTable } from './clusters.tsx'

const SHOWN_HOSTS = 6
const SHOWN_ENTRIES = 5

const hostsIn = (clusters: ClusterStatus[], tone: Tone): number => sum(clusters.map(({ hosts }) => hosts[tone]))

/** It counts hosts. It is green only when no cluster gives a reason to doubt that count. */
function headline(clusters: ClusterStatus[], chosen?: string): [Tone, string] {
  if (clusters.length === 0) return ['leaving', chosen ? `There is no cluster ${chosen}` : 'No cluster is configured']
  const total = hostsIn(clusters, 'failing') + hostsIn(clusters, 'waiting') + hostsIn(clusters, 'ready')
  for (const tone of ['failing', 'waiting'] as const) {
    const count = hostsIn(clusters, tone)
    if (count > 0) return [tone, `${number(count)} of ${counted(total, 'host')} ${isOrAre(count)} ${tone}`]
  }
  const isInDoubt = clusters.some(
    ({ stopped, troubles, unverifiedHosts }) => stopped ?? troubles.length + unverifiedHosts > 0,
  )
  if (total === 0) return isInDoubt ? ['waiting', 'No host is known'] : ['leaving', 'No hosts yet']
  const all = total === 1 ? '1 host' : `All ${number(total)} hosts`
  if (isInDoubt) return ['waiting', `${all} ${total === 1 ? 'was' : 'were'} ready when last checked`]
  return ['ready', `${all} ${isOrAre(total)} ready`]
}

function Tiles() {
  const { clusters } = useScene()
  return (
    <nav class="tiles" aria-label="Hosts by health">
      {TONES.map((tone) => {
        const count = hostsIn(clusters, tone)
        return (
          <a key={tone} href={addressOf(viewOf('hosts', { health: tone }))} class={count === 0 ? 'none' : tone}>
            <strong>{number(count)}</strong> <Badge tone={tone} />
          </a>
        )
      })}
    </nav>
  )
}

function Notices({ cluster: { name, held, stopped } }: { cluster: ClusterStatus }) {
  const { show } = useScene()
  const review = (
    <ActionButton label={`Review the held removals in ${name}`} onClick={() => show(<ApproveDialog cluster={name} />)}>
      Review…
    </ActionButton>
  )
  return (
    <>
      {stopped && (
        <Banner tone="waiting">
          <strong>
            Cluster {name}: {stopped}
          </strong>
          <p>Nothing is reconciled, and its hosts are not verified, until you resume it.</p>
        </Banner>
      )}
      {held > 0 && (
        <Banner tone="waiting" action={review}>
          <strong>Removals are on hold in {name}</strong>
          <p>
            {counted(held, 'object')} vanished unseen, or fell out of the configuration. Nothing of theirs goes until
            you approve.
          </p>
        </Banner>
      )}
    </>
  )
}

export function Overview() {
  const {
    place: { cluster },
    clusters,
    isFleet,
  } = useScene()
  const { resync } = useCommands()
  const hosts = useReply('hosts', { cluster, limit: SHOWN_HOSTS })
  const history = useRecentHistory()
  const [tone, words] = headline(clusters, cluster)
  const outdated = sum(clusters.map(({ outdatedHosts }) => outdatedHosts))
  return (
    <>
      <Heading title={<Badge tone={tone}>{words}</Badge>}>
        {outdated > 0 && (
          <a href={addressOf(viewOf('hosts', { outdated: 'true' }))}>
            {counted(outdated, 'host')} {isOrAre(outdated)} out of date
          </a>
        )}
      </Heading>
      <Tiles />
      <Troubles />
      {clusters.map((each) => (
        <Notices key={each.name} cluster={each} />
      ))}
      <Heading level="h2" title="Hosts">
        <a href={addressOf(viewOf('hosts'))}>All hosts</a>
      </Heading>
      <Loaded reply={hosts}>
        {({ items }) => (items.length > 0 ? <HostTable hosts={items} /> : <Empty>No object names a host yet.</Empty>)}
      </Loaded>
      {clusters.length > 0 && (
        <>
          <Heading level="h2" title="Clusters">
            {isFleet && (
              <ActionButton label="Resync all" onClick={() => resync()}>
                Resync all
              </ActionButton>
            )}
          </Heading>
          <ClusterTable />
        </>
      )}
      <Heading level="h2" title="Recent activity">
        <a href={addressOf(viewOf('activity'))}>All activity</a>
      </Heading>
      <Loaded reply={history}>{({ items }) => <HistoryTable entries={items.slice(0, SHOWN_ENTRIES)} />}</Loaded>
    </>
  )
}
