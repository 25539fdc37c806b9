import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { unescape } from 'node:querystring'
import { messageOf, USER_HEADER } from '../../contract/index.ts'
import { Refusal, type OperationContext } from '../../operations/context.ts'
import { oneLine } from '../../support/text.ts'
import { bearerOf, HttpError, indexOfToken, unauthorized } from '../auth.ts'
import { dashboardRoutes } from '../dashboard/index.ts'
import { invoke, type Endpoint } from './endpoint.ts'
import { COMMANDS, QUERIES } from './endpoints.ts'
import { describeRoutes } from './openapi.ts'

export interface AdminParts extends OperationContext {
  /**
   * Whether the platform has authenticated the caller already, as a function URL behind IAM does. If the answer is
   * the caller's name, the log and the history have it.
   */
  isTrusted?(request: FastifyRequest): string | boolean | undefined
}

const STATUS_FOR = { invalid: 400, unknown: 404, conflict: 409 }

interface Identity {
  /** The name that the platform gives, or the setting that holds the caller's token. */
  role: string
  user: string
}

/** The token is always named, since the name beside it is only the caller's own word. */
function holderOf(token: string, { headers }: FastifyRequest): string {
  const stated = oneLine(unescape(String(headers[USER_HEADER] ?? '')).replace(/\p{C}/gu, ' '), 100)
  return stated ? `${stated} (${token})` : token
}

async function identify(parts: AdminParts, request: FastifyRequest): Promise<Identity> {
  const trusted = parts.isTrusted?.(request)
  if (trusted === true) return { role: 'platform', user: 'platform' }
  if (trusted) return { role: trusted, user: trusted }
  for (const role of ['adminToken', 'readOnlyToken'] as const) {
    const tokens = parts.config[role] ?? []
    const index = await indexOfToken(bearerOf(request), tokens, parts.runtime.secrets)
    if (index >= 0)
      return { role, user: parts.user ?? holderOf(tokens.length > 1 ? `${role}.${index}` : role, request) }
  }
  throw unauthorized()
}

async function api(app: FastifyInstance, parts: AdminParts): Promise<void> {
  const { log, secrets } = parts.runtime
  const callers = new WeakMap<FastifyRequest, Identity>()

  // Runs before the body is read.
  app.addHook('onRequest', async (request, reply) => {
    void reply.header('cache-control', 'no-store')
    callers.set(request, await identify(parts, request))
    if (request.method === 'POST' && callers.get(request)?.role === 'readOnlyToken')
      throw new HttpError(403, 'This token may only read')
  })

  // Not onResponse: a Lambda function may be frozen by then, and a caller who hangs up must still be on record.
  app.addHook('onSend', async (request, { statusCode: status }) => {
    if (request.method !== 'POST') return
    const input = oneLine(secrets.redact(JSON.stringify(request.body ?? {})), 500)
    const fields = {
      call: request.routeOptions.url,
      input,
      by: callers.get(request)?.role ?? 'nobody',
      from: request.ip,
      status,
    }
    log.info(fields, 'admin call')
    return Promise.resolve()
  })

  const handlerFor = (endpoint: Endpoint) => async (request: FastifyRequest, reply: FastifyReply) => {
    const { role, user } = callers.get(request) ?? {}
    const caller = { ...parts, user, readOnly: role === 'readOnlyToken' }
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
