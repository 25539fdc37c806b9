import type { FastifyInstance, FastifyRequest } from 'fastify'
import type { ClusterSettings } from '../config/cluster.ts'
import { messageOf, type Secrets } from '../contract/index.ts'
import { Receiver, type Dispatcher } from '../engine/index.ts'
import { readAdmissionReview } from '../triggers/admission.ts'
import { readAuditBatch } from '../triggers/audit.ts'
import { readEvents } from '../triggers/events.ts'
import { readPush } from '../triggers/pubsub.ts'
import { bearerOf, isAccepted, unauthorized } from './auth.ts'
import { GoogleTokens } from './google-tokens.ts'

/** Someone's `kubectl apply` is waiting. After this long it goes ahead, whether or not the work is stored. */
const ADMISSION_TIMEOUT = 1000

export type HookSettings = Pick<ClusterSettings, 'webhookToken' | 'admissionToken' | 'pubsub'>

export interface HookParts {
  config: { clusters: Record<string, HookSettings> }
  dispatcher: Dispatcher
  secrets: Secrets
}

type HookRequest = FastifyRequest<{ Params: { cluster: string; '*'?: string } }>

function atMost(milliseconds: number, work: Promise<unknown>): Promise<unknown> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, milliseconds)
    void work.then(resolve).finally(() => clearTimeout(timer))
  })
}

export function hookRoutes(app: FastifyInstance, { config, dispatcher, secrets }: HookParts): void {
  const receiver = new Receiver(dispatcher)
  const google = new GoogleTokens(dispatcher.clock)
  const clusters = new Map(Object.entries(config.clusters))

  // Runs before the body is read. An unknown cluster gets the same answer as a wrong token.
  const guard = (accepts: (request: HookRequest, settings: HookSettings) => Promise<boolean>) => ({
    async onRequest(request: HookRequest): Promise<void> {
      if (!(await accepts(request, clusters.get(request.params.cluster) ?? {}))) throw unauthorized()
    },
  })
  const byBearer = guard((request, { webhookToken }) => isAccepted(bearerOf(request), webhookToken, secrets))
  const byGoogle = guard((request, { pubsub }) => google.isAccepted(bearerOf(request), pubsub))
  const byPath = guard(({ params }, own) => isAccepted(params['*'], own.admissionToken ?? own.webhookToken, secrets))

  app.post('/hooks/:cluster/audit', byBearer, ({ params: { cluster }, body }: HookRequest) =>
    receiver.receive(cluster, 'audit', readAuditBatch(cluster, body)),
  )

  app.post('/hooks/:cluster/events', byBearer, ({ params: { cluster }, body, headers }: HookRequest) => {
    const watched = dispatcher.routings(cluster).flatMap(({ watches }) => watches)
    return receiver.receive(cluster, 'events', readEvents({ cluster, watched }, body, headers))
  })

  app.post('/hooks/:cluster/pubsub', byGoogle, ({ params: { cluster }, body }: HookRequest) =>
    receiver.receive(cluster, 'pubsub', readPush(cluster, body)),
  )

  // The API server unescapes the path, so a token in base64 may span several segments.
  app.post('/hooks/:cluster/admission/*', byPath, async ({ params: { cluster }, body }: HookRequest) => {
    const { reply, ...parsed } = readAdmissionReview(cluster, body)
    const storing = receiver.receive(cluster, 'admission', parsed).catch((error: unknown) => {
      dispatcher.log.error(
        { cluster, error: messageOf(error) },
        'a change could not be stored, and waits for the resync',
      )
    })
    await atMost(ADMISSION_TIMEOUT, storing)
    return reply
  })
}
