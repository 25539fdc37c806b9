import { z } from 'zod'
import { cloudflare } from '../../config/dns.ts'
import { controllerName, dnsLabel, fragment, labelKey, labels, objectName, section, text } from '../../config/values.ts'
import { canonicalHost, LABEL, OBJECT_NAME } from '../../support/names.ts'

/** An annotation's key is a label's, in any case. */
const annotationKey = z.string().refine((key) => labelKey.safeParse(key.toLowerCase()).success)
const annotations = z.record(annotationKey, z.string(), {
  error: ({ code }) => (code === 'invalid_key' ? "expected an annotation's key, such as example.com/name" : undefined),
})

const domain = z.string().refine((name) => OBJECT_NAME.test(canonicalHost(name)), 'expected a DNS name')

const teamName = z
  .string()
  .regex(new RegExp(`^${LABEL}$`), 'expected the name alone, such as acme for acme.cloudflareaccess.com')

const POD_COUNT = 'expected a number of pods, or a percentage such as 50%'
const podCount = z.union([z.int().min(0, POD_COUNT), z.string().regex(/^(100|[1-9]?\d)%$/, POD_COUNT)], POD_COUNT)

const disruptionBudget = z
  .strictObject({
    /** `false` keeps the right to delete one that was made earlier. */
    enabled: z.boolean().default(true),
    minAvailable: podCount.optional(),
    maxUnavailable: podCount.optional(),
  })
  .refine(
    ({ minAvailable, maxUnavailable }) => minAvailable === undefined || maxUnavailable === undefined,
    'expected minAvailable or maxUnavailable, not both',
  )

const connector = z.strictObject({
  /** Switch it off to run cloudflared yourself. */
  enabled: z.boolean().default(true),
  namespace: dnsLabel.optional(),
  /** Left to the cluster, or an autoscaler, when absent. */
  replicas: z.int().min(0).optional(),
  podDisruptionBudget: disruptionBudget.optional(),
  image: text.default('cloudflare/cloudflared:2026.10.0'),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent'),
  protocol: z.enum(['auto', 'quic', 'http2']).default('auto'),
  extraArgs: z.array(z.string()).default([]),
  resources: fragment.optional(),
  securityContext: fragment.optional(),
  podSecurityContext: fragment.optional(),
  podLabels: labels.optional(),
  podAnnotations: annotations.optional(),
  nodeSelector: labels.optional(),
  tolerations: z.array(fragment).optional(),
  affinity: fragment.optional(),
  topologySpreadConstraints: z.array(fragment).optional(),
  priorityClassName: objectName.optional(),
  probes: z.strictObject({ liveness: fragment, readiness: fragment, startup: fragment }).partial().default({}),
  volumes: z.array(fragment).optional(),
  volumeMounts: z.array(fragment).optional(),
})

export const settingsSchema = section(
  {
    ...cloudflare.shape,
    tunnelName: text,
    ingressClass: objectName.default('cloudflare-tunnel'),
    controllerClass: controllerName.default('strrl.dev/cloudflare-tunnel-ingress-controller'),
    clusterDomain: domain.default('cluster.local'),
    dnsComment: z.string().default('managed by cloudflare-tunnel-ingress-controller, tunnel [{{.TunnelName}}]'),
    /** Keeps a host for the namespace that claimed it first. */
    confineHosts: z.boolean().default(false),
    /** Whose Gateways may use the tunnel. An empty list keeps the rights to clean up after the last one. */
    gatewayNamespaces: z.array(dnsLabel).optional(),
    /** Switches CloudflareAccess on. */
    access: z.strictObject({ teamName }).optional(),
    connector: connector.prefault({}),
  },
  ['cloudflare-tunnel-ingress-controller.strrl.dev'],
)

export type Settings = z.output<typeof settingsSchema>
