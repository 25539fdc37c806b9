import { z } from 'zod'
import { dnsLabel, fragment, secret, section, text, url } from '../../config/values.ts'

const labels = z.record(z.string(), z.string())

const connector = z.strictObject({
  /** Switch it off to run cloudflared yourself. */
  enabled: z.boolean().default(true),
  namespace: dnsLabel.optional(),
  /** Left to the cluster, or an autoscaler, when absent. */
  replicas: z.int().min(0).optional(),
  image: text.default('cloudflare/cloudflared:2026.7.3'),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent'),
  protocol: z.enum(['auto', 'quic', 'http2']).default('auto'),
  extraArgs: z.array(z.string()).default([]),
  resources: fragment.optional(),
  securityContext: fragment.optional(),
  podSecurityContext: fragment.optional(),
  podLabels: labels.optional(),
  podAnnotations: labels.optional(),
  nodeSelector: labels.optional(),
  tolerations: z.array(fragment).optional(),
  affinity: fragment.optional(),
  topologySpreadConstraints: z.array(fragment).optional(),
  priorityClassName: text.optional(),
  probes: z.strictObject({ liveness: fragment, readiness: fragment, startup: fragment }).partial().default({}),
  volumes: z.array(fragment).optional(),
  volumeMounts: z.array(fragment).optional(),
})

export const settingsSchema = section(
  {
    accountId: text,
    tunnelName: text,
    apiToken: secret,
    baseUrl: url.default('https://api.cloudflare.com/client/v4'),
    /** Cloudflare allows 1,200, and counts the dashboard's calls too. */
    callsPerFiveMinutes: z.int().min(10).default(1000),
    ingressClass: text.default('cloudflare-tunnel'),
    controllerClass: text.default('strrl.dev/cloudflare-tunnel-ingress-controller'),
    clusterDomain: text.default('cluster.local'),
    dnsComment: z.string().default('managed by cloudflare-tunnel-ingress-controller, tunnel [{{.TunnelName}}]'),
    /** Keeps a host for the namespace that claimed it first. */
    confineHosts: z.boolean().default(false),
    connector: connector.prefault({}),
  },
  ['cloudflare-tunnel-ingress-controller.strrl.dev'],
)

export type Settings = z.output<typeof settingsSchema>
