import { X509Certificate } from 'node:crypto'
import { placeOf, type Place, type Reader } from '../../contract/index.ts'
import { SECRET } from '../../kube/kinds.ts'
import { secretValue, type Secret } from '../../kube/objects.ts'
import { keyPairProblem, type KeyPair } from '../../support/x509.ts'
import type { AgentSpec } from './crds.ts'
import { Misconfigured } from './problems.ts'

export interface Certificates {
  /** Presented to the upstream, one for each of `clientCertificateRefs`. */
  clients: KeyPair[]
  /** Presented to callers. */
  server?: KeyPair
  /** What callers' certificates must be signed by. */
  authorities?: string
}

async function secretAt(kube: Reader, { namespace, name }: Place, field: string): Promise<Secret> {
  const secret = await kube.get<Secret>(SECRET, namespace, name)
  if (!secret) throw new Misconfigured('SecretNotFound', field, `: the Secret ${namespace}/${name} does not exist`)
  return secret
}

async function keyPairAt(kube: Reader, place: Place, field: string): Promise<KeyPair> {
  const secret = await secretAt(kube, place, field)
  const [cert = '', key = ''] = [secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key')]
  const problem = keyPairProblem(cert, key)
  if (problem) throw new Misconfigured('UnusableSecret', field, `: in the Secret ${placeOf(place)}, ${problem}`)
  return { cert, key }
}

async function authoritiesAt(kube: Reader, place: Place, field: string): Promise<string> {
  const bundle = secretValue(await secretAt(kube, place, field), 'ca.crt') ?? ''
  try {
    new X509Certificate(bundle)
    return bundle
  } catch {
    throw new Misconfigured('UnusableSecret', field, `: the Secret ${placeOf(place)} has no PEM certificate in ca.crt`)
  }
}

/** Throws `Misconfigured` before anything is read, so that a refusal does not tell whether the Secret exists. */
export function checkSharing(
  namespace: string,
  { clientCertificateRefs = [] }: AgentSpec,
  sharedNamespaces: string[],
): void {
  for (const [i, { namespace: other }] of clientCertificateRefs.entries()) {
    if (!other || other === namespace || sharedNamespaces.includes(other)) continue
    const rest = `: ${other} is another namespace, and is not in ngrok.sharedSecretNamespaces`
    throw new Misconfigured('SecretNotShared', `spec.clientCertificateRefs[${i}].namespace`, rest)
  }
}

/** Rejects with `Misconfigured` at the first reference that is forbidden, missing or unusable. */
export async function loadCertificates(
  kube: Reader,
  namespace: string,
  spec: AgentSpec,
  sharedNamespaces: string[],
): Promise<Certificates> {
  checkSharing(namespace, spec, sharedNamespaces)
  const { clientCertificateRefs = [], tlsTermination } = spec
  const clients: KeyPair[] = []
  for (const [i, ref] of clientCertificateRefs.entries()) {
    const place = { namespace: ref.namespace || namespace, name: ref.name }
    clients.push(await keyPairAt(kube, place, `spec.clientCertificateRefs[${i}]`))
  }
  if (!tlsTermination) return { clients }

  const { serverCertificateRef, mutualTLS } = tlsTermination
  const own = ({ name }: { name: string }): Place => ({ namespace, name })
  const server = await keyPairAt(kube, own(serverCertificateRef), 'spec.tlsTermination.serverCertificateRef')
  const authorities =
    mutualTLS && (await authoritiesAt(kube, own(mutualTLS.clientCAsRef), 'spec.tlsTermination.mutualTLS.clientCAsRef'))
  return { clients, server, authorities }
}
