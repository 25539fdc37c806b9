import { concerns, DISCOVER, type Kind, type Routing } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS, kindOf } from '../../kube/kinds.ts'

export const certificateKind = (apiGroup: string): Kind =>
  kindOf(`${apiGroup}/v1`, 'ManagedCertificate', 'managedcertificates')

/** An Ingress can name only the certificates beside it, so each namespace is a key. */
export function routing({ apiGroup }: { apiGroup: string }): Routing {
  const own = [certificateKind(apiGroup), INGRESS]
  return {
    name: 'certificates',
    watches: [...own, INGRESS_CLASS],
    route: (change) => (own.some((kind) => concerns(change, kind)) ? [change.namespace ?? DISCOVER] : []),
  }
}
