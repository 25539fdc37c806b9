import type { z } from 'zod'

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
