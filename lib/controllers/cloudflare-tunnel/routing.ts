import type { Routing } from '../../contract/index.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, NAMESPACE, SECRET, SERVICE } from '../../kube/kinds.ts'
import { CLOUDFLARE_ACCESS } from '../../routes/access.ts'
import { GATEWAY, LISTENER_SET, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'
import type { Settings } from './settings.ts'

export const NAME = 'cloudflare'

/** All of a cluster's routes are one document at Cloudflare, so there is one key. */
export const KEY = 'tunnel'

export function routing({ gatewayNamespaces, access }: Settings): Routing {
  const sources = [
    ...[INGRESS, INGRESS_CLASS],
    ...(gatewayNamespaces ? [GATEWAY, LISTENER_SET, ...ROUTE_KINDS] : []),
    ...(access ? [CLOUDFLARE_ACCESS] : []),
  ]
  return {
    name: NAME,
    watches: [...sources, SERVICE, ENDPOINT_SLICE, DEPLOYMENT, SECRET, ...(gatewayNamespaces ? [NAMESPACE] : [])],
    keys: sources.map((kind) => ({ kind, key: KEY })),
  }
}
