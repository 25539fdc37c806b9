import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import type { Condition } from '../../support/conditions.ts'
import { LABELS } from '../../support/names.ts'
import { GROUP } from './kinds.ts'
import { open, port, strings, type Unread } from './spec.ts'

const named = (pattern: string) => z.string().max(253).regex(new RegExp(pattern), 'expected a lower-case host name')

export const preciseHostname = named(`^${LABELS}$`)
export const hostname = named(`^(\\*\\.)?${LABELS}$`)

const parametersRef = open({ group: z.string(), kind: z.string(), name: z.string(), namespace: z.string().optional() })

export const classSpec = open({
  controllerName: z.string(),
  description: z.string().optional(),
  parametersRef: parametersRef.optional(),
})

/** A reference to an object of the core group, of this kind unless it says otherwise. */
export const reference = (kind: string) => ({
  group: z.string().default(''),
  kind: z.string().default(kind),
  name: z.string(),
  namespace: z.string().optional(),
})

const selector = open({
  matchLabels: strings.optional(),
  matchExpressions: z
    .array(open({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
})

const listener = open({
  name: z.string(),
  hostname: hostname.optional(),
  port,
  protocol: z.string(),
  tls: open({
    mode: z.string().default('Terminate'),
    certificateRefs: z.array(open(reference('Secret'))).optional(),
  }).optional(),
  allowedRoutes: open({
    kinds: z.array(open({ group: z.string().default(GROUP), kind: z.string() })).optional(),
    namespaces: open({ from: z.string().default('Same'), selector: selector.optional() }).prefault({}),
  }).prefault({}),
})

export const gatewaySpec = open({
  gatewayClassName: z.string(),
  listeners: z.array(listener).max(64).default([]),
  addresses: z.array(open({ type: z.string().default('IPAddress'), value: z.string().optional() })).optional(),
  infrastructure: open({
    labels: strings.optional(),
    annotations: strings.optional(),
    parametersRef: parametersRef.omit({ namespace: true }).optional(),
  }).optional(),
  tls: open({ frontend: fragment.optional() }).optional(),
})

export const grantSpec = open({
  from: z.array(open({ group: z.string(), kind: z.string(), namespace: z.string() })),
  to: z.array(open({ group: z.string(), kind: z.string(), name: z.string().optional() })),
})

export type ParametersRef = z.output<typeof parametersRef>
export type Reference = z.output<z.ZodObject<ReturnType<typeof reference>>>
export type Selector = z.output<typeof selector>
export type ListenerSpec = z.output<typeof listener>
export type GatewaySpec = z.output<typeof gatewaySpec>

export type GatewayClass = Unread<{ conditions?: Condition[] }>
export type Gateway = Unread<{ conditions?: Condition[]; listeners?: { name: string; conditions?: Condition[] }[] }>
