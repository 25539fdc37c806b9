import type { Failure } from './failure.ts'
import type { Holding, SavedRecord, Succession, Terms } from './holder.ts'
import type { Cluster, ObjectRef } from './kube.ts'
import type { Outputs, ResourceRecord, Typed } from './resource.ts'

/** The scope of call budgets, 429 pauses and claims. */
export interface Account {
  /** Such as `cloudflare/<account id>`. Stored and logged, so never a secret. */
  id: string
  limit?: { calls: number; perMs: number }
}

export interface CloudCall {
  account: Account
  /** Such as `GET /zones`. */
  name: string
  write: boolean
}

/** What one pass lends to the code that talks to the outside. */
export interface Context {
  cluster: string
  /** `controller/name` of the key that is being reconciled. */
  key: string
  kube: Cluster
  /** Many keys are being compared together, so one listing is cheaper than a look-up each. */
  sweeping: boolean
  now(): number
  /**
   * Every cloud call goes through here. It checks the deadline, spends the account's budget, times the call out, and
   * pauses the account when `send` throws a `throttled` failure.
   */
  call<T>(call: CloudCall, send: (signal: AbortSignal) => Promise<T>): Promise<T>
  /** Loads a listing once for the whole pass, or for the whole resync. */
  once<T>(name: string, load: () => Promise<T>): Promise<T>
  /** Drops a listing that a write has outdated. */
  forget(name: string): void
  /** Who holds these hosts in the fleet, and who else wants them. It reads the table each time. */
  holdings(account: Account, hosts: string[]): Promise<Holding[]>
}

/** What a resource does for the hosts that it serves. A `workload` is whatever runs them, or is needed to. */
export type Role = 'route' | 'dns' | 'certificate' | 'workload'

export interface Description {
  /** What a user would call it, such as "Tunnel route". */
  label: string
  /** The Kubernetes object that it is, or is a part of. */
  object?: ObjectRef
}

/** What can be said about a type of resource without a credential, so that any process can explain a record. */
export interface ResourceType<O extends Outputs = Outputs> {
  type: Typed<O>
  /**
   * A resource in the `cluster` is cheap to read, so every pass compares it, and it goes when the cluster does. For one
   * in the `cloud`, a pass trusts the record until it has a reason not to.
   */
  scope: 'cluster' | 'cloud'
  role: Role
  describe(name: string): Description
  /** What a user can do about a failure, by its reason, where its kind says too little. */
  fixes?: Record<string, string>
}

type Scoped<O extends Outputs, Scope> = ResourceType<O> & { scope: Scope }

export const cloudType = <O extends Outputs>(type: Typed<O>, role: Role, label: string = type): Scoped<O, 'cloud'> => ({
  type,
  scope: 'cloud',
  role,
  describe: () => ({ label }),
})

export const clusterType = <O extends Outputs>(
  type: Typed<O>,
  role: Role,
  describe: ResourceType['describe'],
): Scoped<O, 'cluster'> => ({ type, scope: 'cluster', role, describe })

export interface Item<Spec, O extends Outputs = Outputs> {
  name: string
  /** Absent when the resource is on its way out. */
  spec?: Spec
  /** Absent when the table knows nothing of it. */
  record?: ResourceRecord<O>
  /** Whether `spec` differs from the one last applied. */
  changed: boolean
  /** For a host that this cluster holds. */
  succession?: Succession
}

export interface Observed<O extends Outputs = Outputs> {
  outputs: Partial<O>
  /** Whether it does its job on this spec. The default is true. */
  ready?: boolean
  /** A create or delete was accepted and has not finished. Give `recheckIn` with it. */
  inProgress?: boolean
  /** Milliseconds until it should be observed again. The engine lengthens this as the wait goes on. */
  recheckIn?: number
}

export interface Found<O extends Outputs = Outputs, Live = unknown> extends Observed<O> {
  /** `ours` carries our owner tag; `adoptable` does not, but may be taken over; `foreign` is never touched. */
  ownership: 'ours' | 'adoptable' | 'foreign'
  matches: boolean
  /** What differs, or whose it is, in words for an operator. */
  detail?: string
  /** Handed back to `apply`, and never stored. */
  live?: Live
  /** The records that a write would take the place of. They are saved before it. */
  displaced?: SavedRecord[]
}

export interface Absent<O extends Outputs = Outputs> {
  absent: true
  /** Stored with the intent to create: where it is going to be. */
  outputs?: Partial<O>
}

export const ABSENT = { absent: true } as const

/** Something that is not ours is in the way. */
export const foreign = (detail: string) => ({ ownership: 'foreign', matches: false, outputs: {}, detail }) as const

export type Observation<O extends Outputs = Outputs, Live = unknown> = Found<O, Live> | Absent<O> | Failure

export type Operation<Spec, O extends Outputs = Outputs, Live = unknown> = {
  name: string
  record: ResourceRecord<O>
} & (
  | { action: 'create'; spec: Spec }
  | { action: 'update'; spec: Spec; found: Found<O, Live> }
  | { action: 'delete'; found: Found<O, Live> }
)

export type Outcome<O extends Outputs = Outputs> = Observed<O> | 'gone' | Failure

/** A resource that carries our owner tag, whether or not the table knows it. */
export interface Tagged<O extends Outputs = Outputs> {
  name: string
  outputs: Partial<O>
  owner?: ObjectRef
  hosts?: string[]
}

/** Which incarnation of a resource a record last saw. It is `replaced` once that is not the first. */
export interface Instance {
  id?: string
  replaced?: boolean
}

/** Makes a driver's resources ones that a single cluster holds. Each is named by its host. */
export interface Handover {
  /** How long requests may still reach the former holder after the record has changed. */
  drainTime: number
  /** From a spec, or from the outputs of a record that was written for one. */
  termsOf(spec: unknown): Terms
  /** Puts saved records back in one batch, in place of those that have one of the owner tags. */
  restore(host: string, saved: SavedRecord[], tags: string[], context: Context): Promise<void>
}

interface DriverMethods<Spec, O extends Outputs, Live> {
  observe(items: Item<Spec, O>[], context: Context): Promise<Observation<O, Live>[]>
  apply(operations: Operation<Spec, O, Live>[], context: Context): Promise<Outcome<O>[]>
  /** Returns what carries this key's owner tag. A verifying pass removes those that nothing asks for. */
  listTagged?(records: ResourceRecord<O>[], context: Context): Promise<Tagged<O>[]>
  /**
   * For a shared resource with no room for an owner tag, which anyone could delete and create again under its name.
   * The engine then deletes only an instance that we created.
   */
  instanceOf?(outputs: Partial<O>): Instance
  handover?: Handover
}

/**
 * Observes and changes one type of resource. `observe` and `apply` return one result for each item, in order; throwing
 * fails every item. Observations made for a record with a failure, or for a `pending` one, must not be cached guesses.
 */
export type Driver<Spec = unknown, O extends Outputs = Outputs, Live = unknown> = ResourceType<O> &
  ({ scope: 'cluster'; account?: undefined } | { scope: 'cloud'; account: Account }) &
  DriverMethods<Spec, O, Live>
