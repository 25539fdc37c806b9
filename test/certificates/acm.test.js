import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { INGRESS, INGRESS_CLASS } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { crashTest } from '../support/crash.js'
import t, { containing } from '../support/tap.js'
import { startWorld, TestClock } from '../support/world.js'
import { startAws } from './aws.js'
import { certificate, entriesOf, lookingAt, loseTable, MCRT, NAMES, naming, PRE_SHARED, startCompute } from './setup.js'

const ARNS = 'alb.ingress.kubernetes.io/certificate-arn'
const PORTS = 'alb.ingress.kubernetes.io/listen-ports'
const PROVIDER = 'gatehouse.dev/certificate-provider'
const AT_ONCE = { config: { softDeleteGrace: '0s' } }

const web = certificate('web', ['a.example.com'])
const alb = (where, names, annotations) => naming(where, names, { ingressClassName: 'alb', annotations })

async function acmWorld(t, { acm, settings, sections, clock = new TestClock(), ...options } = {}) {
  const aws = await startAws(t)
  const certificates = { acm: { ...aws.settings, ...acm }, ...settings }
  const world = await startWorld(t, { clock, sections: { certificates, ...sections }, ...options })
  async function issue() {
    for (const arn of await aws.arns()) if (!aws.states.has(arn)) aws.states.set(arn, { Status: 'ISSUED' })
    await world.resync()
  }
  async function serving() {
    await world.apply(web, alb('site', 'web'))
    await issue()
    return (await aws.arns())[0]
  }
  const requests = () => aws.inputsOf('RequestCertificate')
  return { world, aws, issue, serving, requests, ...lookingAt(world, ARNS) }
}

t.test('a wildcard certificate is validated in Route 53, and attached only once it is issued', async (t) => {
  const { world, aws, issue, requests, status, attached } = await acmWorld(t)
  const zones = [await aws.addZone('example.com'), await aws.addZone('shop.example.com', true)]
  const closest = await aws.addZone('shop.example.com')
  await world.apply(
    certificate('web', ['shop.example.com', '*.shop.example.com']),
    alb('site', 'web', { [ARNS]: 'mine' }),
  )
  const [arn] = await aws.arns()
  t.fits(requests(), [
    { DomainName: 'shop.example.com', ValidationMethod: 'DNS', IdempotencyToken: /^\w{32}$/, Tags: { length: 4 } },
  ])
  t.fits(await aws.cnames(closest), { length: 1, 0: { Name: /^_\w+\.shop\.example\.com\.$/ } })
  t.strictSame(await Promise.all(zones.map((zone) => aws.cnames(zone))), [[], []])
  t.fits(await status(), { certificateName: arn, certificateStatus: 'Provisioning', expireTime: undefined })
  t.fits((await status()).domainStatus, [{ domain: '*.shop.example.com', status: 'Active' }, { status: 'Active' }])
  t.strictSame(await attached(), ['mine'], 'not while it is pending, although every domain has succeeded')

  await issue()
  t.fits(await status(), { certificateStatus: 'Active', expireTime: /Z$/ })
  t.strictSame(await attached(), ['mine', arn])
  const { cloud, writes } = await world.counting(() => world.resync())
  t.strictSame([cloud.sort(), writes], [['ListCertificates', 'ListHostedZones', 'ListResourceRecordSets'], []])
})

t.test('after an edit of the region, the certificate serves until one from the new region does', async (t) => {
  const { world, aws, serving, attached, status, jump } = await acmWorld(t)
  const first = await serving()
  await world.reconfigure({ sections: { certificates: { acm: { ...aws.settings, region: 'eu-west-1' } } } })
  await world.resync()
  const { certificateName: second } = await status()
  t.fits([second, await attached()], [/:eu-west-1:/, [first]])
  aws.states.set(second, { Status: 'ISSUED' })
  await world.resync()
  t.strictSame(await attached(), [first, second])
  await jump(HOUR)
  t.strictSame(await attached(), [second])
})

t.test("validation records go to the cluster's Cloudflare account, also without rights to Route 53", async (t) => {
  const clock = new TestClock()
  const cloudflare = await new CloudflareSimulator(clock).start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const sections = { cloudflare: { ...cloudflare.settings('prod'), connector: { enabled: false } } }
  const { world, aws, serving, messages } = await acmWorld(t, { clock, sections })
  aws.faults.push({ match: /hostedzone/, error: 'AccessDenied' })
  await serving()
  t.fits(cloudflare.records, { length: 1, 0: { name: /^_\w+\.a\.example\.com$/, content: /aws$/, proxied: false } })
  t.strictSame([await messages('web', 'BackendError'), await messages('web', 'ValidationRequired')], [[], []])
  t.strictSame((await world.counting(() => world.resync())).writes, [])
})

t.test('with no zone, an Event and the record say what to create', async (t) => {
  const { world, aws, messages } = await acmWorld(t)
  await world.apply(web)
  const [record] = await world.records('validation-record')
  t.fits(record, { name: /\.a\.example\.com$/, outputs: { type: 'CNAME', host: 'manual', value: /acm-validations/ } })
  t.fits(await messages('web', 'ValidationRequired'), [containing(`${record.name}. CNAME ${record.outputs.value}.`)])
  t.strictSame((await world.counting(() => world.resync())).writes, [])

  const zone = await aws.addZone('example.com')
  await world.resync()
  t.equal((await aws.cnames(zone)).length, 1, 'a zone that appears later is used')
})

t.test('validation: manual writes to no zone', async (t) => {
  const { world, aws, messages } = await acmWorld(t, { acm: { validation: 'manual' } })
  const zone = await aws.addZone('example.com')
  await world.apply(web)
  t.strictSame([await aws.cnames(zone), (await messages('web', 'ValidationRequired')).length], [[], 1])
})

t.test('a validation record outlives the certificates that share it, and a foreign one is left', async (t) => {
  const { world, aws, messages } = await acmWorld(t, AT_ONCE)
  const zone = await aws.addZone('example.com')
  await world.apply(web, certificate('twin', ['a.example.com']))
  t.equal(aws.calls.filter(({ operation }) => /^POST .*rrset/.test(operation)).length, 1)
  await world.delete(MCRT, 'web')
  const [cname] = await aws.cnames(zone)
  t.strictSame([(await aws.arns()).length, cname.Type], [1, 'CNAME'])

  const ResourceRecordSet = { ...cname, ResourceRecords: [{ Value: 'elsewhere.example.org.' }] }
  const ChangeBatch = { Changes: [{ Action: 'UPSERT', ResourceRecordSet }] }
  await aws.route53.changeResourceRecordSets({ HostedZoneId: zone, ChangeBatch })
  await world.resync()
  t.fits(await messages('twin', 'BackendError'), [/points to elsewhere.example.org/])
  await world.delete(MCRT, 'twin')
  t.strictSame([await aws.arns(), await aws.cnames(zone)], [[], [ResourceRecordSet]])
})

t.test('an ARN that is deleted outside leaves every annotation, keeps HTTPS, and is reissued', async (t) => {
  const { world, aws, serving, issue, attached, messages } = await acmWorld(t)
  const first = await serving()
  await world.apply(alb('explicit', 'web', { [PORTS]: '[{"HTTP":80},{"HTTPS":443}]' }))
  await aws.acm.deleteCertificate({ CertificateArn: first })
  await world.resync()
  const annotationsOf = async (where) => (await world.get(INGRESS, where)).metadata.annotations
  t.strictSame(await annotationsOf('site'), { [NAMES]: 'web', [PORTS]: '[{"HTTPS":443}]' })
  t.strictSame(await annotationsOf('explicit'), { [NAMES]: 'web', [PORTS]: '[{"HTTP":80},{"HTTPS":443}]' })
  t.equal((await messages('site', 'NoCertificate')).length, 1)
  await issue()
  t.strictSame([await attached(), await attached('explicit')], [await aws.arns(), await aws.arns()])
  t.equal((await aws.arns()).length, 1)
})

t.test('taking the last name off an Ingress keeps its listener on HTTPS', async (t) => {
  const { world, serving } = await acmWorld(t)
  await serving()
  await world.patch(INGRESS, 'site', { metadata: { annotations: { [NAMES]: null } } })
  t.strictSame((await world.get(INGRESS, 'site')).metadata.annotations, { [PORTS]: '[{"HTTPS":443}]' })
})

t.test('an edit overlaps, and the old certificate is deleted once the load balancer lets go', async (t) => {
  const { world, aws, serving, issue, attached, messages } = await acmWorld(t, AT_ONCE)
  const first = await serving()
  await world.apply(certificate('web', ['b.example.com']))
  const second = (await aws.arns())[1]
  t.strictSame(await attached(), [first])
  await issue()
  t.strictSame(await attached(), [first, second])
  aws.faults.push({ match: /DeleteCertificate/, error: 'ResourceInUseException', times: 3 })
  await world.advance(HOUR)
  t.strictSame([await attached(), await aws.arns()], [[second], [second]])
  t.strictSame([aws.inputsOf('DeleteCertificate').length, await messages('web', 'BackendError')], [4, []])
})

t.test('soft delete and revival make no request', async (t) => {
  const { world, jump, serving, attached, status, requests } = await acmWorld(t)
  const arn = await serving()
  await world.delete(MCRT, 'web')
  await jump(HOUR)
  t.strictSame(await attached(), [arn])
  await world.apply(web)
  t.strictSame([(await status()).certificateName, requests().length], [arn, 1])
})

t.test('a lost reply leaves one certificate', async (t) => {
  await t.test('by its token, while the listing lags', async (t) => {
    const { world, aws, requests, status } = await acmWorld(t)
    aws.lagging = true
    aws.faults.push({ match: /RequestCertificate/, loseReply: true, times: 1 })
    await world.apply(web)
    t.strictSame([await aws.arns(), requests().length], [[(await status()).certificateName], 2])
  })
  await t.test('by its tags, when the token has expired', async (t) => {
    const { world, aws, requests, status } = await acmWorld(t)
    aws.faults.push({ match: /RequestCertificate/, loseReply: true, times: 1 })
    await world.kubectl.apply(web)
    await world.settle(0)
    world.clock.time += 2 * HOUR
    await world.settle()
    t.strictSame([await aws.arns(), requests().length], [[(await status()).certificateName], 1])
  })
})

t.test('a new certificate that cannot be described yet, or has no validation record yet, is waited for', async (t) => {
  const { world, aws, requests } = await acmWorld(t)
  const zone = await aws.addZone('example.com')
  aws.faults.push({ match: /DescribeCertificate/, error: 'ResourceNotFoundException', times: 5 })
  await world.apply(web)
  const [arn] = await aws.arns()
  aws.states.set(arn, { DomainValidationOptions: [{ DomainName: 'a.example.com' }] })
  await world.advance(20_000)
  t.strictSame([requests().length, await aws.cnames(zone)], [1, []])
  aws.states.delete(arn)
  await world.advance(20_000)
  t.equal((await aws.cnames(zone)).length, 1)
})

t.test('throttling is waited out; a limit and a refused domain get their Events', async (t) => {
  const { world, aws, requests, messages, status } = await acmWorld(t)
  aws.faults.push({ match: /RequestCertificate/, error: 'ThrottlingException', times: 2 })
  await world.apply(web)
  await world.advance(10_000)
  t.strictSame([(await status()).certificateStatus, await messages('web', 'BackendError')], ['Provisioning', []])

  const twelve = Array.from({ length: 12 }, (_, i) => `d${i}.example.com`)
  await world.apply(certificate('many', twelve))
  t.fits(await messages('many', 'TooManyCertificates'), [/SAN limit/])
  await world.delete(MCRT, 'many')

  aws.calls = []
  aws.faults.push({ match: /RequestCertificate/, error: 'ValidationException', message: 'bad.example.com is refused' })
  await world.apply(certificate('bad', ['bad.example.com']))
  await world.resync()
  await world.advance(5 * MINUTE)
  t.fits(await messages('bad', 'BackendError'), [/bad.example.com is refused/])
  t.equal(requests().length, 1)
})

t.test('a failed certificate says why, and is requested again under a new token', async (t) => {
  const { world, aws, requests, messages, attached } = await acmWorld(t)
  await world.apply(web, alb('site', 'web'))
  const [failed] = await aws.arns()
  aws.states.set(failed, { Status: 'FAILED', FailureReason: 'CAA_ERROR' })
  await world.advance(MINUTE)
  t.fits(await messages('web', 'CertificateFailed'), [/ProvisioningFailedPermanently \(CAA_ERROR\)/])
  t.equal(new Set(requests().map(({ IdempotencyToken }) => IdempotencyToken)).size, 2)
  t.strictSame([(await aws.arns()).includes(failed), await attached()], [false, []])
})

t.test(
  "a lost table causes no request; a certificate without an object is reported, and others' are not",
  async (t) => {
    const { world, aws, serving, requests, attached } = await acmWorld(t)
    const arn = await serving()
    await world.apply(certificate('gone', ['gone.example.com']))
    await world.delete(MCRT, 'gone')
    const { Tags } = requests()[0]
    const theirs = Tags.map(({ Key, Value }) => ({ Key, Value: /cluster|certificate$/.test(Key) ? 'another' : Value }))
    for (const tags of [theirs, undefined])
      await aws.acm.requestCertificate({ DomainName: 'a.example.com', Tags: tags })
    await loseTable(world)
    await world.resync()
    await world.resync()
    t.strictSame([await attached(), requests().length, (await aws.arns()).length], [[arn], 2, 4])
    const [{ findings }] = await world.state.clusters.heartbeats('test')
    t.fits(findings, { length: 1, 0: /default\/gone has no record/ })
  },
)

t.test('with both providers, an annotation picks one, and each Ingress takes its own kind', async (t) => {
  const clock = new TestClock()
  const compute = await startCompute(t, clock)
  const { world, jump, aws, issue, attached, messages } = await acmWorld(t, { clock })
  await world.apply(certificate('early', ['early.example.com']))
  await world.reconfigure({ sections: { certificates: { acm: aws.settings, gcp: compute.settings() } } })
  const controller = 'ingress.k8s.aws/alb'
  await world.apply(
    { apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass', metadata: { name: 'public' }, spec: { controller } },
    certificate('amazon', ['*.example.com'], { [PROVIDER]: 'acm' }),
    certificate('google', ['g.example.com']),
    certificate('wild', ['*.example.com']),
    certificate('typo', ['t.example.com'], { [PROVIDER]: 'aws' }),
    naming('site', 'early,amazon,google', { ingressClassName: 'public' }),
    naming('gke', 'google'),
  )
  await issue()
  t.strictSame([await attached(), (await attached()).length], [await aws.arns(), 2], 'an earlier object is not moved')
  t.strictSame(entriesOf(await world.get(INGRESS, 'gke'), PRE_SHARED), [...compute.project.certificates.keys()])
  t.fits(await messages('site', 'WrongProvider'), [/google comes from gcp/])
  t.fits(await messages('wild', 'InvalidDomains'), [/no wildcard/])
  t.fits(await messages('typo', 'InvalidProvider'), [/must be gcp, acm or acme/])

  await world.reconfigure({ sections: { certificates: { gcp: compute.settings() } } })
  await world.resync()
  await jump(25 * HOUR)
  t.strictSame(
    [await attached(), (await attached()).length],
    [await aws.arns(), 2],
    'removing a provider deletes nothing',
  )
})

t.test('an Ingress whose class says nothing stays with its provider', async (t) => {
  const clock = new TestClock()
  const compute = await startCompute(t, clock)
  const { world, aws, issue, attached } = await acmWorld(t, { clock })
  const ingressClass = (controller) => ({
    ...{ apiVersion: 'networking.k8s.io/v1', kind: 'IngressClass' },
    metadata: { name: 'edge' },
    spec: { controller },
  })
  await world.apply(ingressClass('ingress.k8s.aws/alb'), web, naming('bare', 'web'))
  await world.apply(naming('site', 'web', { ingressClassName: 'edge' }))
  await issue()
  const arns = await aws.arns()
  await world.reconfigure({ sections: { certificates: { acm: aws.settings, gcp: compute.settings() } } })
  await world.resync()
  t.strictSame(await attached('bare'), arns, 'when a second provider is configured')
  await world.delete(INGRESS_CLASS, 'edge')
  t.strictSame(await attached(), arns, 'while its IngressClass is missing')
  await world.apply(ingressClass('example.com/other'))
  t.strictSame(await attached(), [], "but not once the class is another controller's")
})

t.test('nothing that ACM answers in place of a serving certificate detaches it', async (t) => {
  const { world, aws, serving, attached, requests } = await acmWorld(t)
  const arn = await serving()
  await aws.acm.addTagsToCertificate({ CertificateArn: arn, Tags: [{ Key: 'team', Value: 'shop' }] })
  const another = JSON.stringify({ Certificate: { CertificateArn: `${arn}0`, Status: 'FAILED' } })
  const faults = [
    { reply: '{}' },
    { reply: another },
    { error: 'ValidationException' },
    { error: 'InvalidSignatureException', message: 'x-amz-security-token:the-session-token' },
  ]
  for (const fault of faults) {
    aws.faults = [{ match: /Certificate/, ...fault }]
    await world.resync()
    const [{ failure }] = await world.records('acm-certificate')
    t.strictSame([await attached(), requests().length, failure.kind], [[arn], 1, 'retry'], JSON.stringify(fault))
    t.notMatch(failure.message, 'the-session-token')
  }
  aws.faults = []
  aws.lagging = true
  await world.resync()
  t.strictSame([await attached(), requests().length], [[arn], 1], 'nor does a list that lacks it')
  t.equal((await aws.acm.listTagsForCertificate({ CertificateArn: arn })).Tags.length, 5, "others' tags stay")
})

t.test('a zone that cannot be read, or is deleted, is named and holds up nothing', async (t) => {
  const { world, aws, serving, attached, messages } = await acmWorld(t, AT_ONCE)
  const Id = await aws.addZone('example.com')
  aws.faults = [{ match: /rrset/, error: 'AccessDenied' }]
  const arn = await serving()
  t.fits(await messages('web', 'BackendError'), [/AccessDenied.*Create the DNS record/])
  t.strictSame(await attached(), [arn])
  aws.faults = []
  await world.resync()
  const [ResourceRecordSet] = await aws.cnames(Id)

  aws.faults = [{ match: /hostedzone/, reply: '<Response/>' }]
  await world.resync()
  t.fits(await world.records('validation-record'), [{ outputs: { host: 'route53' }, failure: { kind: 'retry' } }])
  const none = '<Response><ResourceRecordSets/><IsTruncated>false</IsTruncated></Response>'
  aws.faults = [{ match: /^GET .*rrset/, reply: none }]
  await world.resync()
  t.fits(await world.records('validation-record'), [{ failure: { kind: 'conflict' } }], 'a record is never overwritten')

  aws.faults = []
  await world.resync()
  const ChangeBatch = { Changes: [{ Action: 'DELETE', ResourceRecordSet }] }
  await aws.route53.changeResourceRecordSets({ HostedZoneId: Id, ChangeBatch })
  await aws.route53.deleteHostedZone({ Id })
  await world.resync()
  t.fits(await messages('web', 'ValidationRequired'), [/^The zone example.com is gone/])
  t.strictSame((await world.counting(() => world.resync())).writes, [])
  await world.delete(MCRT, 'web')
  t.strictSame([await aws.arns(), await world.records('validation-record')], [[], []])
})

t.test('crashes while requesting and validating', async (t) => {
  const end = await crashTest(t, {
    async arrange(scope) {
      const context = await acmWorld(scope)
      context.aws.states.get = () => ({ Status: 'ISSUED' })
      await context.world.apply(alb('site', 'web'))
      return { ...context, zone: await context.aws.addZone('example.com') }
    },
    act: ({ world }) => world.kubectl.apply(web),
    outcome: async ({ aws, zone, attached }) =>
      [await aws.arns(), await aws.cnames(zone), await attached()].map(({ length }) => length),
  })
  t.strictSame(end, [1, 1, 1])
})
