import { z } from 'zod'
import {
  controllerName,
  dnsLabel,
  fragment,
  labelKey,
  labels,
  objectName,
  secret,
  section,
  text,
  url,
} from '../../config/values.ts'

/** An annotation's key follows the rules of a label's, in any case. */
const annotationKeys = z.refine<Record<string, string>>(
  (annotations) => Object.keys(annotations).every((key) => labelKey.safeParse(key.toLowerCase()).success),
  "expected annotations' keys, such as example.com/name",
)

const agent = z.strictObject({
  namespace: dnsLabel.optional(),
  image: text.default('ngrok/ngrok:3.39.9-alpine'),
  sidecarImage: text.default('nginx:1.28-alpine'),
  /** Without pooling, two pods cannot hold one URL, so the old one stops before the new one starts. */
  pooling: z.boolean().default(true),
  /** `Recreate` is for accounts that have no agent to spare for a rollout. */
  strategy: z.enum(['RollingUpdate', 'Recreate']).default('RollingUpdate'),
  resources: fragment.optional(),
  securityContext: fragment.optional(),
  podLabels: labels.optional(),
  podAnnotations: z.record(z.string(), z.string()).check(annotationKeys).optional(),
  imagePullSecrets: z.array(z.looseObject({ name: objectName })).optional(),
  nodeSelector: labels.optional(),
  tolerations: z.array(fragment).optional(),
  affinity: fragment.optional(),
  priorityClassName: objectName.optional(),
})

const ingress = z.strictObject({
  ingressClass: objectName.default('ngrok'),
  controllerClass: controllerName.default('k8s.ngrok.com/ingress-controller'),
  loadBalancerClass: labelKey.default('ngrok'),
})

export const settingsSchema = section(
  {
    apiKey: secret,
    authtoken: secret,
    baseUrl: url.default('https://api.ngrok.com'),
    /** A label. Clusters with the same one share a call budget, and keep each other's domains from being released. */
    account: dnsLabel.default('default'),
    /** ngrok allows 120, and counts the account's other clients too. */
    callsPerMinute: z.int().min(10).default(115),
    defaultDomainReclaimPolicy: z.enum(['Delete', 'Retain']).default('Delete'),
    /** Deletes a Domain that was made for endpoints once the last of them has left it. */
    deleteUnusedDomains: z.boolean().default(false),
    /** The value of the `controller-name` labels on Domains and generated endpoints. */
    managerName: dnsLabel.default('ngrok-operator-manager'),
    /** Namespaces whose Secrets an endpoint in any other may name as client certificates. */
    sharedSecretNamespaces: z.array(dnsLabel).default([]),
    agent: agent.prefault({}),
    /** Translates Ingresses and LoadBalancer Services into endpoints. */
    ingress: ingress.optional(),
  },
  ['ngrok-operator-leader'],
)

export type Settings = z.output<typeof settingsSchema>
export type IngressSettings = z.output<typeof ingress>
