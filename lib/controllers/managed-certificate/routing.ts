import type { Kind, Routing } from '../../contract/index.ts'
import { INGRESS, INGRESS_CLASS, kindOf, SECRET } from '../../kube/kinds.ts'
import { GATEWAY } from '../../routes/gateway-api/kinds.ts'

export const certificateKind = (apiGroup: string): Kind =>
  kindOf(`${apiGroup}/v1`, 'ManagedCertificate', 'managedcertificates')

export const CERT_MANAGER_CERTIFICATE = kindOf('cert-manager.io/v1', 'Certificate', 'certificates')

export const NAME = 'certificates'

/** With a namespace, the key of the ACME certificates there. */
export const ACME_KEY = 'acme:'

/** An Ingress can name only the certificates beside it, so each namespace is a key. */
export function routing({ apiGroup, acme }: { apiGroup: string; acme?: object }): Routing {
  const own = [certificateKind(apiGroup), INGRESS]
  const askingAcme = acme ? [certificateKind(apiGroup), GATEWAY] : []
  return {
    name: NAME,
    watches: [...own, INGRESS_CLASS, ...(acme ? [GATEWAY, SECRET, CERT_MANAGER_CERTIFICATE] : [])],
    keys: [
      ...own.map((kind) => ({ kind, key: '{namespace}' })),
      ...askingAcme.map((kind) => ({ kind, key: `${ACME_KEY}{namespace}` })),
    ],
  }
}
