import type { JWTVerifyGetKey } from 'jose'
import type { ClusterSettings } from '../config/cluster.ts'
import type { Clock } from '../contract/index.ts'
import { memoised } from '../support/collections.ts'

const ISSUERS = ['https://accounts.google.com', 'accounts.google.com']
/** Faults in fetching the keys. They say nothing about the token, and the sender should try again. */
const KEYS_UNAVAILABLE = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID']

/** Verifies the OIDC tokens that Pub/Sub sends with a push. */
export class GoogleTokens {
  readonly #keys = new Map<string, JWTVerifyGetKey>()

  constructor(private readonly clock: Clock) {}

  async isAccepted(token: string | undefined, expected: ClusterSettings['pubsub']): Promise<boolean> {
    if (!token || !expected) return false
    const { createRemoteJWKSet, errors, jwtVerify } = await import('jose')
    const keys = memoised(this.#keys, expected.keysUrl, () => createRemoteJWKSet(new URL(expected.keysUrl)))
    try {
      const { payload } = await jwtVerify(token, keys, {
        algorithms: ['RS256'],
        issuer: ISSUERS,
        audience: expected.audience,
        requiredClaims: ['exp'],
        clockTolerance: '1m',
        currentDate: new Date(this.clock.now()),
      })
      return payload.email === expected.serviceAccount && payload.email_verified === true
    } catch (error) {
      if (error instanceof errors.JOSEError && !KEYS_UNAVAILABLE.includes(error.code)) return false
      throw error
    }
  }
}
