import type { V1PodSpec } from '@kubernetes/client-node'
import type { Plane } from '../../gateway/pod.ts'

export interface PodContext {
  plane: Plane
  namespace: string
  name: string
  spec: V1PodSpec
  /** The loopback address that stands for the pod's own. */
  address: string
  log: (line: string) => void
}

export interface Process {
  /** Lets it finish its connections. Without this, it is stopped at once. */
  drain?(): Promise<void>
  stop(): void | Promise<void>
}

/** Stands in for the containers of some image. */
export interface Image {
  runs(spec: V1PodSpec): boolean
  /** Resolves once the pod is ready. If it rejects, it is started again later. */
  start(pod: PodContext): Promise<Process>
}

/** Whether a pod runs an image of this name, from any registry and at any tag. */
export const named =
  (name: string): Image['runs'] =>
  ({ containers }) =>
    containers.some(({ image = '' }) => image.split('/').at(-1)?.split(/[:@]/)[0] === name)
