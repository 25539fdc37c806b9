import { z } from 'zod'

export const time = z.number().describe('Milliseconds since 1970')
export const word = z.string().min(1).max(1024)
export const texts = z.array(z.string())
export const keyShape = z.string().describe('The unit of work: controller/name')

/** In a query string it arrives as text. */
export const flag = z.union([z.boolean(), z.stringbool()], { error: 'expected true or false' }).default(false)

export const oneCluster = z.strictObject({ cluster: word })
export const anyCluster = z.strictObject({ cluster: word.optional().describe('Every cluster, if left out') })

export const objectRef = z.object({
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  uid: z.string().optional(),
})
