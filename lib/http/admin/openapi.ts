import type { FastifyInstance, FastifySchema } from 'fastify'
import { z } from 'zod'
import manifest from '../../../package.json' with { type: 'json' }
import type { Endpoint } from './endpoint.ts'

declare module 'fastify' {
  interface FastifyContextConfig {
    endpoint?: Endpoint
  }
}

const problem = z.object({ error: z.string() })

const REFUSALS = {
  400: 'A parameter is missing, unknown or wrong',
  401: 'The token is missing or wrong',
  403: 'The token may only read',
  404: 'There is no such cluster, controller, object or record',
  409: 'It cannot be done as things stand, or the plan has changed',
  503: 'The table, the cluster or a provider failed',
}

function jsonSchema(shape: z.ZodType, io: 'input' | 'output'): object {
  const { $schema, ...schema } = z.toJSONSchema(shape, { io })
  return schema
}

function describe(method: string, name: string, { summary, input, output, status = 200 }: Endpoint): FastifySchema {
  const refusals = Object.entries(REFUSALS)
    .filter(([code]) => method === 'POST' || code !== '403')
    .map(([code, description]): [string, object] => [code, { ...jsonSchema(problem, 'output'), description }])
  return {
    summary,
    operationId: `${method.toLowerCase()}-${name}`,
    [method === 'GET' ? 'querystring' : 'body']: jsonSchema(input, 'input'),
    response: {
      [status]: { ...jsonSchema(output, 'output'), description: 'Success' },
      ...Object.fromEntries(refusals),
    },
  }
}

/** Makes `api.swagger()` describe the routes that are added from now on, from the schemas that they validate with. */
export async function describeRoutes(api: FastifyInstance): Promise<void> {
  await api.register(import('@fastify/swagger'), {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Gatehouse admin API', version: manifest.version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
    transform({ url, route: { method, config } }) {
      const endpoint = config?.endpoint
      const name = url.slice(url.lastIndexOf('/') + 1)
      return { url, schema: endpoint && method !== 'HEAD' ? describe(String(method), name, endpoint) : { hide: true } }
    },
  })
}
