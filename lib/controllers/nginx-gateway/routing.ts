import { concerns, DISCOVER, placeOf, type Change, type Routing } from '../../contract/index.ts'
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
import { GATEWAY, GATEWAY_CLASS, HTTP_ROUTE, NGINX_PROXY, REFERENCE_GRANT } from './kinds.ts'

/** The key that reports on GatewayClasses. Every other key is a Gateway's `namespace/name`. */
export const CLASSES = 'classes'

export const SOURCES = [GATEWAY_CLASS, GATEWAY, HTTP_ROUTE, REFERENCE_GRANT, NGINX_PROXY, NAMESPACE, ENDPOINT_SLICE]
export const CHILDREN = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET, AUTOSCALER]

function route(change: Change): string[] {
  const { namespace, name } = change
  if (concerns(change, GATEWAY_CLASS)) return [CLASSES, DISCOVER]
  if (!concerns(change, GATEWAY)) return []
  return [name && namespace ? placeOf({ namespace, name }) : DISCOVER]
}

export const routing: Routing = { name: 'nginxGateway', watches: [...SOURCES, ...CHILDREN], route }
