import type { z } from 'zod'
import { Failure } from '../contract/index.ts'

/**
 * Returns a provider's reply if it has the expected shape. Any other says nothing about the resource, and a write that
 * gets one may have taken effect, so it is retried. The message quotes no value, since a reply may hold a secret.
 */
export function checked<T>(schema: z.ZodType<T>, reply: unknown, what: string): T {
  const result = schema.safeParse(reply)
  if (result.success) return result.data
  const [issue] = result.error.issues
  const where = issue?.path.length ? `${issue.path.join('.')}: ` : ''
  throw new Failure('retry', `${what} got an unexpected reply (${where}${issue?.message ?? ''})`, {
    reason: 'UnexpectedReply',
  })
}

/** A field that a provider may leave out or set to null. */
export const optional = <Output, Input>(schema: z.ZodType<Output, Input>) =>
  schema
    .nullable()
    .transform((value) => value ?? undefined)
    .optional()

/** The items of a list that can be understood. Someone else's odd one blocks nothing, and ours is then read by itself. */
export const understood = <T>(items: unknown[], schema: z.ZodType<T>): T[] =>
  items.flatMap((item) => {
    const { success, data } = schema.safeParse(item)
    return success ? [data] : []
  })

export const ANOTHER_OBJECT = 'it is not the object that was asked for'
