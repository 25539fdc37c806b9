import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import type { Condition } from '../../support/conditions.ts'
import { hostname, preciseHostname, reference } from './gateway-schema.ts'
import { GATEWAY, GROUP } from './kinds.ts'
import { open, port, type Unread } from './spec.ts'

export const parentRef = open({
  group: z.string().default(GROUP),
  kind: z.string().default(GATEWAY.kind),
  namespace: z.string().optional(),
  name: z.string(),
  sectionName: z.string().optional(),
  port: port.optional(),
})

const valueMatch = open({ type: z.string().default('Exact'), name: z.string(), value: z.string() })

const match = open({
  path: open({ type: z.string().default('PathPrefix'), value: z.string().default('/') }).prefault({}),
  method: z.string().optional(),
  headers: z.array(valueMatch).max(16).optional(),
  queryParams: z.array(valueMatch).max(16).optional(),
})

const headers = z.array(open({ name: z.string(), value: z.string() })).max(16)

const headerChanges = open({
  set: headers.optional(),
  add: headers.optional(),
  remove: z.array(z.string()).max(16).optional(),
})

const pathChange = open({
  type: z.string(),
  replaceFullPath: z.string().optional(),
  replacePrefixMatch: z.string().optional(),
})

const redirect = open({
  scheme: z.enum(['http', 'https']).optional(),
  hostname: preciseHostname.optional(),
  port: port.optional(),
  path: pathChange.optional(),
  statusCode: z.int().default(302),
})

const filter = open({
  type: z.string(),
  requestHeaderModifier: headerChanges.optional(),
  responseHeaderModifier: headerChanges.optional(),
  requestRedirect: redirect.optional(),
  urlRewrite: open({ hostname: preciseHostname.optional(), path: pathChange.optional() }).optional(),
  extensionRef: fragment.optional(),
  requestMirror: fragment.optional(),
  cors: fragment.optional(),
})

const backendRef = open({
  ...reference('Service'),
  port: port.optional(),
  weight: z.int().min(0).max(1_000_000).default(1),
  filters: z.array(filter).max(16).optional(),
})

const rule = open({
  name: z.string().optional(),
  matches: z.array(match).max(64).prefault([{}]),
  filters: z.array(filter).max(16).optional(),
  backendRefs: z.array(backendRef).max(16).optional(),
})

export const MOST_PARENTS = 32

export const routeSpec = open({
  parentRefs: z.array(parentRef).max(MOST_PARENTS).optional(),
  hostnames: z.array(hostname).max(16).optional(),
  rules: z.array(rule).max(16).prefault([{}]),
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
