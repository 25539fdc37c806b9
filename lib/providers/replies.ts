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
