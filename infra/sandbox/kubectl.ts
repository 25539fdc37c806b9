import type { V1DeleteOptions } from '@kubernetes/client-node'
import { parseAllDocuments } from 'yaml'
import { directly } from '../../lib/app/dispatcher.ts'
import { MANAGER, type Kind, type KubeObject, type Metadata } from '../../lib/contract/index.ts'
import { groupPath, isNotFound, KubeApi, pathOf, type KubeRequest } from '../../lib/kube/api.ts'
import { CRD, kindOf } from '../../lib/kube/kinds.ts'
import { until } from './processes.ts'

export interface Applied {
  apiVersion: string
  kind: string
  metadata: Metadata
}

export const manifestsIn = (yaml: string): Applied[] =>
  parseAllDocuments(yaml).flatMap((document) => (document.toJS() as Applied | null) ?? [])

/** A user of the sandbox's cluster. Its user agent is its own, so Gatehouse does not take its writes for its own. */
export class Kubectl {
  readonly api: KubeApi
  readonly #kinds = new Map<string, Kind>()

  constructor({ server, token, ca }: { server: string; token: string; ca: string }) {
    const credentials = {
      server,
      tls: { ca },
      headers: { authorization: `Bearer ${token}`, 'user-agent': `sandbox-${MANAGER}` },
    }
    this.api = new KubeApi(() => Promise.resolve(credentials), directly)
  }

  async kindOf({ apiVersion, kind }: Pick<Applied, 'apiVersion' | 'kind'>): Promise<Kind> {
    const id = `${apiVersion}/${kind}`
    const path = groupPath(kindOf(apiVersion, kind, ''))
    type Discovery = { resources: { name: string; kind: string; namespaced: boolean }[] }
    const discover = async () =>
      (await this.api.request<Discovery>({ path })).resources.find((r) => r.kind === kind && !r.name.includes('/'))
    const known = this.#kinds.get(id)
    if (known) return known
    const { name, namespaced } = await until(`the kind ${id} to be served`, discover, 20_000)
    const found = kindOf(apiVersion, kind, name, namespaced ? undefined : 'cluster')
    this.#kinds.set(id, found)
    return found
  }

  /** After CRDs have been deleted. */
  forgetKinds(): void {
    this.#kinds.clear()
  }

  /** Server-side and in order. A namespaced object without a namespace goes to `default`. */
  async apply(...manifests: (Applied | string)[]): Promise<KubeObject[]> {
    const applied: KubeObject[] = []
    for (const body of manifests.flatMap((manifest) =>
      typeof manifest === 'string' ? manifestsIn(manifest) : manifest,
    )) {
      const path = pathOf(await this.kindOf(body), body.metadata.namespace ?? 'default', body.metadata.name)
      const query = { fieldManager: 'kubectl', force: 'true' }
      applied.push(
        await this.api.request({ method: 'PATCH', path, query, body, contentType: 'application/apply-patch+yaml' }),
      )
    }
    for (const { metadata } of applied.filter(({ kind }) => kind === CRD.kind)) await this.#established(metadata.name)
    return applied
  }

  async create(body: Applied, query?: KubeRequest['query']): Promise<KubeObject> {
    return this.api.request({
      method: 'POST',
      path: pathOf(await this.kindOf(body), body.metadata.namespace ?? 'default'),
      body,
      query,
    })
  }

  /** `where` is `namespace/name`, or a name alone for `default` and for cluster-scoped kinds. */
  get<T extends KubeObject>(kind: Kind, where: string): Promise<T | undefined> {
    return this.#unlessGone({ path: placed(kind, where) })
  }

  list<T extends KubeObject>(kind: Kind, namespace?: string): Promise<T[]> {
    return this.api.list(kind, namespace)
  }

  /** A JSON merge patch. */
  patch<T extends KubeObject>(kind: Kind, where: string, body: object, subresource?: string): Promise<T | undefined> {
    return this.#unlessGone({
      method: 'PATCH',
      path: placed(kind, where, subresource),
      body,
      contentType: 'application/merge-patch+json',
    })
  }

  async delete(kind: Kind, where: string, options?: V1DeleteOptions): Promise<void> {
    await this.#unlessGone({ method: 'DELETE', path: placed(kind, where), body: options })
  }

  async #unlessGone<T>(request: KubeRequest): Promise<T | undefined> {
    try {
      return await this.api.request<T>(request)
    } catch (error) {
      if (isNotFound(error)) return undefined
      throw error
    }
  }

  async #established(name: string): Promise<void> {
    type Definition = KubeObject & {
      spec: { group: string; names: { plural: string }; versions: { name: string; served: boolean }[] }
    }
    await until(`the CRD ${name}`, async () => {
      const { spec } = (await this.get<Definition>(CRD, name)) as Definition
      const version = spec.versions.find(({ served }) => served)?.name ?? ''
      return this.api.request({ path: `/apis/${spec.group}/${version}/${spec.names.plural}` })
    })
  }
}

function placed(kind: Kind, where: string, subresource?: string): string {
  const [name = '', namespace = 'default'] = where.split('/').reverse()
  return pathOf(kind, namespace, name, subresource)
}
