// Whose a Secret is, and where its key goes.
import { ScanCommand } from '@aws-sdk/client-dynamodb'
import { until } from '../../infra/sandbox/processes.ts'
import { CERT_MANAGER_CERTIFICATE } from '../../lib/controllers/managed-certificate/routing.ts'
import { CRD, EVENT, INGRESS, SECRET } from '../../lib/kube/kinds.ts'
import { secretData, secretValue } from '../../lib/kube/objects.ts'
import { DAY, MINUTE } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { certificate, computeWorld, MCRT, naming } from '../certificates/setup.js'
import { https, keyPair, tlsSecret } from '../gateway/manifests.js'
import { loseTable } from '../operations/setup.js'
import { secret } from '../support/manifests.js'
import t from '../support/tap.js'
import { ACME, acmeCertificate, acmeGateway, acmeWorld, lookingAtSecrets, startProviders } from './setup.js'

const WEB = acmeCertificate('web', 'www.example.com')
const ADOPT = { metadata: { annotations: { 'gatehouse.dev/acme-certificate': 'adopt' } } }

async function installCertManager(t, { kubectl }) {
  const { group, version, kind, resource } = CERT_MANAGER_CERTIFICATE
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } }
  const name = `${resource}.${group}`
  await kubectl.apply({
    ...{ apiVersion: 'apiextensions.k8s.io/v1', kind: CRD.kind, metadata: { name } },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: resource },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  })
  t.teardown(() => kubectl.delete(CRD, name))
  const manifest = {
    apiVersion: `${group}/${version}`,
    kind,
    metadata: { name: 'theirs', namespace: 'default' },
    spec: { secretName: 'web' },
  }
  return () => until('the Certificate to be accepted', () => kubectl.apply(manifest))
}

t.test("cert-manager's Secret is written only once it has been handed over, and then when it is due", async (t) => {
  const { world, issue, jump, authority, messages, pairIn, secrets, host } = await acmeWorld(t)
  await (
    await installCertManager(t, world)
  )()
  await issue(WEB)
  t.strictSame(await secrets(), [], 'not even before it exists')
  t.fits(await messages('web', 'SecretNotOurs'), [/belongs to cert-manager's Certificate theirs/])
  t.fits(await host('www.example.com'), { health: 'failing', cause: { code: 'SecretNotOurs' } })

  const now = world.clock.now()
  const theirs = await selfSigned({
    subject: 'CN=theirs',
    names: ['www.example.com'],
    notBefore: now,
    notAfter: now + 30 * DAY,
  })
  await issue(tlsSecret('web', theirs))
  await world.delete(CERT_MANAGER_CERTIFICATE, 'theirs')
  await world.resync()
  t.fits(await host('www.example.com'), { health: 'ready', objects: [{ warnings: [/was not made by Gatehouse/] }] })
  await world.patch(SECRET, 'web', ADOPT)
  await jump(19 * DAY)
  t.strictSame([await pairIn(), authority.orders], [theirs, []])
  await jump(DAY + MINUTE)
  await issue()
  t.not((await pairIn()).cert, theirs.cert)
  t.fits(authority.orders, [{ replaces: undefined }])
})

t.test('a Secret that a user fills, before an order ends or after, is theirs for good', async (t) => {
  const { world, issue, jump, finish, pairIn, types, challenges, secrets } = await acmeWorld(t)
  const own = await keyPair('www.example.com')
  await issue(WEB)
  await world.patch(SECRET, 'web', { data: secretData({ 'tls.crt': own.cert, 'tls.key': own.key }) })
  await world.apply(acmeCertificate('late', 'late.example.com'))
  world.intercept = async (call, send) => {
    if (call.name === 'certificate') await world.kubectl.apply(tlsSecret('late', own))
    return send()
  }
  await finish()
  await jump(70 * DAY)
  await world.delete(MCRT, 'web')
  await world.delete(MCRT, 'late')
  await jump(2 * DAY)
  t.strictSame([await pairIn(), await pairIn('late')], [own, own])
  t.strictSame([await secrets(), await types(), challenges()], [['late', 'web'], [], []])
})

t.test("a Gateway of cert-manager's, and a user's Secret where the key would go, stop the order", async (t) => {
  const { world, issue, authority, messages } = await acmeWorld(t, { gateways: true })
  const annotations = { ...ACME, 'cert-manager.io/cluster-issuer': 'letsencrypt' }
  const listeners = [https('shop', 'tls', { hostname: 'shop.example.com' })]
  await issue(acmeGateway(listeners, { annotations }), secret('web-acme-key', { 'tls.key': 'mine' }), WEB)
  t.fits(await messages('edge', 'InvalidProvider'), [
    /cert-manager\.io\/cluster-issuer gives its Secrets to cert-manager/,
  ])
  t.fits(await messages('web', 'BackendError'), [/default\/web-acme-key is needed .* and is not ours/])
  await world.delete(MCRT, 'web')
  t.strictSame([authority.orders, secretValue(await world.get(SECRET, 'web-acme-key'), 'tls.key')], [[], 'mine'])
})

t.test('a lost table, or settings without acme, cost no certificate', async (t) => {
  const { world, issue, configure, jump, authority, serialIn, types } = await acmeWorld(t)
  await issue(WEB)
  const serial = await serialIn()
  await loseTable(world)
  await world.resync()
  t.strictSame([await serialIn(), await types()], [serial, ['acme-certificate']])

  await world.reconfigure({
    sections: { certificates: { gcp: { project: 'none', accessToken: 'none', baseUrl: 'http://127.0.0.1:1' } } },
  })
  await world.resync()
  await jump(2 * DAY)
  await configure()
  t.strictSame([await serialIn(), authority.orders.length], [serial, 1])
})

t.test("a move from Google Cloud keeps Google's certificate for as long as an Ingress names the object", async (t) => {
  const { world, compute, serving, attached, messages, status, names, jump } = await computeWorld(t)
  const { acme } = await startProviders(t, { clock: world.clock })
  const google = await serving()
  await world.reconfigure({ sections: { certificates: { gcp: compute.settings(), acme } } })
  await world.apply(certificate('web', ['a.example.com'], ACME))
  await lookingAtSecrets(world).finish()
  await jump(2 * DAY)
  t.fits(await status(), { certificateName: 'web', certificateStatus: 'Active' })
  t.strictSame(await attached(), [google])
  t.fits(await messages('site', 'WrongProvider'), [/comes from acme, into the Secret web\. Name that in spec\.tls/])

  await world.apply(naming('site', '', { tls: [{ secretName: 'web' }] }))
  await world.delete(MCRT, 'web')
  await jump(DAY + MINUTE)
  await jump(MINUTE)
  t.strictSame(names(), [])
  t.ok(await world.get(SECRET, 'web'), 'the Secret outlives its object while the Ingress serves it')
  await world.delete(INGRESS, 'site')
  await jump(DAY + MINUTE)
  t.notOk(await world.get(SECRET, 'web'))
})

t.test('no private key reaches the table, a plan, an Event or the log', async (t) => {
  const { world, issue, jump, acme, admin, pairIn } = await acmeWorld(t)
  const said = []
  const keys = new Set([acme.accountKey])
  world.afterPass = async () => {
    keys.add(secretValue(await world.get(SECRET, 'web-acme-key'), 'tls.key') ?? acme.accountKey)
    const { Items } = await world.client.send(new ScanCommand({ TableName: world.store.location.table }))
    said.push(
      Items,
      await world.records(),
      await admin.get('plan'),
      await admin.get('explain', { subject: 'ManagedCertificate/default/web' }),
    )
  }
  // An admission webhook may quote the object that it refuses.
  let refusals = 1
  world.intercept = async (call, send) => {
    if (!/^PATCH .*secrets\/web$/.test(call.name) || refusals-- <= 0) return send()
    throw new Error(`denied: ${(await world.get(SECRET, 'web-acme-key')).data['tls.key']}`)
  }
  await issue(WEB)
  await jump(62 * DAY)
  await issue()
  said.push(world.logs, await world.kubectl.list(EVENT), await admin.get('history'), await admin.get('hosts'))
  t.ok(keys.size === 3 && keys.has((await pairIn()).key), "the account's key and those of two certificates were seen")

  const text = JSON.stringify(said)
  t.match(text, /denied: \[redacted\]/)
  // The second line of such a key is past the header that all of them share.
  const pieces = [...keys].flatMap((key) => [key.split('\n')[2], Buffer.from(key).toString('base64').slice(120, 160)])
  t.strictSame(
    [...pieces, 'PRIVATE KEY'].filter((piece) => text.includes(piece)),
    [],
  )
})
