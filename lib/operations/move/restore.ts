import { recordsInWords, type Holding } from '../../contract/index.ts'
import { driverOf, restoreRecords, type Runtime } from '../../engine/index.ts'
import { inParallel } from '../../support/batches.ts'
import type { Proposal } from '../proposal.ts'
import type { MoveQuery } from './query.ts'
import { refusal } from './select.ts'

function whyNot(runtime: Runtime, holding: Holding): string[] {
  const { host, account, replaced } = holding
  if (!replaced) return [`${host} has replaced no record, so there is none to put back`]
  if (driverOf(runtime, holding)) return []
  return [`No cluster that uses ${account} runs here. Name one with --config and --cluster`]
}

/** It needs the provider's credential, and no cluster. */
export function proposeRestore(runtime: Runtime, selected: Holding[], { all }: MoveQuery): Proposal {
  const holdings = all ? selected.filter(({ replaced }) => replaced) : selected
  const reasons = holdings.flatMap((holding) => whyNot(runtime, holding))
  if (reasons.length > 0) throw refusal('conflict', reasons)
  const changes = holdings.map((holding) => {
    const { host, holder, replaced = [] } = holding
    const cluster = holder ?? driverOf(runtime, holding)?.target.cluster ?? ''
    return {
      cluster,
      action: 'restore' as const,
      type: 'host',
      name: host,
      hosts: [host],
      why: `back to ${recordsInWords(replaced)}`,
    }
  })
  return {
    changes,
    warnings: changes.length > 0 ? ['Gatehouse cannot tell whether what those records lead to still serves'] : [],
    cluster: changes[0]?.cluster,
    // Route 53 refuses a change to a zone while another is under way.
    carryOut: () => inParallel(holdings, (holding) => restoreRecords(runtime, holding), 1),
  }
}
