import { z } from 'zod'
import { abridged } from '../../support/text.ts'

export const checkShape = z.object({
  cluster: z.string().optional(),
  controller: z.string().optional(),
  check: z.string(),
  result: z.enum(['ok', 'warning', 'failed', 'skipped']),
  detail: z.string(),
  fix: z.string().optional().describe('Given with every warning and failure'),
})
export type Check = z.output<typeof checkShape>
export type Verdict = Pick<Check, 'result' | 'detail' | 'fix'>

export const passed = (detail: string): Verdict => ({ result: 'ok', detail })
export const skipped = (detail: string): Verdict => ({ result: 'skipped', detail })
export const warned = (detail: string, fix: string): Verdict => ({ result: 'warning', detail, fix })
export const failed = (detail: string, fix: string): Verdict => ({ result: 'failed', detail, fix })

export const firstFew = (names: string[], most = 5): string => abridged(names, most).join('; ')
