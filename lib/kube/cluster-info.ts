import type { KubeObject } from '../contract/index.ts'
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

/** Returns `namespace/name` of a Lease with one of these names that someone still renews. */
export async function renewedLease(api: KubeApi, names: string[], now: number): Promise<string | undefined> {
  const lists = names.map((name) => api.list<LeaderLease>(LEASE, undefined, { fieldSelector: `metadata.name=${name}` }))
  const renewed = (await all(lists)).flat().find(({ spec }) => {
    const { holderIdentity, renewTime = '', leaseDurationSeconds = 15 } = spec ?? {}
    return holderIdentity && Date.parse(renewTime) + leaseDurationSeconds * SECOND > now
  })
  return renewed && `${renewed.metadata.namespace ?? ''}/${renewed.metadata.name}`
}
