import { DISCOVER, type Routing } from '../../contract/index.ts'
import {
  AUTOSCALER,
  CONFIG_MAP,
  DAEMON_SET,
  DEPLOYMENT,
  ENDPOINT_SLICE,
  NAMESPACE,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../kube/kinds.ts'
import {
  GATEWAY,
  GATEWAY_CLASS,
  HTTP_ROUTE,
  LISTENER_SET,
  REFERENCE_GRANT,
  ROUTE_KINDS,
} from '../../routes/gateway-api/kinds.ts'
import { RELOAD_KINDS } from './children/rights.ts'
import { GUARD_POLICIES, NGINX_PROXY, OPTIONAL_KINDS } from './kinds.ts'

/** The key that reports on GatewayClasses. */
export const CLASSES = 'classes'
/** With a namespace, the key that sees new routes there. Every other key is a Gateway's `namespace/name`. */
export const ARRIVALS = 'routes:'

export const SOURCES = [GATEWAY_CLASS, GATEWAY, HTTP_ROUTE, REFERENCE_GRANT, NGINX_PROXY, NAMESPACE, ENDPOINT_SLICE]
export const CHILDREN = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET, AUTOSCALER]

export const routing = {
  name: 'nginxGateway',
  watches: [...SOURCES, ...CHILDREN, ...RELOAD_KINDS, ...OPTIONAL_KINDS, ...GUARD_POLICIES],
  keys: [
    { kind: GATEWAY_CLASS, key: CLASSES },
    { kind: GATEWAY_CLASS, key: DISCOVER },
    { kind: GATEWAY, key: '{namespace}/{name}' },
    ...[...ROUTE_KINDS, LISTENER_SET].map((kind) => ({ kind, key: `${ARRIVALS}{namespace}` })),
  ],
} as const satisfies Routing
