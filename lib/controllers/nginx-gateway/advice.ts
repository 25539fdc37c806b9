import type { Advice, Reader, Site } from '../../contract/index.ts'
import { OptionalKinds } from '../../routes/gateway-api/optional-kinds.ts'
import { all } from '../../support/batches.ts'
import { OPTIONAL_KINDS } from './kinds.ts'

/** Says which kinds are skipped in this cluster. */
export async function adviseOnKinds(kube: Reader, { cluster }: Pick<Site, 'cluster'>): Promise<Advice[]> {
  const optional = new OptionalKinds(kube)
  const kinds = await all(
    OPTIONAL_KINDS.map(async (kind) => ({
      ...kind,
      served: await kube.serves(kind),
      why: await optional.whySkipped(kind),
    })),
  )
  const skipped = (served: boolean) => kinds.flatMap((it) => (it.why && it.served === served ? it.kind : [])).join(', ')
  const [undefinedKinds, forbidden] = [skipped(false), skipped(true)]
  const check = 'kinds'
  if (!undefinedKinds && !forbidden) return [{ check, detail: `all ${kinds.length} optional kinds are served` }]
  const detail = [
    ...(undefinedKinds ? [`skipped for lack of a CRD: ${undefinedKinds}`] : []),
    ...(forbidden ? [`skipped for lack of rights: ${forbidden}`] : []),
  ].join('; ')
  const fix = [
    ...(undefinedKinds ? ['install the CRDs of Gateway API 1.6 and of NGINX Gateway Fabric, or switch ours on'] : []),
    `gatehouse manifests --config FILE --cluster ${cluster} | kubectl apply --server-side -f -`,
  ].join(', then ')
  return [{ check, detail, fix }]
}
