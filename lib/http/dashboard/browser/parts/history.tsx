import { useState } from 'preact/hooks'
import { number } from '../format.ts'
import type { Entry } from '../replies.ts'
import { Empty } from './basics.tsx'
import { Action } from './changes.tsx'
import { HostLink } from './host-table.tsx'
import { ClusterTag, Name, ResourceName } from './names.tsx'
import { Table, type Column } from './table.tsx'
import { Ago } from './time.tsx'

const SHOWN_HOSTS = 3
/** It is long, and rarely wanted. An entry that is opened has it. */
const AUDIT_ID = /: [\da-f]{8}-[\da-f-]{27}/g

function Step({ step: { action, type, name, why, error, started } }: { step: Entry['steps'][number] }) {
  return (
    <li>
      {error ? <span class="action failing">failed to {action}</span> : <Action name={action} />}{' '}
      <ResourceName type={type} name={name} />{' '}
      <span class="quiet">
        · {started && 'started; '}
        {why}
      </span>
      {error && <p class="error">{error}</p>}
    </li>
  )
}

/** A page can hold thousands of steps, so they are drawn only once they are opened. */
function Steps({ entry: { summary, steps, stepCount, key, cause } }: { entry: Entry }) {
  const [isOpen, setOpen] = useState(false)
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && (
        <div class="opened small">
          <ol aria-label="Steps">
            {steps.map((step, index) => (
              <Step key={index} step={step} />
            ))}
          </ol>
          {stepCount > steps.length && (
            <p class="quiet">
              The first {number(steps.length)} are listed. A host's dialog has the steps for that host.
            </p>
          )}
          {cause && (
            <p class="quiet">
              Cause{' '}
              <code>
                <Name>{cause}</Name>
              </code>
            </p>
          )}
          {key && (
            <p class="quiet">
              Key{' '}
              <code>
                <Name>{key}</Name>
              </code>
            </p>
          )}
        </div>
      )}
    </details>
  )
}

function Hosts({ entry: { hosts, cluster } }: { entry: Entry }) {
  return (
    <p class="small hosts">
      {hosts.slice(0, SHOWN_HOSTS).map((host) => (
        <HostLink key={host} host={host} cluster={cluster} />
      ))}
      {hosts.length > SHOWN_HOSTS && <span class="quiet">and more</span>}
      <ClusterTag name={cluster} />
    </p>
  )
}

/** In the history of one host, the entries need not name it. */
export function HistoryTable({ entries, host }: { entries: Entry[]; host?: string }) {
  if (entries.length === 0) return <Empty>Nothing has happened yet.</Empty>
  const columns: Column<Entry>[] = [
    { title: 'When', class: 'tight when', cell: ({ at }) => <Ago time={at} /> },
    {
      title: 'What happened',
      class: 'line',
      cell: (entry) => (
        <>
          {entry.steps.length > 0 ? <Steps entry={entry} /> : <p>{entry.summary}</p>}
          {entry.error && <p class="error">{entry.error}</p>}
          {!host && <Hosts entry={entry} />}
        </>
      ),
    },
    {
      title: 'User and cause',
      class: 'third line',
      cell: ({ user, cause }) => (
        <>
          {user && <p>{user}</p>}
          {cause && (
            <p class="small quiet" title={cause}>
              <Name>{cause.replace(AUDIT_ID, '')}</Name>
            </p>
          )}
        </>
      ),
    },
  ]
  return <Table label={host ? 'History' : 'Activity'} columns={columns} rows={entries} keyOf={({ id }) => id} />
}
