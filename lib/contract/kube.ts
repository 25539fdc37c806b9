/** A type of Kubernetes object, with everything needed to build its URL. `group` is empty for the core group. */
export interface Kind {
  group: string
  version: string
  kind: string
  resource: string
  namespaced: boolean
}

export interface OwnerReference {
  apiVersion: string
  kind: string
  name: string
  uid: string
  controller?: boolean
  blockOwnerDeletion?: boolean
}

export interface Metadata {
  name: string
  namespace?: string
  labels?: Record<string, string>
  annotations?: Record<string, string>
  ownerReferences?: OwnerReference[]
  finalizers?: string[]
}

/** An object as the API server returns it. */
export interface KubeObject {
  apiVersion: string
  kind: string
  metadata: Metadata & {
    uid: string
    resourceVersion: string
    generation?: number
    creationTimestamp: string
    deletionTimestamp?: string
  }
  status?: unknown
}

export interface ObjectRef {
  kind: string
  namespace?: string
  name: string
  uid?: string
}

export interface ListOptions {
  namespace?: string
  /** Only objects that carry all of these labels. */
  labels?: Record<string, string>
  /**
   * Only objects that pass, and only these become dependencies. When another object comes to pass, it is for the
   * controller to wake the key, through `wakes`.
   */
  where?: (object: KubeObject) => boolean
}

/**
 * A read-only, memoised view of a cluster. Whatever is asked for, found or not, becomes a dependency of the key.
 * A read whose result is not known (an error, a 403) rejects; only a definite absence is `undefined` or an empty list.
 * Start many `get`s together and they become one list.
 */
export interface Reader {
  get<T extends KubeObject>(kind: Kind, namespace: string | undefined, name: string): Promise<T | undefined>
  /** Empty when the cluster does not serve the kind. */
  list<T extends KubeObject>(kind: Kind, options?: ListOptions): Promise<T[]>
  /** Whether the cluster serves the kind, or one of its subresources. */
  serves(kind: Kind, subresource?: string): Promise<boolean>
  /** Whether we have all of these rights, everywhere or in one namespace. Each verb on each resource is a request. */
  may(rules: AccessRule[], namespace?: string): Promise<boolean>
}

export interface Address {
  kind: Kind
  namespace?: string
  name: string
}

/** What drivers and the engine may do to a cluster. Later reads in the same pass see the result. */
export interface Cluster extends Reader {
  /** Server-side apply. */
  apply<T extends KubeObject>(at: Address, manifest: object, options?: { force?: boolean }): Promise<T>
  /** JSON merge patch. A `metadata.resourceVersion` or `metadata.uid` in the patch makes it conditional. */
  patch<T extends KubeObject>(at: Address, patch: object, subresource?: string): Promise<T | undefined>
  create<T extends KubeObject>(at: Address, manifest: object): Promise<T>
  /** Takes over the fields of whoever set the object's owner, so that the next apply removes those that it omits. */
  inherit(at: Address): Promise<void>
  /** Succeeds when the object is already gone. */
  delete(at: Address, uid: string): Promise<void>
}

export interface AccessRule {
  apiGroups: string[]
  resources: string[]
  verbs: string[]
  resourceNames?: string[]
}

export const apiVersionOf = (kind: Kind): string => (kind.group ? `${kind.group}/${kind.version}` : kind.version)

/** Empty for the core group. */
export const groupOf = (apiVersion: string): string => apiVersion.split('/').at(-2) ?? ''

/** In any version of its group. */
export const isOfKind = ({ apiVersion, kind }: KubeObject, of: Kind): boolean =>
  kind === of.kind && groupOf(apiVersion) === of.group

export function refTo({ kind, metadata: { namespace, name, uid } }: KubeObject): ObjectRef {
  return { kind, ...(namespace && { namespace }), name, uid }
}

/** `namespace/name`, which tells the objects of one kind apart. */
export const placeOf = ({ namespace, name }: { namespace?: string; name: string }): string =>
  `${namespace ?? ''}/${name}`

/** Where a namespaced object is. */
export interface Place {
  namespace: string
  name: string
}

export function placeFrom(text: string): Place {
  const [namespace = '', name = ''] = text.split('/')
  return { namespace, name }
}

/** Leaves out the UID: an object deleted and made again under its name is the same owner. */
export const refName = ({ kind, namespace, name }: ObjectRef): string =>
  namespace ? `${kind}/${namespace}/${name}` : `${kind}/${name}`

export const addressOf = (kind: Kind, { metadata }: { metadata: Metadata }): Address => ({
  kind,
  namespace: metadata.namespace,
  name: metadata.name,
})

export const isTerminating = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined

export function controlledBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject): OwnerReference {
  return { apiVersion, kind, name, uid, controller: true }
}

export const isControlledBy = ({ metadata }: KubeObject, ownerUid: string): boolean =>
  metadata.ownerReferences?.some(({ uid, controller }) => controller && uid === ownerUid) ?? false
