import type { z } from 'zod'
import { settings as cloudflare } from './cloudflare-tunnel/settings.ts'
import { settings as certificates } from './managed-certificate/settings.ts'
import { settings as nginxGateway } from './nginx-gateway/settings.ts'
import { settings as nginxIngress } from './nginx-ingress/settings.ts'
import { settings as ngrok } from './ngrok/settings.ts'

/** GKE clusters are signed in to as Compute Engine is. */
export { googleAuth } from './managed-certificate/settings.ts'

/** A controller runs in a cluster when its section is present. */
export const SECTIONS = {
  cloudflare: cloudflare.optional(),
  certificates: certificates.optional(),
  ngrok: ngrok.optional(),
  nginxGateway: nginxGateway.optional(),
  nginxIngress: nginxIngress.optional(),
}

export type Sections = z.output<z.ZodObject<typeof SECTIONS>>
