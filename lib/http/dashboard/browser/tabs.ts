import type { View } from './parts.ts'
import { activityView } from './views/activity.ts'
import { deletedView } from './views/deleted.ts'
import { failingView } from './views/failing.ts'
import { hostsView } from './views/hosts.ts'
import { overview } from './views/overview.ts'
import { planView } from './views/plan.ts'

export interface Tab {
  name: string
  title: string
  view: View
  /** Too costly to repeat unasked. */
  onRequest?: boolean
}

export const TABS: [Tab, ...Tab[]] = [
  { name: '', title: 'Overview', view: overview },
  { name: 'hosts', title: 'Hosts', view: hostsView },
  { name: 'failing', title: 'Failing', view: failingView },
  { name: 'deleted', title: 'Soft-deleted', view: deletedView },
  { name: 'activity', title: 'Activity', view: activityView },
  { name: 'plan', title: 'Plan', view: planView, onRequest: true },
]
