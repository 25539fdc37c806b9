import type { AccessRule, Controller, ControllerDefinition, Installation, Site } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import {
  DEPLOYMENT,
  DISRUPTION_BUDGET,
  ENDPOINT_SLICE,
  INGRESS,
  INGRESS_CLASS,
  NAMESPACE,
  SECRET,
  SERVICE,
} from '../../kube/kinds.ts'
import { objectDriver, objectType } from '../../kube/object-driver.ts'
import { Access } from '../../providers/cloudflare/access.ts'
import { CloudflareApi } from '../../providers/cloudflare/api.ts'
import { applicationDriver, applicationType } from '../../providers/cloudflare/application-driver.ts'
import { applicationName } from '../../providers/cloudflare/application-fields.ts'
import { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { dnsType, hostDriver } from '../../providers/cloudflare/host-driver.ts'
import { routeDriver, routeType } from '../../providers/cloudflare/route-driver.ts'
import { tunnelDriver, Tunnels, tunnelType } from '../../providers/cloudflare/tunnel-driver.ts'
import { routeProbe, tunnelLookout, tunnelProbe } from '../../providers/cloudflare/tunnel-probe.ts'
import { CLOUDFLARE_ACCESS } from '../../routes/access.ts'
import { backendProbe } from '../../routes/backend-probe.ts'
import type { ServedGateways } from '../../routes/gateway-api/exposure.ts'
import { GATEWAY, HTTP_ROUTE } from '../../routes/gateway-api/kinds.ts'
import { mayReportOn } from '../../routes/gateway-api/optional-kinds.ts'
import { ingressClassFor } from '../../routes/ingress.ts'
import { accessCrd } from './access/crd.ts'
import { adviseOnConnector } from './advice.ts'
import { CONNECTOR, signsOfLife, TOKEN_SECRET } from './connector.ts'
import { desiredState } from './desired-state.ts'
import { migration } from './migration.ts'
import { prefetchWith } from './prefetch.ts'
import { TUNNEL_PROBLEMS } from './problems.ts'
import { KEY, NAME, routing } from './routing.ts'
import { settingsSchema, type Settings } from './settings.ts'
import { FINALIZERS } from './subjects.ts'
import { validate } from './validate.ts'

/** None unless the settings mention it. One that is switched off may still have to be deleted. */
function budgetRules({ podDisruptionBudget: budget }: Settings['connector']): AccessRule[] {
  if (!budget) return []
  return [allow(['get', ...(budget.enabled ? WRITE : ['delete'])], DISRUPTION_BUDGET, { names: [CONNECTOR] })]
}

const GATEWAY_RULES = [
  ...[GATEWAY, NAMESPACE].map((kind) => allow(READ, kind)),
  mayReportOn(GATEWAY),
  allow([...READ, 'patch'], HTTP_ROUTE),
]

const ACCESS_RULES = [allow([...READ, 'patch'], CLOUDFLARE_ACCESS), mayReportOn(CLOUDFLARE_ACCESS)]

function installation(settings: Settings, namespace: string): Installation {
  const { connector, gatewayNamespaces, access } = settings
  return {
    objects: [...(access ? [accessCrd()] : []), ingressClassFor(settings)],
    clusterRules: [
      allow([...READ, 'patch'], INGRESS),
      allow(['patch'], INGRESS, { subresource: 'status' }),
      ...[INGRESS_CLASS, SERVICE, ENDPOINT_SLICE, DEPLOYMENT].map((kind) => allow(READ, kind)),
      ...(gatewayNamespaces ? GATEWAY_RULES : []),
      ...(access ? ACCESS_RULES : []),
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

function create(settings: Settings, site: Site, served?: ServedGateways): Controller {
  const { tunnelName, ingressClass, controllerClass, connector, gatewayNamespaces } = settings
  const api = new CloudflareApi(settings, site.secrets)
  const tunnels = new Tunnels(api, site.secrets)
  const dns = new CloudflareDns(api)
  const namespace = connector.namespace ?? site.namespace
  return {
    drivers: [
      tunnelDriver(tunnels),
      routeDriver(tunnels, tunnelName),
      applicationDriver(new Access(api), (place) => applicationName(tunnelName, place)),
      hostDriver(dns, tunnels, settings),
      objectDriver,
    ],
    probes: [tunnelProbe(tunnels), routeProbe(tunnels), backendProbe],
    lookout: tunnelLookout(tunnels),
    finalizers: Object.values(FINALIZERS),
    legacyLeases: settings.legacyLeases,
    selectedBy: [
      ingressClass,
      controllerClass,
      connector.enabled,
      namespace,
      ...(gatewayNamespaces ? [gatewayNamespaces, served] : []),
    ],
    keys: () => Promise.resolve([KEY]),
    desiredState: (_key, view) => desiredState(view, { settings, site, tunnels, served }),
    prefetch: prefetchWith(settings, tunnels, dns),
    signsOfLife: (records, context) => signsOfLife(tunnels, records, context),
    migration: (_records, context) => migration(context, { settings, namespace, tunnels, dns, served }),
  }
}

/** Publishes Ingresses and Gateways through a Cloudflare Tunnel, in place of STRRL's cloudflare-tunnel-ingress-controller. */
export const cloudflareTunnel: ControllerDefinition<typeof NAME, Settings, { nginxGateway?: ServedGateways }> = {
  name: NAME,
  settings: settingsSchema,
  problems: [TUNNEL_PROBLEMS],
  resourceTypes: [tunnelType, routeType, dnsType, applicationType, objectType],
  unmetNeeds: ({ gatewayNamespaces }, { nginxGateway }) =>
    gatewayNamespaces?.length && !nginxGateway
      ? [{ field: 'gatewayNamespaces', message: 'expected an nginxGateway section too, to serve those Gateways' }]
      : [],
  exclusiveResource: ({ accountId, tunnelName }) => ({
    id: `${accountId}/${tunnelName}`,
    noun: 'tunnel',
    field: 'tunnelName',
  }),
  configure: (settings, { nginxGateway: served }) => ({
    routing: routing(settings),
    installation: (namespace) => installation(settings, namespace),
    validate: (object) => validate(object, settings),
    create: (site) =>
      create(settings, site, served && { gatewayClass: served.gatewayClass, controllerName: served.controllerName }),
    advise: (kube, site) => adviseOnConnector(settings, kube, site),
  }),
}
