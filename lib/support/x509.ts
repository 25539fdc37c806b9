import * as x509 from '@peculiar/x509'
import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  hash,
  KeyObject,
  randomBytes,
  webcrypto,
  X509Certificate,
} from 'node:crypto'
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

const ECDSA = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' }

/** An ECDSA P-256 key, as PKCS#8. */
export function newPrivateKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: ECDSA.namedCurve })
  return privateKey.export({ type: 'pkcs8', format: 'pem' }).toString()
}

const publicPart = (pem: string): Buffer => createPublicKey(pem).export({ type: 'spki', format: 'der' })

/** A hash of the public key, and so the same for a private key and its certificate. Absent when the text is neither. */
export function keyIdOf(pem = ''): string | undefined {
  try {
    return hash('sha256', publicPart(pem), 'hex').slice(0, 32)
  } catch {
    return undefined
  }
}

/** A PKCS#10 request in DER, for a key from `newPrivateKey`. */
export async function signingRequest(key: string, names: string[]): Promise<Buffer> {
  const secret = createPrivateKey(key).export({ type: 'pkcs8', format: 'der' })
  const keys = {
    privateKey: await webcrypto.subtle.importKey('pkcs8', secret, ECDSA, false, ['sign']),
    publicKey: await webcrypto.subtle.importKey('spki', publicPart(key), ECDSA, true, ['verify']),
  }
  const extensions = [new x509.SubjectAlternativeNameExtension(names.map(alternativeName))]
  const request = await x509.Pkcs10CertificateRequestGenerator.create({ keys, extensions, signingAlgorithm: ECDSA })
  return Buffer.from(request.rawData)
}

/** What the first certificate of a chain says. */
export interface Leaf {
  /** Its DNS names, in lower case. */
  names: string[]
  notBefore: number
  notAfter: number
  keyId?: string
  /** In hexadecimal, as is the identifier of its issuer's key. */
  serial: string
  authorityKeyId?: string
}

/** Absent when the text does not begin with a certificate. */
export function leafOf(chain = ''): Leaf | undefined {
  try {
    const { raw, serialNumber } = new X509Certificate(chain)
    const leaf = new x509.X509Certificate(raw)
    const names = leaf.getExtension(x509.SubjectAlternativeNameExtension)?.names.items ?? []
    return {
      names: names.filter(({ type }) => type === 'dns').map(({ value }) => value.toLowerCase()),
      notBefore: leaf.notBefore.getTime(),
      notAfter: leaf.notAfter.getTime(),
      keyId: keyIdOf(chain),
      serial: serialNumber.toLowerCase(),
      authorityKeyId: leaf.getExtension(x509.AuthorityKeyIdentifierExtension)?.keyId,
    }
  } catch {
    return undefined
  }
}
