import type { Routing } from '../../contract/index.ts'
import { NAMESPACE } from '../../kube/kinds.ts'
import { GATEWAY, LISTENER_SET, ROUTE_KINDS } from '../../routes/gateway-api/kinds.ts'

/** All of a cluster's Gateways share one key, so that a host goes from one to another in a single write. */
export const KEY = 'gateways'

export const SOURCES = [GATEWAY, LISTENER_SET, ...ROUTE_KINDS]

export const routing = {
  name: 'dns',
  watches: [...SOURCES, NAMESPACE],
  keys: SOURCES.map((kind) => ({ kind, key: KEY })),
} as const satisfies Routing
