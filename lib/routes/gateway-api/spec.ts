import { z } from 'zod'
import type { KubeObject } from '../../contract/index.ts'
import { isPlainObject } from '../../support/hash.ts'

/** An object as it is stored. Any CRD may be installed, so its `spec` is unknown until it has been read. */
export type Unread<Status = unknown> = KubeObject & { spec?: unknown; status?: Status }

/** The API server keeps the fields that this does not name, so that they can be reported instead of vanishing. */
export const open = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object(shape).meta({ 'x-kubernetes-preserve-unknown-fields': true })

export const port = z.int().min(1).max(65535)
export const strings = z.record(z.string(), z.string())

function fieldsLeftOut(given: unknown, read: unknown, path: string): string[] {
  if (given === read) return []
  if (Array.isArray(given) && Array.isArray(read))
    return given.flatMap((element, i) => fieldsLeftOut(element, read[i], `${path}[${i}]`))
  if (!isPlainObject(given) || !isPlainObject(read)) return []
  return Object.entries(given).flatMap(([field, value]) =>
    Object.hasOwn(read, field) ? fieldsLeftOut(value, read[field], `${path}.${field}`) : [`${path}.${field}`],
  )
}

/** `ignored` holds the paths of the fields that the schema does not know. `field` is that of the first error. */
export type Reading<Spec> = { spec: Spec; ignored: string[]; error?: never } | { error: string; field: string }

/** Validates a spec and fills in its defaults, whatever the installed CRD did. */
export function readSpec<Spec>(schema: z.ZodType<Spec>, { spec = {} }: Unread): Reading<Spec> {
  const { data, error } = schema.safeParse(spec)
  if (!error) return { spec: data, ignored: fieldsLeftOut(spec, data, 'spec') }
  const issues = error.issues.map(({ path, message }) => ({ field: z.core.toDotPath(['spec', ...path]), message }))
  return {
    error: issues.map(({ field, message }) => `${field}: ${message}`).join('; '),
    field: issues[0]?.field ?? 'spec',
  }
}

/** The objects in a list of a status, which a CRD may have stored without looking at it. */
export const objectsIn = <T>(list: T[] | undefined): T[] =>
  Array.isArray(list) ? list.filter((it) => isPlainObject(it)) : []

/** One field of a spec that has not been read. */
export const fieldOf = ({ spec }: Unread, field: string): unknown => (isPlainObject(spec) ? spec[field] : undefined)
