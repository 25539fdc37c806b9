import { baked } from '../lib/app/lambda/baked.ts'
import { logsHandler } from '../lib/app/lambda/logs.ts'

export const handler = logsHandler(baked())
