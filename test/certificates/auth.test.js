import { generateKeyPairSync } from 'node:crypto'
import { jwtVerify } from 'jose'
import { goOffline } from '../../infra/sandbox/offline.ts'
import { Refusal, Simulator } from '../../infra/sandbox/simulators/simulator.ts'
import { SecretStore } from '../../lib/config/secrets.ts'
import { settingsSchema } from '../../lib/controllers/managed-certificate/settings.ts'
import { accessTokens } from '../../lib/providers/gcp/auth.ts'
import { HOUR } from '../../lib/support/time.ts'
import t from '../support/tap.js'

goOffline()

const AUDIENCE = '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/aws'
const ACCOUNT = 'gatehouse@project.iam.gserviceaccount.com'
const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 })

/** Google's three token endpoints. */
class TokenService extends Simulator {
  routes(app) {
    const form = (_request, body, done) => done(null, Object.fromEntries(new URLSearchParams(body)))
    app.addContentTypeParser('application/x-www-form-urlencoded', { parseAs: 'string' }, form)
    app.post('/token', async ({ body }) => {
      if (body.grant_type !== 'urn:ietf:params:oauth:grant-type:jwt-bearer') throw new Refusal(400, {})
      const expected = { issuer: ACCOUNT, audience: `${this.origin}/token`, currentDate: new Date(this.clock.now()) }
      await jwtVerify(body.assertion, publicKey, expected)
      return { access_token: `key-token-${this.calls.length}`, expires_in: 3599 }
    })
    app.post('/sts', () => ({ access_token: 'federated-token', expires_in: 3599 }))
    app.post('/iam/*', ({ headers }) => {
      if (headers.authorization !== 'Bearer federated-token') throw new Refusal(401, {})
      return { accessToken: 'impersonated-token', expireTime: new Date(this.clock.now() + HOUR) }
    })
  }
}

async function signingIn(t, authFor) {
  const clock = { time: Date.now(), now: () => clock.time }
  const google = await new TokenService(clock).start()
  t.teardown(() => google.close())
  const env = {}
  const secrets = new SecretStore({ baseDirectory: '.', env, now: clock.now })
  const { gcp } = settingsSchema.parse({ gcp: { project: 'p', ...authFor(google.origin) } })
  return { clock, google, env, secrets, token: accessTokens(gcp, secrets, clock) }
}

const keyAt = (origin) => ({
  key: JSON.stringify({
    client_email: ACCOUNT,
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    token_uri: `${origin}/token`,
  }),
})

const federationAt = (origin, more) => ({
  federation: { audience: AUDIENCE, tokenUrl: `${origin}/sts`, iamCredentialsUrl: `${origin}/iam`, ...more },
})

t.test('an access token is read on every use', async (t) => {
  const { env, token } = await signingIn(t, () => ({ accessToken: { env: 'TOKEN' } }))
  for (const value of ['first-token', 'rotated-token']) {
    env.TOKEN = value
    t.equal(await token(), value)
  }
})

t.test('a key is exchanged once, hidden, and exchanged again before the token expires', async (t) => {
  const { clock, secrets, token } = await signingIn(t, keyAt)
  t.strictSame(await Promise.all([token(), token()]), ['key-token-1', 'key-token-1'])
  t.equal(secrets.redact('key-token-1'), '[redacted]')
  clock.time += HOUR - 60_000
  t.equal(await token(), 'key-token-2')
})

t.test('a refusal names its cause, and is not remembered', async (t) => {
  const { google, token } = await signingIn(t, keyAt)
  google.faults.push({ times: 1, status: 400, body: { error: 'invalid_grant', error_description: 'Key is disabled' } })
  await t.rejects(token(), { kind: 'retry', message: /Key is disabled/ })
  t.equal(await token(), 'key-token-2')
})

t.test('a malformed key is not quoted', async (t) => {
  const { token } = await signingIn(t, () => ({ key: '{"private_key": hunter2' }))
  const { message } = await token().catch((error) => error)
  t.match(message, /not a service account's JSON key/)
  t.notMatch(message, /hunter2/)
})

t.test('federation sends a signed GetCallerIdentity request, bound to the audience', async (t) => {
  const { google, token } = await signingIn(t, (origin) => federationAt(origin, { region: 'eu-west-1' }))
  t.equal(await token(), 'federated-token')
  const { subject_token, ...exchange } = google.calls[0].body
  t.fits(exchange, { audience: AUDIENCE, grant_type: /token-exchange$/, subject_token_type: /aws4_request$/ })
  const { url, headers } = JSON.parse(decodeURIComponent(subject_token))
  t.fits(url, 'https://sts.eu-west-1.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15')
  t.fits(Object.fromEntries(headers.map(({ key, value }) => [key, value])), {
    authorization: /^AWS4-HMAC-SHA256 Credential=sandbox\/\d+\/eu-west-1\/sts\//,
    'x-goog-cloud-target-resource': AUDIENCE,
  })
})

t.test('federation can impersonate a service account', async (t) => {
  const { google, token } = await signingIn(t, (origin) => federationAt(origin, { serviceAccount: ACCOUNT }))
  t.equal(await token(), 'impersonated-token')
  t.equal(google.calls[1].url, `/iam/projects/-/serviceAccounts/${ACCOUNT}:generateAccessToken`)
})

t.test('the settings need a provider, and one way to sign in', (t) => {
  const problem = (section) => settingsSchema.safeParse(section).error.issues[0].message
  t.match(problem({}), /expected a provider/)
  t.match(problem({ gcp: { project: 'p' } }), /one way to sign in/)
  t.match(problem({ gcp: { project: 'p', accessToken: 't', key: 'k' } }), /one way to sign in/)
  t.match(problem({ acm: { region: 'r' }, defaultProvider: 'gcp' }), /that is configured/)
  t.end()
})
