import { settingsSchema } from '../../lib/controllers/managed-certificate/settings.ts'
import { EVENT, INGRESS } from '../../lib/kube/kinds.ts'
import { replyFailure } from '../../lib/providers/gcp/errors.ts'
import { MINUTE } from '../../lib/support/time.ts'
import t from '../support/tap.js'
import { certificate, COMPUTE, computeWorld, MCRT, NAMES, naming } from './setup.js'

const AT_ONCE = { config: { softDeleteGrace: '0s' } }

t.test("only a refusal of the request itself is Compute Engine's verdict on a spec", async (t) => {
  const failure = (status, reason, message = '') =>
    replyFailure({ status, body: { error: { message, errors: [{ reason }] } } }, 'ya29.a-long-secret-token')
  t.equal(failure(400, 'invalid').kind, 'invalid')
  for (const reply of [[400, 'keyInvalid'], [400, 'accessNotConfigured'], [401, 'invalid'], [403, 'forbidden'], [400]])
    t.equal(failure(...reply).kind, 'retry', reply.join(' '))
  t.equal(replyFailure({ status: 400, body: { error: { errors: 'odd' } } }, '').kind, 'retry')
  t.notMatch(failure(401, 'authError', 'Bad token ya29.a-long-sec...').message, 'long')
})

t.test('nothing that Compute Engine answers in place of a serving certificate detaches it', async (t) => {
  const { world, compute, project, serving, attached, status, inserts } = await computeWorld(t)
  const name = await serving()
  const live = project.render(project.certificates.get(name))
  const error = (reason) => ({ error: { message: 'refused', errors: [{ reason }] } })
  const empty = { kind: 'compute#sslCertificateList' }
  async function isUnharmed(what, kind) {
    await world.resync()
    const [{ failure }] = await world.records(COMPUTE)
    t.strictSame(
      [await attached(), (await status()).certificateStatus, inserts().length, failure?.kind],
      [[name], 'Active', 1, kind],
      what,
    )
  }

  compute.faults = [{ match: /sslCertificates\?/, status: 200, body: empty }]
  await isUnharmed('a list that lacks it')
  const respelt = { ...live, managed: { ...live.managed, domains: ['A.example.com.'] } }
  compute.faults = [{ status: 200, body: { ...empty, items: [{ name: 'odd', managed: {} }, respelt] } }]
  await isUnharmed("another spelling, beside someone else's odd certificate")
  for (const body of [{}, [], empty, { name }, { ...live, name: 'another' }]) {
    compute.faults = [{ status: 200, body }]
    await isUnharmed(JSON.stringify(body).slice(0, 60), 'retry')
  }
  compute.faults = [{ status: 400, body: error('invalid') }]
  await isUnharmed('a read that is refused', 'retry')
  compute.faults = []
  for (compute.lockout of ['expired', 'revoked', 'projectDeleted']) await isUnharmed(compute.lockout, 'retry')
  await world.delete(MCRT, 'web')
  t.strictSame(await attached(), [name], 'nor in its grace period')
})

t.test('a slow delete is polled less and less and reported, and a certificate goes with its project', async (t) => {
  const { world, compute, names } = await computeWorld(t, AT_ONCE)
  await world.apply(certificate('slow', ['a.example.com']), certificate('lost', ['b.example.com']))
  compute.deleteTime = 30 * MINUTE
  const error = async () => (await world.state.work.list('test'))[0].error
  await world.delete(MCRT, 'slow')
  const { cloud } = await world.counting(async () => {
    await world.advance(9 * MINUTE)
    t.equal(await error(), undefined)
    await world.advance(20 * MINUTE)
  })
  t.fits([names().length, await error()], [2, /The deletion of mcrt-\S+ began at .*, and has not finished/])
  const polls = cloud.filter((name) => name.includes('/operations/')).length
  t.ok(polls > 0 && polls < 45, `${polls} polls in half an hour`)
  await world.advance(7 * MINUTE)
  t.strictSame([names().length, (await world.records()).length, await error()], [1, 1, undefined])

  compute.lockout = 'revoked'
  await world.delete(MCRT, 'lost')
  t.fits(await world.records(), [{ state: 'purging' }], 'one that may not be read is not forgotten')
  compute.lockout = 'projectDeleted'
  await world.advance(MINUTE)
  t.strictSame(await world.records(), [])
})

t.test('an annotation that is ignored is named, and a slip detaches nothing', async (t) => {
  const { world, serving, attached, messages } = await computeWorld(t)
  const name = await serving()
  const slip = 'networking.gke.io/managed-certificate'
  await world.patch(INGRESS, 'site', { metadata: { annotations: { [NAMES]: null, [slip]: 'web' } } })
  t.fits(await messages('site', 'AnnotationIgnored'), [/did you mean "networking.gke.io\/managed-certificates"/])
  t.strictSame(await attached(), [name])
  await world.patch(INGRESS, 'site', { metadata: { annotations: { [slip]: null } } })
  t.strictSame(await attached(), [])

  await world.apply(
    certificate('other', ['b.example.com'], { 'gatehouse.dev/provider': 'acm' }),
    naming('elsewhere', 'web', { ingressClassName: 'nginx' }),
    naming('fine', 'web', { annotations: { 'networking.gke.io/pre-shared-certs': 'theirs' } }),
  )
  t.fits(await messages('other', 'AnnotationIgnored'), [/did you mean "gatehouse.dev\/certificate-provider"/])
  t.equal((await messages('elsewhere', 'IngressClassNotServed')).length, 1)
  t.strictSame(await world.events('fine'), [])
  await t.rejects(world.kubectl.apply({ ...certificate('typo'), spec: { domain: ['c.example.com'] } }), /spec.domain/)
})

t.test('a class in the settings must be a Kubernetes name', async (t) => {
  const { error } = settingsSchema.safeParse({ acm: { region: 'us-east-1', ingressClasses: ['alb', 'Public.'] } })
  t.fits(error.issues, [{ path: ['acm', 'ingressClasses', 1], message: /Kubernetes name/ }])
})

t.test('an outage is told to a few of the objects that wait, and to none that is served', async (t) => {
  const { world, compute, serving } = await computeWorld(t)
  await serving()
  const before = (await world.kubectl.list(EVENT)).length
  compute.faults.push({ status: 502 })
  await world.apply(...Array.from({ length: 12 }, (_, i) => certificate(`new-${i}`, [`${i}.example.com`])))
  await world.resync()
  compute.faults = [{ status: 503 }]
  await world.advance(MINUTE)
  t.equal((await world.kubectl.list(EVENT)).length - before, 5)
  t.strictSame(await world.events('web', 'BackendError'), [])
})

t.test('a search for a certificate to take over is repeated less and less often', async (t) => {
  const { world, compute, inserts } = await computeWorld(t)
  compute.faults.push({ status: 502 })
  await world.kubectl.apply(certificate('web', ['a.example.com']))
  await world.patch(MCRT, 'web', { status: { certificateName: 'mcrt-former' } }, 'status')
  world.clock.time += 30 * MINUTE
  const { cloud } = await world.counting(() => world.advance(30 * MINUTE))
  t.ok(cloud.length > 0 && cloud.length < 15, `${cloud.length} calls in the second half hour`)
  t.equal((await world.events('web', 'BackendError')).length, 1)
  compute.faults = []
  await world.advance(6 * MINUTE)
  t.equal(inserts().length, 1)
})
