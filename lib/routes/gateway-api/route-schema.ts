import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import type { Condition } from '../../support/conditions.ts'
import { anyReference, gatewayRef, hostname, preciseHostname, reference } from './gateway-schema.ts'
import { opaque, optional, port, unsupported, type Unread } from './spec.ts'

export const parentRef = gatewayRef.extend({ sectionName: z.string().optional(), port: port.optional() })

const valueMatch = z.object({ type: z.string().default('Exact'), name: z.string(), value: z.string() })

const match = z.object({
  path: z.object({ type: z.string().default('PathPrefix'), value: z.string().default('/') }).prefault({}),
  method: z.string().optional(),
  headers: z.array(valueMatch).max(16).optional(),
  queryParams: z.array(valueMatch).max(16).optional(),
})

const headers = z.array(z.object({ name: z.string(), value: z.string() })).max(16)

const headerChanges = z.object({
  set: headers.optional(),
  add: headers.optional(),
  remove: z.array(z.string()).max(16).optional(),
})

const pathChange = z.object({
  type: z.string(),
  replaceFullPath: z.string().optional(),
  replacePrefixMatch: z.string().optional(),
})

const redirect = z.object({
  scheme: z.enum(['http', 'https']).optional(),
  hostname: preciseHostname.optional(),
  port: port.optional(),
  path: pathChange.optional(),
  statusCode: z.int().default(302),
})

const words = z.array(z.string())

const cors = optional({
  allowCredentials: z.boolean(),
  allowHeaders: words,
  allowMethods: words,
  allowOrigins: words,
  exposeHeaders: words,
  maxAge: z.int(),
})

const serviceRef = z.object({ ...reference('Service'), port: port.optional() })

const mirror = optional({
  backendRef: serviceRef,
  fraction: optional({ numerator: z.int(), denominator: z.int() }),
  percent: z.int(),
})

const grpcFilter = z.object({
  type: z.string(),
  requestHeaderModifier: headerChanges.optional(),
  responseHeaderModifier: headerChanges.optional(),
  requestMirror: mirror.optional(),
  extensionRef: anyReference.omit({ namespace: true }).optional(),
})

const filter = grpcFilter.extend({
  requestRedirect: redirect.optional(),
  urlRewrite: z.object({ hostname: preciseHostname.optional(), path: pathChange.optional() }).optional(),
  cors: cors.optional(),
  // Of the experimental channel, as are `retry`, `sessionPersistence` and `useDefaultGateways`.
  externalAuth: opaque(fragment),
})

const backendRef = serviceRef.extend({ weight: z.int().min(0).max(1_000_000).default(1) })

function filtered<Each extends z.ZodType>(each: Each) {
  const filters = z.array(each).max(16).optional()
  return {
    name: z.string().optional(),
    filters,
    backendRefs: z.array(backendRef.extend({ filters })).max(16).optional(),
    sessionPersistence: unsupported(fragment),
  }
}

const rule = z.object({
  ...filtered(filter),
  matches: z.array(match).max(64).prefault([{}]),
  timeouts: optional({ request: z.string(), backendRequest: z.string() }).optional(),
  retry: optional({ codes: z.array(z.int()), attempts: z.int() })
    .extend({ backoff: unsupported(z.string()) })
    .optional(),
})

const grpcMatch = z.object({
  method: z
    .object({ type: z.string().default('Exact'), service: z.string().optional(), method: z.string().optional() })
    .optional(),
  headers: z.array(valueMatch).max(16).optional(),
})

const grpcRule = z.object({ ...filtered(grpcFilter), matches: z.array(grpcMatch).max(64).optional() })

export const MOST_PARENTS = 32

const common = {
  parentRefs: z.array(parentRef).max(MOST_PARENTS).optional(),
  useDefaultGateways: unsupported(z.string()),
}

const hostnames = (most: number) => z.array(hostname).max(most).optional()

export const routeSpec = z.object({ ...common, hostnames: hostnames(16), rules: z.array(rule).max(16).prefault([{}]) })

export const grpcRouteSpec = z.object({
  ...common,
  hostnames: hostnames(16),
  rules: z.array(grpcRule).max(16).optional(),
})

/** Of a TCPRoute or a UDPRoute. */
export const streamRouteSpec = z.object({
  ...common,
  rules: z.array(z.object({ name: z.string().optional(), backendRefs: z.array(backendRef).min(1).max(16) })).length(1),
})

export const tlsRouteSpec = streamRouteSpec.extend({ hostnames: hostnames(1024) })

export type ParentRef = z.output<typeof parentRef>
export type ValueMatch = z.output<typeof valueMatch>
export type Match = z.output<typeof match>
export type HeaderChanges = z.output<typeof headerChanges>
export type PathChange = z.output<typeof pathChange>
export type Redirect = z.output<typeof redirect>
export type Cors = z.output<typeof cors>
export type Mirror = z.output<typeof mirror>
export type ServiceRef = z.output<typeof serviceRef>
export type GrpcMatch = z.output<typeof grpcMatch>
export type HttpRule = z.output<typeof rule>
export type Filter = z.output<typeof filter>

export interface ParentStatus {
  parentRef: ParentRef
  controllerName: string
  conditions?: Condition[]
}

/** A route of any kind. */
export type RouteObject = Unread<{ parents?: ParentStatus[] }>

/** A match that says nothing, which is what a rule without matches has. */
export const EVERY_REQUEST = match.parse({})
