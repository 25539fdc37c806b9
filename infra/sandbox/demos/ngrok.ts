import type { AgentEndpoint } from '../../../lib/controllers/ngrok/crds.ts'
import { AGENT, CLOUD } from '../../../lib/controllers/ngrok/kinds.ts'
import { INGRESS } from '../../../lib/kube/kinds.ts'
import type { Ingress } from '../../../lib/kube/objects.ts'
import { AgentRunner } from '../simulators/ngrok/agent.ts'
import { NgrokSimulator } from '../simulators/ngrok/index.ts'
import type { StartDemo } from './demo.ts'

const readiness = ({ status }: AgentEndpoint) => status?.conditions?.find(({ type }) => type === 'Ready')

function describe(endpoint: AgentEndpoint): string[] {
  const { kind, metadata, status } = endpoint
  const ready = readiness(endpoint)
  const state =
    ready?.status === 'True' ? `Ready at ${status?.assignedURL ?? ''}` : `not ready (${ready?.reason ?? ''})`
  return ready ? [`${kind} ${metadata.namespace ?? ''}/${metadata.name} is ${state}`] : []
}

const addressOf = ({ status }: Ingress) => status?.loadBalancer?.ingress?.[0]?.hostname

function describeIngress(ingress: Ingress): string[] {
  const { namespace = '', name } = ingress.metadata
  const address = addressOf(ingress)
  return address ? [`Ingress ${namespace}/${name} is published at https://${address}`] : []
}

export const ngrokDemo: StartDemo = async ({ kubectl }) => {
  const ngrok = await new NgrokSimulator().start()
  return {
    title: 'ngrok',
    simulated: ["ngrok's API and its agent (endpoints are registered, and carry no traffic)"],
    sections: { ngrok: { ...ngrok.settings(), ingress: {} } },
    examples: ['ngrok.yaml'],
    runners: [new AgentRunner(ngrok, kubectl)],
    async report() {
      const endpoints = (await Promise.all([AGENT, CLOUD].map((kind) => kubectl.list<AgentEndpoint>(kind)))).flat()
      const ingresses = (await kubectl.list<Ingress>(INGRESS)).filter(({ spec }) => spec?.ingressClassName === 'ngrok')
      return {
        lines: [
          ...ngrok.domains.items.map(({ domain }) => `reserved ${domain}`),
          ...endpoints.flatMap(describe),
          ...ingresses.flatMap(describeIngress),
        ],
        settled: endpoints.every((endpoint) => readiness(endpoint)?.status === 'True') && ingresses.every(addressOf),
      }
    },
    close: () => ngrok.close(),
  }
}
