import { baked } from '../lib/app/lambda/baked.ts'
import { resyncHandler } from '../lib/app/lambda/resync.ts'

export const handler = resyncHandler(baked())
