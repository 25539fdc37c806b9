import type { ControlPlane } from '../control-plane.ts'
import type { Runner } from '../kubelet.ts'

/** One controller's part of the sandbox. */
export interface Demo {
  title: string
  /** What stands in for the real thing, in words for the person who is watching. */
  simulated: string[]
  /** Its sections of the cluster's configuration. */
  sections: object
  /** Its files in `examples/`. */
  examples: string[]
  runners?: Runner[]
  /** How things stand. It is asked again and again, and each new line is printed. */
  report(): Promise<{ lines: string[]; settled: boolean }>
  close(): Promise<void>
}

export type StartDemo = (plane: ControlPlane) => Promise<Demo>
