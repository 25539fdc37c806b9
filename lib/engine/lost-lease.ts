import type { ResourceRecord } from '../contract/index.ts'
import { StaleRecord } from '../state/records.ts'
import { inParallel } from '../support/batches.ts'
import type { Pass } from './pass.ts'
import { markAll } from './wake.ts'

/** The next holder may have looked before the create landed, found nothing, and dropped its intent. */
async function restoreIntent({ scope, key, claims }: Pass, intent: ResourceRecord): Promise<void> {
  try {
    await scope.runtime.state.records.save(key, { ...intent, version: 0 })
  } catch (error) {
    if (error instanceof StaleRecord) return
    throw error
  }
  await claims.ownUp(intent)
}

/** No provider can refuse a write for coming late. So a pass that finds its lease gone has its writes looked into. */
export async function afterLostLease(pass: Pass): Promise<void> {
  await inParallel(pass.createdLate, (intent) => restoreIntent(pass, intent))
  await markAll(pass.scope.runtime, [{ key: pass.key, mark: { cause: 'a lost lease', verify: true } }])
}
