/** Where a namespaced object is. */
export interface Place {
  namespace: string
  name: string
}

/** Reads the `namespace/name` that `placeOf` writes. */
export function placeFrom(text: string): Place {
  const [namespace = '', name = ''] = text.split('/')
  return { namespace, name }
}
