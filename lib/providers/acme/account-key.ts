import { createPrivateKey, createPublicKey, hash, type KeyObject } from 'node:crypto'
import { calculateJwkThumbprint, FlattenedSign, type JWK, type JWSHeaderParameters } from 'jose'
import { Failure } from '../../contract/index.ts'

const ALGORITHMS: Record<string, string | undefined> = { rsa: 'RS256', prime256v1: 'ES256', secp384r1: 'ES384' }

/** A read has no payload, which is not the same as an empty object. */
async function signed(payload: object | undefined, header: JWSHeaderParameters, key: KeyObject | Buffer) {
  const bytes = Buffer.from(payload ? JSON.stringify(payload) : '')
  return new FlattenedSign(bytes).setProtectedHeader(header).sign(key)
}

function parsed(pem: string): KeyObject | undefined {
  try {
    return createPrivateKey(pem)
  } catch {
    return undefined
  }
}

/** The key that an ACME account is known by. */
export class AccountKey {
  readonly jwk: JWK
  readonly #key: KeyObject
  readonly #algorithm: string

  constructor(pem: string) {
    const key = parsed(pem)
    const { namedCurve = key?.asymmetricKeyType ?? '', modulusLength = Infinity } = key?.asymmetricKeyDetails ?? {}
    const algorithm = ALGORITHMS[namedCurve]
    if (!key || !algorithm || modulusLength < 2048) {
      const expected = 'an unencrypted PEM private key: ECDSA P-256 or P-384, or RSA of at least 2048 bits'
      throw new Failure('retry', `certificates.acme.accountKey is not ${expected}`, { reason: 'InvalidAccountKey' })
    }
    this.#key = key
    this.#algorithm = algorithm
    this.jwk = createPublicKey(key).export({ format: 'jwk' })
  }

  /** The body of a request. Until the account's URL is known, the key names itself. */
  sign(payload: object | undefined, header: { url: string; nonce: string; kid?: string }): Promise<object> {
    return signed(payload, { alg: this.#algorithm, ...header, ...(!header.kid && { jwk: this.jwk }) }, this.#key)
  }

  /** Shows that the key belongs to a customer whom the authority already knows. */
  bindTo(keyId: string, hmacKey: string, url: string): Promise<object> {
    return signed(this.jwk, { alg: 'HS256', kid: keyId, url }, Buffer.from(hmacKey, 'base64url'))
  }

  /** The value of the TXT record that answers a DNS-01 challenge. */
  async answerTo(token: string): Promise<string> {
    return hash('sha256', `${token}.${await calculateJwkThumbprint(this.jwk)}`, 'base64url')
  }
}
