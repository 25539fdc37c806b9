import type { Failure } from './failure.ts'
import type { Cluster, ObjectRef } from './kube.ts'
import type { Outputs, ResourceRecord } from './resource.ts'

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
}

export interface Item<Spec> {
  name: string
  /** Absent when the resource is on its way out. */
  spec?: Spec
  /** Absent when the table knows nothing of it. */
  record?: ResourceRecord
  /** Whether `spec` differs from the one last applied. */
  changed: boolean
}

export interface Observed {
  outputs: Outputs
  /** Whether it does its job on this spec. The default is true. */
  ready?: boolean
  /** A create or delete was accepted and has not finished. Give `recheckIn` with it. */
  inProgress?: boolean
  /** Milliseconds until it should be observed again. */
  recheckIn?: number
}

export interface Found<Live = unknown> extends Observed {
  /** `ours` carries our mark; `adoptable` does not, but may be taken over; `foreign` is never touched. */
  ownership: 'ours' | 'adoptable' | 'foreign'
  matches: boolean
  /** What differs, or whose it is, in words for an operator. */
  detail?: string
  /** Handed back to `apply`, and never stored. */
  live?: Live
}

export interface Absent {
  absent: true
  /** Stored with the intent to create: where it is going to be. */
  outputs?: Outputs
}

export type Observation<Live = unknown> = Found<Live> | Absent | Failure

export type Operation<Spec, Live = unknown> = { name: string; record: ResourceRecord } & (
  | { action: 'create'; spec: Spec }
  | { action: 'update'; spec: Spec; found: Found<Live> }
  | { action: 'delete'; found: Found<Live> }
)

export type Outcome = Observed | 'gone' | Failure

/** A resource that carries our mark, whether or not the table knows it. */
export interface Marked {
  name: string
  outputs: Outputs
  owner?: ObjectRef
  hosts?: string[]
}

/**
 * Observes and changes one type of resource. Both methods answer in the order asked, one answer an item; throwing
 * fails every item. Observations made for a record with a failure, or for a `pending` one, must not be cached guesses.
 */
export interface Driver<Spec = unknown, Live = unknown> {
  type: string
  /** Absent for resources inside the cluster, which are cheap to read and so are compared on every pass. */
  account?: Account
  /**
   * For a cloud resource that a key may have thousands of. Their records are then read only when they matter, and a
   * write is recorded beside the next wave. So nothing may rely on the outputs, origin or times of an active one.
   */
  numerous?: boolean
  observe(items: Item<Spec>[], context: Context): Promise<Observation<Live>[]>
  apply(operations: Operation<Spec, Live>[], context: Context): Promise<Outcome[]>
  /** What carries this key's mark, given its records. In a verifying pass, what no one asks for is removed. */
  marked?(records: ResourceRecord[], context: Context): Promise<Marked[]>
}

export const ABSENT: Absent = { absent: true }
