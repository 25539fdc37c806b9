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
  BACKEND_TLS_POLICY,
  GATEWAY,
  GATEWAY_CLASS,
  HTTP_ROUTE,
  REFERENCE_GRANT,
} from '../../routes/gateway-api/kinds.ts'
import { RELOAD_KINDS } from './children/rights.ts'
import { NGINX_PROXY } from './kinds.ts'

/** The key that reports on GatewayClasses, and on routes without a Gateway. Every other key is a Gateway's `namespace/name`. */
export const CLASSES = 'classes'

export const SOURCES = [GATEWAY_CLASS, GATEWAY, HTTP_ROUTE, REFERENCE_GRANT, NGINX_PROXY, NAMESPACE, ENDPOINT_SLICE]
export const CHILDREN = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET, AUTOSCALER]

export const routing = {
  name: 'nginxGateway',
  watches: [...SOURCES, ...CHILDREN, ...RELOAD_KINDS, BACKEND_TLS_POLICY],
  keys: [
    { kind: GATEWAY_CLASS, key: CLASSES },
    { kind: GATEWAY_CLASS, key: DISCOVER },
    { kind: GATEWAY, key: '{namespace}/{name}' },
  ],
} as const satisfies Routing
