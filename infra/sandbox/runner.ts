import type { V1Container, V1PodSpec } from '@kubernetes/client-node'
import type { Workload } from '../../lib/kube/objects.ts'

/** One version of a workload's pod. */
export interface Pod {
  workload: Workload
  spec: V1PodSpec
  /** What a container finds in its ConfigMap, Secret and projected volumes, by absolute path. */
  files(container: V1Container): Promise<Map<string, string>>
}

/** Stands in for the containers of some image. */
export interface Runner {
  runs(pod: Pod): boolean
  /** The old pod must stop first, because both would listen on one address. */
  exclusive?: boolean
  /** Returns how to stop it. Rejecting means that the pod crashed: it stays unavailable, and is started again later. */
  start(pod: Pod): Promise<() => Promise<void>>
  /** Waits for what its pods do by themselves, and returns whether they have written anything since the last call. */
  catchUp?(): Promise<boolean>
  /** Told of any workload whose spec has changed, but not its pods' template. */
  scale?(workload: Workload, replicas: number): void
}
