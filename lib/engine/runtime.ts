import {
  messageOf,
  type Around,
  type Clock,
  type Controller,
  type ControllerModule,
  type Job,
  type Key,
  type Log,
  type Meter,
  type Queue,
  type ResourceType,
  type Routing,
  type Secrets,
} from '../contract/index.ts'
import type { KubeApi } from '../kube/api.ts'
import type { WrittenObject } from '../kube/overlay.ts'
import type { HistoryLimits } from '../state/history.ts'
import type { State } from '../state/index.ts'
import { oneLine } from '../support/text.ts'

/** Enough to turn a change into work. It holds no cluster or cloud credential. */
export interface Dispatcher {
  state: State
  queue: Queue
  clock: Clock
  log: Log
  meter: Meter
  routings(cluster: string): Routing[]
}

export interface Policy {
  resyncInterval: number
  softDeleteGrace: number
  /** Removals wait for approval when more than `objects`, and more than `share` of all, vanish unseen. */
  deletionHold: { objects: number; share: number }
  timeouts: { pass: number; call: number }
  history: HistoryLimits
}

/** One controller in one cluster. */
export interface Target {
  cluster: string
  name: string
  api: KubeApi
  module: ControllerModule
  controller: Controller
  mode: 'active' | 'observe'
  /** Only for a plan: objects to read as if they had been applied. */
  overlay?: WrittenObject[]
}

export interface Runtime extends Dispatcher {
  policy: Policy
  secrets: Secrets
  around: Around
  /** What this process may work on. */
  targets: Target[]
  /** Each is run for every cluster that has a target. */
  jobs: Job[]
  /** By name. It covers the records of clusters that other processes run, too. */
  resourceTypes: Map<string, ResourceType>
}

export const targetFor = (runtime: Runtime, key: Omit<Key, 'name'>): Target | undefined =>
  runtime.targets.find(({ cluster, name }) => cluster === key.cluster && name === key.controller)

/** A lease outlives the pass's deadline by enough for the last call to time out and for its result to be stored. */
export const leaseLength = ({ timeouts }: Pick<Policy, 'timeouts'>): number => timeouts.pass + 2 * timeouts.call

/** An error or a text from outside, made fit for a record, a log or an Event: redacted, and on one line. */
export const printable = ({ secrets }: Runtime, what: unknown): string => oneLine(secrets.redact(messageOf(what)))
