import {
  MANAGER,
  placeOf,
  type AccessRule,
  type Address,
  type Cluster,
  type Kind,
  type KubeObject,
  type ListOptions,
} from '../contract/index.ts'
import { memoised } from '../support/collections.ts'
import { isNotFound, pathOf, tidy, type KubeRequest } from './api.ts'
import { Reads } from './reads.ts'
import { hasLabels, type Snapshot } from './snapshot.ts'

interface Managed {
  metadata: {
    resourceVersion: string
    managedFields?: { manager: string; fieldsV1?: { 'f:metadata'?: { 'f:ownerReferences'?: object } } }[]
  }
}

/** A snapshot, or what stands in for one. */
export type Reading = Pick<Snapshot, 'api' | 'get' | 'list' | 'serves' | 'may'>

/** One key's use of a cluster during one pass. It notes what was read and written. */
export class Session implements Cluster {
  readonly reads = new Reads()
  readonly writes: Address[] = []
  readonly #written = new Map<string, Map<string, KubeObject | undefined>>()

  constructor(
    private readonly snapshot: Reading,
    /** Throws when the pass may no longer write. */
    private readonly beforeWrite: () => void,
  ) {}

  async get<T extends KubeObject>(kind: Kind, namespace: string | undefined, name: string): Promise<T | undefined> {
    if (!name) return undefined
    const scope = kind.namespaced ? namespace : undefined
    this.reads.note(kind, scope, name)
    const written = this.#writtenOf(kind)
    const place = placeOf({ namespace: scope, name })
    return (written.has(place) ? written.get(place) : await this.snapshot.get(kind, scope, name)) as T | undefined
  }

  async list<T extends KubeObject>(kind: Kind, options: ListOptions = {}): Promise<T[]> {
    const { where, namespace } = options
    if (!where) this.reads.note(kind, namespace)
    const listed = await this.#listed<T>(kind, options)
    if (!where) return listed
    const passing = listed.filter(where)
    for (const { metadata } of passing) this.reads.note(kind, metadata.namespace, metadata.name)
    return passing
  }

  async #listed<T extends KubeObject>(kind: Kind, options: ListOptions): Promise<T[]> {
    const listed = await this.snapshot.list(kind, options)
    const written = this.#writtenOf(kind)
    const inScope = (object: KubeObject | undefined): object is KubeObject =>
      !!object &&
      hasLabels(object, options.labels) &&
      (!options.namespace || object.metadata.namespace === options.namespace)
    if (written.size === 0) return [...listed] as T[]
    const untouched = listed.filter((object) => !written.has(placeOf(object.metadata)))
    return [...untouched, ...[...written.values()].filter(inScope)] as T[]
  }

  serves(kind: Kind, subresource?: string): Promise<boolean> {
    return this.snapshot.serves(kind, subresource)
  }

  may(rules: AccessRule[], namespace?: string): Promise<boolean> {
    return this.snapshot.may(rules, namespace)
  }

  /** The object as this pass's own writes have left it. */
  latest(kind: Kind, object: KubeObject): KubeObject {
    return this.#writtenOf(kind).get(placeOf(object.metadata)) ?? object
  }

  apply<T extends KubeObject>(at: Address, body: object, { force = false } = {}): Promise<T> {
    const path = pathOf(at.kind, at.namespace, at.name)
    return this.#write(at, {
      method: 'PATCH',
      path,
      body,
      query: { force: String(force) },
      contentType: 'application/apply-patch+yaml',
    })
  }

  async patch<T extends KubeObject>(at: Address, body: object, subresource?: string): Promise<T | undefined> {
    const path = pathOf(at.kind, at.namespace, at.name, subresource)
    return this.#write<T>(at, { method: 'PATCH', path, body, contentType: 'application/merge-patch+json' }).catch(
      ignoreNotFound,
    )
  }

  create<T extends KubeObject>(at: Address, body: object): Promise<T> {
    return this.#write(at, { method: 'POST', path: pathOf(at.kind, at.namespace), body })
  }

  async inherit(at: Address): Promise<void> {
    const { metadata } = await this.snapshot.api.request<Managed>({ path: pathOf(at.kind, at.namespace, at.name) })
    const { resourceVersion, managedFields: entries = [] } = metadata
    const former = entries.find(({ fieldsV1 }) => fieldsV1?.['f:metadata']?.['f:ownerReferences'])
    if (!former || entries.some(({ manager }) => manager === MANAGER)) return
    const managedFields = entries.with(entries.indexOf(former), {
      ...former,
      ...{ manager: MANAGER, operation: 'Apply' },
    })
    await this.patch(at, { metadata: { resourceVersion, managedFields } })
  }

  async delete(at: Address, uid: string): Promise<void> {
    this.beforeWrite()
    const body = { preconditions: { uid }, propagationPolicy: 'Background' }
    await this.snapshot.api
      .request({ method: 'DELETE', path: pathOf(at.kind, at.namespace, at.name), body })
      .catch(ignoreNotFound)
    this.#wrote(at, undefined)
  }

  async #write<T extends KubeObject>(at: Address, call: KubeRequest): Promise<T> {
    this.beforeWrite()
    const object = await this.snapshot.api.request<T>({ ...call, query: { ...call.query, fieldManager: MANAGER } })
    this.#wrote(at, tidy(at.kind, object))
    return object
  }

  #wrote(at: Address, object: KubeObject | undefined): void {
    this.writes.push(at)
    this.#writtenOf(at.kind).set(placeOf(at), object)
  }

  #writtenOf(kind: Kind): Map<string, KubeObject | undefined> {
    return memoised(this.#written, `${kind.group}/${kind.resource}`, () => new Map<string, KubeObject | undefined>())
  }
}

function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error
  return undefined
}
