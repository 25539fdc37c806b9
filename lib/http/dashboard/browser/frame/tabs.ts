import type { FunctionComponent } from 'preact'
import { Activity } from '../views/activity.tsx'
import { Deleted } from '../views/deleted.tsx'
import { Failing } from '../views/failing.tsx'
import { Hosts } from '../views/hosts.tsx'
import { Overview } from '../views/overview.tsx'
import { Plan } from '../views/plan.tsx'

export interface Tab {
  name: string
  title: string
  View: FunctionComponent
}

export const TABS: [Tab, ...Tab[]] = [
  { name: '', title: 'Overview', View: Overview },
  { name: 'hosts', title: 'Hosts', View: Hosts },
  { name: 'failing', title: 'Failing', View: Failing },
  { name: 'deleted', title: 'Soft-deleted', View: Deleted },
  { name: 'activity', title: 'Activity', View: Activity },
  { name: 'plan', title: 'Plan', View: Plan },
]
