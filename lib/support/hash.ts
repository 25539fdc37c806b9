import { hash } from 'node:crypto'

export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

/** JSON with sorted keys, so that equal values have equal text. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`
  if (!isPlainObject(value)) return JSON.stringify(value ?? null)
  let fields = ''
  for (const key of Object.keys(value).sort()) {
    const field = value[key]
    if (field === undefined || typeof field === 'function') continue
    fields += `${fields && ','}${JSON.stringify(key)}:${canonical(field)}`
  }
  return `{${fields}}`
}

export const sha256 = (text: string): string => hash('sha256', text, 'hex')

export const digest = (value: unknown, length = 20): string => sha256(canonical(value)).slice(0, length)

const isAbsent = (value: unknown): boolean => value === undefined || typeof value === 'function'

/** Whether two values have the same canonical text, without writing it: a pass asks this of every record. */
export function same(a: unknown, b: unknown): boolean {
  if ((a ?? null) === (b ?? null)) return true
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => same(item, b[i]))
  if (!isPlainObject(a) || !isPlainObject(b)) return false
  for (const key in a)
    if (isAbsent(a[key]) ? !isAbsent(b[key]) : isAbsent(b[key]) || !same(a[key], b[key])) return false
  for (const key in b) if (!Object.hasOwn(a, key) && !isAbsent(b[key])) return false
  return true
}
