import type { Change } from './change.ts'
import type { Context, Driver } from './driver.ts'
import type { Chain, Probe } from './host.ts'
import type { Address, Kind, KubeObject, ObjectRef, Reader } from './kube.ts'
import type { Problem } from './problem.ts'
import type { KeyedRecord, Outputs, Records, Resource, ResourceRecord } from './resource.ts'
import type { Measurement } from './runtime.ts'

/** What a controller may read while it works out the desired state. */
export interface View {
  kube: Reader
  /** `desiredState` runs again within the pass when a record that it looked at changes. */
  records: Records
  /** The records of the controller's other keys. It reads them all, so keep it for rare messages. */
  otherRecords(): Promise<KeyedRecord[]>
  now: number
  /** For the rare read from a provider that cannot wait for a driver. */
  context: Context
}

/** An object that the user wrote and that resources are made for. */
export interface Subject {
  kind: Kind
  object: KubeObject
  /** False once it is terminating or no longer ours. Its finalizer then goes, as soon as its resources have. */
  managed: boolean
  /** By its own fields it is someone else's, who may use the same finalizer. It is touched only if it is on record. */
  foreign?: boolean
  /** The one of the controller's finalizers that it gets, where that is not the first. */
  finalizer?: string
  /** It was made for another object, so its being there says nothing about how many of the users' have vanished. */
  derived?: boolean
  /** Ids of resources that others own but that must be up to date before the finalizer goes. */
  waitsFor?: string[]
}

export interface KubeEvent {
  type: 'Normal' | 'Warning'
  reason: string
  message: string
}

export interface Report {
  kind: Kind
  object: KubeObject
  /** A merge patch, sent only if it would change something. `null` clears a field. */
  status?: object
  /** What is true now. Each becomes an Event once, and again only after it has ceased to be true. */
  problems?: Problem[]
  /** What happened in this pass. Derive them from `steps`, so that a converged pass has none. */
  events?: KubeEvent[]
  /** Counted when the pass is not a plan. Derive them from `steps` too. */
  measurements?: Measurement[]
}

/** Asks a provider, in one call, which of an account's clusters it has lost. */
export interface Lookout {
  account: string
  /** Returns their owner tags. */
  down(context: Context): Promise<string[]>
}

export type Action = 'create' | 'update' | 'adopt' | 'revive' | 'move' | 'soft-delete' | 'delete' | 'forget'

/** Something that a pass did or tried to do, or that a plan would do. */
export interface Step {
  action: Action
  type: string
  name: string
  owner?: ObjectRef
  hosts?: string[]
  why: string
  error?: string
}

export interface DesiredState {
  resources: Resource[]
  subjects?: Subject[]
  /** Other keys of this controller that need a pass, because of an object that they do not depend on yet. */
  wakes?: string[]
  /** When the desired state will change by the passing of time alone. */
  dueAt?: number
  /** What could not be read, so that a resource was only kept. The pass is repeated, at growing delays. */
  incomplete?: string
  /** What later passes will do, once what it waits for is there. A plan lists it with this pass's own steps. */
  upcoming?: Step[]
  /** Status and Events, given the records as the pass leaves them and as it found them. */
  report?(records: Records, steps: Step[], before: ResourceRecord[]): Report[]
  /** For `check`: the problems that only a condition tells, and that will not pass by themselves. */
  inConditions?(): Problem[]
  /** A chain for each host that each object names, published or not, given the records as the pass leaves them. */
  hosts?(records: Records): Chain[]
}

/** What a resync learns about a controller as a whole. */
export interface Survey {
  gauges?: Measurement[]
  /** Things for an operator to look at, such as a resource with our owner tag and no record. */
  findings?: string[]
}

/** A resource that exists already, and that the table should know before the first pass. */
export interface Seed extends Omit<Resource, 'spec'> {
  key: string
  outputs: Outputs
  origin: 'created' | 'adopted'
}

/** A problem that `import` shows: something that we do not support, or whose meaning would change. */
export type Finding = Problem & { kind: 'unsupported' | 'meaning' }

export const unsupported = (problem: Problem): Finding => ({ ...problem, kind: 'unsupported' })
export const changeOfMeaning = (problem: Problem): Finding => ({ ...problem, kind: 'meaning' })

/** What it takes to succeed the legacy controller, or to rebuild a lost table. Making it only reads. */
export interface Migration {
  findings: Finding[]
  /** Only what a pass could not adopt by itself. A seed never replaces the record of a resource. */
  seeds: Seed[]
  /** Merge patches, such as one that frees an object from the owner that is about to be uninstalled. */
  patches: { at: Address; patch: object; why: string }[]
}

/** Turns a key into desired resources by reading the cluster. It writes nothing. */
export interface Controller {
  drivers: Driver[]
  /** Those that the links of its chains name. */
  probes?: Probe[]
  lookout?: Lookout
  /** The first is put on managed subjects; any of them is taken off the others. */
  finalizers?: string[]
  /** Names of the legacy controller's leader Leases. While one is renewed, this controller only observes. */
  legacyLeases?: string[]
  /**
   * The settings that decide which objects are ours, and where their resources live. What an edit of these would remove
   * waits for approval.
   */
  selectedBy?: unknown
  /** The keys that the cluster calls for. The engine adds those that it has work or records for. */
  keys(kube: Reader): Promise<string[]>
  /**
   * Rejecting changes nothing. A key that yields no resource, subject, report or due time is forgotten together with
   * its dependencies, so only the routing and `keys` can bring it back.
   */
  desiredState(key: string, view: View): Promise<DesiredState>
  /**
   * Starts before `desiredState` and runs beside it, given the object whose change caused the pass. It may start the
   * cloud reads that the drivers will make, and share them through `context.once`. Its errors are ignored.
   */
  prefetch?(changed: Pick<Change, 'resource' | 'namespace' | 'name'>, view: View): Promise<void>
  survey?(records: KeyedRecord[], context: Context): Promise<Survey>
  /** What the providers show of a cluster that still serves, such as "2 connectors are on its tunnel". */
  signsOfLife?(records: KeyedRecord[], context: Context): Promise<string[]>
  migration?(records: KeyedRecord[], context: Context): Promise<Migration>
}
