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

/** Whether every pod of a Deployment or DaemonSet runs its present template and is available. */
export function isRolledOut(workload: KubeObject): boolean {
  const { status } = workload as Deployment | DaemonSet
  if (!status || (status.observedGeneration ?? 0) < (workload.metadata.generation ?? 0)) return false
  if ('desiredNumberScheduled' in status) {
    const { desiredNumberScheduled: wanted, updatedNumberScheduled = 0, numberAvailable = 0 } = status
    return updatedNumberScheduled >= wanted && numberAvailable >= wanted
  }
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status
  const wanted = (workload as Deployment).spec?.replicas ?? 1
  return updatedReplicas >= wanted && replicas === updatedReplicas && availableReplicas >= wanted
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
