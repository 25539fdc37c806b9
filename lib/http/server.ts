import Fastify, { type FastifyError, type FastifyInstance } from 'fastify'
import { messageOf, type Log, type Secrets } from '../contract/index.ts'
import { LIMITS } from '../triggers/change.ts'
import { inflate, parseJson, TOO_LARGE } from '../triggers/json.ts'
import { HttpError } from './auth.ts'

export interface ServerParts {
  log: Log
  secrets: Secrets
  tls?: { cert: string; key: string }
}

/** A server with our limits, JSON reading, error format and health route. Routes are registered on it. */
export function createServer({ log, secrets, tls }: ServerParts): FastifyInstance {
  const options = {
    bodyLimit: LIMITS.bytes,
    requestTimeout: 60_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1024 },
  }
  const app = (tls ? Fastify({ ...options, https: tls }) : Fastify(options)) as FastifyInstance

  // Senders label JSON in many ways. Fastify's own parser would refuse a whole batch for one key named __proto__.
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (request, body: Buffer, done) => {
    try {
      // A route that does not exist has checked no token, so its body is worth no work.
      if (request.is404 || body.length === 0) return done(null, undefined)
      done(null, parseJson((request.headers['content-encoding'] === 'gzip' ? inflate(body) : body).toString()))
    } catch (error) {
      done(error as Error)
    }
  })

  app.setErrorHandler((error: FastifyError, request, reply) => {
    const known = error instanceof HttpError || (error.statusCode ?? 500) < 500
    const status = known ? (error.statusCode ?? 500) : 503
    // The route's pattern, not its URL, which may hold a secret.
    const fields = { route: request.routeOptions.url, status, error: messageOf(error) }
    log[known ? 'warn' : 'error'](fields, 'request failed')
    if (status === 401) void reply.header('www-authenticate', 'Bearer')
    const message = error.code === 'FST_ERR_CTP_BODY_TOO_LARGE' ? TOO_LARGE : secrets.redact(fields.error)
    const detailed = known || request.routeOptions.url?.startsWith('/admin/')
    return reply.code(status).send({ error: detailed ? message : 'The work could not be stored; send it again' })
  })
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: 'There is no such route' }))
  app.get('/healthz', () => ({ status: 'ok' }))
  return app
}
