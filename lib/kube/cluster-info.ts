import { placeOf, type KubeObject } from '../contract/index.ts'
import { all } from '../support/batches.ts'
import { SECOND } from '../support/time.ts'
import { pathOf, type KubeApi } from './api.ts'
import { LEASE, NAMESPACE } from './kinds.ts'

interface LeaderLease extends KubeObject {
  spec?: { holderIdentity?: string; renewTime?: string; leaseDurationSeconds?: number }
}

/** The UID of `kube-system`, which lasts exactly as long as the cluster does. */
export async function identityOf(api: KubeApi): Promise<string> {
  return (await api.request<KubeObject>({ path: pathOf(NAMESPACE, undefined, 'kube-system') })).metadata.uid
}

/** A bare name is looked for in every namespace, so it can find a Lease that is not the legacy controller's. */
export const IF_UNRELATED = 'if that Lease is not its own, write the right one as namespace/name in legacyLeases'

/** Returns `namespace/name` of one of these Leases that someone still renews. Each is `name` or `namespace/name`. */
export async function renewedLease(api: KubeApi, names: string[], now: number): Promise<string | undefined> {
  const lists = names.map((given) => {
    const [name = '', namespace] = given.split('/').reverse()
    return api.list<LeaderLease>(LEASE, namespace, { fieldSelector: `metadata.name=${name}` })
  })
  const renewed = (await all(lists)).flat().find(({ spec }) => {
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 15 } = spec ?? {}
    return holderIdentity && Date.parse(renewTime) + leaseDurationSeconds * SECOND > now
  })
  return renewed && placeOf(renewed.metadata)
}
