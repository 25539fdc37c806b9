import type { V1DaemonSet, V1Deployment, V1Ingress, V1IngressClass, V1Secret, V1Service } from '@kubernetes/client-node'
import type { KubeObject } from '../contract/index.ts'

/** One of the client's types, as the API server returns it. Times in it are strings, whatever the type says. */
export type Stored<T> = Omit<T, 'apiVersion' | 'kind' | 'metadata'> & Omit<KubeObject, 'status'>

export type DaemonSet = Stored<V1DaemonSet>
export type Deployment = Stored<V1Deployment>
export type Ingress = Stored<V1Ingress>
export type IngressClass = Stored<V1IngressClass>
export type Secret = Stored<V1Secret>
export type Service = Stored<V1Service>
export type Workload = Deployment | DaemonSet

export function secretValue(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data?.[key]
  return encoded === undefined ? undefined : Buffer.from(encoded, 'base64').toString()
}

export const secretData = (values: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString('base64')]))

export interface PodCounts {
  wanted: number
  total: number
  /** Those that run the present template. */
  updated: number
  available: number
  /** Whether the counts are of the present spec. */
  current: boolean
}

/** A Deployment's or a DaemonSet's pods, for which the two have different fields. */
export function podCounts(workload: KubeObject): PodCounts {
  const { metadata, status = {} } = workload as Workload
  const current = (status.observedGeneration ?? 0) >= (metadata.generation ?? 1)
  if ('desiredNumberScheduled' in status) {
    const { desiredNumberScheduled: wanted, currentNumberScheduled: total } = status
    return {
      wanted,
      total,
      updated: status.updatedNumberScheduled ?? 0,
      available: status.numberAvailable ?? 0,
      current,
    }
  }
  const { replicas: total = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = status
  return { wanted: (workload as Deployment).spec?.replicas ?? 1, total, updated, available, current }
}

/** Whether every pod of a Deployment or DaemonSet runs its present template and is available. */
export function isRolledOut(workload: KubeObject): boolean {
  const { wanted, total, updated, available, current } = podCounts(workload)
  return current && updated >= Math.max(wanted, total) && available >= wanted
}

/** A container's security context that meets the "restricted" Pod Security Standard, with a read-only root. */
export const restrictedTo = (runAsUser: number) => ({
  allowPrivilegeEscalation: false,
  capabilities: { drop: ['ALL'] },
  readOnlyRootFilesystem: true,
  runAsNonRoot: true,
  runAsUser,
  seccompProfile: { type: 'RuntimeDefault' },
})
