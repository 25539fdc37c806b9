import type { Routing } from '../contract/index.ts'
import { routing as cloudflare } from './cloudflare-tunnel/routing.ts'
import { routing as certificates } from './managed-certificate/routing.ts'
import { routing as nginxGateway } from './nginx-gateway/routing.ts'
import { routing as nginxIngress } from './nginx-ingress/routing.ts'
import { routing as ngrok } from './ngrok/routing.ts'
import type { Sections } from './sections.ts'

/** The routing of each enabled controller, without the controllers: this is all that the webhook bundle takes. */
export const routingsFor = (sections: Sections): Routing[] =>
  [
    sections.cloudflare && cloudflare,
    sections.certificates && certificates(sections.certificates),
    sections.ngrok && ngrok,
    sections.nginxGateway && nginxGateway,
    sections.nginxIngress && nginxIngress,
  ].filter((routing) => routing !== undefined)
