import type { Kind, Routing } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS, kindOf } from '../../kube/kinds.ts'

export const certificateKind = (apiGroup: string): Kind =>
  kindOf(`${apiGroup}/v1`, 'ManagedCertificate', 'managedcertificates')

export const NAME = 'certificates'

/** An Ingress can name only the certificates beside it, so each namespace is a key. */
export function routing({ apiGroup }: { apiGroup: string }): Routing {
  const own = [certificateKind(apiGroup), INGRESS]
  return {
    name: NAME,
    watches: [...own, INGRESS_CLASS],
    keys: own.map((kind) => ({ kind, key: '{namespace}' })),
  }
}
