import { z } from 'zod'
import type { Condition } from '../../support/conditions.ts'
import { LABELS } from '../../support/names.ts'
import { GROUP } from './kinds.ts'
import { opaque, optional, port, strings, unsupported, type Unread } from './spec.ts'

const named = (pattern: string) => z.string().max(253).regex(new RegExp(pattern), 'expected a lower-case host name')

export const preciseHostname = named(`^${LABELS}$`)
export const hostname = named(`^(\\*\\.)?${LABELS}$`)

const parametersRef = z.object({
  group: z.string(),
  kind: z.string(),
  name: z.string(),
  namespace: z.string().optional(),
})

export const classSpec = z.object({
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

const selector = z.object({
  matchLabels: strings.optional(),
  matchExpressions: z
    .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).optional() }))
    .optional(),
})

const listener = z.object({
  name: z.string(),
  hostname: hostname.optional(),
  port,
  protocol: z.string(),
  tls: z
    .object({
      mode: z.string().default('Terminate'),
      certificateRefs: z.array(z.object(reference('Secret'))).optional(),
      options: unsupported(strings),
    })
    .optional(),
  allowedRoutes: z
    .object({
      kinds: z.array(z.object({ group: z.string().default(GROUP), kind: z.string() })).optional(),
      namespaces: z.object({ from: z.string().default('Same'), selector: selector.optional() }).prefault({}),
    })
    .prefault({}),
})

export const anyReference = optional({ group: z.string(), kind: z.string(), name: z.string(), namespace: z.string() })

const clientChecks = optional({ validation: optional({ caCertificateRefs: z.array(anyReference), mode: z.string() }) })

export const gatewaySpec = z.object({
  gatewayClassName: z.string(),
  listeners: z.array(listener).max(64).default([]),
  addresses: z.array(z.object({ type: z.string().default('IPAddress'), value: z.string().optional() })).optional(),
  infrastructure: z
    .object({
      labels: strings.optional(),
      annotations: strings.optional(),
      parametersRef: parametersRef.omit({ namespace: true }).optional(),
    })
    .optional(),
  tls: z
    .object({
      frontend: opaque(optional({ default: clientChecks, perPort: z.array(optional({ port, tls: clientChecks })) })),
      backend: unsupported(optional({ clientCertificateRef: anyReference })),
    })
    .optional(),
  allowedListeners: unsupported(optional({ namespaces: optional({ from: z.string(), selector }) })),
  // Of the experimental channel.
  defaultScope: unsupported(z.string()),
})

export const grantSpec = z.object({
  from: z.array(z.object({ group: z.string(), kind: z.string(), namespace: z.string() })),
  to: z.array(z.object({ group: z.string(), kind: z.string(), name: z.string().optional() })),
})

export type ParametersRef = z.output<typeof parametersRef>
export type Reference = z.output<z.ZodObject<ReturnType<typeof reference>>>
export type Selector = z.output<typeof selector>
export type ListenerSpec = z.output<typeof listener>
export type GrantSpec = z.output<typeof grantSpec>
export type GatewaySpec = z.output<typeof gatewaySpec>

export type GatewayClass = Unread<{ conditions?: Condition[] }>
export type Gateway = Unread<{ conditions?: Condition[]; listeners?: { name: string; conditions?: Condition[] }[] }>
