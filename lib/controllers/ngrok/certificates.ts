import { X509Certificate } from 'node:crypto'
import type { Reader } from '../../contract/index.ts'
import { SECRET } from '../../kube/kinds.ts'
import { secretValue, type Secret } from '../../kube/objects.ts'
import { keyPairProblem, type KeyPair } from '../../support/x509.ts'
import type { AgentSpec } from './crds.ts'
import type { Place } from './routing.ts'
import { Misconfigured } from './verdicts.ts'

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
  if (!secret) throw new Misconfigured(`${field}: the Secret ${namespace}/${name} does not exist`, 'SecretNotFound')
  return secret
}

async function keyPairAt(kube: Reader, place: Place, field: string): Promise<KeyPair> {
  const secret = await secretAt(kube, place, field)
  const [cert = '', key = ''] = [secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key')]
  const problem = keyPairProblem(cert, key)
  if (problem) throw new Misconfigured(`${field}: in the Secret ${place.namespace}/${place.name}, ${problem}`)
  return { cert, key }
}

async function authoritiesAt(kube: Reader, place: Place, field: string): Promise<string> {
  const bundle = secretValue(await secretAt(kube, place, field), 'ca.crt') ?? ''
  try {
    new X509Certificate(bundle)
    return bundle
  } catch {
    throw new Misconfigured(`${field}: the Secret ${place.namespace}/${place.name} has no PEM certificate in ca.crt`)
  }
}

/** Rejects with `Misconfigured` at the first reference that is forbidden, missing or unusable. */
export async function loadCertificates(
  kube: Reader,
  namespace: string,
  { clientCertificateRefs = [], tlsTermination }: AgentSpec,
  sharedNamespaces: string[],
): Promise<Certificates> {
  const clients: KeyPair[] = []
  for (const [i, ref] of clientCertificateRefs.entries()) {
    const field = `spec.clientCertificateRefs[${i}]`
    const place = { namespace: ref.namespace || namespace, name: ref.name }
    // Refused before it is read, so that the answer does not even tell whether it exists.
    if (place.namespace !== namespace && !sharedNamespaces.includes(place.namespace))
      throw new Misconfigured(
        `${field}.namespace: ${place.namespace} is another namespace, and is not in ngrok.sharedSecretNamespaces`,
      )
    clients.push(await keyPairAt(kube, place, field))
  }
  if (!tlsTermination) return { clients }

  const { serverCertificateRef, mutualTLS } = tlsTermination
  const own = ({ name }: { name: string }): Place => ({ namespace, name })
  const server = await keyPairAt(kube, own(serverCertificateRef), 'spec.tlsTermination.serverCertificateRef')
  const authorities =
    mutualTLS && (await authoritiesAt(kube, own(mutualTLS.clientCAsRef), 'spec.tlsTermination.mutualTLS.clientCAsRef'))
  return { clients, server, authorities }
}
