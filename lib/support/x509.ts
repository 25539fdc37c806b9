import * as x509 from '@peculiar/x509'
import { createPrivateKey, KeyObject, randomBytes, webcrypto, X509Certificate } from 'node:crypto'
import { isIP } from 'node:net'
import { createSecureContext } from 'node:tls'
import { messageOf } from '../contract/index.ts'

export interface KeyPair {
  cert: string
  key: string
}

export interface CertificateRequest {
  /** A distinguished name, such as `O=Example, CN=example.com`. */
  subject: string
  /** Host names and IP addresses. */
  names: string[]
  notBefore: number
  notAfter: number
  /** Lets it serve as its own certificate authority, on either end of a connection. */
  authority?: boolean
}

const RSA = {
  name: 'RSASSA-PKCS1-v1_5',
  hash: 'SHA-256',
  publicExponent: new Uint8Array([1, 0, 1]),
  modulusLength: 2048,
}

const alternativeName = (value: string): x509.JsonGeneralName => ({ type: isIP(value) ? 'ip' : 'dns', value })

/** An RSA 2048 certificate with a PKCS#1 key. */
export async function selfSigned({
  subject,
  names,
  notBefore,
  notAfter,
  authority = false,
}: CertificateRequest): Promise<KeyPair> {
  const keys = await webcrypto.subtle.generateKey(RSA, true, ['sign', 'verify'])
  const { digitalSignature, keyEncipherment, keyCertSign } = x509.KeyUsageFlags
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: subject,
    serialNumber: randomBytes(16).toString('hex'),
    notBefore: new Date(notBefore),
    notAfter: new Date(notAfter),
    signingAlgorithm: RSA,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(authority, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | keyEncipherment | (authority ? keyCertSign : 0), true),
      new x509.ExtendedKeyUsageExtension(authority ? [serverAuth, clientAuth] : [serverAuth]),
      new x509.SubjectAlternativeNameExtension(names.map(alternativeName)),
    ],
  })
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs1', format: 'pem' }).toString()
  return { cert: `${certificate.toString('pem')}\n`, key }
}

/** Why OpenSSL would not serve this certificate chain with this key, if it would not. Never quotes either. */
export function keyPairProblem(cert: string | undefined, key: string | undefined): string | undefined {
  if (!cert) return 'tls.crt is missing or empty'
  if (!key) return 'tls.key is missing or empty'
  let problem = 'tls.crt is not a PEM certificate'
  try {
    const leaf = new X509Certificate(cert)
    problem = 'tls.key is not an unencrypted PEM private key'
    if (!leaf.checkPrivateKey(createPrivateKey(key))) return 'tls.key is not the key of tls.crt'
    problem = 'tls.crt cannot be loaded'
    createSecureContext({ cert, key, ciphers: 'DEFAULT:@SECLEVEL=2' })
    return undefined
  } catch (error) {
    return `${problem} (${messageOf(error)})`
  }
}
