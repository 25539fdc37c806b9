import { z } from 'zod'
import { messageOf, type SecretRef, type Secrets } from '../contract/index.ts'
import { inParallel } from '../support/batches.ts'
import { isPlainObject } from '../support/hash.ts'
import { schema, type Config } from './schema.ts'
import { secret } from './values.ts'

export interface Reference {
  path: string
  ref: SecretRef
}

type Replace = (ref: SecretRef, path: string[]) => SecretRef | undefined

function walk(type: unknown, value: unknown, path: string[], replace: Replace): unknown {
  if (value === undefined) return value
  if (type instanceof z.ZodUnion) {
    if (type.options === secret.options) return Array.isArray(value) ? value : replace(value as SecretRef, path)
    return type.options.reduce((current: unknown, option) => walk(option, current, path, replace), value)
  }
  if (type instanceof z.ZodPipe) return walk(type.in, value, path, replace)
  if (type instanceof z.ZodArray && Array.isArray(value)) {
    const items = value.map((item, index) => walk(type.element, item, [...path, String(index)], replace))
    return items.filter((item) => item !== undefined)
  }
  if ((type instanceof z.ZodObject || type instanceof z.ZodRecord) && isPlainObject(value)) {
    const typeOf = (key: string): unknown => (type instanceof z.ZodObject ? type.shape[key] : type.valueType)
    return Object.fromEntries(
      Object.entries(value).map(([key, field]) => [key, walk(typeOf(key), field, [...path, key], replace)]),
    )
  }
  const wraps = type instanceof z.ZodOptional || type instanceof z.ZodDefault || type instanceof z.ZodPrefault
  return wraps ? walk(type.unwrap(), value, path, replace) : value
}

/** A copy with each secret replaced, or left out. The schema says which values are secrets, so a new setting cannot be missed. */
export const mapSecrets = <T extends Partial<Config>>(config: T, replace: Replace): T =>
  walk(schema, config, [], replace) as T

/** Every `{env}`, `{file}` and `{ssm}`, with the path of its key. */
export function referencesIn(config: Partial<Config>): Reference[] {
  const found: Reference[] = []
  mapSecrets(config, (ref, path) => {
    if (typeof ref === 'object') found.push({ path: path.join('.'), ref })
    return ref
  })
  return found
}

/** A line for each that cannot be read. */
export async function unreadable(references: Reference[], secrets: Secrets): Promise<string[]> {
  const problems = await inParallel(references, ({ path, ref }) =>
    secrets.read(ref).then(
      () => [],
      (error: unknown) => [`${path}: ${secrets.redact(messageOf(error))}`],
    ),
  )
  return problems.flat()
}
