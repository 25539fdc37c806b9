import {
  apiVersionOf,
  type AccessRule,
  type Controller,
  type ControllerDefinition,
  type Installation,
  type Site,
} from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import {
  DEPLOYMENT,
  DISRUPTION_BUDGET,
  ENDPOINT_SLICE,
  INGRESS,
  INGRESS_CLASS,
  SECRET,
  SERVICE,
} from '../../kube/kinds.ts'
import { objectDriver, objectType } from '../../kube/object-driver.ts'
import { CloudflareApi } from '../../providers/cloudflare/api.ts'
import { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { dnsType, hostDriver } from '../../providers/cloudflare/host-driver.ts'
import { routeDriver, routeType } from '../../providers/cloudflare/route-driver.ts'
import { tunnelDriver, Tunnels, tunnelType } from '../../providers/cloudflare/tunnel-driver.ts'
import { tunnelProbe } from '../../providers/cloudflare/tunnel-probe.ts'
import { backendProbe } from '../../routes/backend-probe.ts'
import { adviseOnConnector } from './advice.ts'
import { CONNECTOR, signsOfLife, TOKEN_SECRET } from './connector.ts'
import { desiredState, FINALIZER } from './desired-state.ts'
import { validate } from './hosts.ts'
import { migration } from './migration.ts'
import { prefetchWith } from './prefetch.ts'
import { KEY, routing } from './routing.ts'
import { settingsSchema, type Settings } from './settings.ts'

/** None unless the settings mention it. One that is switched off may still have to be deleted. */
function budgetRules({ podDisruptionBudget: budget }: Settings['connector']): AccessRule[] {
  if (!budget) return []
  return [allow(['get', ...(budget.enabled ? WRITE : ['delete'])], DISRUPTION_BUDGET, { names: [CONNECTOR] })]
}

function installation({ ingressClass, controllerClass, connector }: Settings, namespace: string): Installation {
  return {
    objects: [
      {
        apiVersion: apiVersionOf(INGRESS_CLASS),
        kind: INGRESS_CLASS.kind,
        metadata: { name: ingressClass },
        spec: { controller: controllerClass },
      },
    ],
    clusterRules: [
      allow([...READ, 'patch'], INGRESS),
      allow(['patch'], INGRESS, { subresource: 'status' }),
      ...[INGRESS_CLASS, SERVICE, ENDPOINT_SLICE, DEPLOYMENT].map((kind) => allow(READ, kind)),
    ],
    namespaceRules: {
      [connector.namespace ?? namespace]: [
        allow(['get', ...WRITE], SECRET, { names: [TOKEN_SECRET] }),
        allow(WRITE, DEPLOYMENT, { names: [CONNECTOR] }),
        ...budgetRules(connector),
      ],
    },
  }
}

function create(settings: Settings, site: Site): Controller {
  const api = new CloudflareApi(settings, site.secrets)
  const tunnels = new Tunnels(api, site.secrets)
  const dns = new CloudflareDns(api)
  const namespace = settings.connector.namespace ?? site.namespace
  return {
    drivers: [
      tunnelDriver(tunnels),
      routeDriver(tunnels, settings.tunnelName),
      hostDriver(dns, tunnels, settings),
      objectDriver,
    ],
    probes: [tunnelProbe(tunnels), backendProbe],
    finalizers: [FINALIZER],
    legacyLeases: settings.legacyLeases,
    selectedBy: [settings.ingressClass, settings.controllerClass, settings.connector.enabled, namespace],
    keys: () => Promise.resolve([KEY]),
    desiredState: (_key, view) => desiredState(view, settings, site, tunnels),
    prefetch: prefetchWith(settings, tunnels, dns),
    signsOfLife: (records, context) => signsOfLife(tunnels, records, context),
    migration: (_records, context) => migration(context, { settings, namespace, tunnels, dns }),
  }
}

/** Publishes Ingresses through a Cloudflare Tunnel, in place of STRRL's cloudflare-tunnel-ingress-controller. */
export const cloudflareTunnel: ControllerDefinition<typeof routing.name, Settings> = {
  name: routing.name,
  settings: settingsSchema,
  resourceTypes: [tunnelType, routeType, dnsType, objectType],
  exclusiveResource: ({ accountId, tunnelName }) => ({
    id: `${accountId}/${tunnelName}`,
    noun: 'tunnel',
    field: 'tunnelName',
  }),
  configure: (settings) => ({
    routing,
    installation: (namespace) => installation(settings, namespace),
    validate: (object) => validate(object, settings),
    create: (site) => create(settings, site),
    advise: (kube, site) => adviseOnConnector(settings, kube, site),
  }),
}
