import { randomBytes } from 'node:crypto'
import type { z } from 'zod'
import { Refusal } from '../simulator.ts'

export const newId = (prefix: string): string => `${prefix}_${randomBytes(14).toString('hex').slice(1)}`

/** ngrok documents few of its codes' HTTP statuses. The rest are taken to be 400. */
export class NgrokError extends Refusal {
  constructor(
    readonly code: number | undefined,
    readonly msg: string,
    status = 400,
  ) {
    const error_code = code && `ERR_NGROK_${code}`
    super(status, { error_code, status_code: status, msg, details: { operation_id: newId('op') } })
  }
}

export function parsed<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value)
  if (result.success) return result.data
  const [issue] = result.error.issues
  const unknown = issue?.code === 'unrecognized_keys'
  throw new NgrokError(unknown ? 214 : undefined, `${issue?.path.join('.') ?? ''} ${issue?.message ?? ''}`.trim())
}
