import { isPlainObject } from '../support/hash.ts'
import { MERGE_KEYS } from './lists.ts'

/**
 * The live values of just the fields that a manifest sets. Comparing this with what the server answered to our last
 * apply finds edits to our fields, and is blind both to others' fields and to the server's defaults and spellings.
 */
export function project(live: unknown, manifest: unknown, field = ''): unknown {
  if (isPlainObject(manifest) && isPlainObject(live)) {
    const set = Object.entries(manifest).filter(([, value]) => value !== undefined)
    return Object.fromEntries(set.map(([name, value]) => [name, project(live[name], value, name)]))
  }
  const keys = MERGE_KEYS.get(field)
  if (!keys || !Array.isArray(manifest) || !Array.isArray(live)) return live
  const identity = (element: unknown) => (isPlainObject(element) ? keys.map((key) => element[key]).join() : element)
  return manifest.map((ours) =>
    project(
      live.find((theirs) => identity(theirs) === identity(ours)),
      ours,
    ),
  )
}
