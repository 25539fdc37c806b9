import { existsSync, readFileSync } from 'node:fs'
import { CRD, INGRESS } from '../../lib/kube/kinds.ts'
import { certificateKind } from '../../lib/controllers/managed-certificate/routing.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { namespace } from '../support/manifests.js'
import { certificate, COMPUTE, computeWorld, MCRT, NAMES, naming, PRE_SHARED } from './setup.js'
import t from '../support/tap.js'

const AT_ONCE = { config: { softDeleteGrace: '0s' } }
const GKE_CRD = new URL('../../../shared/upstream/crds/networking.gke.io_managedcertificates.yaml', import.meta.url)

t.test('e2e 1: the CRD validates domains, and has the columns', async (t) => {
  const { world } = await computeWorld(t)
  const many = Array.from({ length: 101 }, (_, i) => `d${i}.example.com`)
  for (const domains of [['a.com.'], ['A.com'], [`${'a'.repeat(60)}.com`], ['*.example.com'], many])
    await t.rejects(world.kubectl.apply(certificate('bad', domains)), { status: 422 }, domains[0])
  await t.resolves(world.kubectl.apply(certificate('one', ['a.com']), certificate('two', ['a.com', 'b-1.co.uk'])))
  const { spec } = await world.get(CRD, 'managedcertificates.networking.gke.io')
  t.fits(spec.names, { shortNames: ['mcrt'], singular: 'managedcertificate' })
  t.fits(spec.versions[0].additionalPrinterColumns, [{ name: 'Age' }, { jsonPath: '.status.certificateStatus' }])
})

t.test('e2e 2: a certificate that is deleted outside comes back, in its place', async (t) => {
  const { world, project, serving, names, attached, messages, metric } = await computeWorld(t)
  const name = await serving()
  await world.patch(INGRESS, 'site', { metadata: { annotations: { [PRE_SHARED]: `${name},other` } } })
  project.certificates.delete(name)
  await world.resync()
  t.strictSame(names(), [name])
  t.strictSame(await attached(), [name, 'other'])
  t.equal((await messages('web', 'Create')).length, 2)
  t.equal(await metric('mcrt_sslcertificate_creation_latency_seconds_count'), 1, 'latency is reported once')
  t.equal(await metric('mcrt_sslcertificate_binding_latency_seconds_count'), 1)
})

t.test('e2e 3: a domain edit propagates', async (t) => {
  const { world, names, nameFor, status, messages } = await computeWorld(t, AT_ONCE)
  await world.apply(certificate('web', ['a.example.com']))
  const [first] = names()
  await world.apply(certificate('web', ['b.example.com']))
  t.strictSame(names(), [nameFor('b.example.com')])
  t.fits(await status(), { certificateName: names()[0], domainStatus: [{ domain: 'b.example.com' }] })
  t.strictSame(await messages('web', 'Delete'), [`Delete SslCertificate ${first}`])
})

t.test('e2e 4 and 8: deleting the objects deletes the certificates, and leaks nothing', async (t) => {
  const { world, serving, names, attached } = await computeWorld(t, AT_ONCE)
  await serving()
  await world.apply(certificate('spare', ['spare.example.com']))
  await world.delete(MCRT, 'web')
  await world.delete(MCRT, 'spare')
  await world.advance(MINUTE)
  t.strictSame([names(), await attached()], [[], []])
  await world.delete(INGRESS, 'site')
  t.strictSame(await world.records(), [])
})

t.test('e2e 5: the Ingress first, then two objects, beside an unrelated certificate', async (t) => {
  const { world, project, nameFor, status, attached, messages, inserts } = await computeWorld(t)
  const unrelated = { ...project.add('zz-unrelated', ['other.example.com'], { status: 'ACTIVE' }) }
  await world.apply(naming('site', ' one, two,,', { annotations: { [PRE_SHARED]: 'zz-unrelated,aa-other' } }))
  await world.apply(certificate('one', ['b.example.com', 'a.example.com']))
  await world.apply(certificate('two', ['c.example.com', 'd.example.com']))
  const [one, two] = [nameFor('b.example.com', 'a.example.com'), nameFor('c.example.com', 'd.example.com')]
  t.match(one, /^mcrt-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/)
  t.strictSame(await attached(), ['zz-unrelated', 'aa-other', one, two])
  const domainStatus = (status) => ['a.example.com', 'b.example.com'].map((domain) => ({ domain, status }))
  t.strictSame(await status('one'), {
    certificateName: one,
    certificateStatus: 'Provisioning',
    domainStatus: domainStatus('Provisioning'),
  })

  project.provisioningTime = 0
  await world.advance(10_000)
  t.fits(await status('one'), {
    certificateStatus: 'Active',
    domainStatus: domainStatus('Active'),
    expireTime: /-07:00$/,
  })
  t.equal((await status('two')).certificateStatus, 'Active', 'polling finds it, with no resync')
  t.strictSame(await messages('one', 'Create'), [`Create SslCertificate ${one}`])
  t.fits(project.certificates.get('zz-unrelated'), unrelated)
  t.equal(inserts().length, 2)

  t.strictSame((await world.counting(() => world.resync())).writes, [], 'converged means silent')
  const touched = await world.counting(() => world.patch(MCRT, 'one', { metadata: { labels: { a: 'b' } } }))
  t.strictSame([touched.cloud, touched.writes], [[], []])
})

t.test('e2e 6: 150 objects yield both Create and TooManyCertificates', async (t) => {
  const { world, project, names } = await computeWorld(t)
  project.quota = 100
  const objects = Array.from({ length: 150 }, (_, i) => certificate(`c${i}`, [`c${i}.example.com`]))
  await inParallel(objects, (object) => world.kubectl.apply(object))
  await world.settle()
  const { items } = await world.kubectl.api.request({ path: '/api/v1/events' })
  const count = (reason) => items.filter((event) => event.reason === reason).length
  t.strictSame([names().length, count('Create'), count('TooManyCertificates')], [100, 100, 50])
})

t.test('e2e 7: an unknown name yields MissingCertificate, and does not block the others', async (t) => {
  const { world, names, attached } = await computeWorld(t)
  await world.apply(certificate('web', ['a.example.com']), naming('site', 'nothing,web'))
  t.strictSame(await attached(), names())
  t.strictSame(await world.events('site'), [
    { type: 'Warning', reason: 'MissingCertificate', message: 'ManagedCertificate default:nothing missing' },
  ])
})

t.test('the record holds the name before the insert is sent', async (t) => {
  const { world, names } = await computeWorld(t)
  let recorded
  world.intercept = async (call, send) => {
    if (call.system === 'cloud' && call.write) recorded = await world.records(COMPUTE)
    return send()
  }
  await world.apply(certificate('web', ['a.example.com']))
  t.fits(recorded, [{ name: names()[0], state: 'pending', owner: { name: 'web' }, hosts: ['a.example.com'] }])
})

t.test('every status is translated, and one that is unknown is no error', async (t) => {
  const { world, project, names, status, metric } = await computeWorld(t)
  const cases = {
    'a.com': ['FAILED_NOT_VISIBLE', 'FailedNotVisible'],
    'b.com': ['FAILED_CAA_CHECKING', 'FailedCaaChecking'],
    'c.com': ['FAILED_CAA_FORBIDDEN', 'FailedCaaForbidden'],
    'd.com': ['FAILED_RATE_LIMITED', 'FailedRateLimited'],
    'e.com': ['DOMAIN_STATUS_UNSPECIFIED', 'Unknown'],
  }
  await world.apply(certificate('web', Object.keys(cases)))
  const live = project.certificates.get(names()[0])
  live.domainStatus = Object.fromEntries(Object.entries(cases).map(([domain, [theirs]]) => [domain, theirs]))
  for (const [theirs, ours] of [
    ['MANAGED_CERTIFICATE_STATUS_UNSPECIFIED', undefined],
    ['PROVISIONING_FAILED', 'ProvisioningFailed'],
    ['SOMETHING_NEW', 'SomethingNew'],
  ]) {
    live.status = theirs
    await world.resync()
    t.equal((await status()).certificateStatus, ours)
  }
  const expected = Object.entries(cases).map(([domain, [, status]]) => ({ domain, status }))
  t.strictSame((await status()).domainStatus, expected)
  await world.resync()
  t.equal(await metric('mcrt_managedcertificate_status_count{status="Unknown"'), 1)
  t.equal(await metric('mcrt_managedcertificate_status_count{status="Active"'), 0)
})

t.test('only Ingresses of its class and namespace get a certificate, and lose it with the name', async (t) => {
  const { world, serving, attached } = await computeWorld(t)
  const name = await serving()
  await world.apply(
    naming('classic', 'web', { annotations: { 'kubernetes.io/ingress.class': 'gce' } }),
    naming('annotated', 'web', { annotations: { 'kubernetes.io/ingress.class': 'nginx' } }),
    naming('classed', 'web', { ingressClassName: 'alb' }),
    namespace('other'),
    naming('other/site', 'web'),
  )
  const lists = await Promise.all(['classic', 'annotated', 'classed', 'other/site'].map((where) => attached(where)))
  t.strictSame(lists, [[name], [], [], []])

  await world.patch(INGRESS, 'site', { metadata: { annotations: { [NAMES]: null } } })
  t.equal((await world.get(INGRESS, 'site')).metadata.annotations[PRE_SHARED], '')
  await world.patch(INGRESS, 'classic', { metadata: { annotations: { [PRE_SHARED]: 'mine' } } })
  t.strictSame(await attached('classic'), ['mine', name], 'an overwritten annotation is put right')
  await world.patch(INGRESS, 'classic', { metadata: { annotations: { [NAMES]: 'another' } } })
  t.strictSame(await attached('classic'), ['mine'])
})

t.test(
  "status works with GKE's own CRD",
  { skip: !existsSync(GKE_CRD) && 'the upstream files are absent' },
  async (t) => {
    const { world, serving, status } = await computeWorld(t)
    world.cluster.forgetInstallation()
    await world.kubectl.apply(readFileSync(GKE_CRD, 'utf8'))
    await serving()
    t.fits(await status(), { certificateStatus: 'Active' })
  },
)

t.test('status works with a status subresource', async (t) => {
  const { world, serving, status } = await computeWorld(t)
  const name = 'managedcertificates.networking.gke.io'
  const { spec } = await world.get(CRD, name)
  world.cluster.forgetInstallation()
  await world.kubectl.patch(CRD, name, { spec: { versions: [{ ...spec.versions[0], subresources: { status: {} } }] } })
  const discover = () => world.kubectl.api.request({ path: '/apis/networking.gke.io/v1' })
  await until('the subresource', async () => (await discover()).resources.length === 2)
  await serving()
  t.fits(await status(), { certificateStatus: 'Active' })
})

t.test("another API group moves the kind and its annotation, and runs beside GKE's controller", async (t) => {
  const apiGroup = 'certificates.example.com'
  const { world, nameFor, names, attached } = await computeWorld(t, { settings: { apiGroup } })
  const renewTime = new Date(world.clock.now()).toISOString().replace('Z', '000Z')
  await world.apply(
    {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { namespace: 'kube-system', name: 'managed-certificate-controller' },
      spec: { holderIdentity: 'gke', renewTime, leaseDurationSeconds: 3600 },
    },
    certificate('theirs', ['theirs.example.com']),
    { ...certificate('web', ['a.example.com']), apiVersion: `${apiGroup}/v1` },
    naming('site', 'theirs', { annotations: { [`${apiGroup}/managed-certificates`]: 'web' } }),
  )
  t.strictSame([names(), await attached()], [[nameFor('a.example.com')], names()])
  t.fits(await world.get(certificateKind(apiGroup), 'web'), { status: { certificateStatus: 'Provisioning' } })
})
