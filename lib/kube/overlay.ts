// A cluster as it would be once some manifests had been applied. Nothing is written.
import {
  apiVersionOf,
  groupOf,
  MANAGER,
  placeOf,
  type AccessRule,
  type Kind,
  type KubeObject,
  type ListOptions,
  type Metadata,
} from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { groupBy, memoised } from '../support/collections.ts'
import { same, sha256 } from '../support/hash.ts'
import { timestamp } from '../support/time.ts'
import { pathOf, type KubeApi } from './api.ts'
import { SERVICE } from './kinds.ts'
import type { Reading } from './session.ts'
import { hasLabels } from './snapshot.ts'

/** An object as a user writes it. It has a namespace exactly if its kind is namespaced. */
export interface WrittenObject {
  apiVersion: string
  kind: string
  metadata: Metadata
  spec?: object
}

type Stored = KubeObject & Pick<WrittenObject, 'spec'>
type ManagedFields = { manager: string; fieldsV1?: { 'f:metadata'?: { 'f:annotations'?: object } } }[]

/** Stands for the address that the API server would allocate. It is reserved for documentation. */
const SOME_CLUSTER_IP = '192.0.2.1'

export class Overlay implements Reading {
  readonly #manifests: Map<string, Map<string, WrittenObject>>
  readonly #byNamespace: Map<string, WrittenObject[]>
  readonly #applied = new Map<string, Promise<KubeObject>>()
  readonly #lists = new Map<string, Promise<KubeObject[]>>()

  constructor(
    private readonly below: Reading,
    manifests: WrittenObject[],
    private readonly now: number,
  ) {
    const kindOf = (manifest: WrittenObject) => `${groupOf(manifest.apiVersion)}/${manifest.kind}`
    const byPlace = (own: WrittenObject[]) => new Map(own.map((manifest) => [placeOf(manifest.metadata), manifest]))
    this.#manifests = new Map([...groupBy(manifests, kindOf)].map(([kind, own]) => [kind, byPlace(own)]))
    const latest = [...this.#manifests.values()].flatMap((own) => [...own.values()])
    this.#byNamespace = groupBy(latest, (manifest) => `${kindOf(manifest)} ${manifest.metadata.namespace ?? ''}`)
  }

  get api(): KubeApi {
    return this.below.api
  }

  async get(kind: Kind, namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    const live = await this.below.get(kind, namespace, name)
    const manifest = this.#manifests.get(`${kind.group}/${kind.kind}`)?.get(placeOf({ namespace, name }))
    return manifest ? this.#over(kind, manifest, live) : live
  }

  async list(kind: Kind, { namespace, labels }: ListOptions = {}): Promise<KubeObject[]> {
    const name = `${kind.group}/${kind.kind}`
    const own = this.#manifests.get(name)
    if (!own) return this.below.list(kind, { namespace, labels })
    const objects = await memoised(this.#lists, pathOf(kind, namespace), async () => {
      const live = new Map((await this.below.list(kind, { namespace })).map((it) => [placeOf(it.metadata), it]))
      const manifests = namespace ? (this.#byNamespace.get(`${name} ${namespace}`) ?? []) : [...own.values()]
      const applied = await inParallel(manifests, (it) => this.#over(kind, it, live.get(placeOf(it.metadata))))
      for (const object of applied) live.set(placeOf(object.metadata), object)
      return [...live.keys()].sort().map((place) => live.get(place) as KubeObject)
    })
    return labels ? objects.filter((object) => hasLabels(object, labels)) : objects
  }

  serves(kind: Kind, subresource?: string): Promise<boolean> {
    return this.below.serves(kind, subresource)
  }

  may(rules: AccessRule[], namespace?: string): Promise<boolean> {
    return this.below.may(rules, namespace)
  }

  #over(kind: Kind, manifest: WrittenObject, live: Stored | undefined): Promise<KubeObject> {
    const { name, namespace, labels, annotations } = manifest.metadata
    const path = pathOf(kind, namespace, name)
    return memoised(this.#applied, path, async () => {
      const { clusterIP = SOME_CLUSTER_IP } = (live?.spec ?? {}) as { clusterIP?: string }
      const spec = kind.group === '' && kind.kind === SERVICE.kind ? { clusterIP, ...manifest.spec } : manifest.spec
      const { generation = 0 } = live?.metadata ?? {}
      const metadata = {
        ...{ uid: sha256(path).slice(0, 32), resourceVersion: '1', creationTimestamp: timestamp(this.now) },
        ...live?.metadata,
        ...{ name, namespace, labels, annotations: { ...(await this.#ourAnnotations(path, live)), ...annotations } },
        generation: live && same(spec, live.spec) ? generation : generation + 1,
      }
      return { ...manifest, apiVersion: apiVersionOf(kind), metadata, spec, status: live?.status }
    })
  }

  /** An apply leaves alone what another manager has written. Reads drop the managed fields, so it asks again. */
  async #ourAnnotations(path: string, live: KubeObject | undefined): Promise<Record<string, string>> {
    if (!live?.metadata.annotations) return {}
    const { metadata } = await this.api.request<{ metadata: { managedFields?: ManagedFields } }>({ path })
    const ours = (metadata.managedFields ?? [])
      .filter(({ manager }) => manager === MANAGER)
      .flatMap(({ fieldsV1 }) => Object.keys(fieldsV1?.['f:metadata']?.['f:annotations'] ?? {}))
    return Object.fromEntries(Object.entries(live.metadata.annotations).filter(([name]) => ours.includes(`f:${name}`)))
  }
}
