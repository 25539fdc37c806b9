import type { FastifyInstance, FastifyRequest } from 'fastify'
import type { Config } from '../config/schema.ts'
import type { Secrets } from '../contract/index.ts'
import { Receiver } from '../engine/receiver.ts'
import type { Intake } from '../engine/runtime.ts'
import { readAuditBatch } from '../triggers/audit.ts'
import { bearerOf, isAccepted, unauthorized } from './auth.ts'

export interface HookParts {
  config: Pick<Config, 'clusters'>
  intake: Intake
  secrets: Secrets
}

type HookRequest = FastifyRequest<{ Params: { cluster: string } }>

export function hookRoutes(app: FastifyInstance, { config, intake, secrets }: HookParts): void {
  const receiver = new Receiver(intake)
  const clusters = new Map(Object.entries(config.clusters))

  // Runs before the body is read. An unknown cluster gets the same answer as a wrong token.
  async function onRequest(request: HookRequest): Promise<void> {
    if (!(await isAccepted(bearerOf(request), clusters.get(request.params.cluster)?.webhookToken, secrets)))
      throw unauthorized()
  }

  app.post('/hooks/:cluster/audit', { onRequest }, ({ params: { cluster }, body }: HookRequest) =>
    receiver.receive(cluster, 'audit', readAuditBatch(cluster, body)),
  )
}
