import { z } from 'zod'
import { text } from './values.ts'

/** Settings of the AWS stack, which `serve` ignores. */
export const aws = z.strictObject({ region: text.optional() })
