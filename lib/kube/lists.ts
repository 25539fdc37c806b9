import { isPlainObject, same } from '../support/hash.ts'

/** The lists that Kubernetes merges element by element, by the fields that identify one. Any other is set as a whole. */
export const MERGE_KEYS = new Map([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'resourceClaims', 'schedulingGates'].map(
    (list): [string, string[]] => [list, ['name']],
  ),
  ['volumeMounts', ['mountPath']],
  ['volumeDevices', ['devicePath']],
  ['hostAliases', ['ip']],
  ['topologySpreadConstraints', ['topologyKey', 'whenUnsatisfiable']],
  ['ports', ['port', 'containerPort']],
  ['ownerReferences', ['uid']],
])

/** The live value, in which each port that has the name of one in the manifest has its number and protocol too. */
function renumbered(live: unknown, manifest: unknown, field = ''): unknown {
  if (isPlainObject(live) && isPlainObject(manifest))
    return Object.fromEntries(
      Object.entries(live).map(([name, value]) => [name, renumbered(value, manifest[name], name)]),
    )
  if (!Array.isArray(live) || !Array.isArray(manifest)) return live
  return live.map((theirs: unknown) => {
    if (!isPlainObject(theirs)) return theirs
    const ours = manifest.filter(isPlainObject).find(({ name }) => name !== undefined && name === theirs.name)
    if (!ours || field !== 'ports') return renumbered(theirs, ours)
    return { ...theirs, port: ours.port, containerPort: ours.containerPort, protocol: ours.protocol ?? 'TCP' }
  })
}

function changes(before: unknown, after: unknown): unknown {
  if (!isPlainObject(before) || !isPlainObject(after)) return after
  const changed = Object.entries(after).filter(([name, value]) => !same(before[name], value))
  return Object.fromEntries(changed.map(([name, value]) => [name, changes(before[name], value)]))
}

/**
 * A merge patch that gives a manifest's ports their numbers back, if they have lost them. It holds whole lists as they
 * are live, so send it on condition of the object's version.
 */
export function portsPatch(live: object, manifest: object): object | undefined {
  const repaired = renumbered(live, manifest)
  return same(live, repaired) ? undefined : (changes(live, repaired) as object)
}
