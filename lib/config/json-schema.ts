import { z } from 'zod'
import { schema } from './schema.ts'

export type JsonSchema = z.core.JSONSchema.JSONSchema

/** Top-level keys that the reader skips: a place for anchors, and an editor's pointer to the schema. */
export const IGNORED_KEYS = /^(x-|\$schema$)/

/** The configuration as its author writes it, for editors and for suggestions. */
export function jsonSchema(): JsonSchema {
  return {
    ...z.toJSONSchema(schema, { io: 'input', target: 'draft-7', unrepresentable: 'any' }),
    title: 'Gatehouse configuration',
    patternProperties: { [IGNORED_KEYS.source]: {} },
  }
}
