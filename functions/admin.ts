import { baked } from '../lib/app/lambda/baked.ts'
import { adminHandler } from '../lib/app/lambda/admin.ts'

export const handler = await adminHandler(baked())
