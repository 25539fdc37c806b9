import { cloudflareDemo } from './cloudflare.ts'
import type { StartDemo } from './demo.ts'
import { nginxIngressDemo } from './nginx-ingress.ts'

export const DEMOS: StartDemo[] = [cloudflareDemo, nginxIngressDemo]
