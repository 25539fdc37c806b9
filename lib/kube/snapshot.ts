import { Failure, placeOf, type AccessRule, type Kind, type KubeObject, type ListOptions } from '../contract/index.ts'
import { all } from '../support/batches.ts'
import { groupBy, memoised } from '../support/collections.ts'
import { canonical } from '../support/hash.ts'
import { isGranted, rightsIn } from './access.ts'
import { groupPath, isNotFound, NOT_SERVED, pathOf, tidy, type KubeApi } from './api.ts'
import { POD, SECRET } from './kinds.ts'

/** After this many separate reads of a kind, the rest are answered from one list. */
const MOST_READS = 8
const EVERYWHERE = ''

interface Listing {
  all: KubeObject[]
  inNamespace(namespace: string): KubeObject[]
  at(place: string): KubeObject | undefined
}

interface Asked {
  count: number
  namespaces: Set<string>
  listings: Map<string, Promise<Listing>>
}

export const hasLabels = (object: KubeObject, labels: ListOptions['labels'] = {}): boolean =>
  Object.entries(labels).every(([name, value]) => object.metadata.labels?.[name] === value)

const kindName = ({ group, version, resource }: Kind): string => `${group}/${version}/${resource}`

const isSecret = (kind: Kind): boolean => kind.resource === SECRET.resource && kind.group === ''

/** A cluster's pods are too many and too large to list for the sake of a few. */
const isPod = (kind: Kind): boolean => kind.resource === POD.resource && kind.group === ''

/** Names come from users' fields. One that no object can have must not reach a URL. */
const isPossibleName = (name: string): boolean => /^[^/%#*]{1,253}$/.test(name) && name !== '.' && name !== '..'

/** Reads a cluster and remembers every answer, for one pass or one resync. */
export class Snapshot {
  readonly #answers = new Map<string, Promise<unknown>>()
  readonly #asked = new Map<string, Asked>()

  constructor(readonly api: KubeApi) {}

  get(kind: Kind, namespace: string | undefined, name: string): Promise<KubeObject | undefined> {
    if (!isPossibleName(name) || (kind.namespaced && !isPossibleName(namespace ?? '')))
      return Promise.resolve(undefined)
    return this.#once(`${kindName(kind)} ${placeOf({ namespace, name })}`, async () => {
      const listing = isSecret(kind) ? undefined : await this.#covering(kind, namespace)
      if (listing) return listing.at(placeOf({ namespace, name }))
      const object = await this.#unlessAbsent(this.api.request<KubeObject>({ path: pathOf(kind, namespace, name) }))
      return object && tidy(kind, object)
    })
  }

  list(kind: Kind, { namespace, labels }: ListOptions = {}): Promise<KubeObject[]> {
    if (isSecret(kind)) return Promise.reject(new Error('Secrets are read by name, never listed'))
    const labelSelector =
      labels &&
      Object.entries(labels)
        .map((pair) => pair.join('='))
        .join(',')
    return this.#once(`${pathOf(kind, namespace)}?${labelSelector ?? ''}`, async () => {
      const listing = namespace || labels ? await this.#covering(kind, namespace) : undefined
      if (!listing && labels) return (await this.#unlessAbsent(this.api.list(kind, namespace, { labelSelector }))) ?? []
      const listed = listing ?? (await this.#listing(kind, namespace ?? EVERYWHERE))
      const objects = namespace ? listed.inNamespace(namespace) : listed.all
      return labels ? objects.filter((object) => hasLabels(object, labels)) : objects
    })
  }

  async serves(kind: Kind, subresource?: string): Promise<boolean> {
    const path = groupPath(kind)
    const served = await this.#once(path, () =>
      this.#unlessAbsent(this.api.request<{ resources: { name: string }[] }>({ path })),
    )
    const wanted = subresource ? `${kind.resource}/${subresource}` : kind.resource
    return served?.resources.some(({ name }) => name === wanted) ?? false
  }

  async may(rules: AccessRule[], namespace?: string): Promise<boolean> {
    const rights = rules.flatMap((rule) => rightsIn(rule, namespace))
    return (await all(rights.map((right) => this.#once(canonical(right), () => isGranted(this.api, right))))).every(
      Boolean,
    )
  }

  /** A list that covers the namespace: one that was made already, or that has become worth making. */
  async #covering(kind: Kind, namespace = EVERYWHERE): Promise<Listing | undefined> {
    const asked = this.#askedOf(kind)
    asked.count++
    asked.namespaces.add(namespace)
    // Lets the reads that were started together be counted together.
    await Promise.resolve()
    const made = asked.listings.get(EVERYWHERE) ?? asked.listings.get(namespace)
    if (!made && (asked.count <= MOST_READS || isPod(kind))) return undefined
    try {
      return await (made ?? this.#listing(kind, asked.namespaces.size > 1 ? EVERYWHERE : namespace))
    } catch (error) {
      // We may be allowed the narrow read without being allowed the wide one.
      if (error instanceof Failure && error.status === 403) return undefined
      throw error
    }
  }

  #listing(kind: Kind, namespace: string): Promise<Listing> {
    return memoised(this.#askedOf(kind).listings, namespace, async (): Promise<Listing> => {
      const all = (await this.#unlessAbsent(this.api.list(kind, namespace))) ?? []
      let byNamespace: Map<string | undefined, KubeObject[]> | undefined
      let byName: Map<string, KubeObject> | undefined
      return {
        all,
        inNamespace: (name) => (byNamespace ??= groupBy(all, ({ metadata }) => metadata.namespace)).get(name) ?? [],
        at: (place) => (byName ??= new Map(all.map((object) => [placeOf(object.metadata), object]))).get(place),
      }
    })
  }

  async #unlessAbsent<T>(reply: Promise<T>): Promise<T | undefined> {
    try {
      return await reply
    } catch (error) {
      if (!isNotFound(error)) throw error
      // A server that is starting does not serve custom resources yet. Only a ready one can say that there are none.
      if (error.reason === NOT_SERVED) await this.#once('/readyz', () => this.api.request({ path: '/readyz' }))
      return undefined
    }
  }

  #askedOf(kind: Kind): Asked {
    return memoised(this.#asked, kindName(kind), () => ({
      count: 0,
      namespaces: new Set<string>(),
      listings: new Map(),
    }))
  }

  #once<T>(name: string, load: () => Promise<T>): Promise<T> {
    return memoised(this.#answers, name, load) as Promise<T>
  }
}
