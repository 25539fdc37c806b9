import { z } from 'zod'
import { doctor, doctorShape } from '../../operations/doctor/doctor.ts'
import { explain, explainQuery, explanations } from '../../operations/inspect/explain.ts'
import { historyPage, historyQuery, listHistory } from '../../operations/inspect/history.ts'
import { hostPage, hostQuery, listHosts } from '../../operations/inspect/hosts.ts'
import { planFleet, planQuery } from '../../operations/inspect/plan.ts'
import { listRecords, recordsPage, recordsQuery } from '../../operations/inspect/records.ts'
import { clusterStatus, fleetStatus } from '../../operations/inspect/status.ts'
import {
  activityPage,
  activityQuery,
  listActivity,
  listWork,
  workPage,
  workQuery,
} from '../../operations/inspect/work.ts'
import { decommission, decommissionQuery } from '../../operations/migrate/decommission.ts'
import { drain, drainQuery } from '../../operations/migrate/drain.ts'
import { importCluster, importQuery } from '../../operations/migrate/import.ts'
import { proposeMove } from '../../operations/move/move.ts'
import { moveQuery } from '../../operations/move/query.ts'
import { anyCluster, oneCluster, time } from '../../operations/shapes.ts'
import { approve } from '../../operations/steer/approve.ts'
import { pause, resume, resyncShape, runStateShape, startResync } from '../../operations/steer/control.ts'
import { proposePurge, purgeQuery } from '../../operations/steer/purge.ts'
import { rebind } from '../../operations/steer/rebind.ts'
import { endpoint, guarded, planning } from './endpoint.ts'

const approving = guarded('approval', 'remove what the deletion hold keeps', oneCluster, approve)
const purging = guarded('purge', 'delete a soft-deleted resource now', purgeQuery, proposePurge)
const moving = guarded('move', 'hand hosts to another cluster', moveQuery, proposeMove)
const importing = guarded('import', 'take over from the controllers that ran before', importQuery, importCluster)
const draining = guarded('drain', 'stop work for a cluster and remove our finalizers', drainQuery, drain)
const decommissioning = guarded(
  'decommission',
  'clean up after a cluster that no longer exists',
  decommissionQuery,
  decommission,
)
const rebinding = guarded('rebind', "accept a rebuilt cluster's new identity", oneCluster, rebind)

/** `GET /admin/api/<name>`. None of them writes anything. */
export const QUERIES = {
  status: endpoint({
    summary: 'Pending and failing work, the last event and the last resync of each cluster',
    input: anyCluster,
    output: z.object({ now: time, readOnly: z.boolean(), clusters: z.array(clusterStatus) }),
    async handle(caller, { cluster }) {
      const clusters = await fleetStatus(caller, cluster)
      return { now: caller.runtime.clock.now(), readOnly: caller.readOnly, clusters }
    },
  }),
  work: endpoint({
    summary: 'The keys, each with its last passes and when it is next due',
    input: workQuery,
    output: workPage,
    handle: ({ runtime }, query) => listWork(runtime, query),
  }),
  records: endpoint({
    summary: 'The resources on record',
    input: recordsQuery,
    output: recordsPage,
    handle: ({ runtime }, query) => listRecords(runtime, query),
  }),
  hosts: endpoint({
    summary: 'The hosts, each with its health, the cause of it, and what it depends on',
    input: hostQuery,
    output: hostPage,
    handle: ({ runtime }, query) => listHosts(runtime, query),
  }),
  activity: endpoint({
    summary: 'Recent passes that did something or failed, newest first',
    input: activityQuery,
    output: activityPage,
    handle: ({ runtime }, query) => listActivity(runtime, query),
  }),
  history: endpoint({
    summary: 'Who changed what, and when, newest first',
    input: historyQuery,
    output: historyPage,
    handle: ({ runtime }, query) => listHistory(runtime, query),
  }),
  explain: endpoint({
    summary: 'An object or host: its records, its last passes, and what stands in its way',
    input: explainQuery,
    output: explanations,
    handle: ({ runtime }, query) => explain(runtime, query),
  }),
  doctor: endpoint({
    summary: 'Check the configuration, the table, the clusters and the providers',
    input: anyCluster,
    output: doctorShape,
    handle: (caller, { cluster }) => doctor(caller, cluster),
  }),
  plan: planning('What would be created, changed, adopted and deleted, and why', planQuery, planFleet),
  approve: approving.show,
  purge: purging.show,
  move: moving.show,
  import: importing.show,
  drain: draining.show,
  decommission: decommissioning.show,
  rebind: rebinding.show,
}

/** `POST /admin/api/<name>`. */
export const COMMANDS = {
  resync: endpoint({
    summary: 'Start comparing everything with the clusters and the clouds',
    input: anyCluster,
    output: resyncShape,
    status: 202,
    handle: (caller, { cluster }) => startResync(caller, cluster),
  }),
  pause: endpoint({
    summary: 'Stop work for a cluster',
    input: oneCluster,
    output: runStateShape,
    handle: (caller, { cluster }) => pause(caller, cluster),
  }),
  resume: endpoint({
    summary: 'Take up work for a paused or drained cluster',
    input: oneCluster,
    output: runStateShape,
    handle: (caller, { cluster }) => resume(caller, cluster),
  }),
  approve: approving.carryOut,
  purge: purging.carryOut,
  move: moving.carryOut,
  import: importing.carryOut,
  drain: draining.carryOut,
  decommission: decommissioning.carryOut,
  rebind: rebinding.carryOut,
}
