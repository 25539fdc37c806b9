import { INGRESS } from '../../../lib/kube/kinds.ts'
import type { Ingress } from '../../../lib/kube/objects.ts'
import { ConnectorRunner } from '../simulators/cloudflare/connector.ts'
import { CloudflareSimulator } from '../simulators/cloudflare/index.ts'
import type { StartDemo } from './demo.ts'

const TUNNEL = 'sandbox'

export const cloudflareDemo: StartDemo = async ({ kubectl }) => {
  const cloudflare = await new CloudflareSimulator().start()
  cloudflare.addZone('example.com')
  return {
    title: 'Cloudflare Tunnel',
    simulated: ["Cloudflare's API (with the zone example.com)"],
    sections: { cloudflare: cloudflare.settings(TUNNEL) },
    runners: [new ConnectorRunner(cloudflare, kubectl)],
    example: 'cloudflare.yaml',
    async report() {
      const rules = cloudflare.rules(TUNNEL).filter(({ hostname }) => hostname)
      const ingress = await kubectl.get<Ingress>(INGRESS, 'shop/shop')
      return {
        lines: [
          ...rules.map(
            ({ hostname = '', path = '', service = '' }) => `route  ${`${hostname} ${path}`.trim()} -> ${service}`,
          ),
          ...cloudflare.records.map(({ type, name, content }) => `${type.padEnd(5)}  ${name} -> ${content}`),
        ],
        settled: !!ingress?.status?.loadBalancer?.ingress,
      }
    },
    close: () => cloudflare.close(),
  }
}
