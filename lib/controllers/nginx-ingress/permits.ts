import { placeOf, type Problem, type Records, type Resource } from '../../contract/index.ts'
import { permit, permitsIn } from '../../kube/permits.ts'
import type { NginxIngressController } from './crd.ts'
import { instanceProblem } from './problems.ts'
import { SHARED_ROLE } from './role.ts'
import type { Shared } from './shared.ts'
import { isBound, type Grantee } from './subjects.ts'

export const permitFor = (object: NginxIngressController): Resource => permit(object, SHARED_ROLE)

/**
 * By place, the accounts that are bound and have a permit on record, apart from those of the `settled` resources. They
 * keep their rights until the engine removes that record.
 */
export function lapsedGrants(records: Records, { binding }: Shared, settled: Grantee[]): Map<string, Grantee> {
  const holders = permitsIn(records).map(({ owner }) => ({ metadata: owner }))
  const lapsed = new Map(holders.filter((it) => isBound(binding, it)).map((it) => [placeOf(it.metadata), it]))
  for (const { metadata } of settled) lapsed.delete(placeOf(metadata))
  return lapsed
}

export function withdrawalHeld(object: NginxIngressController): Problem {
  const message = `Its pods keep the rights of ${SHARED_ROLE} until an operator approves the edit of the settings`
  return instanceProblem('WithdrawalHeld', object, message)
}
