import type { FetchImplementation, JWTVerifyGetKey } from 'jose'
import { once } from 'node:events'
import type { IncomingMessage } from 'node:http'
import { get } from 'node:https'
import { text } from 'node:stream/consumers'
import type { ClusterSettings } from '../config/cluster.ts'
import type { Clock } from '../contract/index.ts'
import { agentFor, proxyFor } from '../support/agents.ts'
import { memoised } from '../support/collections.ts'

const ISSUERS = ['https://accounts.google.com', 'accounts.google.com']
/** Faults in fetching the keys. They say nothing about the token, and the sender should try again. */
const KEYS_UNAVAILABLE = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID']

/** Node's own fetch takes no proxy, and undici would slow the webhook function's cold start. */
const fetchKeys: FetchImplementation = async (url, options) => {
  if (!proxyFor(new URL(url))) return fetch(url, options)
  const { signal } = options
  const request = get(url, { agent: agentFor('https:'), headers: { connection: 'close' }, signal })
  const [reply] = (await once(
    request.on('error', () => undefined),
    'response',
    { signal },
  )) as [IncomingMessage]
  return new Response(await text(reply), { status: reply.statusCode })
}

/** Verifies the OIDC tokens that Pub/Sub sends with a push. */
export class GoogleTokens {
  readonly #keys = new Map<string, JWTVerifyGetKey>()

  constructor(private readonly clock: Clock) {}

  async isAccepted(token: string | undefined, expected: ClusterSettings['pubsub']): Promise<boolean> {
    if (!token || !expected) return false
    const { createRemoteJWKSet, customFetch, errors, jwtVerify } = await import('jose')
    const keys = memoised(this.#keys, expected.keysUrl, () =>
      createRemoteJWKSet(new URL(expected.keysUrl), { [customFetch]: fetchKeys }),
    )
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
