// Types only, so none of the server's code reaches the page, but a change to a reply fails the type check here.
import type { Explanation } from '../../../operations/inspect/explain.ts'
import type { Health, Host, Link } from '../../../operations/inspect/host-chain.ts'
import type { HostPage } from '../../../operations/inspect/hosts.ts'
import type { PlannedChange, PlanPage, Result } from '../../../operations/proposal.ts'
import type { RecordView } from '../../../operations/inspect/records.ts'
import type { ClusterStatus, ControllerStatus } from '../../../operations/inspect/status.ts'
import type { WorkView } from '../../../operations/inspect/work.ts'

export type {
  ClusterStatus,
  ControllerStatus,
  Health,
  Host,
  HostPage,
  Link,
  PlannedChange,
  PlanPage,
  RecordView,
  Result,
  WorkView,
}

export type Pass = WorkView['history'][number] & Pick<WorkView, 'cluster' | 'key'>

export interface Status {
  now: number
  readOnly: boolean
  clusters: ClusterStatus[]
}

interface Page<Item> {
  items: Item[]
  next: string | null
}

/** What a GET of each path under `api/` returns. */
export interface Replies {
  status: Status
  hosts: HostPage
  work: Page<WorkView>
  records: Page<RecordView>
  activity: Page<Pass>
  explain: { now: number; items: Explanation[] }
  plan: PlanPage
  approve: PlanPage
  purge: PlanPage
}
