import { useRef, useState } from 'preact/hooks'
import { Badge, Banner, Empty, Fix } from '../parts/basics.tsx'
import { Dialog } from '../parts/dialog.tsx'
import { HistoryTable } from '../parts/history.tsx'
import { closeHost, Marks, StepMark } from '../parts/host-table.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { ClusterTag, Name, ObjectName } from '../parts/names.tsx'
import { Ago, Due } from '../parts/time.tsx'
import { Troubles } from '../parts/troubles.tsx'
import { useRecentHistory, useReply } from '../reading.ts'
import type { Entry, Host, HostStep } from '../replies.ts'
import { useScene } from '../scene.ts'
import { Holders } from './holders.tsx'

const ENTRIES_AT_ONCE = 10

function Cause({
  cause: { object, message, fix },
  hasFix = true,
}: {
  cause: NonNullable<Host['cause']>
  hasFix?: boolean
}) {
  return (
    <>
      {object && (
        <p>
          <ObjectName of={object} />
        </p>
      )}
      <p>{message}</p>
      {hasFix && <Fix>{fix}</Fix>}
    </>
  )
}

/** A live region, so that a screen reader also hears when the host is mended. */
function Verdict({ host }: { host: Host }) {
  const { health, cause, since, outdated, unverified, cluster } = host
  const toneIfReady = outdated ? 'waiting' : unverified ? 'leaving' : 'ready'
  return (
    <Banner tone={health === 'ready' ? toneIfReady : health}>
      <p>
        <span role="status">
          <strong class="verdict">
            <Badge tone={health} />
          </strong>
          <Marks host={host} />
        </span>
        <ClusterTag name={cluster} />
        {since !== undefined && (
          <span class="quiet">
            {' '}
            · began <Ago time={since} />
          </span>
        )}
      </p>
      {cause && <Cause cause={cause} hasFix={health === 'failing'} />}
      {!cause && !outdated && !unverified && <p>Everything that it depends on is in place.</p>}
      {outdated && (
        <>
          <p>An earlier version still serves.</p>
          <Cause cause={outdated} />
        </>
      )}
      {unverified && <p>This is what was last known, because {unverified}</p>}
    </Banner>
  )
}

function Step({ step, said }: { step: HostStep; said: (string | undefined)[] }) {
  const { label, name, health, problem, fix, unverified, retryAt, purgeAt } = step
  return (
    <li>
      <StepMark step={step} />
      <strong>{label}</strong>
      <div>
        <span class="quiet">
          <Name>{name}</Name>
        </span>
        {problem && <p class={health === 'failing' ? 'error' : undefined}>{problem}</p>}
        {fix && !said.includes(fix) && <Fix>{fix}</Fix>}
        {unverified && <p class="quiet">Not verified: {unverified}</p>}
        {retryAt !== undefined && (
          <p class="quiet">
            Next attempt <Due time={retryAt} />
          </p>
        )}
        {retryAt === undefined && purgeAt !== undefined && (
          <p class="quiet">
            To be purged <Due time={purgeAt} />
          </p>
        )}
      </div>
    </li>
  )
}

function Facts({ host }: { host: Host }) {
  const said = [host.health === 'failing' ? host.cause?.fix : undefined, host.outdated?.fix]
  return (
    <>
      <Verdict host={host} />
      <Troubles of={host.cluster} />
      {host.objects.flatMap(({ name, warnings }) =>
        warnings
          .filter((warning) => !host.chain.some(({ problem }) => problem && warning.includes(problem)))
          .map((warning) => (
            <Banner key={name + warning} tone="waiting">
              <ObjectName of={name} />: {warning}
            </Banner>
          )),
      )}
      <Holders host={host} />
      <h3>What it depends on</h3>
      <ol class="steps" aria-label="Chain">
        {host.chain.map((step, index) => (
          <Step key={index} step={step} said={said} />
        ))}
      </ol>
    </>
  )
}

/**
 * Finding a host's entries can mean reading the whole history. That is repeated only when the newest entries may be
 * about the host, or its verdict has changed.
 */
function History({ host, cluster, verdict }: { host: string; cluster?: string; verdict: string }) {
  const recent = useRecentHistory()
  const newest = useRef('')
  const mayConcern = ({ hosts, steps, stepCount }: Entry) => hosts.includes(host) || stepCount > steps.length
  newest.current = recent.data?.items.find(mayConcern)?.id ?? newest.current
  const [pages, setPages] = useState<string[]>([])
  const query = { cluster, host, next: pages.at(-1), limit: ENTRIES_AT_ONCE }
  const history = useReply('history', query, { enabled: !recent.isPending, revision: `${newest.current} ${verdict}` })
  const turn = (to: string[]) => () => history.isPlaceholderData || setPages(to)
  return (
    <Loaded reply={history}>
      {({ items, next }) => (
        <>
          <HistoryTable entries={items} host={host} />
          {(next ?? pages[0]) && (
            <nav class="pager" aria-label="Pages of the history">
              {pages.length > 0 && <button onClick={turn(pages.slice(0, -1))}>Newer</button>}
              {next && <button onClick={turn([...pages, next])}>Older</button>}
            </nav>
          )}
        </>
      )}
    </Loaded>
  )
}

/** It reads its host itself, so it follows the host also when that leaves the list behind it. */
export function HostDialog({ name }: { name: string }) {
  const { place } = useScene()
  const cluster = place.in ?? place.cluster
  const hosts = useReply('hosts', { cluster, host: name })
  const verdict = hosts.data?.items.map(({ health, cause }) => cause?.code ?? health).join()
  return (
    <Dialog title={<Name>{name}</Name>} wide onClose={closeHost}>
      <Loaded reply={hosts}>
        {({ items }) =>
          items.length > 0 ? (
            items.map((host) => <Facts key={host.cluster} host={host} />)
          ) : (
            <Empty>No object names this host, and nothing is left of it.</Empty>
          )
        }
      </Loaded>
      {verdict !== undefined && (
        <>
          <h3>History</h3>
          <History host={name} cluster={cluster} verdict={verdict} />
        </>
      )}
    </Dialog>
  )
}
