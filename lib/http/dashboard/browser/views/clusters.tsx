import { ActionButton, PauseDialog, useCommands } from '../actions.tsx'
import { counted, number } from '../format.ts'
import { Badge, Mark, type Tone } from '../parts/basics.tsx'
import { Table, type Column } from '../parts/table.tsx'
import { Ago } from '../parts/time.tsx'
import { nameOfTrouble } from '../parts/troubles.tsx'
import { addressOf, viewOf } from '../place.ts'
import type { ClusterStatus, ControllerStatus } from '../replies.ts'
import { useScene } from '../scene.ts'
import { MoveDialog } from './holders.tsx'

function stateOf({ stopped, troubles: [trouble], hosts, held, failingKeys, attention }: ClusterStatus): [Tone, string] {
  if (stopped) return ['leaving', stopped]
  if (trouble) return ['failing', nameOfTrouble(trouble)]
  if (hosts.failing > 0) return ['failing', `${counted(hosts.failing, 'host')} failing`]
  if (held > 0) return ['waiting', 'removals held']
  if (failingKeys > 0) return ['waiting', `${counted(failingKeys, 'key')} failing`]
  return attention.length > 0 ? ['waiting', 'needs attention'] : ['ready', 'healthy']
}

function State({ cluster }: { cluster: ClusterStatus }) {
  const [tone, words] = stateOf(cluster)
  return <Badge tone={tone}>{words}</Badge>
}

/** One mistyped host fails a key, and says nothing about the controller. Only a failed resync does. */
function Controller({ status: { controller, error, observing } }: { status: ControllerStatus }) {
  return (
    <li class={`chip ${error ? 'failing' : ''}`} title={error ?? observing}>
      {error && <Mark tone="failing" label="resync failed" />}
      {controller}
      {observing && <span class="quiet"> observing</span>}
    </li>
  )
}

function Controllers({ cluster: { controllers } }: { cluster: ClusterStatus }) {
  return (
    <>
      <ul class="chips controllers" aria-label="Controllers">
        {controllers.map((each) => (
          <Controller key={each.controller} status={each} />
        ))}
      </ul>
      {controllers.map(
        ({ controller, findings: [first, ...more] = [] }) =>
          first && (
            <p key={controller} class="small quiet">
              {controller}: {first}
              {more.length > 0 && ` (and ${number(more.length)} more)`}
            </p>
          ),
      )}
    </>
  )
}

function Buttons({ cluster: { name, stopped } }: { cluster: ClusterStatus }) {
  const { show, isFleet } = useScene()
  const { resync, resume } = useCommands()
  const emptying = <MoveDialog title={`Move every host off ${name}?`} query={{ all: true, from: name }} />
  return (
    <>
      <ActionButton label={`Resync ${name}`} onClick={() => resync(name)}>
        Resync
      </ActionButton>
      {stopped ? (
        <ActionButton label={`Resume ${name}`} onClick={() => resume(name)}>
          Resume
        </ActionButton>
      ) : (
        <ActionButton label={`Pause ${name}`} onClick={() => show(<PauseDialog cluster={name} />)}>
          Pause…
        </ActionButton>
      )}
      {isFleet && (
        <ActionButton label={`Move the hosts of ${name}`} onClick={() => show(emptying)}>
          Move hosts…
        </ActionButton>
      )}
    </>
  )
}

const COLUMNS: Column<ClusterStatus>[] = [
  {
    title: 'Cluster',
    class: 'tight',
    cell: ({ name }) => (
      <a class="host" href={addressOf(viewOf('hosts', { cluster: name }))}>
        {name}
      </a>
    ),
  },
  {
    title: 'State and controllers',
    class: 'line',
    cell: (cluster) => (
      <>
        <State cluster={cluster} />
        <Controllers cluster={cluster} />
      </>
    ),
  },
  { title: 'Pending', class: 'tight figure labelled', cell: ({ pending }) => number(pending) },
  { title: 'Last event', class: 'tight labelled', cell: ({ lastEventAt }) => <Ago time={lastEventAt} /> },
  { title: 'Last resync', class: 'tight labelled', cell: ({ lastResyncAt }) => <Ago time={lastResyncAt} /> },
  { title: 'Actions', class: 'tight buttons line', cell: (cluster) => <Buttons cluster={cluster} /> },
]

export function ClusterTable() {
  const { clusters } = useScene()
  const isWell = (cluster: ClusterStatus) => Number(stateOf(cluster)[0] === 'ready')
  return (
    <Table
      label="Clusters"
      columns={COLUMNS}
      rows={clusters.toSorted((a, b) => isWell(a) - isWell(b))}
      keyOf={({ name }) => name}
    />
  )
}
