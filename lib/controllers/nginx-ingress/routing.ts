import type { Routing } from '../../contract/index.ts'
import {
  CLUSTER_ROLE,
  CLUSTER_ROLE_BINDING,
  CONFIG_MAP,
  CRD,
  DAEMON_SET,
  DEPLOYMENT,
  INGRESS_CLASS,
  NAMESPACE,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../kube/kinds.ts'
import { NGINX_INGRESS_CONTROLLER, SCC } from './kinds.ts'

/** Every resource is a subject of one binding, so there is one key and the binding has one writer. */
export const KEY = 'cluster'

const CHILDREN = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET]
const SHARED = [CLUSTER_ROLE, CLUSTER_ROLE_BINDING, INGRESS_CLASS, CRD, SCC]

export const routing = {
  name: 'nginxIngress',
  watches: [NGINX_INGRESS_CONTROLLER, NAMESPACE, ...CHILDREN, ...SHARED],
  keys: [{ kind: NGINX_INGRESS_CONTROLLER, key: KEY }],
} as const satisfies Routing
