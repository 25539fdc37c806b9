// Which cluster holds a host, which stand by, and the buttons that move it.
import { useState } from 'preact/hooks'
import { ActionButton, ReviewDialog } from '../actions.tsx'
import type { Query } from '../api.ts'
import { Mark } from '../parts/basics.tsx'
import type { Host } from '../replies.ts'
import { useScene } from '../scene.ts'

export function MoveDialog({ title, query }: { title: string; query: Query }) {
  const [isForced, force] = useState(false)
  return (
    <ReviewDialog
      title={title}
      operation="move"
      verb="Move"
      noun="host"
      query={{ ...query, force: isForced || undefined }}
      options={({ blocked }) =>
        (isForced || blocked > 0) && (
          <label>
            <input type="checkbox" checked={isForced} onChange={() => force(!isForced)} /> Move although the target is
            not ready
          </label>
        )
      }
    />
  )
}

function Standby({
  host,
  standby: { cluster, why },
}: {
  host: string
  standby: NonNullable<Host['standbys']>[number]
}) {
  const { show } = useScene()
  const dialog = <MoveDialog title={`Move ${host} to ${cluster}?`} query={{ hosts: host, to: cluster }} />
  return (
    <li>
      <Mark tone={why ? 'waiting' : 'ready'} label={why ? 'not ready' : 'ready'} />
      <strong>{cluster}</strong>
      <div>
        <p>{why ? `Stands by, and is not ready: ${why}` : 'Stands by, and is ready'}</p>
        <ActionButton label={`Move to ${cluster}`} onClick={() => show(dialog)}>
          Move to {cluster}…
        </ActionButton>
      </div>
    </li>
  )
}

/** The way in for a host whose name has someone else's record, and the way out again. */
function RecordButtons({ host: { host, cluster, cause, replaced } }: { host: Host }) {
  const { show } = useScene()
  const replacing = (
    <MoveDialog title={`Replace the record of ${host}?`} query={{ hosts: host, to: cluster, replaceRecord: true }} />
  )
  const restoring = (
    <ReviewDialog
      title={`Put back the earlier record of ${host}?`}
      operation="move"
      verb="Restore"
      noun="host"
      query={{ hosts: host, restoreRecord: true }}
    />
  )
  return (
    <>
      {cause?.stage === 'dns' && cause.code === 'Conflict' && (
        <p>
          <ActionButton label="Replace the record" onClick={() => show(replacing)}>
            Replace the record…
          </ActionButton>
        </p>
      )}
      {replaced && (
        <p>
          It took the place of {replaced}.{' '}
          <ActionButton label="Put it back" onClick={() => show(restoring)}>
            Put it back…
          </ActionButton>
        </p>
      )}
    </>
  )
}

export function Holders({ host }: { host: Host }) {
  const { holder, moving, standbys = [] } = host
  return (
    <>
      <RecordButtons host={host} />
      {(standbys.length > 0 || moving) && (
        <>
          <h3>Clusters</h3>
          <ol class="steps" aria-label="Clusters of the host">
            <li>
              <Mark tone={moving ? 'waiting' : 'leaving'} label="holder" />
              <strong>{holder}</strong>
              <div>{moving ? 'Holds it, and DNS has not followed yet' : 'Holds it'}</div>
            </li>
            {standbys.map((standby) => (
              <Standby key={standby.cluster} host={host.host} standby={standby} />
            ))}
          </ol>
        </>
      )}
    </>
  )
}
