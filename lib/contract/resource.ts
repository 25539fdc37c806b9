import type { Key } from './change.ts'
import type { ObjectRef } from './kube.ts'

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json | undefined }

/** Small, secret-free facts about a resource. They must be enough to delete it when the cluster is gone. */
export type Outputs = Record<string, Json | undefined>

/** A type's name or a resource's id. To the compiler it also says which outputs its records have. */
export type Typed<O extends Outputs = Outputs> = string & { readonly outputs?: O }

/** As a spec: "I cannot tell what this should be". What was last applied stays, and nothing new is made. */
export const KEEP = Symbol('keep')

/**
 * What happens once no controller asks for a resource: `delete` removes it, `soft` leaves it `soft-deleted` for the
 * grace period first, and `retain` only forgets it.
 */
export type Removal = 'delete' | 'soft' | 'retain'

/**
 * `shared` resources may be claimed by many keys, across clusters, and go only with the last claim and only if we
 * created them. An `exclusive` one refuses a second claim.
 */
export type Sharing = 'shared' | 'exclusive'

export interface Resource<Spec = unknown> {
  /** Selects the driver. */
  type: string
  /** Unique within the type and key. A replacement has a new name. */
  name: string
  owner?: ObjectRef
  /** Ids of resources that are made before this one and removed after it. */
  needs?: string[]
  /** Only its hash is stored. Functions inside it do not count towards the hash. */
  spec: Spec | typeof KEEP
  removal: Removal
  sharing?: Sharing
  /** The host names that it serves, for operators to search by. */
  hosts?: string[]
  /** Whatever the controller must remember about it. Stored as given, with no call to the driver. */
  notes?: Outputs
}

export type RecordState = 'pending' | 'active' | 'soft-deleted' | 'purging'

/**
 * - `retry`: may pass by itself, and a write that ends so may have taken effect.
 * - `throttled`: the account is out of calls.
 * - `quota`: the account is out of resources.
 * - `conflict`: something that is not ours is in the way.
 * - `invalid`: this spec will not be accepted however often it is sent.
 */
export type FailureKind = 'retry' | 'throttled' | 'quota' | 'conflict' | 'invalid'

export interface RecordedFailure {
  kind: FailureKind
  reason: string
  message: string
  attempts: number
  retryAt: number
  /** The spec that failed; another one is tried at once. Absent when a removal failed. */
  specHash?: string
  /** Only a look at it failed. As far as is known, it still does its job. */
  unchecked?: boolean
}

export interface ResourceRecord<O extends Outputs = Outputs> extends Omit<Resource, 'spec'> {
  state: RecordState
  /** Changes with every write; 0 until the first. */
  version: number
  /** The spec that was last applied. */
  specHash?: string
  outputs: Partial<O>
  /** Stored before a create, and the same for every repeat of it. */
  token: string
  /** Set as soon as the resource may exist. A record without it only remembers a failure. */
  origin?: 'created' | 'adopted'
  /** What earlier versions needed. They stay until this version is ready. */
  formerNeeds?: string[]
  failure?: RecordedFailure
  createdAt: number
  /** Since when it has been ready on its present spec. */
  readyAt?: number
  recheckAt?: number
  /** Since when it has been polled. */
  waitingSince?: number
  purgeAt?: number
  /** An edit of the configuration dropped it, and its removal waits for approval. */
  deselected?: boolean
  /** The other cluster that holds the host. The resource is that one's, so the record has no `origin`. */
  standbyFor?: string
}

export interface KeyedRecord extends ResourceRecord {
  key: Key
}

/** The records of one key. */
export interface Records {
  get<O extends Outputs = Outputs>(id: Typed<O>): ResourceRecord<O> | undefined
  ofType<O extends Outputs = Outputs>(type: Typed<O>): ResourceRecord<O>[]
}

/** For asking a controller for the desired state as if nothing had been made yet. */
export const NO_RECORDS: Records = { get: () => undefined, ofType: () => [] }

export const idOf = <O extends Outputs = Outputs>({ type, name }: { type: Typed<O>; name: string }): Typed<O> =>
  `${type}:${name}`

/** Neither soft-deleted nor on its way out. */
export const isLive = ({ state }: ResourceRecord): boolean => state === 'active' || state === 'pending'

/** Asks for a recorded resource to stay just as it is. */
export const kept = ({ type, name, owner, removal }: Omit<Resource, 'spec'>): Resource => ({
  type,
  name,
  owner,
  removal,
  spec: KEEP,
})
