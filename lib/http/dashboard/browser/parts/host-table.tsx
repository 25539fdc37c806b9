import type { ComponentChildren } from 'preact'
import { groupBy } from '../../../../support/collections.ts'
import { addressOf, currentPlace, go } from '../place.ts'
import type { Host, HostStep } from '../replies.ts'
import { useScene } from '../scene.ts'
import { Fix, Mark, TONES, type Tone } from './basics.tsx'
import { ClusterTag, Name, ObjectName } from './names.tsx'
import { Table, type Column } from './table.tsx'

/** In the history, for a dialog that was opened from this page. */
const OPENED_HERE = 'opened-here'

/** Closing is the same step as Back, unless the dialog came with a pasted link. */
export function closeHost(): void {
  if (history.state === OPENED_HERE) history.back()
  else go({ ...currentPlace(), host: undefined, in: undefined }, 'replaceState')
}

export function HostLink({ host, cluster }: Pick<Host, 'host' | 'cluster'>) {
  const place = { ...useScene().place, host, in: cluster }
  function open(event: MouseEvent) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    go(place, 'pushState', OPENED_HERE)
  }
  return (
    <a class="host" href={addressOf(place)} aria-haspopup="dialog" onClick={open}>
      <Name>{host}</Name>
    </a>
  )
}

export const Marks = ({ host: { outdated, unverified, standby, moving } }: { host: Host }) => (
  <>
    {standby && (
      <>
        {' '}
        <span class="tag leaving">standby</span>
      </>
    )}
    {moving && (
      <>
        {' '}
        <span class="tag waiting">moving</span>
      </>
    )}
    {outdated && (
      <>
        {' '}
        <span class="tag waiting">out of date</span>
      </>
    )}
    {unverified && (
      <>
        {' '}
        <span class="tag leaving">not verified</span>
      </>
    )}
  </>
)

const toneOf = ({ health, outdated }: HostStep): Tone => (outdated ? 'waiting' : health)

export const StepMark = ({ step }: { step: HostStep }) => (
  <Mark tone={toneOf(step)} label={step.outdated ? 'out of date' : step.health} />
)

/** Steps of one kind, such as a host's Services, are one chip, which is as bad as the worst of them. */
function Chain({ steps }: { steps: HostStep[] }) {
  const byTone = (a: HostStep, b: HostStep) => TONES.indexOf(toneOf(a)) - TONES.indexOf(toneOf(b))
  const chips = [...groupBy(steps, ({ label }) => label)].map(([label, alike]) => {
    const [worst] = alike.toSorted(byTone)
    return (
      worst && (
        <li key={label} class={`chip ${toneOf(worst)}`} title={alike.map(({ name }) => name).join('\n')}>
          <StepMark step={worst} />
          {label}
          {alike.length > 1 && <span class="quiet"> ×{alike.length}</span>}
        </li>
      )
    )
  })
  return (
    <ol class="chips chain" aria-label="Chain">
      {chips}
    </ol>
  )
}

function Why({ host }: { host: Host }): ComponentChildren {
  const { health, cause, outdated, unverified, objects, holder, standbys = [] } = host
  const standing = standbys.map(
    ({ cluster, ready }) => `${cluster} stands by, and is ${ready ? 'ready' : 'not ready'}.`,
  )
  const reason = cause ?? outdated
  const [warning] = objects.flatMap(({ warnings }) => warnings)
  return (
    <>
      {reason && <p class={health === 'failing' ? 'error' : undefined}>{reason.message}</p>}
      {reason && (health === 'failing' || !cause) && <Fix>{reason.fix}</Fix>}
      {!reason && warning && <p class="quiet">Warning: {warning}</p>}
      {standing.length > 0 && <p class="quiet">{[`Held by ${holder ?? ''}.`, ...standing].join(' ')}</p>}
      {unverified && <p class="quiet">Not verified: {unverified}</p>}
    </>
  )
}

function Identity({ host }: { host: Host }) {
  const { health, cause, outdated, objects } = host
  const object = (cause ?? outdated)?.object ?? objects[0]?.name
  const others = objects.filter(({ name }) => name !== object).length
  return (
    <div class="marked">
      <Mark tone={health} />
      <div>
        <HostLink host={host.host} cluster={host.cluster} />
        {health !== 'ready' && (
          <>
            {' '}
            <span class={`tag ${health}`} aria-hidden="true">
              {health}
            </span>
          </>
        )}
        <Marks host={host} />
        <p class="small">
          <ObjectName of={object} />
          {others > 0 && <span class="quiet"> +{others}</span>}
          <ClusterTag name={host.cluster} />
        </p>
      </div>
    </div>
  )
}

const COLUMNS: Column<Host>[] = [
  { title: 'Host', class: 'third line', cell: (host) => <Identity host={host} /> },
  {
    title: 'What it depends on',
    class: 'line why',
    cell: (host) => (
      <>
        <Chain steps={host.chain} />
        <Why host={host} />
      </>
    ),
  },
]

export const HostTable = ({ hosts }: { hosts: Host[] }) => (
  <Table label="Hosts" columns={COLUMNS} rows={hosts} keyOf={({ cluster, host }) => `${cluster} ${host}`} />
)
