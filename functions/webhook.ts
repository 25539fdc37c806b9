import { baked } from '../lib/app/lambda/baked.ts'
import { webhookHandler } from '../lib/app/lambda/webhook.ts'

export const handler = await webhookHandler(baked())
