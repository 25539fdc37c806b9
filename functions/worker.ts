import { baked } from '../lib/app/lambda/baked.ts'
import { workerHandler } from '../lib/app/lambda/worker.ts'

export const handler = workerHandler(baked())
