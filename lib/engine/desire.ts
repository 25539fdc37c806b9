import type { Desired } from '../contract/index.ts'
import { viewFor } from './context.ts'
import type { Pass } from './pass.ts'
import { wantsOf, type Want } from './want.ts'

export interface Wanted {
  desired: Desired
  wants: Map<string, Want>
}

/** What the controller desires, given the records as they are now. Afterwards the ledger can answer for all of them. */
export async function askController({ scope, key, context, ledger }: Pass): Promise<Wanted> {
  let desired: Desired
  do {
    desired = await scope.target.controller.desire(key.name, viewFor(scope, key, context, ledger.watched()))
    await ledger.readConsulted()
  } while (ledger.outdated)
  const wants = wantsOf(desired.resources)
  await ledger.accountFor(wants.values())
  return { desired, wants }
}
