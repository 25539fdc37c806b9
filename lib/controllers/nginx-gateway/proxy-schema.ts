import { z } from 'zod'
import { fragment } from '../../config/values.ts'
import { optional, port, strings, unsupported } from '../../routes/gateway-api/spec.ts'

// No field has a default: it would count as set, and override the class's value.

const fragments = z.array(fragment)
const count = z.int().min(0)

const patch = z.object({
  type: z.enum(['StrategicMerge', 'Merge', 'JSONPatch']).optional(),
  value: z.unknown().optional(),
})

const container = z.object({
  image: z
    .object({
      repository: z
        .string()
        .regex(/^[\w.-]+((:\d+)?(\/[\w.-]+)+)?$/, 'expected an image repository')
        .optional(),
      tag: z
        .string()
        .regex(/^\w[\w.-]*(@sha256:[0-9a-f]{64})?$/, 'expected an image tag')
        .optional(),
      pullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).optional(),
    })
    .optional(),
  debug: z.boolean().optional(),
  resources: fragment.optional(),
  lifecycle: fragment.optional(),
  volumeMounts: fragments.optional(),
  hostPorts: z.array(z.object({ port, containerPort: port })).optional(),
  readinessProbe: z
    .object({
      port: port.optional(),
      path: z
        .string()
        .max(1024)
        .regex(/^\/[\w./~-]*$/, 'expected a plain path')
        .optional(),
      initialDelaySeconds: count.optional(),
      expose: z.boolean().optional(),
    })
    .optional(),
})

const text = z.string()
const addresses = z.array(optional({ type: text, value: text }))

const sidecar = optional({
  image: optional({ repository: text, tag: text, pullPolicy: text }),
  resources: fragment,
  volumeMounts: fragments,
})

const telemetry = optional({
  disabledFeatures: z.array(text),
  exporter: optional({ endpoint: text, interval: text, batchCount: count, batchSize: count }),
  serviceName: text,
  spanAttributes: z.array(optional({ key: text, value: text })),
})

const workload = {
  wafContainers: unsupported(optional({ configManager: sidecar, enforcer: sidecar })),
  container: container.optional(),
  pod: z
    .object({
      terminationGracePeriodSeconds: count.optional(),
      affinity: fragment.optional(),
      nodeSelector: strings.optional(),
      tolerations: fragments.optional(),
      topologySpreadConstraints: fragments.optional(),
      volumes: fragments.optional(),
    })
    .optional(),
  patches: z.array(patch).optional(),
}

const autoscaling = z.object({
  enable: z.boolean(),
  minReplicas: count.optional(),
  maxReplicas: count.optional(),
  targetCPUUtilizationPercentage: count.optional(),
  targetMemoryUtilizationPercentage: count.optional(),
  metrics: fragments.optional(),
  behavior: fragment.optional(),
})

const deployment = z.object({ ...workload, replicas: count.optional(), autoscaling: autoscaling.optional() })

const service = z.object({
  type: z.enum(['ClusterIP', 'LoadBalancer', 'NodePort']).optional(),
  externalTrafficPolicy: z.enum(['Cluster', 'Local']).optional(),
  loadBalancerIP: z.string().optional(),
  loadBalancerClass: z.string().optional(),
  loadBalancerSourceRanges: z.array(z.string()).optional(),
  nodePorts: z.array(z.object({ port, listenerPort: port })).optional(),
  patches: z.array(patch).optional(),
})

// nginx would look a host name up as it starts, and not start when that fails.
const network = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()])
const trustedAddress = z.object({
  type: z.string().optional(),
  value: z.string().refine((value) => network.safeParse(value).success, 'expected an IP address or a CIDR block'),
})

export const proxySpec = z.object({
  ipFamily: z.enum(['dual', 'ipv4', 'ipv6']).optional(),
  workerConnections: z.int().min(1).max(65535).optional(),
  disableHTTP2: z.boolean().optional(),
  disableSNIHostValidation: z.boolean().optional(),
  serverTokens: z.string().optional(),
  logging: z
    .object({
      errorLevel: z.enum(['debug', 'info', 'notice', 'warn', 'error', 'crit', 'alert', 'emerg']).optional(),
      accessLog: z
        .object({ disable: z.boolean().optional(), format: unsupported(text), escape: unsupported(text) })
        .optional(),
      agentLevel: unsupported(text),
    })
    .optional(),
  rewriteClientIP: z
    .object({
      mode: z.enum(['ProxyProtocol', 'XForwardedFor']).optional(),
      setIPRecursively: z.boolean().optional(),
      trustedAddresses: z.array(trustedAddress).optional(),
    })
    .optional(),
  kubernetes: z
    .object({
      deployment: deployment.optional(),
      daemonSet: z.object(workload).optional(),
      service: service.optional(),
    })
    .refine((kinds) => !(kinds.deployment && kinds.daemonSet), 'deployment and daemonSet exclude each other')
    .optional(),
  dnsResolver: optional({ addresses, cacheTTL: text, disableIPv6: z.boolean() })
    .extend({ timeout: unsupported(text) })
    .optional(),
  metrics: unsupported(optional({ disable: z.boolean(), port })),
  nginxPlus: unsupported(optional({ allowedAddresses: addresses })),
  telemetry: unsupported(telemetry),
  waf: unsupported(optional({ enable: z.boolean(), bundleFailOpen: z.boolean(), disableCookieSeed: z.boolean() })),
})

export type ProxySpec = z.output<typeof proxySpec>
export type WorkloadSpec = z.output<typeof deployment>
export type Autoscaling = z.output<typeof autoscaling>
export type Patch = z.output<typeof patch>

/** Any other value is a text of one's own, which only NGINX Plus can send. */
export const SERVER_TOKENS = ['off', 'on', 'build']

export const workloadOf = ({ kubernetes }: ProxySpec): WorkloadSpec =>
  kubernetes?.daemonSet ?? kubernetes?.deployment ?? {}

export function readinessOf(proxy: ProxySpec) {
  return { port: 8081, path: '/readyz', initialDelaySeconds: 3, ...workloadOf(proxy).container?.readinessProbe }
}
