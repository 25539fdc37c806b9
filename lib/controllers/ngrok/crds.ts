import { z } from 'zod'
import type { KubeObject } from '../../contract/index.ts'
import { crdFor } from '../../manifests/crd.ts'
import { AGE, column } from '../../support/columns.ts'
import type { Condition } from '../../support/conditions.ts'
import { canonical } from '../../support/hash.ts'
import { AGENT, CLOUD, DOMAIN, POLICY } from './kinds.ts'
import type { Settings } from './settings.ts'

// These take what either ngrok-operator 0.21 or 0.22 takes. Rules that span fields are the controller's to report.

/**
 * For many clients the API server drops an unknown field and stores the rest, which would publish an endpoint without
 * its misspelt policy. These objects keep such a field, so that the controller sees it.
 */
const keeping = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.object(shape).meta({ 'x-kubernetes-preserve-unknown-fields': true })

/** What an endpoint has unless it says otherwise. */
export const DEFAULT_DESCRIPTION = 'Created by the ngrok-operator'
export const DEFAULT_METADATA = { 'owned-by': 'ngrok-operator' }
export const BINDINGS = ['public', 'internal', 'kubernetes'] as const

const text = z.string().optional()
const named = z.object({ name: z.string() })
const reference = keeping(named.shape)
const policy = z.looseObject({}).optional()
const metadata = z.unknown().default(canonical(DEFAULT_METADATA))
const targets = z.array(z.object({ value: z.string() })).optional()
const reclaimPolicy = z.enum(['Delete', 'Retain'])

const endpoint = {
  url: z.string(),
  description: z.string().default(DEFAULT_DESCRIPTION),
  metadata,
  bindings: z.array(z.enum(BINDINGS)).max(1).optional(),
}

export const agentSpec = keeping({
  ...endpoint,
  upstream: keeping({
    url: z.string(),
    protocol: z.enum(['http1', 'http2']).optional(),
    proxyProtocolVersion: z.enum(['1', '2']).optional(),
  }),
  trafficPolicy: keeping({ inline: policy, targetRef: reference.optional() }).optional(),
  clientCertificateRefs: z.array(keeping({ ...named.shape, namespace: text })).optional(),
  tlsTermination: keeping({
    serverCertificateRef: reference,
    mutualTLS: keeping({ clientCAsRef: reference, mode: z.enum(['require', 'request']).default('require') }).optional(),
  }).optional(),
})

export const cloudSpec = keeping({
  ...endpoint,
  poolingEnabled: z.boolean().optional(),
  trafficPolicy: keeping({ inline: policy, targetRef: reference.optional(), policy }).optional(),
  trafficPolicyName: text,
})

export const domainSpec = keeping({
  domain: z.string(),
  description: z.string().default('Created by ngrok-operator'),
  metadata,
  resolvesTo: targets,
  resolves_to: targets,
  region: text,
  reclaimPolicy: reclaimPolicy.optional(),
})

export const policySpec = z.object({ policy })

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: z.string().meta({ format: 'date-time' }),
})

const status = z.object({
  observedGeneration: z.int().optional(),
  conditions: z
    .array(condition)
    .max(8)
    .meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] })
    .optional(),
})

const endpointStatus = status.extend({ assignedURL: text, domainRef: named.extend({ namespace: text }).nullish() })
const agentStatus = endpointStatus.extend({ trafficPolicy: text })
const cloudStatus = endpointStatus.extend({ id: text })
const domainStatus = status.extend({
  id: text,
  domain: text,
  resolvesTo: targets,
  cnameTarget: text,
  acmeChallengeCNAMETarget: text,
  acmeChallengeCnameTarget: text,
  certificate: z.object({ id: z.string() }).optional(),
  certificateManagementPolicy: z.object({ authority: z.string(), privateKeyType: z.string() }).optional(),
  certificateManagementStatus: z
    .object({
      renewsAt: text,
      provisioningJob: z.object({ errorCode: text, message: text, startedAt: text, retriesAt: text }).optional(),
    })
    .optional(),
})

/** Every CRD lets `spec` be left out. */
type Custom<Spec extends z.ZodType, Status extends z.ZodType> = KubeObject & {
  spec?: z.output<Spec>
  status?: z.output<Status> & { conditions?: Condition[] }
}

export type AgentSpec = z.output<typeof agentSpec>
export type AgentEndpoint = Custom<typeof agentSpec, typeof agentStatus>
export type CloudEndpoint = Custom<typeof cloudSpec, typeof cloudStatus>
export type Domain = Custom<typeof domainSpec, typeof domainStatus>
export type TrafficPolicy = Custom<typeof policySpec, typeof status>

/** `spec.metadata` as ngrok stores it. */
export const metadataText = (value: unknown): string => (typeof value === 'string' ? value : canonical(value ?? {}))

const ready = (field: string) => `.status.conditions[?(@.type=='Ready')].${field}`
const HEALTH = [
  column('Ready', ready('status')),
  AGE,
  { ...column('Reason', ready('reason')), priority: 1 },
  { ...column('Message', ready('message')), priority: 1 },
]

const fields = (spec: z.ZodType, status: z.ZodType) => ({ spec: spec.optional(), status: status.optional() })

export function crds({ defaultDomainReclaimPolicy }: Settings): object[] {
  const [id, url] = [column('ID', '.status.id'), column('URL', '.spec.url')]
  return [
    crdFor(DOMAIN, {
      fields: fields(
        keeping({ ...domainSpec.shape, reclaimPolicy: reclaimPolicy.default(defaultDomainReclaimPolicy) }),
        domainStatus,
      ),
      columns: [
        id,
        column('Domain', '.status.domain'),
        column('Reclaim Policy', '.spec.reclaimPolicy'),
        column('CNAME Target', '.status.cnameTarget'),
        ...HEALTH,
      ],
    }),
    crdFor(POLICY, { fields: fields(policySpec, status), columns: HEALTH }),
    crdFor(CLOUD, { fields: fields(cloudSpec, cloudStatus), shortNames: ['clep'], columns: [id, url, ...HEALTH] }),
    crdFor(AGENT, {
      fields: fields(agentSpec, agentStatus),
      shortNames: ['aep'],
      columns: [url, column('Upstream URL', '.spec.upstream.url'), ...HEALTH],
    }),
  ]
}
