import { concerns, type Routing } from '../../contract/index.ts'
import { DEPLOYMENT, ENDPOINT_SLICE, INGRESS, INGRESS_CLASS, SECRET, SERVICE } from '../../kube/kinds.ts'

/** All of a cluster's routes are one document at Cloudflare, so there is one key. */
export const KEY = 'tunnel'

export const routing: Routing = {
  name: 'cloudflare',
  watches: [INGRESS, INGRESS_CLASS, SERVICE, ENDPOINT_SLICE, DEPLOYMENT, SECRET],
  fullyRoutes: [INGRESS, INGRESS_CLASS],
  route: (change) => (concerns(change, INGRESS) || concerns(change, INGRESS_CLASS) ? [KEY] : []),
}
