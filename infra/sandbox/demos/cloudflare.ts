import { INGRESS } from '../../../lib/kube/kinds.ts'
import type { Ingress } from '../../../lib/kube/objects.ts'
import { ConnectorRunner } from '../simulators/cloudflare/connector.ts'
import { CloudflareSimulator } from '../simulators/cloudflare/index.ts'
import type { SimulatedRule } from '../simulators/cloudflare/rules.ts'
import type { StartDemo } from './demo.ts'

const TUNNEL = 'sandbox'

function describe({ hostname = '', path = '', service = '', originRequest }: SimulatedRule): string {
  const check = originRequest?.access?.required ? ', with an Access token only' : ''
  return `route  ${`${hostname} ${path}`.trim()} -> ${service}${check}`
}

export const cloudflareDemo: StartDemo = async ({ kubectl }) => {
  const cloudflare = await new CloudflareSimulator().start()
  cloudflare.addZone('example.com')
  cloudflare.access.addPolicy('staff')
  const publishing = { gatewayNamespaces: ['wiki'], access: { teamName: 'sandbox' } }
  return {
    title: 'Cloudflare Tunnel',
    simulated: ["Cloudflare's API (with the zone example.com and the Access policy staff)"],
    sections: { cloudflare: { ...cloudflare.settings(TUNNEL), ...publishing } },
    runners: [new ConnectorRunner(cloudflare, kubectl)],
    examples: ['cloudflare.yaml', 'publishing.yaml'],
    async report() {
      const rules = cloudflare.rules(TUNNEL).filter(({ hostname }) => hostname)
      const ingress = await kubectl.get<Ingress>(INGRESS, 'shop/shop')
      return {
        lines: [
          ...cloudflare.access.applications.map(
            ({ name = '', domain }) => `login  ${domain} (Access application ${name})`,
          ),
          ...rules.map(describe),
          ...cloudflare.records.map(({ type, name, content }) => `${type.padEnd(5)}  ${name} -> ${content}`),
        ],
        settled: !!ingress?.status?.loadBalancer?.ingress && rules.some(({ originRequest }) => originRequest?.access),
      }
    },
    close: () => cloudflare.close(),
  }
}
