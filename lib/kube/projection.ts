import { isPlainObject } from '../support/hash.ts'

/** Lists that others may add to, by the field that identifies an element. Any other list is ours as a whole. */
const MERGED_LISTS: Record<string, string[] | undefined> = {
  containers: ['name'],
  initContainers: ['name'],
  env: ['name'],
  volumes: ['name'],
  imagePullSecrets: ['name'],
  volumeMounts: ['mountPath'],
  ports: ['port', 'containerPort'],
  ownerReferences: ['uid'],
}

/**
 * The live values of just the fields that a manifest sets. Comparing this with what the server answered to our last
 * apply finds edits to our fields, and is blind both to others' fields and to the server's defaults and spellings.
 */
export function project(live: unknown, manifest: unknown, field = ''): unknown {
  if (isPlainObject(manifest) && isPlainObject(live)) {
    const set = Object.entries(manifest).filter(([, value]) => value !== undefined)
    return Object.fromEntries(set.map(([name, value]) => [name, project(live[name], value, name)]))
  }
  const keys = Object.hasOwn(MERGED_LISTS, field) ? MERGED_LISTS[field] : undefined
  if (!keys || !Array.isArray(manifest) || !Array.isArray(live)) return live
  const identity = (element: unknown) => (isPlainObject(element) ? keys.map((key) => element[key]).join() : element)
  return manifest.map((ours) =>
    project(
      live.find((theirs) => identity(theirs) === identity(ours)),
      ours,
    ),
  )
}
