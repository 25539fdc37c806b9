import { z } from 'zod'
import { controllerName, dnsLabel, duration, objectName, section, text } from '../../config/values.ts'
import { canonicalRepository, isAllowedRepository } from '../../support/images.ts'

const STOCK_REPOSITORY = 'nginxinc/nginx-unprivileged'
const OPEN_SOURCE = [STOCK_REPOSITORY, 'nginx', 'ghcr.io/nginx/*', 'public.ecr.aws/nginx/*', 'quay.io/nginx/*']
const NGINX_REPOSITORIES = [...OPEN_SOURCE, 'private-registry.nginx.com/*']

/** Such an nginx does not start with a `mgmt` block. Any other repository may be someone's own build of NGINX Plus. */
export const isOpenSource = (repository: string): boolean =>
  isAllowedRepository(repository, OPEN_SOURCE) || canonicalRepository(repository).endsWith('/nginx-unprivileged')

const plus = z.strictObject({
  licenseSecret: objectName.default('nplus-license'),
  caSecret: objectName.optional(),
  clientSslSecret: objectName.optional(),
  /** Where usage is reported, as `host` or `host:port`. */
  endpoint: z
    .string()
    .regex(/^[\w.-]+(:\d+)?$/, 'expected host or host:port')
    .optional(),
})

export const settingsSchema = section(
  {
    gatewayClass: objectName.default('nginx'),
    controllerName: controllerName.default('gateway.nginx.org/nginx-gateway-controller'),
    /** Part of every selector. To take over from NGINX Gateway Fabric, it is the name of that Helm release. */
    instance: dnsLabel.default('nginx-gateway'),
    /** Holds the registry and NGINX Plus Secrets that are copied to every Gateway. */
    namespace: dnsLabel.default('nginx-gateway'),
    /** Which CRDs `gatehouse manifests` prints. Switch off those that the cluster has from their makers. */
    crds: z.strictObject({ gatewayApi: z.boolean().default(true), nginxProxy: z.boolean().default(true) }).prefault({}),
    image: z.strictObject({ repository: text.default(STOCK_REPOSITORY), tag: text.default('1.30.4') }).prefault({}),
    /** How a new configuration reaches the pods. `reload` falls back to `rollout` where the RBAC does not allow it. */
    updates: z.enum(['reload', 'rollout']).default('reload'),
    /** How long after a reload the old workers may finish their connections, such as WebSockets. */
    workerShutdownTimeout: duration('10m'),
    /** Whether a route may lead to an ExternalName Service, and so to any host that the pods can reach. */
    externalNames: z.boolean().default(false),
    /** Whether a header's value may use a few of nginx's variables, such as `$remote_addr`. */
    headerVariables: z.boolean().default(false),
    /** What a Gateway's own NginxProxy may run. An entry that ends in `/*` covers everything below it. */
    imageRepositories: z.array(text).default(NGINX_REPOSITORIES),
    /** Where a Gateway's own NginxProxy may set volumes, hooks, host ports and patches. */
    trustedNamespaces: z.array(dnsLabel).default([]),
    registrySecrets: z.array(objectName).default([]),
    plus: plus.optional(),
  },
  // The binary's default, that of the published manifests, and that of the documented Helm release.
  ['nginx-gateway-leader-election-lock', 'nginx-gateway-leader-election', 'ngf-nginx-gateway-fabric-leader-election'],
)

export type Section = z.output<typeof settingsSchema>

/** The cluster's other sections, as far as they decide how a Gateway can be published. */
export interface Publishers {
  cloudflare?: { gatewayNamespaces?: string[]; access?: object }
  dns?: object
  certificates?: { acme?: object }
}

export interface Settings extends Section {
  publishing: { tunnelNamespaces: string[]; access: boolean; dns: boolean; acme: boolean }
}

export const settingsFrom = (section: Section, { cloudflare, dns, certificates }: Publishers = {}): Settings => ({
  ...section,
  publishing: {
    tunnelNamespaces: cloudflare?.gatewayNamespaces ?? [],
    access: !!cloudflare?.access,
    dns: !!dns,
    acme: !!certificates?.acme,
  },
})

export const selectedBy = (settings: Settings): unknown => [
  [settings.gatewayClass, settings.controllerName],
  // These choose the Secrets that are copied to each Gateway, without which its next pod cannot start.
  [settings.namespace, settings.registrySecrets, settings.plus],
  // These give the permits.
  [settings.imageRepositories, settings.trustedNamespaces],
]
