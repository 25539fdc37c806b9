import type { Installation, Kind, Reader } from '../../../contract/index.ts'
import { allow, WRITE } from '../../../kube/access.ts'
import { POD, ROLE, ROLE_BINDING } from '../../../kube/kinds.ts'
import type { Settings } from '../settings.ts'

/** What reloading in place writes, besides the kinds that a rollout does. A workload's status stands for its pods. */
export const RELOAD_KINDS: Kind[] = [ROLE, ROLE_BINDING]

const LIST_PODS = allow(['list'], POD)

/** Without `escalate` and `bind`, these let us grant only what we hold. */
export function reloadRights({ updates }: Settings): NonNullable<Installation['optional']> {
  const clusterRules = [...RELOAD_KINDS.map((kind) => allow(['get', 'list', ...WRITE], kind)), LIST_PODS]
  const purpose = "to reload a Gateway's nginx in place, instead of replacing its pods at every edit"
  return updates === 'reload' ? [{ purpose, clusterRules }] : []
}

/** The rights are granted together, so one on each kind stands for the rest. A check that fails throws. */
export const reloadsIn = async (kube: Reader, namespace: string, { updates }: Settings): Promise<boolean> =>
  updates === 'reload' && kube.may([...RELOAD_KINDS.map((kind) => allow(['patch'], kind)), LIST_PODS], namespace)
