// Holds what a user wrote against a schema, field by field.
import { z } from 'zod'
import { isPlainObject } from './hash.ts'
import { didYouMean, nearest } from './spelling.ts'

type Schema = z.core.$ZodType

/** A field that a schema does not have, or a value that it does not take. */
export interface Misfit {
  field: string
  /** It begins with the field. */
  message: string
  /** The known field that an unknown one most likely stands for. */
  meant?: string
}

function bare(schema: Schema): Schema {
  const isWrapper =
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodNullable ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault
  return isWrapper ? bare(schema.unwrap()) : schema
}

const shapeOf = (schema: Schema): Record<string, Schema> | undefined =>
  schema instanceof z.ZodObject ? schema.shape : undefined

function unknownField(field: string, name: string, shape: object): Misfit {
  const known = Object.keys(shape)
  return { field, message: `${field} is not a known field: ${didYouMean(name, known)}`, meant: nearest(name, known) }
}

function misfitsInObject(shape: Record<string, Schema>, value: object, path: string): Misfit[] {
  if (Object.keys(shape).length === 0) return []
  return Object.entries(value).flatMap(([name, inner]) => {
    const known = Object.hasOwn(shape, name) ? shape[name] : undefined
    if (known) return misfits(known, inner, `${path}.${name}`)
    return inner === undefined ? [] : [unknownField(`${path}.${name}`, name, shape)]
  })
}

/** What is written and does not fit. What is missing is the caller's business, and an object with no fields takes any. */
export function misfits(schema: Schema, value: unknown, field: string): Misfit[] {
  if (value === undefined || value === null) return []
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return misfits(schema.unwrap(), value, field)
  if (schema instanceof z.ZodObject && isPlainObject(value)) return misfitsInObject(schema.shape, value, field)
  if (schema instanceof z.ZodArray && Array.isArray(value))
    return value.flatMap((item, i) => misfits(schema.element, item, `${field}[${i}]`))
  const [issue] = z.safeParse(schema, value).error?.issues ?? []
  if (!issue) return []
  if (issue.code !== 'invalid_value' || typeof value !== 'string')
    return [{ field, message: `${field} is not valid: ${issue.message.replace(/^Invalid \w+: /, '')}` }]
  return [{ field, message: `${field} is "${value}": ${didYouMean(value, issue.values.map(String))}` }]
}

/** Compares the names in a value with a schema's. `marked` holds the paths of the fields that `isMarked` picks. */
export function surveyFields(root: Schema, written: unknown, isMarked: (field: Schema) => boolean = () => false) {
  const unknown: Misfit[] = []
  const marked: string[] = []
  function visit(wrapped: Schema, value: unknown, path: string): void {
    const schema = bare(wrapped)
    if (schema instanceof z.ZodArray && Array.isArray(value))
      for (const [i, item] of value.entries()) visit(schema.element, item, `${path}[${i}]`)
    const shape = shapeOf(schema)
    if (!shape || !isPlainObject(value)) return
    for (const [name, inner] of Object.entries(value)) {
      if (inner === undefined) continue
      const field = `${path}.${name}`
      const known = Object.hasOwn(shape, name) ? shape[name] : undefined
      if (!known) unknown.push(unknownField(field, name, shape))
      else if (isMarked(known)) marked.push(field)
      else visit(known, inner, field)
    }
  }
  visit(root, written, 'spec')
  return { unknown, marked }
}

/** Whoever writes `hostname` for `hostnames` is likely to write one for a list too, or the reverse. */
function inNumberOf(schema: Schema, value: unknown): unknown {
  const items: unknown[] = [value].flat()
  return bare(schema) instanceof z.ZodArray ? items : items[0]
}

/** A guess at what was meant: each unknown field under the nearest name, if it fits there. It is never fit to serve. */
export function corrected(wrapped: Schema, value: unknown): unknown {
  const schema = bare(wrapped)
  if (schema instanceof z.ZodArray && Array.isArray(value)) return value.map((item) => corrected(schema.element, item))
  const shape = shapeOf(schema)
  if (!shape || !isPlainObject(value)) return value
  const fields = Object.entries(value).flatMap(([name, inner]): [string, unknown][] => {
    const meant = Object.hasOwn(shape, name) ? name : nearest(name, Object.keys(shape))
    const field = meant && shape[meant]
    if (!field) return []
    if (meant === name) return inner === undefined ? [] : [[name, corrected(field, inner)]]
    const guess = corrected(field, inNumberOf(field, inner))
    return value[meant] === undefined && z.safeParse(field, guess).success ? [[meant, guess]] : []
  })
  return Object.fromEntries(fields)
}
