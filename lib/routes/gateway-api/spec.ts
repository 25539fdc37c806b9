import { z } from 'zod'
import type { KubeObject } from '../../contract/index.ts'
import { corrected, surveyFields, type Misfit } from '../../support/fields.ts'
import { isPlainObject } from '../../support/hash.ts'

/** An object as it is stored. Any CRD may be installed, so its `spec` is unknown until it has been read. */
export type Unread<Status = unknown> = KubeObject & { spec?: unknown; status?: Status }

/** A field that a CRD checks against this schema, and whose content we never read. */
export function opaque(schema: z.ZodType) {
  return z
    .unknown()
    .optional()
    .meta(z.toJSONSchema(schema, { target: 'openapi-3.0', io: 'input' }))
}

const UNSUPPORTED = new WeakSet<z.core.$ZodType>()

/** An official field that has no effect here. Unlike an unknown one, it is only reported. */
export function unsupported(schema: z.ZodType) {
  const field = opaque(schema)
  UNSUPPORTED.add(field)
  return field
}

export const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).partial()

export const port = z.int().min(1).max(65535)
export const strings = z.record(z.string(), z.string())

/**
 * `ignored` holds the paths of the unsupported fields. With any `unknown` ones, `spec` is a guess at what was meant,
 * which tells what to close. `field` is that of the first error.
 */
export type Reading<Spec> =
  { spec: Spec; ignored: string[]; unknown: Misfit[]; error?: never } | { error: string; field: string }

/** Validates a spec and fills in its defaults, whatever the installed CRD did. */
export function readSpec<Spec>(schema: z.ZodType<Spec>, { spec = {} }: Unread): Reading<Spec> {
  const { unknown, marked } = surveyFields(schema, spec, (field) => UNSUPPORTED.has(field))
  const { data, error } = schema.safeParse(unknown.length > 0 ? corrected(schema, spec) : spec)
  if (!error) return { spec: data, ignored: marked, unknown }
  const invalid = error.issues.map(({ path, message }) => {
    const field = z.core.toDotPath(['spec', ...path])
    return { field, message: `${field}: ${message}` }
  })
  const issues = [...unknown, ...invalid]
  return { error: issues.map(({ message }) => message).join('; '), field: issues[0]?.field ?? 'spec' }
}

/** The objects in a list of a status, which a CRD may have stored without looking at it. */
export const objectsIn = <T>(list: T[] | undefined): T[] =>
  Array.isArray(list) ? list.filter((it) => isPlainObject(it)) : []

/** One field of a spec that has not been read. */
export const fieldOf = ({ spec }: Unread, field: string): unknown => (isPlainObject(spec) ? spec[field] : undefined)
