import type { AgentEndpoint } from '../../../lib/controllers/ngrok/crds.ts'
import { AGENT, CLOUD } from '../../../lib/controllers/ngrok/kinds.ts'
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

export const ngrokDemo: StartDemo = async ({ kubectl }) => {
  const ngrok = await new NgrokSimulator().start()
  return {
    title: 'ngrok',
    simulated: ["ngrok's API and its agent (endpoints are registered, and carry no traffic)"],
    sections: { ngrok: ngrok.settings() },
    examples: ['ngrok.yaml'],
    runners: [new AgentRunner(ngrok, kubectl)],
    async report() {
      const endpoints = (await Promise.all([AGENT, CLOUD].map((kind) => kubectl.list<AgentEndpoint>(kind)))).flat()
      return {
        lines: [...ngrok.domains.items.map(({ domain }) => `reserved ${domain}`), ...endpoints.flatMap(describe)],
        settled: endpoints.every((endpoint) => readiness(endpoint)?.status === 'True'),
      }
    },
    close: () => ngrok.close(),
  }
}
