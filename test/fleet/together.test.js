import { EVENT, SECRET } from '../../lib/kube/kinds.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { secret } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { ADMIN_TOKEN, CLUSTER, WEBHOOK_TOKEN } from '../support/world.js'
import { EXAMPLES, fleetWorld, itemsIn } from './setup.js'

const USERS_OF_SECRETS = `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: secure, namespace: default}
spec:
  gatewayClassName: nginx
  listeners:
    - {name: good, port: 443, protocol: HTTPS, hostname: a.example.com, tls: {certificateRefs: [{name: good}]}}
    - {name: broken, port: 443, protocol: HTTPS, hostname: b.example.com, tls: {certificateRefs: [{name: broken}]}}
---
apiVersion: ngrok.k8s.ngrok.com/v1alpha1
kind: AgentEndpoint
metadata: {name: good, namespace: default}
spec: {url: "https://good.ngrok.app", upstream: {url: "https://web.default:443"}, clientCertificateRefs: [{name: good}]}
---
apiVersion: ngrok.k8s.ngrok.com/v1alpha1
kind: AgentEndpoint
metadata: {name: broken, namespace: default}
spec: {url: "https://broken.ngrok.app", upstream: {url: "https://web.default:443"}, clientCertificateRefs: [{name: broken}]}
`

t.test('five controllers share a cluster in silence', async (t) => {
  const { world } = await fleetWorld(t)
  await world.resync()
  await world.apply(...EXAMPLES)
  await world.advance(10_000)
  const work = await world.state.work.list(CLUSTER)
  t.strictSame(
    [...new Set(work.map(({ key }) => key.controller))],
    ['certificates', 'cloudflare', 'nginxGateway', 'nginxIngress', 'ngrok'],
  )
  t.strictSame(
    work.flatMap(({ error }) => error ?? []),
    [],
  )
  t.strictSame((await world.counting(() => world.resync())).writes, [])
})

t.test('no planted secret reaches a log, the table, status, an Event or an admin reply', async (t) => {
  const { world, clouds, cloudflare, compute, ngrok } = await fleetWorld(t)
  const pair = await selfSigned({
    subject: 'CN=a',
    names: ['a.example.com'],
    notBefore: Date.now() - DAY,
    notAfter: Date.now() + DAY,
  })
  const tls = (name, key) => secret(name, { 'tls.crt': pair.cert, 'tls.key': key }, 'kubernetes.io/tls')
  const outputs = []
  async function collect() {
    const kinds = [EVENT, ...world.runtime.routings(CLUSTER).flatMap(({ watches }) => watches)].filter(
      (kind) => kind !== SECRET,
    )
    for (const kind of new Set(kinds)) outputs.push(await world.kubectl.list(kind).catch(() => []))
    const queries = ['status', 'work', 'records', 'hosts', 'activity', 'doctor', 'plan', 'import', 'drain']
    for (const url of [...queries.map((name) => `/admin/api/${name}?cluster=${CLUSTER}`), '/metrics']) {
      const reply = await world.admin('GET', url)
      t.equal(reply.statusCode, 200, url)
      outputs.push(reply.body)
    }
    outputs.push(await itemsIn(world.client))
  }

  await world.apply(...EXAMPLES, tls('good', pair.key), tls('broken', 'canary-in-a-broken-key'), USERS_OF_SECRETS)
  await world.advance(10_000)
  await collect()

  // Each cloud now quotes the credentials back in its errors.
  const credentials = [cloudflare.apiToken, compute.accessToken, ngrok.apiKey, ngrok.authtoken]
  const message = `rejected ${credentials.join(' and ')}`
  const body = {
    errors: [{ code: 1, message }],
    error: { message, errors: [{ message }] },
    error_code: 'ERR_NGROK_1',
    msg: message,
  }
  for (const cloud of clouds) cloud.faults.push({ status: 400, body })
  await world.resync()
  await world.advance(MINUTE)
  await collect()

  const tunnelToken = (await world.get(SECRET, 'gatehouse-system/controlled-cloudflared-token')).data['tunnel-token']
  const keyLine = pair.key.split('\n')[2]
  const canaries = [
    ...credentials,
    ADMIN_TOKEN,
    WEBHOOK_TOKEN,
    world.config.clusters[CLUSTER].token,
    atob(tunnelToken),
    keyLine,
    'canary-in-a-broken-key',
  ]
  const everything = JSON.stringify([outputs, world.logs])
  t.fits(everything, containing('rejected [redacted] and [redacted]'))
  t.strictSame(
    [...canaries, ...canaries.map(btoa), btoa(pair.key).slice(100, 160)].filter((canary) =>
      everything.includes(canary),
    ),
    [],
  )
})
