// What a route of any kind says, read from the object alone.
import type { z } from 'zod'
import type { Problem } from '../../contract/index.ts'
import { parseDuration } from '../../support/time.ts'
import type { RouteRule } from '../model.ts'
import { routeProblem, unsupportedFields } from '../problems.ts'
import { GRPC_ROUTE, HTTP_ROUTE, TLS_ROUTE } from './kinds.ts'
import { unknownFields } from './problems.ts'
import {
  EVERY_REQUEST,
  grpcRouteSpec,
  routeSpec,
  streamRouteSpec,
  tlsRouteSpec,
  type GrpcMatch,
  type HttpRule,
  type Match,
  type RouteObject,
} from './route-schema.ts'
import { readSpec } from './spec.ts'

export interface ParsedRoute {
  object: RouteObject
  rules: RouteRule[]
  /** Set, with no rules, when its spec cannot be read. */
  invalid?: Problem
  /** Set when it has unknown fields. Its rules then only say which requests it was meant to take. */
  misspelt?: Problem
  /** Fields that are set and have no effect. */
  ignored: Problem[]
}

/** The type of a path that is a gRPC method of any service. */
export const GRPC_METHOD = 'Method'

/** The Gateway API takes a subset of Go's durations. */
const milliseconds = (duration: string): number | undefined =>
  /^(\d{1,5}(h|ms|m|s)){1,4}$/.test(duration) ? parseDuration(duration) : undefined

/** A gRPC call is a request for the path `/service/method`. */
function grpcMatch({ method: { type, service, method } = { type: 'Exact' }, headers }: GrpcMatch): Match {
  const at = (type: string, value: string) => ({ path: { type, value }, headers })
  if (type !== 'Exact') {
    const part = (pattern = '[^/]+') => `(?:${pattern.replace(/^\^|(?<!\\)\$$/g, '')})`
    return at(type, `/${part(service)}/${part(method)}$`)
  }
  if (!method) return at('PathPrefix', `/${service ?? ''}`)
  return service ? at('Exact', `/${service}/${method}`) : at(GRPC_METHOD, method)
}

interface Spec {
  hostnames?: string[]
  rules?: Partial<HttpRule>[]
}

function parseAs<Read>(schema: z.ZodType<Read>, object: RouteObject, convert: (spec: Read) => Spec): ParsedRoute {
  const reading = readSpec(schema, object)
  if (reading.error !== undefined) {
    const invalid = routeProblem('InvalidRoute', object, reading.error, { field: reading.field })
    return { object, rules: [], ignored: [], invalid }
  }
  const { hostnames: hosts = [], rules: written = [] } = convert(reading.spec)
  const ignored = [...reading.ignored]
  const rules = (written.length > 0 ? written : [{}]).map((rule: Partial<HttpRule>, i): RouteRule => {
    const { matches = [], filters = [], backendRefs: backends = [], timeouts, retry } = rule
    const field = `spec.rules[${i}]`
    const limit = (name: 'request' | 'backendRequest') => {
      const given = timeouts?.[name]
      const parsed = given === undefined ? undefined : milliseconds(given)
      if (given !== undefined && parsed === undefined)
        ignored.push(`${field}.timeouts.${name} (not a duration, such as 90s)`)
      return parsed
    }
    return {
      ...{ source: object, field, hosts, filters, backends },
      matches: matches.length > 0 ? matches : [EVERY_REQUEST],
      timeouts: timeouts && { request: limit('request'), backendRequest: limit('backendRequest') },
      retry: retry && { attempts: retry.attempts ?? 1, codes: retry.codes ?? [] },
    }
  })
  const misspelt = unknownFields(object, reading.unknown, hosts)
  return { object, rules, misspelt, ignored: unsupportedFields(object, ignored) }
}

export function parseRoute(object: RouteObject): ParsedRoute {
  if (object.kind === HTTP_ROUTE.kind) return parseAs(routeSpec, object, (spec) => spec)
  if (object.kind !== GRPC_ROUTE.kind)
    return parseAs(object.kind === TLS_ROUTE.kind ? tlsRouteSpec : streamRouteSpec, object, (spec) => spec)
  return parseAs(grpcRouteSpec, object, ({ hostnames, rules }) => ({
    hostnames,
    rules: rules?.map((rule) => ({ ...rule, matches: rule.matches?.map(grpcMatch) })),
  }))
}
