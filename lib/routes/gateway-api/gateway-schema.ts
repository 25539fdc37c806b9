import { z } from 'zod'
import type { Condition } from '../../support/conditions.ts'
import { LABELS } from '../../support/names.ts'
import { GATEWAY, GROUP } from './kinds.ts'
import { fieldOf, optional, port, strings, unsupported, type Unread } from './spec.ts'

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

const namespaces = (from: string) => z.object({ from: z.string().default(from), selector: selector.optional() })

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
      namespaces: namespaces('Same').prefault({}),
    })
    .prefault({}),
})

export const anyReference = optional({ group: z.string(), kind: z.string(), name: z.string(), namespace: z.string() })

const clientChecks = optional({
  validation: z.object({
    caCertificateRefs: z
      .array(z.object(reference('ConfigMap')))
      .max(16)
      .default([]),
    mode: z.string().default('AllowValidOnly'),
  }),
})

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
      frontend: optional({
        default: clientChecks,
        perPort: z.array(z.object({ port, tls: clientChecks })).max(64),
      }).optional(),
      backend: optional({ clientCertificateRef: z.object(reference('Secret')) }).optional(),
    })
    .optional(),
  allowedListeners: optional({ namespaces: namespaces('None') }).optional(),
  // Of the experimental channel.
  defaultScope: unsupported(z.string()),
})

export const gatewayRef = z.object({
  group: z.string().default(GROUP),
  kind: z.string().default(GATEWAY.kind),
  namespace: z.string().optional(),
  name: z.string(),
})

export const listenerSetSpec = z.object({ parentRef: gatewayRef, listeners: z.array(listener).max(64).default([]) })

export const grantSpec = z.object({
  from: z.array(z.object({ group: z.string(), kind: z.string(), namespace: z.string() })),
  to: z.array(z.object({ group: z.string(), kind: z.string(), name: z.string().optional() })),
})

export type ParametersRef = z.output<typeof parametersRef>
export type Reference = z.output<z.ZodObject<ReturnType<typeof reference>>>
export type Selector = z.output<typeof selector>
export type Namespaces = z.output<ReturnType<typeof namespaces>>
export type ListenerSpec = z.output<typeof listener>
export type GrantSpec = z.output<typeof grantSpec>
export type GatewaySpec = z.output<typeof gatewaySpec>

export type GatewayClass = Unread<{ conditions?: Condition[] }>
export type Gateway = Unread<{ conditions?: Condition[]; listeners?: { name: string; conditions?: Condition[] }[] }>
/** Its status has the same shape. */
export type ListenerSet = Gateway

/** The rest of the Gateway may be invalid. */
export const isOfClass = (gateway: Unread, gatewayClass: string): boolean =>
  fieldOf(gateway, 'gatewayClassName') === gatewayClass
