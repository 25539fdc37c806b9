import type { FastifyInstance } from 'fastify'
import type { Config } from '../config/schema.ts'
import type { Runtime } from '../engine/index.ts'
import { fleetGauges } from '../operations/inspect/gauges.ts'
import type { PrometheusMeter } from '../telemetry/prometheus.ts'
import { bearerOf, isAccepted, unauthorized } from './auth.ts'

export function metricsRoute(
  app: FastifyInstance,
  { config, runtime, meter }: { config: Config; runtime: Runtime; meter: PrometheusMeter },
): void {
  const readers = [...(config.adminToken ?? []), ...(config.readOnlyToken ?? [])]
  app.get('/metrics', async (request, reply) => {
    if (!(await isAccepted(bearerOf(request), readers, runtime.secrets))) throw unauthorized()
    return reply.type(meter.contentType).send(await meter.scrape(await fleetGauges({ config, runtime })))
  })
}
