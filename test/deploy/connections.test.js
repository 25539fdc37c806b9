import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { createServer } from 'node:http'
import { Simulator } from '../../infra/sandbox/simulators/simulator.ts'
import { connectionTo } from '../../lib/app/connection.ts'
import { directly } from '../../lib/app/dispatcher.ts'
import { secretsFor } from '../../lib/app/secrets.ts'
import { parseConfig } from '../../lib/config/load.ts'
import { KubeApi } from '../../lib/kube/api.ts'
import { identityOf } from '../../lib/kube/cluster-info.ts'
import { byPod } from '../../lib/kube/connection.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { sharedCluster } from '../support/cluster.js'
import { TestClock } from '../support/world.js'
import { startFront, verifyToken } from './aws/eks.js'
import t from '../support/tap.js'

const cluster = await sharedCluster()
const { plane } = cluster
const token = await cluster.prepareFor([])
const identity = await identityOf(cluster.kubectl.api)
const SECRET_KEYS = { sandbox: 'sandbox', ASSUMED: 'assumed-secret' }

/** As much of EKS, SSM and both STSs as signing in takes. */
class Clouds extends Simulator {
  parameter = ''

  routes(app) {
    app.addContentTypeParser('*', { parseAs: 'string' }, (_request, body, done) => done(null, body))
    app.get('/clusters/:name', ({ params }, reply) =>
      params.name === 'prod'
        ? (this.oddReply ?? { cluster: this.description })
        : reply.code(404).send({ message: 'No cluster found' }),
    )
    app.post('/google/token', ({ body }) => {
      if (this.oddReply) return this.oddReply
      const proof = JSON.parse(decodeURIComponent(new URLSearchParams(body).get('subject_token')))
      return /GetCallerIdentity/.test(proof.url) ? { access_token: token, expires_in: 3600 } : {}
    })
    app.post('/', ({ headers }) => {
      if (headers['x-amz-target']) return { Parameter: { Value: this.parameter } }
      const credentials = `<AccessKeyId>ASSUMED</AccessKeyId><SecretAccessKey>${SECRET_KEYS.ASSUMED}</SecretAccessKey>
        <SessionToken>a/b+c=</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>`
      return `<AssumeRoleResponse><AssumeRoleResult><Credentials>${credentials}</Credentials></AssumeRoleResult></AssumeRoleResponse>`
    })
  }
}

const clouds = await new Clouds().start()
t.teardown(() => clouds.close())
process.env.AWS_ENDPOINT_URL = clouds.origin

const configOf = (prod) => parseConfig(JSON.stringify({ clusters: { prod } }), plane.path('gatehouse.yaml'))

function reach(t, settings, { clock = Date, connect = connectionTo } = {}) {
  const config = configOf(settings)
  const api = new KubeApi(connect(config.clusters.prod, secretsFor(config, clock), clock), directly)
  t.teardown(() => api.close())
  return () => identityOf(api)
}

t.test('a kubeconfig may use plain HTTP on loopback, and only there', async (t) => {
  const proxy = createServer((_request, response) => {
    response.setHeader('content-type', 'application/json').end('{"metadata": {"uid": "behind-a-proxy"}}')
  })
  await once(proxy.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => proxy.close().closeAllConnections())
  const near = await plane.writeKubeconfig('near.kubeconfig', token, `http://127.0.0.1:${proxy.address().port}`)
  t.equal(await reach(t, { kubeconfig: near })(), 'behind-a-proxy')
  const far = await plane.writeKubeconfig('far.kubeconfig', token, 'http://cluster.invalid')
  await t.rejects(reach(t, { kubeconfig: far })(), /HTTP protocol is not allowed/)
})

t.test('a kubeconfig, as a file or from SSM', async (t) => {
  clouds.parameter = await readFile(await plane.writeKubeconfig('own.kubeconfig', token), 'utf8')
  t.equal(await reach(t, { kubeconfig: 'own.kubeconfig' })(), identity)
  t.equal(await reach(t, { kubeconfig: { ssm: '/kubeconfig' } })(), identity)
  await t.rejects(reach(t, { kubeconfig: 'own.kubeconfig', context: 'other' })(), /there is no context "other"/)
})

t.test('a token from SSM is read again after its rotation', async (t) => {
  const clock = new TestClock()
  const ask = reach(t, { server: plane.server, certificateAuthority: 'tls.crt', token: { ssm: '/token' } }, { clock })
  clouds.parameter = 'revoked'
  await t.rejects(ask(), /Unauthorized/)
  clouds.parameter = token
  await t.rejects(ask(), /Unauthorized/, 'not for every call')
  clock.time += 2 * MINUTE
  t.equal(await ask(), identity)
})

t.test('EKS by IAM', async (t) => {
  const clock = new TestClock()
  let caller
  const front = await startFront(plane, token, (presented) => {
    caller = verifyToken(presented, 'prod', (accessKey) => SECRET_KEYS[accessKey])
    return caller && clock.now() - caller.signedAt < 15 * MINUTE
  })
  t.teardown(() => front.close())
  clouds.description = front.description
  clouds.calls = []

  const eks = { name: 'prod', region: 'eu-west-1' }
  const ask = reach(t, { eks }, { clock })
  for (let round = 0; round < 10; round++, clock.time += 5 * MINUTE - 1) t.equal(await ask(), identity)
  t.equal(caller.accessKey, 'sandbox')
  t.equal(clouds.calls.length, 1, 'the endpoint is remembered')

  const given = {
    server: front.description.endpoint,
    certificateAuthority: front.description.certificateAuthority.data,
  }
  t.equal(
    await reach(t, { eks: { ...eks, roleArn: 'arn:aws:iam::210987654321:role/edge' }, ...given }, { clock })(),
    identity,
  )
  t.equal(caller.accessKey, 'ASSUMED')
  t.fits(clouds.calls.slice(1), { length: 1, 0: { body: /Action=AssumeRole/ } })

  await t.rejects(
    reach(t, { eks: { ...eks, name: 'other' }, ...given }, { clock })(),
    /401/,
    'a token names its cluster',
  )
  await t.rejects(
    reach(t, { eks: { ...eks, name: 'other' } })(),
    /EKS cluster other: DescribeCluster answered 404 No cluster/,
  )
})

t.test('GKE by federation', async (t) => {
  const audience = '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/aws/providers/lambda'
  const gke = { federation: { audience, tokenUrl: `${clouds.origin}/google/token` } }
  t.equal(await reach(t, { server: plane.server, certificateAuthority: btoa(plane.tls.cert), gke })(), identity)
})

t.test('a sign-in reply of the wrong shape is a failure that says so', async (t) => {
  t.teardown(() => (clouds.oddReply = undefined))
  const eks = { name: 'prod', region: 'eu-west-1' }
  const { server: endpoint, tls } = plane
  const certificateAuthority = { data: btoa(tls.cert) }
  for (clouds.oddReply of [
    {},
    [],
    { cluster: { endpoint: 7, certificateAuthority } },
    { cluster: { endpoint: 'http://cluster.invalid', certificateAuthority } },
    { cluster: { name: 'another', endpoint, certificateAuthority } },
  ])
    await t.rejects(reach(t, { eks })(), /DescribeCluster got an unexpected reply/)
  clouds.oddReply = { cluster: { name: 'prod', endpoint: null, certificateAuthority: {} } }
  await t.rejects(reach(t, { eks })(), /it has no endpoint yet/)

  const audience = '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/aws/providers/lambda'
  const gke = { federation: { audience, tokenUrl: `${clouds.origin}/google/token` } }
  for (clouds.oddReply of [{}, [], { access_token: {} }, { access_token: token, expires_in: 'soon' }])
    await t.rejects(reach(t, { server: endpoint, gke })(), { kind: 'retry', message: /got an unexpected reply/ })
})

t.test("a pod's own credentials", async (t) => {
  await Promise.all([plane.write('token', token), plane.write('ca.crt', plane.tls.cert)])
  const inPod = (env) =>
    reach(
      t,
      { inCluster: true },
      { connect: (_settings, secrets, clock) => byPod(secrets, clock, env, plane.directory) },
    )
  t.equal(
    await inPod({ KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(plane.server).port })(),
    identity,
  )
  await t.rejects(inPod({})(), /works only in a pod/)
})

t.test('a cluster has exactly one way', async (t) => {
  const server = 'https://a.test'
  for (const settings of [
    {},
    { server },
    { token: 't' },
    { gke: { accessToken: 't' } },
    { kubeconfig: 'k', server, token: 't' },
    { kubeconfig: 'k', inCluster: true },
  ])
    t.throws(() => configOf(settings), /expected one way to reach the cluster/)
})
