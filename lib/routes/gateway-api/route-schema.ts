import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import type { Condition } from '../../support/conditions.ts'
import { anyReference, hostname, preciseHostname, reference } from './gateway-schema.ts'
import { GATEWAY, GROUP } from './kinds.ts'
import { opaque, optional, port, unsupported, type Unread } from './spec.ts'

export const parentRef = z.object({
  group: z.string().default(GROUP),
  kind: z.string().default(GATEWAY.kind),
  namespace: z.string().optional(),
  name: z.string(),
  sectionName: z.string().optional(),
  port: port.optional(),
})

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

const mirror = optional({
  backendRef: anyReference.extend({ port: port.optional() }),
  fraction: optional({ numerator: z.int(), denominator: z.int() }),
  percent: z.int(),
})

const filter = z.object({
  type: z.string(),
  requestHeaderModifier: headerChanges.optional(),
  responseHeaderModifier: headerChanges.optional(),
  requestRedirect: redirect.optional(),
  urlRewrite: z.object({ hostname: preciseHostname.optional(), path: pathChange.optional() }).optional(),
  extensionRef: opaque(anyReference.omit({ namespace: true })),
  requestMirror: opaque(mirror),
  cors: opaque(cors),
  // Of the experimental channel, as are `retry`, `sessionPersistence` and `useDefaultGateways`.
  externalAuth: opaque(fragment),
})

const backendRef = z.object({
  ...reference('Service'),
  port: port.optional(),
  weight: z.int().min(0).max(1_000_000).default(1),
  filters: z.array(filter).max(16).optional(),
})

const rule = z.object({
  name: z.string().optional(),
  matches: z.array(match).max(64).prefault([{}]),
  filters: z.array(filter).max(16).optional(),
  backendRefs: z.array(backendRef).max(16).optional(),
  timeouts: unsupported(optional({ request: z.string(), backendRequest: z.string() })),
  retry: unsupported(fragment),
  sessionPersistence: unsupported(fragment),
})

export const MOST_PARENTS = 32

export const routeSpec = z.object({
  parentRefs: z.array(parentRef).max(MOST_PARENTS).optional(),
  hostnames: z.array(hostname).max(16).optional(),
  rules: z.array(rule).max(16).prefault([{}]),
  useDefaultGateways: unsupported(z.string()),
})

export type ParentRef = z.output<typeof parentRef>
export type ValueMatch = z.output<typeof valueMatch>
export type Match = z.output<typeof match>
export type HeaderChanges = z.output<typeof headerChanges>
export type PathChange = z.output<typeof pathChange>
export type Redirect = z.output<typeof redirect>
export type Filter = z.output<typeof filter>

export interface ParentStatus {
  parentRef: ParentRef
  controllerName: string
  conditions?: Condition[]
}

export type HttpRoute = Unread<{ parents?: ParentStatus[] }>

/** A match that says nothing, which is what a rule without matches has. */
export const EVERY_REQUEST = match.parse({})
export const EMPTY_RULE = rule.parse({})
