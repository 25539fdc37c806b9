import { Failure, type Context, type ResourceRecord } from '../../contract/index.ts'
import { isServing } from '../../providers/certificate.ts'
import { all } from '../../support/batches.ts'
import { unique } from '../../support/collections.ts'
import type { CertificateHistory } from './history.ts'
import { TYPES, type Providers } from './providers.ts'
import type { Circumstances } from './succession.ts'

/**
 * The records that cannot simply be trusted. The engine would make a lost predecessor again, and never looks at a
 * soft-deleted certificate, while one dead entry stops a load balancer's controller for the whole Ingress. And a
 * replacement must still be there when its predecessor goes.
 */
export function worthALook({ current, predecessors = [], offers, retiring }: CertificateHistory, isNamed: boolean) {
  const inUse = [...predecessors, ...(isNamed ? offers : [])].flatMap(({ record }) => record ?? [])
  const lingering = unique(inUse).filter(({ name }) => name !== current?.name)
  return retiring && current?.record ? [...lingering, current.record] : lingering
}

export async function secondLook(context: Context, providers: Providers, records: ResourceRecord[]) {
  const found: Pick<Circumstances, 'vanished' | 'doubted'> = { vanished: new Set(), doubted: new Set() }
  await all(
    Object.values(providers).map(async ({ name: provider, certificates }) => {
      const own = records.filter(({ type }) => type === TYPES[provider])
      const items = own.map((record) => ({ name: record.name, record, changed: false }))
      for (const [i, seen] of (await certificates.inspect(items, context)).entries()) {
        const name = own[i]?.name ?? ''
        if ('absent' in seen) found.vanished.add(name)
        if (seen instanceof Failure || 'absent' in seen || !isServing(seen.outputs)) found.doubted.add(name)
      }
    }),
  )
  return found
}
