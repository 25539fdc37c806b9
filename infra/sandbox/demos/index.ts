import { certificatesDemo } from './certificates.ts'
import { cloudflareDemo } from './cloudflare.ts'
import type { StartDemo } from './demo.ts'
import { gatewayDemo } from './gateway.ts'
import { nginxIngressDemo } from './nginx-ingress.ts'
import { ngrokDemo } from './ngrok.ts'

export const DEMOS: StartDemo[] = [cloudflareDemo, certificatesDemo, ngrokDemo, gatewayDemo, nginxIngressDemo]
