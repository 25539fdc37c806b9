const KEEPS_ALL = 'x-kubernetes-preserve-unknown-fields'

const typeOf = (schema) => (schema['x-kubernetes-int-or-string'] ? 'int-or-string' : schema.type)

/** The fields of `theirs` that `ours` lacks or gives another type. With `mayBeOpen`, it may keep a part unchecked. */
export function untypedIn(ours, theirs, options = {}, path = '') {
  if (!ours || typeOf(ours) !== typeOf(theirs)) return [path]
  if (options.mayBeOpen && ours[KEEPS_ALL] && !ours.properties) return []
  return [
    ...Object.entries(theirs.properties ?? {}).map(([name, inner]) => [ours.properties?.[name], inner, `.${name}`]),
    ...['items', 'additionalProperties'].filter((part) => theirs[part]).map((part) => [ours[part], theirs[part], '[]']),
  ].flatMap(([mine, inner, step]) => untypedIn(mine, inner, options, path + step))
}
