import { hasLabels } from '../../lib/kube/snapshot.ts'

/** As the API server would return it. Objects count as created in the order of their `index`. */
export const stored = (manifest, index = 0) => ({
  ...manifest,
  metadata: {
    uid: `uid-${manifest.metadata.name}`,
    resourceVersion: '1',
    creationTimestamp: new Date(index * 1000).toISOString(),
    ...manifest.metadata,
  },
})

/** The input of a translation that needs no cluster: these objects, behind the `Reader` interface. */
export function readerOf(...manifests) {
  const objects = manifests.map(stored)
  const list = async ({ kind }, { namespace, labels } = {}) =>
    objects.filter(
      (it) =>
        it.kind === kind && (namespace ?? it.metadata.namespace) === it.metadata.namespace && hasLabels(it, labels),
    )
  const get = async (kind, namespace, name) => (await list(kind, { namespace })).find((it) => it.metadata.name === name)
  return { list, get, serves: async () => true }
}
