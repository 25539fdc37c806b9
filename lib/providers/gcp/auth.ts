import { request } from 'undici'
import { z } from 'zod'
import { Failure, MANAGER, messageOf, type Clock, type SecretRef, type Secrets } from '../../contract/index.ts'
import { awsSignIn } from '../../support/agents.ts'
import { publicApis } from '../../support/dispatchers.ts'
import { jsonOrNothing } from '../../support/json.ts'
import { MINUTE, SECOND } from '../../support/time.ts'
import { checked } from '../replies.ts'

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform'
const TIMEOUT = 10 * SECOND
/** A token is given up this long before it expires, so that no call outlives it. */
const MARGIN = 2 * MINUTE

export interface Federation {
  /** `//iam.googleapis.com/projects/<number>/locations/global/workloadIdentityPools/<pool>/providers/<id>` */
  audience: string
  /** The service account to impersonate. Without one, the pool's principal needs the rights itself. */
  serviceAccount?: string
  /** The AWS region to sign for; by default the one that the process runs in. */
  region?: string
  tokenUrl: string
  iamCredentialsUrl: string
}

/** Exactly one of them is set. */
export interface GoogleAuth {
  accessToken?: SecretRef
  /** A service account's JSON key. */
  key?: SecretRef
  federation?: Federation
}

interface Grant {
  token: string
  lifetime: number
}

const bearerToken = z.string().regex(/^[\x21-\x7e]+$/, 'expected a token')

/** From the OAuth endpoint and from STS, which may leave the lifetime out. */
const oauthGrant = z
  .object({ access_token: bearerToken, expires_in: z.number().positive().nullish() })
  .transform(({ access_token, expires_in }) => ({ token: access_token, lifetime: (expires_in ?? 3600) * SECOND }))

/** From `generateAccessToken`, which grants the lifetime that was asked for or refuses. */
const impersonationGrant = z
  .object({ accessToken: bearerToken })
  .transform(({ accessToken }) => ({ token: accessToken, lifetime: 3600 * SECOND }))

/** The reason for a refusal, as OAuth words it and as Google's own APIs do. */
const refusal = z.union([
  z.object({ error_description: z.string() }).transform((body) => body.error_description),
  z.object({ error: z.string() }).transform((body) => body.error),
  z.object({ error: z.object({ message: z.string() }) }).transform((body) => body.error.message),
])

const refused = (message: string, cause?: unknown): Failure =>
  new Failure('retry', message, { reason: 'Unauthenticated', cause })

async function ask(
  url: string,
  grant: z.ZodType<Grant>,
  body: URLSearchParams | object,
  bearer?: string,
): Promise<Grant> {
  const isForm = body instanceof URLSearchParams
  const response = await request(url, {
    method: 'POST',
    dispatcher: publicApis(),
    signal: AbortSignal.timeout(TIMEOUT),
    body: isForm ? body.toString() : JSON.stringify(body),
    headers: {
      'content-type': isForm ? 'application/x-www-form-urlencoded' : 'application/json',
      'user-agent': MANAGER,
      ...(bearer && { authorization: `Bearer ${bearer}` }),
    },
  })
  const { host } = new URL(url)
  const answer: unknown = await response.body.json().catch(() => undefined)
  if (response.statusCode === 200) return checked(grant, answer, `the request to ${host}`)
  const why = refusal.safeParse(answer).data
  throw new Error(`${host} answered ${response.statusCode}${why ? `: ${why}` : ''}`)
}

function parseKey(json: string): { client_email: string; private_key: string; [field: string]: string | undefined } {
  const { client_email, private_key, ...rest } = (jsonOrNothing(json) ?? {}) as Record<string, string | undefined>
  if (client_email && private_key) return { ...rest, client_email, private_key }
  throw new Error("the key is not a service account's JSON key, with client_email and private_key")
}

/** Google's own client ignores the key's `token_uri`, and sleeps between retries. */
async function grantForKey(json: string, now: number): Promise<Grant> {
  const { importPKCS8, SignJWT } = await import('jose')
  const {
    client_email,
    private_key,
    private_key_id,
    token_uri = 'https://oauth2.googleapis.com/token',
  } = parseKey(json)
  const issuedAt = Math.floor(now / SECOND)
  const assertion = await new SignJWT({ scope: SCOPE })
    .setProtectedHeader({ alg: 'RS256', typ: 'JWT', kid: private_key_id })
    .setIssuer(client_email)
    .setAudience(token_uri)
    .setIssuedAt(issuedAt)
    .setExpirationTime(issuedAt + 3600)
    .sign(await importPKCS8(private_key, 'RS256'))
  return ask(
    token_uri,
    oauthGrant,
    new URLSearchParams({ grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion }),
  )
}

const AWS_REQUEST = 'urn:ietf:params:aws:token-type:aws4_request'

/** A signed `GetCallerIdentity` request, which Google sends to AWS to learn who we are. Making it takes no call. */
async function proofOfAwsIdentity({ audience, region = process.env.AWS_REGION }: Federation): Promise<string> {
  if (!region) throw new Error('federation needs an AWS region: set federation.region or AWS_REGION')
  const [{ AwsClient }, { fromNodeProviderChain }] = await Promise.all([
    import('google-auth-library'),
    import('@aws-sdk/credential-providers'),
  ])
  const { accessKeyId, secretAccessKey, sessionToken: token } = await fromNodeProviderChain(awsSignIn(region))()
  return new AwsClient({
    audience,
    subject_token_type: AWS_REQUEST,
    aws_security_credentials_supplier: {
      getAwsRegion: () => Promise.resolve(region),
      getAwsSecurityCredentials: () => Promise.resolve({ accessKeyId, secretAccessKey, token }),
    },
  }).retrieveSubjectToken()
}

async function grantForRole(federation: Federation): Promise<Grant> {
  const { audience, serviceAccount, tokenUrl, iamCredentialsUrl } = federation
  const exchange = new URLSearchParams({
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    audience,
    scope: SCOPE,
    requested_token_type: 'urn:ietf:params:oauth:token-type:access_token',
    subject_token_type: AWS_REQUEST,
    subject_token: await proofOfAwsIdentity(federation),
  })
  const federated = await ask(tokenUrl, oauthGrant, exchange)
  if (!serviceAccount) return federated
  const url = `${iamCredentialsUrl}/projects/-/serviceAccounts/${serviceAccount}:generateAccessToken`
  return ask(url, impersonationGrant, { scope: [SCOPE], lifetime: '3600s' }, federated.token)
}

/** Returns a function that gives a current access token. It never asks Google's metadata server, or `gcloud`. */
export function accessTokens(auth: GoogleAuth, secrets: Secrets, clock: Clock = Date): () => Promise<string> {
  let held: { key?: string; until: number; token: Promise<string> } | undefined

  async function renew(key: string | undefined, now: number): Promise<Grant> {
    if (key) return grantForKey(key, now)
    if (auth.federation) return grantForRole(auth.federation)
    throw new Error('none of accessToken, key and federation is set')
  }

  return async () => {
    if (auth.accessToken) return secrets.read(auth.accessToken)
    const key = auth.key && (await secrets.read(auth.key))
    const now = clock.now()
    if (held && held.key === key && held.until > now) return held.token
    const token = renew(key, now).then(
      (grant) => {
        secrets.conceal(grant.token)
        fresh.until = now + grant.lifetime - MARGIN
        return grant.token
      },
      (cause: unknown) => {
        fresh.until = 0
        throw refused(`Cannot sign in to Google Cloud: ${messageOf(cause)}`, cause)
      },
    )
    const fresh = (held = { key, until: Infinity, token })
    return token
  }
}
