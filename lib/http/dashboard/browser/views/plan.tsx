import { number } from '../format.ts'
import { Badge, Empty, Heading } from '../parts/basics.tsx'
import { Action, ChangeTable, PlanNotes } from '../parts/changes.tsx'
import { Loaded } from '../parts/loaded.tsx'
import { Pager } from '../parts/table.tsx'
import { useReply } from '../reading.ts'
import type { PlanPage } from '../replies.ts'
import { useScene } from '../scene.ts'

/** Every page of a plan is planned anew, so the pages are long. */
const PLAN_PAGE = 500

function Changes({ plan }: { plan: PlanPage }) {
  const { items, counts, held, blocked, errors, warnings } = plan
  const isWhole = errors.length + warnings.length === 0
  if (items.length === 0)
    return <Empty>{isWhole ? 'No changes. Everything matches.' : 'No changes in what could be read.'}</Empty>
  return (
    <>
      <p class="totals">
        {Object.entries(counts).map(([name, count]) => (
          <Action key={name} name={name} count={count} />
        ))}
        {held > 0 && <Badge tone="waiting">{number(held)} held</Badge>}
        {blocked > 0 && <Badge tone="failing">{number(blocked)} blocked</Badge>}
      </p>
      <ChangeTable changes={items} />
    </>
  )
}

export function Plan() {
  const { cluster, next } = useScene().place
  const reply = useReply('plan', { cluster, next, limit: PLAN_PAGE })
  return (
    <>
      <Heading title="Plan">
        <span class="quiet">Planning writes nothing. It calls the cloud APIs, so it is repeated only by Refresh.</span>
      </Heading>
      <Loaded reply={reply}>
        {(plan) => (
          <>
            <PlanNotes plan={plan} />
            <Changes plan={plan} />
            <Pager next={plan.next} />
          </>
        )}
      </Loaded>
    </>
  )
}
