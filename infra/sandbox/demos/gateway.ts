import { placeOf } from '../../../lib/contract/index.ts'
import type { Gateway } from '../../../lib/routes/gateway-api/gateway-schema.ts'
import { GATEWAY } from '../../../lib/routes/gateway-api/kinds.ts'
import { GatewayRunner } from '../gateway/runner.ts'
import { nginxProgram } from '../nginx-program.ts'
import type { StartDemo } from './demo.ts'

const EXAMPLE = 'cafe/cafe'

export const gatewayDemo: StartDemo = async (plane) => {
  const { kubectl } = plane
  // It may have to be installed, which is better done now than while a pod starts.
  await nginxProgram()
  const runner = new GatewayRunner(plane)

  function describe({ metadata, spec, status }: Gateway): string[] {
    const key = placeOf(metadata)
    const programmed = status?.conditions?.find(({ type }) => type === 'Programmed')
    if (programmed?.status !== 'True') return programmed?.status === 'False' ? [`${key}: ${programmed.message}`] : []
    return (spec as { listeners: { port: number }[] }).listeners.flatMap(({ port }) => {
      const door = runner.door(key, port)
      if (!door) return []
      const served = `${key}: nginx serves port ${port} at ${door.host}:${door.port}`
      return key === EXAMPLE
        ? [served, `curl -H 'Host: cafe.example.com' http://${door.host}:${door.port}/coffee`]
        : [served]
    })
  }

  return {
    title: 'NGINX Gateway',
    simulated: ["a Gateway's load balancer and backends (its nginx is real)"],
    sections: { nginxGateway: {} },
    examples: ['gateway.yaml'],
    runners: [runner],
    async report() {
      const lines = (await kubectl.list<Gateway>(GATEWAY)).flatMap(describe)
      return { lines, settled: lines.some((line) => line.startsWith('curl')) }
    },
    close: () => runner.close(),
  }
}
