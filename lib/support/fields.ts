import { z } from 'zod'
import { isPlainObject } from './hash.ts'
import type { Misfit } from './misfits.ts'
import { didYouMean, nearest } from './spelling.ts'

type Schema = z.core.$ZodType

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
      if (!known) {
        const names = Object.keys(shape)
        const message = `${field} is not a known field: ${didYouMean(name, names)}`
        unknown.push({ field, message, meant: nearest(name, names) })
      } else if (isMarked(known)) marked.push(field)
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
