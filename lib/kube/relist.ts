import type { Kind, KubeObject } from '../contract/index.ts'
import { all } from '../support/batches.ts'
import { pathOf, tidy, type KubeApi } from './api.ts'
import { listVersions } from './versions.ts'

/** Fewer objects than this are listed as quickly as their versions are. */
const MANY = 200
const MOST_FETCHED = 8

/** The last long list of each kind, by UID. */
const lastLists = new WeakMap<KubeApi, Map<Kind, Map<string, KubeObject>>>()

/** Answers `undefined` unless every object can be had at exactly the version that was listed. */
async function broughtUpToDate(api: KubeApi, kind: Kind, known: Map<string, KubeObject>) {
  const versions = await listVersions(api, kind)
  const isKnown = ({ uid, resourceVersion }: (typeof versions)[number]) =>
    known.get(uid)?.metadata.resourceVersion === resourceVersion
  const changed = versions.filter((version) => !isKnown(version))
  if (changed.length > MOST_FETCHED) return undefined
  const fetched = await all(
    changed.map(({ namespace, name }) => api.request<KubeObject>({ path: pathOf(kind, namespace, name) })),
  )
  for (const object of fetched) known.set(object.metadata.uid, tidy(kind, object))
  return versions.every(isKnown) ? versions.flatMap(({ uid }) => known.get(uid) ?? []) : undefined
}

/**
 * The same answer as a list of the whole kind, and as fresh. It is quicker when this process has made one before, since
 * only what has changed since is transferred. The objects are shared between passes, so nobody may change them.
 */
export async function relist(api: KubeApi, kind: Kind): Promise<KubeObject[]> {
  const lists = lastLists.get(api) ?? new Map<Kind, Map<string, KubeObject>>()
  lastLists.set(api, lists)
  const known = lists.get(kind)
  // Whatever went wrong will go wrong for the plain list too, if it matters.
  const objects = (known && (await broughtUpToDate(api, kind, known).catch(() => undefined))) ?? (await api.list(kind))
  if (objects.length < MANY) lists.delete(kind)
  else lists.set(kind, new Map(objects.map((object) => [object.metadata.uid, object])))
  return objects
}
