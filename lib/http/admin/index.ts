import type { FastifyInstance, FastifyRequest } from 'fastify'
import type { Config } from '../../config/schema.ts'
import { NOTICE } from '../../engine/ledger.ts'
import type { Runtime } from '../../engine/runtime.ts'
import { clusterNames, fleetStatus } from '../../operations/status.ts'
import { bearerOf, HttpError, isAccepted, unauthorized } from '../auth.ts'

export interface AdminParts {
  config: Config
  runtime: Runtime
  /** Starts a resync of one cluster, or of all, and does not wait for it. */
  requestResync(cluster?: string): Promise<void>
  /** Whether the platform has authenticated the caller already, as a function URL behind IAM does. */
  isTrusted?(request: FastifyRequest): boolean
}

export function adminRoutes(app: FastifyInstance, parts: AdminParts): void {
  const { config, runtime } = parts
  async function onRequest(request: FastifyRequest): Promise<void> {
    if (!parts.isTrusted?.(request) && !(await isAccepted(bearerOf(request), config.adminToken, runtime.secrets)))
      throw unauthorized()
  }

  app.get('/admin/api/status', { onRequest }, async () => ({ clusters: await fleetStatus(runtime) }))

  app.get<{ Querystring: { cluster?: string; after?: string } }>(
    '/admin/api/records',
    { onRequest },
    async ({ query }) => {
      if (!query.cluster) throw new HttpError(400, 'Name a cluster')
      const { records, next } = await runtime.state.records.list(query.cluster, { after: query.after, limit: 1000 })
      const items = records
        .filter(({ type }) => type !== NOTICE)
        .map((record) => ({ cluster: record.key.cluster, ...record }))
      return { items, next: next ?? null }
    },
  )

  app.post<{ Body?: { cluster?: string } }>('/admin/api/resync', { onRequest }, async ({ body }, reply) => {
    if (body?.cluster && !(await clusterNames(runtime)).includes(body.cluster))
      throw new HttpError(404, `There is no cluster ${body.cluster}`)
    await parts.requestResync(body?.cluster)
    return reply.code(202).send({})
  })
}
