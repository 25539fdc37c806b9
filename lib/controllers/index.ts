import type { ControllerModule } from '../contract/index.ts'
import { cloudflareTunnel } from './cloudflare-tunnel/index.ts'
import { managedCertificates } from './managed-certificate/index.ts'
import { nginxGateway } from './nginx-gateway/index.ts'
import { nginxIngress } from './nginx-ingress/index.ts'
import { ngrok } from './ngrok/index.ts'
import type { Sections } from './sections.ts'

export const modulesFor = (sections: Sections): ControllerModule[] =>
  [
    sections.cloudflare && cloudflareTunnel(sections.cloudflare),
    sections.certificates && managedCertificates(sections.certificates, sections.cloudflare),
    sections.ngrok && ngrok(sections.ngrok),
    sections.nginxGateway && nginxGateway(sections.nginxGateway),
    sections.nginxIngress && nginxIngress(sections.nginxIngress),
  ].filter((module) => module !== undefined)
