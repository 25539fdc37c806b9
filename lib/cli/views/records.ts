import { refName } from '../../contract/index.ts'
import { objectType } from '../../kube/object-driver.ts'
import type { RecordView } from '../../operations/inspect/records.ts'
import type { Answer } from '../client.ts'
import { colors, relative, table } from '../output.ts'

const { green, yellow, red } = colors

/** The record of an in-cluster object is named by its whole API path, which is more than a person needs. */
export function resourceName(type: string, name: string): string {
  const { object } = type === objectType.type ? objectType.describe(name) : {}
  return object?.name ? refName(object) : `${type} ${name}`
}

export function stateOf({ state, ready, failure, standbyFor }: RecordView): string {
  if (failure) return red(`${state}, failing`)
  if (standbyFor) return state === 'purging' ? yellow(`going to ${standbyFor}`) : `standby for ${standbyFor}`
  return ready ? green(state) : yellow(state === 'active' ? 'not ready' : state)
}

export function outlookOf({ failure, purgeAt, recheckAt }: RecordView, now: number): string {
  if (failure)
    return `${failure.message} (attempt ${failure.attempts}, again ${relative(Math.max(now, failure.retryAt), now)})`
  if (purgeAt !== undefined) return `purged ${relative(Math.max(now, purgeAt), now)}`
  return recheckAt === undefined ? '' : `checked again ${relative(Math.max(now, recheckAt), now)}`
}

export function recordsView({ items }: Answer<'records'>): string[] {
  if (items.length === 0) return ['No records.']
  const rows = items.map((record) => {
    const { cluster, type, name, owner } = record
    return [cluster, type, name, owner ? refName(owner) : '', stateOf(record), outlookOf(record, Date.now())]
  })
  return table(rows, { header: ['CLUSTER', 'TYPE', 'NAME', 'OWNER', 'STATE', ''] })
}
