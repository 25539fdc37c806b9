import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose'
import { gzipSync } from 'node:zlib'
import { Simulator } from '../../infra/sandbox/simulators/simulator.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { modulesFor } from '../../lib/controllers/index.ts'
import { hookRoutes } from '../../lib/http/hooks.ts'
import { createServer } from '../../lib/http/server.ts'
import { connect } from '../../lib/state/connect.ts'
import { emptyStore } from '../../lib/state/embedded.ts'
import { stateIn } from '../../lib/state/index.ts'
import { Table } from '../../lib/state/table.ts'
import { createLog } from '../../lib/telemetry/log.ts'
import { PrometheusMeter } from '../../lib/telemetry/prometheus.ts'
import t, { containing } from '../support/tap.js'
import { auditEvent, cloudEvent, kubeEvent, logEntry, push, review } from './samples.js'

const [TOKEN, PATH_TOKEN] = ['token-for-the-hooks', 'token/in the+path']
const PUSHER = { serviceAccount: 'push@p.iam.gserviceaccount.com', audience: 'gatehouse-prod' }
const [google, stranger] = await Promise.all([generateKeyPair('RS256'), generateKeyPair('RS256')])

class GoogleKeys extends Simulator {
  routes(app) {
    app.get('/certs', async () => ({ keys: [{ ...(await exportJWK(google.publicKey)), kid: 'one', alg: 'RS256' }] }))
  }
}

const claims = (more) => ({
  ...{ iss: 'https://accounts.google.com', aud: PUSHER.audience, exp: Math.floor(Date.now() / 1000) + 3600 },
  ...{ email: PUSHER.serviceAccount, email_verified: true, ...more },
})
const signed = (more, key = google.privateKey) =>
  new SignJWT(claims(more)).setProtectedHeader({ alg: 'RS256', kid: 'one' }).sign(key)

/** The hooks on a table of their own. They need no cluster. */
async function startHooks(t) {
  const [keys, store] = await Promise.all([new GoogleKeys().start(), emptyStore()])
  const client = connect(store.location)
  t.teardown(() => Promise.all([client.destroy(), keys.close(), store.close()]))
  const cluster = (tunnelName, more) => ({
    inCluster: true,
    webhookToken: TOKEN,
    cloudflare: { accountId: 'a', apiToken: 'x', tunnelName },
    ...more,
  })
  const clusters = {
    prod: cluster('prod', { admissionToken: PATH_TOKEN, pubsub: { ...PUSHER, keysUrl: `${keys.origin}/certs` } }),
    plain: cluster('plain'),
  }
  const config = parseConfig(JSON.stringify({ clusters }), 'gatehouse.yaml')
  const secrets = secretsFor(config)
  const hooks = { keys, logs: [], queued: [], meter: new PrometheusMeter(), table: (send) => send() }
  const log = createLog('debug', secrets, { write: (line) => hooks.logs.push(line) })
  const state = stateIn(new Table(client, store.location.table, (_call, send) => hooks.table(send)))
  const queue = { enqueue: async (items) => void hooks.queued.push(...items) }
  const routings = (name) => modulesFor(config.clusters[name] ?? {}).map(({ routing }) => routing)
  const app = createServer({ log, secrets })
  hookRoutes(app, {
    config,
    secrets,
    dispatcher: { state, queue, clock: Date, log, meter: hooks.meter, routings },
  })
  hooks.post = (path, payload, token, headers) =>
    app.inject({
      method: 'POST',
      url: `/hooks/${path}`,
      payload,
      headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
    })
  hooks.work = () => state.work.list('prod')
  return hooks
}

t.test('a Pub/Sub push needs a token that Google signed for our account and audience', async (t) => {
  const { post, work, keys, meter } = await startHooks(t)
  const status = async (token, cluster = 'prod', body = push(logEntry())) =>
    (await post(`${cluster}/pubsub`, body, token)).statusCode

  keys.faults.push({ times: 1 })
  t.equal(await status(await signed()), 503, 'without the keys, Pub/Sub is asked to try again')
  const wrong = {
    'no token': undefined,
    'the webhook token': TOKEN,
    'another key': await signed({}, stranger.privateKey),
    'no signature': new UnsecuredJWT(claims()).encode(),
    'another account': await signed({ email: 'other@q.iam.gserviceaccount.com' }),
    'an unverified address': await signed({ email_verified: false }),
    'another audience': await signed({ aud: 'other' }),
    'another issuer': await signed({ iss: 'https://example.com' }),
    'an expired token': await signed({ exp: 1000 }),
    'a token that never expires': await signed({ exp: undefined }),
  }
  for (const [what, token] of Object.entries(wrong)) t.equal(await status(token), 401, what)
  t.equal(await status(await signed(), 'plain'), 401, 'a cluster with no subscription')
  t.strictSame(await work(), [])

  t.equal(await status(await signed()), 200)
  t.fits(await work(), [{ key: { controller: 'cloudflare' }, cause: 'id' }])
  t.equal(await status(await signed(), 'prod', push({ textPayload: 'other' })), 200, 'an unknown entry is acknowledged')
  t.fits(await meter.scrape([]), containing('gatehouse_skipped_events_total{cluster="prod",trigger="pubsub"} 1'))
  t.equal(keys.calls.length, 2, 'the keys are kept')
})

t.test('admission allows, whatever becomes of the table', async (t) => {
  const hooks = await startHooks(t)
  const path = `prod/admission/${encodeURIComponent(PATH_TOKEN)}`
  const allowed = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: { uid: 'id', allowed: true } }
  t.strictSame((await hooks.post(`${path}?timeout=3s`, review())).json(), allowed)
  while (hooks.queued.length === 0) await hooks.work()
  t.ok((await hooks.work())[0].earlyAt, 'it asks for rechecks')

  t.equal(
    (await hooks.post(`prod/admission/${TOKEN}`, review())).statusCode,
    401,
    'admissionToken replaces webhookToken',
  )
  t.equal((await hooks.post('prod/audit', { items: [] }, PATH_TOKEN)).statusCode, 401, 'and opens nothing else')
  t.strictSame((await hooks.post(`plain/admission/${TOKEN}`, review())).json(), allowed)

  hooks.table = () => Promise.reject(new Error('the table is down'))
  t.strictSame((await hooks.post(path, review())).json(), allowed)
  t.fits(hooks.logs.join(), containing('the table is down'))
  t.equal((await hooks.post('prod/events', kubeEvent(), TOKEN)).statusCode, 503, 'other senders are asked to retry')
  hooks.table = () => new Promise(() => {})
  t.strictSame((await hooks.post(path, review())).json(), allowed, 'a table that hangs')
  t.notMatch(hooks.logs.join(), /token-for|in(%20| )the/)
})

t.test('Events and CloudEvents', async (t) => {
  const { post, work } = await startHooks(t)
  t.equal((await post('prod/events', kubeEvent(), 'wrong')).statusCode, 401)
  const deliveries = [
    [kubeEvent()],
    [JSON.stringify([cloudEvent()]), { 'content-type': 'application/cloudevents-batch+json' }],
    [cloudEvent().data, { 'Ce-Specversion': '1.0', 'Ce-Id': 'binary' }],
  ]
  for (const [body, headers] of deliveries)
    t.strictSame((await post('prod/events', body, TOKEN, headers)).json(), { accepted: 1, skipped: 0 })
  t.fits(await work(), [{ marks: 3, cause: 'binary' }])
})

t.test('a compressed body is read up to the limit', async (t) => {
  const { post } = await startHooks(t)
  const send = (text) =>
    post('prod/audit', gzipSync(text), TOKEN, { 'content-encoding': 'gzip', 'content-type': 'application/json' })
  t.strictSame((await send(JSON.stringify({ items: [auditEvent()] }))).json(), { accepted: 1, skipped: 0 })
  t.fits(await send(' '.repeat(17 * 2 ** 20)), { statusCode: 413, body: /16 MiB when inflated/ })
  t.fits(await send('['.repeat(2 ** 20)), { statusCode: 400, body: /nested/ })
})
