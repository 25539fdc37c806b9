import Fastify, { type FastifyError, type FastifyInstance } from 'fastify'
import { messageOf, type Log, type Secrets } from '../contract/index.ts'
import { HttpError } from './auth.ts'

const LARGEST_BODY = 16 * 1024 * 1024

export interface ServerParts {
  log: Log
  secrets: Secrets
  tls?: { cert: string; key: string }
}

/** A server with our limits, JSON reading, error format and health route. Routes are registered on it. */
export function createServer({ log, secrets, tls }: ServerParts): FastifyInstance {
  const options = {
    bodyLimit: LARGEST_BODY,
    requestTimeout: 60_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1024 },
  }
  const app = (tls ? Fastify({ ...options, https: tls }) : Fastify(options)) as FastifyInstance

  // Senders label JSON in many ways. Fastify's own parser would refuse a whole batch for one key named __proto__.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => {
    try {
      done(null, body.length === 0 ? undefined : JSON.parse(body.toString().replace(/^\uFEFF/, '')))
    } catch (error) {
      done(new HttpError(400, `The body is not JSON: ${messageOf(error)}`))
    }
  })

  app.setErrorHandler((error: FastifyError, request, reply) => {
    const known = error instanceof HttpError || (error.statusCode ?? 500) < 500
    const status = known ? (error.statusCode ?? 500) : 503
    // The route's pattern, not its URL, which may hold a secret.
    const fields = { route: request.routeOptions.url, status, error: messageOf(error) }
    log[known ? 'warn' : 'error'](fields, 'request failed')
    if (status === 401) void reply.header('www-authenticate', 'Bearer')
    const message = status === 413 ? 'The body is larger than 16 MiB' : secrets.redact(fields.error)
    const detailed = known || request.routeOptions.url?.startsWith('/admin/')
    return reply.code(status).send({ error: detailed ? message : 'The work could not be stored; send it again' })
  })
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: 'There is no such route' }))
  app.get('/healthz', () => ({ status: 'ok' }))
  return app
}
