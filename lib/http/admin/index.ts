import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { messageOf } from '../../contract/index.ts'
import { Refusal, type OperationContext } from '../../operations/context.ts'
import { oneLine } from '../../support/text.ts'
import { bearerOf, HttpError, isAccepted, unauthorized } from '../auth.ts'
import { dashboardRoutes } from '../dashboard/index.ts'
import { invoke, type Endpoint } from './endpoint.ts'
import { COMMANDS, QUERIES } from './endpoints.ts'
import { describeRoutes } from './openapi.ts'

export interface AdminParts extends OperationContext {
  /**
   * Whether the platform has authenticated the caller already, as a function URL behind IAM does. If the answer is
   * the caller's name, the log has it.
   */
  isTrusted?(request: FastifyRequest): string | boolean | undefined
}

const STATUS_FOR = { invalid: 400, unknown: 404, conflict: 409 }

/** The name that the platform gives, or the setting that holds the caller's token. */
async function roleOf(parts: AdminParts, request: FastifyRequest): Promise<string> {
  const trusted = parts.isTrusted?.(request)
  if (trusted) return trusted === true ? 'platform' : trusted
  for (const role of ['adminToken', 'readOnlyToken'] as const)
    if (await isAccepted(bearerOf(request), parts.config[role], parts.runtime.secrets)) return role
  throw unauthorized()
}

async function api(app: FastifyInstance, parts: AdminParts): Promise<void> {
  const { log, secrets } = parts.runtime
  const roles = new WeakMap<FastifyRequest, string>()

  // Runs before the body is read.
  app.addHook('onRequest', async (request, reply) => {
    void reply.header('cache-control', 'no-store')
    roles.set(request, await roleOf(parts, request))
    if (request.method === 'POST' && roles.get(request) === 'readOnlyToken')
      throw new HttpError(403, 'This token may only read')
  })

  // Not onResponse: a Lambda function may be frozen by then, and a caller who hangs up must still be on record.
  app.addHook('onSend', async (request, { statusCode: status }) => {
    if (request.method !== 'POST') return
    const input = oneLine(secrets.redact(JSON.stringify(request.body ?? {})), 500)
    const fields = {
      call: request.routeOptions.url,
      input,
      by: roles.get(request) ?? 'nobody',
      from: request.ip,
      status,
    }
    log.info(fields, 'admin call')
    return Promise.resolve()
  })

  const handlerFor = (endpoint: Endpoint) => async (request: FastifyRequest, reply: FastifyReply) => {
    const caller = { ...parts, readOnly: roles.get(request) === 'readOnlyToken' }
    const answer = await invoke(endpoint, caller, request.method === 'POST' ? request.body : givenIn(request)).catch(
      (error: unknown) => {
        throw new HttpError(error instanceof Refusal ? STATUS_FOR[error.kind] : 503, messageOf(error))
      },
    )
    return reply
      .code(endpoint.status ?? 200)
      .type('application/json')
      .send(secrets.redact(JSON.stringify(answer)))
  }

  await describeRoutes(app)
  for (const [name, endpoint] of Object.entries<Endpoint>(QUERIES))
    app.get(`/${name}`, { config: { endpoint } }, handlerFor(endpoint))
  for (const [name, endpoint] of Object.entries<Endpoint>(COMMANDS))
    app.post(`/${name}`, { config: { endpoint } }, handlerFor(endpoint))
  app.get('/openapi.json', () => app.swagger())
}

/** A form sends the fields that were left blank too. */
const givenIn = ({ query }: FastifyRequest): object =>
  Object.fromEntries(Object.entries(query as object).filter(([, value]) => value !== ''))

export function adminRoutes(app: FastifyInstance, parts: AdminParts): void {
  dashboardRoutes(app)
  void app.register((scope) => api(scope, parts), { prefix: '/admin/api' })
}
