import type { z } from 'zod'
import { section } from '../../config/values.ts'

export const settings = section({}, [])

export type Settings = z.output<typeof settings>
