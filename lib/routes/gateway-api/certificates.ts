import { createPrivateKey, X509Certificate } from 'node:crypto'
import type { KubeObject, Reader } from '../../contract/index.ts'
import { CONFIG_MAP, SECRET } from '../../kube/kinds.ts'
import { secretValue, type Secret } from '../../kube/objects.ts'
import { all } from '../../support/batches.ts'
import { keyPairProblem, type KeyPair } from '../../support/x509.ts'
import type { Unresolved } from '../model.ts'
import type { Reference } from './gateway-schema.ts'
import { unlessGranted } from './grants.ts'

export interface Certificate extends KeyPair {
  /** `namespace/name` of the Secret that holds it. */
  secret: string
}

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g

const reprinted = (text: string): string =>
  (text.match(PEM_CERTIFICATE) ?? []).map((pem) => new X509Certificate(pem).toString()).join('')

/** A certificate that a proxy cannot load may stop it. So it is given only what has been parsed, written anew and tried. */
function rewritten(cert = '', key = ''): KeyPair | string {
  const problem = keyPairProblem(cert, key)
  if (problem) return problem
  try {
    const pair = {
      cert: reprinted(cert),
      key: createPrivateKey(key).export({ type: 'pkcs8', format: 'pem' }).toString(),
    }
    return keyPairProblem(pair.cert, pair.key) ?? pair
  } catch {
    return 'tls.crt holds something that is not a certificate'
  }
}

export async function resolveCertificate(
  kube: Reader,
  from: KubeObject,
  ref: Reference,
): Promise<Certificate | Unresolved> {
  const invalid = (message: string): Unresolved => ({ code: 'InvalidCertificateRef', message })
  if (ref.group !== '' || ref.kind !== SECRET.kind) return invalid(`${ref.name} is not a Secret of the core group`)
  const refusal = await unlessGranted(kube, from, ref)
  if (refusal) return refusal

  const namespace = ref.namespace || from.metadata.namespace
  const where = `${namespace ?? ''}/${ref.name}`
  const secret = await kube.get<Secret>(SECRET, namespace, ref.name)
  if (!secret) return { ...invalid(`The Secret ${where} does not exist`), missing: true }
  const pair = rewritten(secretValue(secret, 'tls.crt'), secretValue(secret, 'tls.key'))
  return typeof pair === 'string' ? invalid(`In the Secret ${where}, ${pair}`) : { ...pair, secret: where }
}

async function resolveAuthority(kube: Reader, from: KubeObject, ref: Reference): Promise<string | Unresolved> {
  const kind = [CONFIG_MAP, SECRET].find((it) => ref.group === '' && it.kind === ref.kind)
  if (!kind) return { code: 'InvalidCACertificateKind', message: `${ref.name} is neither a ConfigMap nor a Secret` }
  const refusal = await unlessGranted(kube, from, ref)
  if (refusal) return refusal

  const namespace = ref.namespace || (from.metadata.namespace ?? '')
  const invalid = (why: string): Unresolved => {
    return { code: 'InvalidCACertificateRef', message: `The ${kind.kind} ${namespace}/${ref.name} ${why}` }
  }
  const object = await kube.get<Secret>(kind, namespace, ref.name)
  if (!object) return { ...invalid('does not exist'), missing: true }
  try {
    const text = kind === SECRET ? secretValue(object, 'ca.crt') : object.data?.['ca.crt']
    return reprinted(text ?? '') || invalid('has no PEM certificate in ca.crt')
  } catch {
    return invalid('has a damaged certificate in ca.crt')
  }
}

/** The certificate authorities that could be read, as PEM, and why the first of the others could not. */
export async function resolveAuthorities(
  kube: Reader,
  from: KubeObject,
  refs: Reference[],
): Promise<{ authorities: string; failed?: Unresolved }> {
  const resolved = await all(refs.map((ref) => resolveAuthority(kube, from, ref)))
  return {
    authorities: resolved.filter((result) => typeof result === 'string').join(''),
    failed: resolved.find((result) => typeof result !== 'string'),
  }
}
