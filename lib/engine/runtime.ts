import type {
  Around,
  Bell,
  Clock,
  Controller,
  ControllerModule,
  Log,
  Meter,
  Routing,
  Secrets,
} from '../contract/index.ts'
import type { KubeApi } from '../kube/api.ts'
import type { State } from '../state/index.ts'

/** Enough to turn a change into work. It holds no cluster or cloud credential. */
export interface Intake {
  state: State
  bell: Bell
  clock: Clock
  log: Log
  meter: Meter
  routings(cluster: string): Routing[]
}

export interface Policy {
  softDeleteGrace: number
  /** Removals wait for approval when more than `objects`, and more than `share` of all, vanish unseen. */
  deletionHold: { objects: number; share: number }
  timeouts: { pass: number; call: number }
  /** How many settled records make a key worth a summary. */
  summaryFrom: number
}

/** One controller in one cluster. */
export interface Target {
  cluster: string
  name: string
  api: KubeApi
  module: ControllerModule
  controller: Controller
  mode: 'active' | 'observe'
}

export interface Runtime extends Intake {
  policy: Policy
  secrets: Secrets
  around: Around
  /** What this process may work on. */
  targets: Target[]
}

export const targetFor = (runtime: Runtime, key: { cluster: string; controller: string }): Target | undefined =>
  runtime.targets.find(({ cluster, name }) => cluster === key.cluster && name === key.controller)

/** A lease outlives the pass's deadline by enough for the last call to time out and for its result to be stored. */
export const leaseLength = ({ timeouts }: Pick<Policy, 'timeouts'>): number => timeouts.pass + 2 * timeouts.call
