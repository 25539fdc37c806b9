import { Budgets } from './budgets.ts'
import { Claims } from './claims.ts'
import { Clusters } from './clusters.ts'
import { Dependencies } from './dependencies.ts'
import { HistoryStore } from './history.ts'
import { HolderStore } from './holders.ts'
import { HostStore } from './hosts.ts'
import { LookStore } from './looks.ts'
import { NotifiedStore } from './notified.ts'
import { RecordStore } from './records.ts'
import type { Table } from './table.ts'
import { WorkStore } from './work.ts'

export interface State {
  work: WorkStore
  jobs: WorkStore
  records: RecordStore
  dependencies: Dependencies
  claims: Claims
  budgets: Budgets
  clusters: Clusters
  hosts: HostStore
  holders: HolderStore
  looks: LookStore
  history: HistoryStore
  notified: NotifiedStore
}

/** `soleSince`: since when this process has been the table's only user. Older leases then need not run out. */
export function stateIn(table: Table, soleSince = 0): State {
  return {
    work: new WorkStore(table, soleSince),
    jobs: new WorkStore(table, soleSince, 'job'),
    records: new RecordStore(table),
    dependencies: new Dependencies(table),
    claims: new Claims(table, soleSince),
    budgets: new Budgets(table),
    clusters: new Clusters(table),
    hosts: new HostStore(table),
    holders: new HolderStore(table, soleSince),
    looks: new LookStore(table),
    history: new HistoryStore(table),
    notified: new NotifiedStore(table),
  }
}
