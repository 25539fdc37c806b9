import type { z } from 'zod'
import type { Routing } from './change.ts'
import type { Controller } from './controller.ts'
import type { ResourceType } from './driver.ts'
import type { AccessRule, Kind, KubeObject, Reader } from './kube.ts'
import type { Catalogue, Problem } from './problem.ts'
import type { Secrets } from './runtime.ts'

/** Where a controller is installed. */
export interface Site {
  cluster: string
  /** Our own namespace in that cluster. */
  namespace: string
  softDeleteGrace: number
  secrets: Secrets
}

export interface Rights {
  clusterRules: AccessRule[]
  /** Rights needed in one namespace only, by namespace. */
  namespaceRules?: Record<string, AccessRule[]>
}

/** What must be applied to a cluster before a controller can work there. */
export interface Installation extends Rights {
  /** CRDs and classes. */
  objects: object[]
  /** Its CRDs only stand in for official ones, and must not replace those. This setting leaves them out. */
  crdSetting?: string
  /** Kinds that the controller skips when their CRDs are missing. */
  optionalKinds?: Kind[]
  /** Rights that an earlier release did not ask for. The controller works without them, but for this purpose. */
  optional?: (Rights & { purpose: string })[]
}

/** What a controller has checked for `doctor`. With a fix it is a warning. */
export interface Advice {
  check: string
  detail: string
  fix?: string
}

/** A controller with its settings applied. */
export interface ControllerModule {
  routing: Routing
  installation(namespace: string): Installation
  /** The problems that the object shows by itself. It does no I/O, and returns none for an object that is not ours. */
  validate(object: KubeObject): Problem[]
  create(site: Site): Controller
  /** Looks for what works today but invites an outage, such as a single replica. */
  advise?(kube: Reader, site: Pick<Site, 'cluster' | 'namespace' | 'secrets'>): Promise<Advice[]>
}

/** IAM actions of one service. In a resource, CloudFormation fills in `${AWS::Partition}` and `${AWS::AccountId}`. */
export interface AwsPermission {
  service: string
  actions: string[]
  resources: string[]
  condition?: object
}

/** Everything that the rest of Gatehouse knows about a controller. */
export interface ControllerDefinition<Name extends string = string, Settings = unknown, Sections = never> {
  /** Also its section in a cluster's configuration. The controller runs where that section is present. */
  name: Name
  settings: z.ZodType<Settings>
  /** Every type that its records may have, whichever providers are configured. */
  resourceTypes: ResourceType[]
  /** Every code that it may report, apart from those that all routes share. */
  problems: Catalogue[]
  /** `sections` are the cluster's other sections, for a controller that borrows a provider's credentials. */
  configure(settings: Settings, sections: Sections): ControllerModule
  /** What it has to borrow from the cluster's other sections, and does not find. `field` is the setting to blame. */
  unmetNeeds?(settings: Settings, sections: Sections): { field?: string; message: string }[]
  /** A cloud resource that no two clusters may name. `field` is the setting to blame when they do. */
  exclusiveResource?(settings: Settings): { id: string; noun: string; field: string }
  /** What a Lambda function needs in order to run it with the settings, and the other sections, of all these clusters. */
  awsPermissions?(settings: Settings[], access: 'read' | 'write', clusters: Sections[]): AwsPermission[]
}
