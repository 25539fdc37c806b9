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

export const same = (a: unknown, b: unknown): boolean => a === b || canonical(a) === canonical(b)
