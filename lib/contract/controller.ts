import type { Routing } from './change.ts'
import type { Context, Driver } from './driver.ts'
import type { AccessRule, Address, Kind, KubeObject, ObjectRef, Reader } from './kube.ts'
import type { KeyedRecord, Outputs, Records, Resource, ResourceRecord } from './resource.ts'
import type { Measurement, Secrets } from './runtime.ts'

export interface View {
  kube: Reader
  /** `desire` runs again within the pass when a record that it looked at changes. */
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
  wanted: boolean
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
  notices?: KubeEvent[]
  /** What happened in this pass. Derive them from `steps`, so that a converged pass has none. */
  events?: KubeEvent[]
  /** Counted when the pass is not a plan. Derive them from `steps` too. */
  measurements?: Measurement[]
}

export type Action = 'create' | 'update' | 'adopt' | 'revive' | 'soft-delete' | 'delete' | 'forget'

/** Something that a pass did or tried to do, or that a plan would do. */
export interface Step {
  action: Action
  type: string
  name: string
  owner?: ObjectRef
  why: string
  error?: string
}

export interface Desired {
  resources: Resource[]
  subjects?: Subject[]
  /** When the answer will change by the passing of time alone. */
  dueAt?: number
  /** Status and Events, given the records as the pass leaves them and as it found them. */
  report?(records: Records, steps: Step[], before: ResourceRecord[]): Report[]
}

/** What a resync learns about a controller as a whole. */
export interface Survey {
  gauges?: Measurement[]
  /** Things for an operator to look at, such as a marked resource with no record. */
  findings?: string[]
}

/** A resource that exists already, and that the table should know before the first pass. */
export interface Seed extends Omit<Resource, 'spec'> {
  key: string
  outputs: Outputs
  origin: 'created' | 'adopted'
}

/** What it takes to succeed the controller that this one replaces, or to rebuild a lost table. Making it only reads. */
export interface Migration {
  /** Kinds and fields in use that we do not support, and routes whose meaning would change. */
  findings: { kind: 'unsupported' | 'meaning'; object?: ObjectRef; message: string }[]
  /** Only what a pass could not adopt by itself. A seed never replaces the record of a resource. */
  seeds: Seed[]
  /** Merge patches, such as one that frees an object from the owner that is about to be uninstalled. */
  patches: { at: Address; patch: object; why: string }[]
}

/** For a controller whose `desire` lists a namespaced kind in full, and may find thousands. */
export interface HeadStart {
  /** Its objects are shared between passes, and must not be changed. */
  kind: Kind
  /**
   * Given the one that woke the key, starts the cloud reads that the drivers will probably make, while the list is on
   * its way. They share them through `context.once`. The records may be incomplete.
   */
  warmUp(object: KubeObject, records: Records, context: Context): Promise<void>
}

/** Turns a key into desired resources by reading the cluster. It writes nothing. */
export interface Controller {
  drivers: Driver[]
  /** The first is put on wanted subjects; any of them is taken off the others. */
  finalizers?: string[]
  /** Names of the leader Leases of the controller that this one replaces. While one is renewed, this one observes. */
  twinLeases?: string[]
  headStart?: HeadStart
  /** The keys that the cluster calls for. The engine adds those that it has work or records for. */
  keys(kube: Reader): Promise<string[]>
  /**
   * Rejecting changes nothing. A key that yields no resource, subject, report or due time is forgotten together with
   * its dependencies, so only `route` and `keys` can bring it back.
   */
  desire(key: string, view: View): Promise<Desired>
  survey?(records: KeyedRecord[], context: Context): Promise<Survey>
  migration?(records: KeyedRecord[], context: Context): Promise<Migration>
}

/** Where a controller is installed. */
export interface Site {
  cluster: string
  /** Our own namespace in that cluster. */
  namespace: string
  softDeleteGrace: number
  secrets: Secrets
}

/** What must be applied to a cluster before a controller can work there. */
export interface Installation {
  /** CRDs and classes. */
  objects: object[]
  clusterRules: AccessRule[]
  /** Rights needed in one namespace only, by namespace. */
  namespaceRules?: Record<string, AccessRule[]>
}

/** A controller with its settings applied. */
export interface ControllerModule {
  routing: Routing
  installation(namespace: string): Installation
  create(site: Site): Controller
}
