import { isPlainObject } from '../support/hash.ts'

/** Every `{env}`, `{file}` and `{ssm}` in a part of the configuration, with the path of its key. */
export function referencesIn(
  value: unknown,
  path: string[] = [],
): { path: string; ref: { env: string } | { file: string } | { ssm: string } }[] {
  if (!isPlainObject(value) && !Array.isArray(value)) return []
  const entries = Object.entries(value)
  const [[form, name] = []] = entries
  if (
    entries.length === 1 &&
    typeof name === 'string' &&
    /(token|key|secret|authority|kubeconfig)s?(\.\d+)?$/i.test(path.join('.'))
  ) {
    const ref =
      form === 'env' ? { env: name } : form === 'file' ? { file: name } : form === 'ssm' ? { ssm: name } : undefined
    if (ref) return [{ path: path.join('.'), ref }]
  }
  return entries.flatMap(([key, field]) => referencesIn(field, [...path, key]))
}
