// The lines of a plan, wherever one is shown.
import { number } from '../format.ts'
import type { PlannedChange, PlanPage } from '../replies.ts'
import { Banner, type Tone } from './basics.tsx'
import { ClusterTag, ObjectName, ResourceName } from './names.tsx'
import { Table, type Column } from './table.tsx'

const SIGNS: Record<string, [sign: string, tone: Tone] | undefined> = {
  create: ['+', 'ready'],
  revive: ['+', 'ready'],
  move: ['→', 'waiting'],
  restore: ['←', 'waiting'],
  delete: ['−', 'failing'],
  'soft-delete': ['−', 'failing'],
  forget: ['−', 'leaving'],
}

export function Action({ name, count }: { name: string; count?: number }) {
  const [sign, tone] = SIGNS[name] ?? ['~', 'waiting']
  return (
    <span class={`action ${tone}`}>
      <span aria-hidden="true">{sign}</span> {count !== undefined && `${number(count)} to `}
      {name}
    </span>
  )
}

const COLUMNS: Column<PlannedChange>[] = [
  {
    title: 'Action',
    class: 'tight',
    cell: ({ action, held }) => (
      <>
        <Action name={action} />
        {held && (
          <>
            {' '}
            <span class="tag waiting">held</span>
          </>
        )}
      </>
    ),
  },
  { title: 'Resource', class: 'third beside', cell: ({ type, name }) => <ResourceName type={type} name={name} /> },
  {
    title: 'For',
    class: 'quarter line',
    cell: ({ owner, cluster }) => (
      <>
        <ObjectName of={owner} />
        <ClusterTag name={cluster} />
      </>
    ),
  },
  {
    title: 'Why',
    class: 'line',
    cell: ({ why, error }) => (
      <>
        {why}
        {error && <p class="error">{error}</p>}
      </>
    ),
  },
]

export const ChangeTable = ({ changes }: { changes: PlannedChange[] }) => (
  <Table label="Changes" columns={COLUMNS} rows={changes} />
)

export const PlanNotes = ({ plan: { errors, warnings } }: { plan: PlanPage }) => (
  <>
    {errors.map((error) => (
      <Banner key={error} tone="failing">
        The plan is incomplete: {error}
      </Banner>
    ))}
    {warnings.map((warning) => (
      <Banner key={warning} tone="waiting">
        {warning}
      </Banner>
    ))}
  </>
)
