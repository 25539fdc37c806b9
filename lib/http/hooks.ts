import type { FastifyInstance, FastifyRequest } from 'fastify'
import type { ClusterSettings } from '../config/cluster.ts'
import { messageOf, type KubeObject, type Problem, type Secrets } from '../contract/index.ts'
import { Receiver, type Dispatcher } from '../engine/index.ts'
import { admissionReply, readAdmissionReview, warningsAbout } from '../triggers/admission.ts'
import { readAuditBatch } from '../triggers/audit.ts'
import type { Parsed } from '../triggers/change.ts'
import { readEvents } from '../triggers/events.ts'
import { readPush } from '../triggers/pubsub.ts'
import { bearerOf, isAccepted, unauthorized } from './auth.ts'
import { GoogleTokens } from './google-tokens.ts'

/** Someone's `kubectl apply` is waiting. After this long it goes ahead, whether or not the work is stored and the object checked. */
const ADMISSION_TIMEOUT = 1000

export type HookSettings = Pick<ClusterSettings, 'webhookToken' | 'admissionToken' | 'pubsub'>

export interface HookParts {
  config: { clusters: Record<string, HookSettings> }
  dispatcher: Dispatcher
  secrets: Secrets
  /** What an object shows by itself. */
  validate?: (cluster: string, object: KubeObject) => Problem[] | Promise<Problem[]>
}

type HookRequest = FastifyRequest<{ Params: { cluster: string; '*'?: string } }>

function atMost<T>(milliseconds: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(undefined), milliseconds)
    void work.then(resolve).finally(() => clearTimeout(timer))
  })
}

export function hookRoutes(app: FastifyInstance, { config, dispatcher, secrets, validate }: HookParts): void {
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

  async function store(cluster: string, parsed: Parsed): Promise<void> {
    try {
      await receiver.receive(cluster, 'admission', parsed)
    } catch (error) {
      dispatcher.log.error(
        { cluster, error: messageOf(error) },
        'a change could not be stored, and waits for the resync',
      )
    }
  }

  async function warningsFor(cluster: string, object: KubeObject | undefined): Promise<string[]> {
    try {
      return object && validate ? warningsAbout(object, await validate(cluster, object)) : []
    } catch (error) {
      dispatcher.log.warn({ cluster, error: messageOf(error) }, 'an object could not be checked')
      return []
    }
  }

  // The API server unescapes the path, so a token in base64 may span several segments.
  app.post('/hooks/:cluster/admission/*', byPath, async ({ params: { cluster }, body }: HookRequest) => {
    const { uid, object, dryRun, ...parsed } = readAdmissionReview(cluster, body)
    const [, warnings = []] = await Promise.all([
      dryRun || atMost(ADMISSION_TIMEOUT, store(cluster, parsed)),
      atMost(ADMISSION_TIMEOUT, warningsFor(cluster, object)),
    ])
    return admissionReply(uid, warnings)
  })
}
