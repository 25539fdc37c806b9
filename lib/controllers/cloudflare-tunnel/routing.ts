import type { Routing } from '../../contract/index.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SECRET, SERVICE } from '../../kube/kinds.ts'

/** All of a cluster's routes are one document at Cloudflare, so there is one key. */
export const KEY = 'tunnel'

export const routing = {
  name: 'cloudflare',
  watches: [INGRESS, INGRESS_CLASS, SERVICE, ENDPOINT_SLICE, DEPLOYMENT, SECRET],
  keys: [INGRESS, INGRESS_CLASS].map((kind) => ({ kind, key: KEY })),
} as const satisfies Routing
