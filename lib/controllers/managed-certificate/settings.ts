import { z } from 'zod'
import { googleAuth } from '../../config/google.ts'
import { duration, objectName, section, text, url } from '../../config/values.ts'
import { acmeSettings } from './acme/settings.ts'

export const GKE_GROUP = 'networking.gke.io'
export const GKE_LEASE = 'managed-certificate-controller'

const gcp = z
  .strictObject({
    project: text,
    ...googleAuth,
    baseUrl: url.default('https://compute.googleapis.com/compute/v1'),
    callsPerMinute: z.int().min(10).default(1200),
    /** An Ingress with no class counts as well. */
    ingressClasses: z.array(objectName).default(['gce']),
  })
  .refine(({ accessToken, key, federation }) => [accessToken, key, federation].filter(Boolean).length === 1, {
    error: 'expected one way to sign in: accessToken, key or federation',
  })

const acm = z.strictObject({
  region: text,
  /** In place of AWS's own endpoints, for ACM and Route 53 alike. */
  baseUrl: url.optional(),
  endpoint: url.optional(),
  /** Where validation records go. `auto` takes the closest zone in Route 53 or the cluster's Cloudflare account. */
  validation: z.enum(['auto', 'route53', 'cloudflare', 'manual']).default('auto'),
  /** An IngressClass whose controller is `ingress.k8s.aws/alb` counts as well. */
  ingressClasses: z.array(objectName).default(['alb']),
  /** The load balancer's quota, with the default certificate. */
  certificatesPerIngress: z.int().min(1).default(26),
})

export const settingsSchema = section(
  {
    gcp: gcp.optional(),
    acm: acm.optional(),
    acme: acmeSettings.optional(),
    /** With both of these, the one for an object that names none. ACME is only ever used by name. */
    defaultProvider: z.enum(['gcp', 'acm']).optional(),
    overlap: duration('30m'),
    /** How often a certificate that has failed for good is asked for again. */
    reissues: z.int().min(0).max(10).default(3),
    /** Moves the kind and its Ingress annotation away from a controller that cannot be stopped. */
    apiGroup: z
      .string()
      .regex(/^([a-z0-9]([-a-z0-9]*[a-z0-9])?\.)+[a-z]+$/, 'expected an API group, such as certificates.example.com')
      .default(GKE_GROUP),
  },
  [GKE_LEASE],
)
  .refine(({ gcp, acm, acme }) => gcp ?? acm ?? acme, 'expected a provider: gcp, acm or acme')
  .refine((own) => !own.defaultProvider || own[own.defaultProvider], {
    path: ['defaultProvider'],
    error: 'expected a provider that is configured',
  })

export type Settings = z.output<typeof settingsSchema>

export const selectedBy = ({ apiGroup, gcp, acm }: Settings): unknown => [
  apiGroup,
  gcp && [gcp.project, gcp.ingressClasses.toSorted()],
  acm && [acm.region, acm.ingressClasses.toSorted()],
]
