import type { Installation, Metadata } from '../contract/index.ts'
import { isNotFound, type KubeApi } from '../kube/api.ts'
import { CRD } from '../kube/kinds.ts'
import { all } from '../support/batches.ts'
import { unique } from '../support/collections.ts'

export interface Definition {
  kind: string
  metadata: Metadata
  spec: { group: string; names: { kind: string; plural: string }; versions: { name: string; served: boolean }[] }
}

export const definitionsIn = ({ objects }: Installation): Definition[] =>
  (objects as Definition[]).filter(({ kind }) => kind === CRD.kind)

async function officialIn(api: KubeApi, group: string): Promise<string[]> {
  const { versions } = await api.request<{ versions: { groupVersion: string }[] }>({ path: `/apis/${group}` })
  const served = await all(
    versions.map(({ groupVersion }) =>
      api.request<{ resources: { name: string; categories?: string[] }[] }>({ path: `/apis/${groupVersion}` }),
    ),
  )
  return served.flatMap(({ resources }) =>
    resources.flatMap(({ name, categories }) => (categories?.length ? `${name}.${group}` : [])),
  )
}

/**
 * The names of the installation's CRDs that the cluster has from their makers. Theirs have a category, such as
 * `gateway-api`, and ours have none. Discovery shows that to anyone, so this works before our role exists.
 */
export async function officialAmong(api: KubeApi, installation: Installation): Promise<string[]> {
  const ours = installation.crdSetting ? definitionsIn(installation) : []
  const official = await all(
    unique(ours.map(({ spec }) => spec.group)).map((group) =>
      officialIn(api, group).catch((error: unknown) => {
        if (!isNotFound(error)) throw error
        return []
      }),
    ),
  )
  return ours.map(({ metadata }) => metadata.name).filter((name) => official.flat().includes(name))
}
