// NGINX Gateway Fabric's own kinds. Whatever passes these schemas, nginx takes.
import { z } from 'zod'
import { fragment } from '../../../config/values.ts'
import { policyType, targetRef } from '../../../routes/gateway-api/policies.ts'
import { opaque, optional } from '../../../routes/gateway-api/spec.ts'
import { Inexpressible, quote } from '../../../support/nginx.ts'
import {
  CLIENT_SETTINGS_POLICY,
  GUARD_POLICIES,
  PROXY_SETTINGS_POLICY,
  RATE_LIMIT_POLICY,
  UPSTREAM_SETTINGS_POLICY,
} from '../kinds.ts'
import { asKey, asRealm } from '../nginx/variables.ts'

export const bytesIn = (size: string): number => parseInt(size) * 1024 ** ('kmg'.indexOf(size.slice(-1)) + 1)

const duration = z.string().regex(/^[0-9]{1,4}(ms|s|m|h)?$/, 'expected a duration, such as 90s')
const size = z.string().regex(/^\d{1,4}(k|m|g)?$/, 'expected a size, such as 16k')
const count = z
  .int()
  .min(0)
  .max(2 ** 31 - 1)

/** nginx sets this memory aside, and the pod is shared with other tenants. */
const between = (least: string, most: string) =>
  size.refine(
    (it) => bytesIn(it) >= bytesIn(least) && bytesIn(it) <= bytesIn(most),
    `expected a size from ${least} to ${most}`,
  )

const expressible = (express: (text: string) => string) =>
  z.string().superRefine((text, context) => {
    try {
      quote(express(text))
    } catch (error) {
      if (!(error instanceof Inexpressible)) throw error
      context.addIssue({ code: 'custom', message: error.message })
    }
  })

const key = expressible(asKey).min(1)
const targetRefs = z.array(targetRef).min(1).max(16)

const clientSettings = z.object({
  targetRef,
  body: optional({ maxSize: size, timeout: duration }).optional(),
  keepAlive: optional({
    requests: count,
    time: duration,
    minTimeout: duration,
    timeout: optional({ server: duration, header: duration }).refine(
      ({ server, header }) => !!server || !header,
      'header needs server',
    ),
  }).optional(),
})

const buffer = between('1k', '64m')

const proxySettings = z.object({
  targetRefs,
  buffering: optional({
    disable: z.boolean(),
    bufferSize: buffer,
    buffers: z.object({ number: z.int().min(2).max(256), size: buffer }),
    busyBuffersSize: size,
  }).optional(),
  timeout: optional({ connect: duration, read: duration, send: duration }).optional(),
})

const limit = z
  .object({
    key,
    rate: z.string().regex(/^[1-9]\d{0,8}r\/[sm]$/, 'expected a rate, such as 10r/s'),
    zoneSize: between('32k', '256m').optional(),
    burst: count.optional(),
    delay: count.optional(),
    noDelay: z.boolean().optional(),
  })
  .refine(({ delay, noDelay }) => !(delay && noDelay), 'delay and noDelay exclude each other')

const rateLimit = z.object({
  targetRefs,
  rateLimit: optional({
    local: optional({ rules: z.array(limit).max(16) }),
    dryRun: z.boolean(),
    logLevel: z.enum(['info', 'notice', 'warn', 'error']),
    rejectCode: z.int().min(400).max(599),
  }).optional(),
})

const METHODS = [
  'round_robin',
  'least_conn',
  'ip_hash',
  'hash',
  'hash consistent',
  'random',
  'random two',
  'random two least_conn',
]

const upstreamSettings = z
  .object({
    targetRefs,
    zoneSize: between('0', '256m').optional(),
    keepAlive: optional({
      connections: count.max(65_535),
      requests: count,
      time: duration,
      timeout: duration,
    }).optional(),
    // The other methods are NGINX Plus's. They pass the CRD, so that the status can say so.
    loadBalancingMethod: z
      .string()
      .refine((it) => METHODS.includes(it), `expected one of ${METHODS.join(', ')}`)
      .optional(),
    hashMethodKey: key.optional(),
  })
  .refine(
    (it) => !it.loadBalancingMethod?.startsWith('hash') || !!it.hashMethodKey,
    'a hash method needs hashMethodKey',
  )

export const authenticationSpec = z
  .object({
    type: z.string().refine((type): boolean => type === 'Basic', 'only Basic is supported'),
    // nginx reads the realm "off" as no authentication at all.
    basic: z
      .object({
        realm: expressible(asRealm).refine((realm) => realm !== 'off', 'the realm cannot be "off"'),
        secretRef: z.object({ name: z.string() }),
      })
      .optional(),
    jwt: opaque(fragment),
    oidc: opaque(fragment),
  })
  .refine(({ type, basic }) => type !== 'Basic' || !!basic, 'the type Basic needs basic')

export const CLIENT_SETTINGS = policyType(CLIENT_SETTINGS_POLICY, clientSettings)
export const PROXY_SETTINGS = policyType(PROXY_SETTINGS_POLICY, proxySettings)
export const RATE_LIMIT = policyType(RATE_LIMIT_POLICY, rateLimit)
export const UPSTREAM_SETTINGS = policyType(UPSTREAM_SETTINGS_POLICY, upstreamSettings)

export const GUARDS = GUARD_POLICIES.map((kind) =>
  policyType(
    kind,
    z.custom<never>(() => false, `${kind.kind} is not supported, so the routes that it targets answer 500`),
  ),
)

export type ClientSettings = z.output<typeof clientSettings>
export type ProxySettings = z.output<typeof proxySettings>
export type RateLimit = z.output<typeof rateLimit>
export type UpstreamSettings = z.output<typeof upstreamSettings>
