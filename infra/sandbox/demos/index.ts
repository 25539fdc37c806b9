import { cloudflareDemo } from './cloudflare.ts'
import type { StartDemo } from './demo.ts'

export const DEMOS: StartDemo[] = [cloudflareDemo]
