import { z } from 'zod'
import { isPlainObject } from './hash.ts'
import { didYouMean, nearest } from './spelling.ts'

/** A field that a schema does not have, or a value that it does not take. */
export interface Misfit {
  field: string
  /** It begins with the field. */
  message: string
  /** The known field that an unknown one most likely stands for. */
  meant?: string
}

function misfitsInObject({ shape }: z.ZodObject<Record<string, z.ZodType>>, value: object, path: string): Misfit[] {
  const known = Object.keys(shape)
  if (known.length === 0) return []
  return Object.entries(value).flatMap(([name, inner]) => {
    const field = `${path}.${name}`
    const schema = known.includes(name) ? shape[name] : undefined
    if (schema) return misfits(schema, inner, field)
    if (inner === undefined) return []
    return [
      { field, message: `${field} is not a known field: ${didYouMean(name, known)}`, meant: nearest(name, known) },
    ]
  })
}

/** What is written and does not fit. What is missing is the caller's business, and an object with no fields takes any. */
export function misfits(schema: z.core.$ZodType, value: unknown, field: string): Misfit[] {
  if (value === undefined || value === null) return []
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return misfits(schema.unwrap(), value, field)
  if (schema instanceof z.ZodObject && isPlainObject(value)) return misfitsInObject(schema, value, field)
  if (schema instanceof z.ZodArray && Array.isArray(value))
    return value.flatMap((item, i) => misfits(schema.element, item, `${field}[${i}]`))
  const [issue] = z.safeParse(schema, value).error?.issues ?? []
  if (!issue) return []
  if (issue.code !== 'invalid_value' || typeof value !== 'string')
    return [{ field, message: `${field} is not valid: ${issue.message.replace(/^Invalid \w+: /, '')}` }]
  return [{ field, message: `${field} is "${value}": ${didYouMean(value, issue.values.map(String))}` }]
}
