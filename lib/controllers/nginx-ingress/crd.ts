import { z } from 'zod'
import { placeOf, type Address, type Kind, type KubeObject } from '../../contract/index.ts'
import { crdFor } from '../../manifests/crd.ts'
import { AGE, column } from '../../support/columns.ts'
import { NGINX_INGRESS_CONTROLLER } from './kinds.ts'

/** The operator's last name for its finalizer, which we add, and its first, which we only remove. */
export const FINALIZERS = [
  'nginxingresscontroller.k8s.nginx.org/finalizer',
  'finalizer.nginxingresscontroller.k8s.nginx.org',
]

/** An annotation, because the operator's CRD would prune a new field. */
export const MGMT_ANNOTATION = 'gatehouse.dev/mgmt-configmap'

const flag = z.boolean().nullish()
const text = z.string().optional()
const count = z.int().optional()
const port = z.int().min(1023).max(65535).nullish()
const strings = z.record(z.string(), z.string())
const feature = <Shape extends z.ZodRawShape>(shape: Shape) => z.object({ enable: z.boolean(), ...shape }).nullish()

export const specSchema = z.object({
  type: z.enum(['deployment', 'daemonset']),
  image: z.object({ repository: z.string(), tag: z.string(), pullPolicy: z.enum(['Never', 'Always', 'IfNotPresent']) }),
  serviceType: z.enum(['NodePort', 'LoadBalancer']),
  replicas: z.int32().nullish(),
  service: z.object({ extraLabels: strings.optional(), extraAnnotations: strings.optional() }).nullish(),
  configMapData: strings.nullish(),
  defaultSecret: text,
  nginxPlus: flag,
  appProtect: feature({}),
  appProtectDos: feature({ debug: flag, maxDaemons: count, maxWorkers: count, memory: count }),
  ingressClass: text,
  useIngressClassOnly: flag,
  watchNamespace: text,
  healthStatus: feature({ uri: text }),
  nginxDebug: flag,
  logLevel: z.int().min(0).max(3).optional(),
  nginxStatus: feature({ port, allowCidrs: text }),
  reportIngressStatus: feature({ externalService: text, ingressLink: text }),
  enableLeaderElection: flag,
  wildcardTLS: text,
  prometheus: feature({ port, secret: text }),
  enableLatencyMetrics: flag,
  enableCRDs: flag,
  enableTLSPassthrough: flag,
  globalConfiguration: text,
  enableSnippets: flag,
  enablePreviewPolicies: flag,
  nginxReloadTimeout: count,
})

export type Spec = z.output<typeof specSchema>

export interface NginxIngressController extends KubeObject {
  metadata: KubeObject['metadata'] & { namespace: string }
  /** Neither CRD requires it. */
  spec?: unknown
  status?: { deployed?: boolean }
}

/** A resource whose spec has been checked. */
export interface Instance {
  object: NginxIngressController
  spec: Spec
}

export const definition = (): object =>
  crdFor(NGINX_INGRESS_CONTROLLER, {
    fields: { spec: specSchema.optional(), status: z.object({ deployed: z.boolean() }).optional() },
    slips: {
      watchNamespace: ['watchNamespaces'],
      ingressClass: ['ingressClassName'],
      extraAnnotations: ['annotations'],
    },
    columns: [
      column('Type', '.spec.type'),
      column('Tag', '.spec.image.tag'),
      column('Deployed', '.status.deployed', 'boolean'),
      AGE,
    ],
  })

/** Every child has its resource's namespace and name. */
export const childAt = (kind: Kind, { metadata: { namespace, name } }: NginxIngressController): Address => ({
  kind,
  namespace,
  name,
})

export const classOf = ({ ingressClass }: Spec): string => ingressClass || 'nginx'

/** The TLS Secrets that the image loads at its start, as `namespace/name` by field. */
export function secretsOf({ object, spec }: Instance): [field: string, place: string][] {
  return Object.entries({
    defaultSecret: spec.defaultSecret || placeOf(object.metadata),
    wildcardTLS: spec.wildcardTLS,
    'prometheus.secret': spec.prometheus?.enable ? spec.prometheus.secret : undefined,
  }).filter((entry): entry is [string, string] => !!entry[1])
}
