import { createPrivateKey, X509Certificate } from 'node:crypto'
import type { KubeObject, Reader } from '../../contract/index.ts'
import { SECRET } from '../../kube/kinds.ts'
import { secretValue, type Secret } from '../../kube/objects.ts'
import { keyPairProblem, type KeyPair } from '../../support/x509.ts'
import type { Unresolved } from '../model.ts'
import type { Reference } from './gateway-schema.ts'
import { unlessGranted } from './grants.ts'

export interface Certificate extends KeyPair {
  /** `namespace/name` of the Secret that holds it. */
  secret: string
}

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g

/** A certificate that a proxy cannot load may stop it. So it is given only what has been parsed, written anew and tried. */
function rewritten(cert = '', key = ''): KeyPair | string {
  const problem = keyPairProblem(cert, key)
  if (problem) return problem
  try {
    const pair = {
      cert: (cert.match(PEM_CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem).toString()).join(''),
      key: createPrivateKey(key).export({ type: 'pkcs8', format: 'pem' }).toString(),
    }
    return keyPairProblem(pair.cert, pair.key) ?? pair
  } catch {
    return 'tls.crt holds something that is not a certificate'
  }
}

export async function resolveCertificate(
  kube: Reader,
  gateway: KubeObject,
  ref: Reference,
): Promise<Certificate | Unresolved> {
  const invalid = (message: string): Unresolved => ({ code: 'InvalidCertificateRef', message })
  if (ref.group !== '' || ref.kind !== SECRET.kind) return invalid(`${ref.name} is not a Secret of the core group`)
  const refusal = await unlessGranted(kube, gateway, ref)
  if (refusal) return refusal

  const namespace = ref.namespace || gateway.metadata.namespace
  const where = `${namespace ?? ''}/${ref.name}`
  const secret = await kube.get<Secret>(SECRET, namespace, ref.name)
  if (!secret) return invalid(`The Secret ${where} does not exist`)
  const pair = rewritten(secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key'))
  return typeof pair === 'string' ? invalid(`In the Secret ${where}, ${pair}`) : { ...pair, secret: where }
}
