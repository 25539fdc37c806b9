import { apiVersionOf, type ControllerModule, type Installation } from '../../contract/index.ts'
import { allow, READ, WRITE } from '../../kube/access.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SECRET, SERVICE } from '../../kube/kinds.ts'
import { objectDriver } from '../../kube/object-driver.ts'
import { CloudflareApi } from '../../providers/cloudflare/api.ts'
import { CloudflareDns } from '../../providers/cloudflare/dns.ts'
import { hostDriver } from '../../providers/cloudflare/host-driver.ts'
import { routeDriver } from '../../providers/cloudflare/route-driver.ts'
import { tunnelDriver, Tunnels } from '../../providers/cloudflare/tunnel-driver.ts'
import { CONNECTOR, TOKEN_SECRET } from './connector.ts'
import { desire, FINALIZER } from './desire.ts'
import { migration } from './migration.ts'
import { KEY, routing } from './routing.ts'
import type { Settings } from './settings.ts'
import { warmUpWith } from './warm-up.ts'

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
      ],
    },
  }
}

/** Publishes Ingresses through a Cloudflare Tunnel, in place of STRRL's cloudflare-tunnel-ingress-controller. */
export function cloudflareTunnel(settings: Settings): ControllerModule {
  return {
    routing,
    installation: (namespace) => installation(settings, namespace),
    create(site) {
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
        finalizers: [FINALIZER],
        twinLeases: settings.twinLeases,
        headStart: { kind: INGRESS, warmUp: warmUpWith(settings, tunnels, dns) },
        keys: () => Promise.resolve([KEY]),
        desire: (_key, view) => desire(view, settings, site, tunnels),
        migration: (_records, context) => migration(context, { settings, namespace, tunnels, dns }),
      }
    },
  }
}
