import { inParallel } from '../../lib/support/batches.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { namespace } from '../support/manifests.js'
import { certificate, COMPUTE, computeWorld, MCRT, naming } from './setup.js'
import t, { soakOnly } from '../support/tap.js'

const web = certificate('web', ['a.example.com'])

for (const delivery of ['immediate', 'operation']) {
  t.test(`quota (${delivery}): an Event with the cause and what could be purged, then recovery`, async (t) => {
    const { world, project, status, messages, metric, attached } = await computeWorld(t, { delivery })
    project.quota = 1
    await world.apply(namespace('other'), certificate('other/old', ['old.example.com']))
    await world.delete(MCRT, 'other/old')
    await world.apply(web, naming('site', 'web'))
    t.fits(await messages('web', 'TooManyCertificates'), [
      /Quota 'SSL_CERTIFICATES' exceeded\. Limit: 1\.0 globally.*1 soft-deleted certificate could be purged/,
    ])
    t.strictSame([await status(), await attached()], [undefined, []])
    t.equal(await metric('mcrt_sslcertificate_quota_error_total'), 1)

    project.quota = 2
    await world.advance(MINUTE)
    t.strictSame(await attached(), [(await status()).certificateName])
    t.equal(await metric('mcrt_sslcertificate_creation_latency_seconds_count'), 1, 'only "old" counts for the SLO')
    t.equal(await metric('mcrt_sslcertificate_binding_latency_seconds_count'), undefined)
  })

  t.test(`a refused domain (${delivery}) gets an Event, no hot retry, and hurts no other`, async (t) => {
    const { world, project, names, inserts, messages, attached, metric } = await computeWorld(t, { delivery })
    project.forbiddenDomains.add('bad.example.com')
    await world.apply(certificate('bad', ['bad.example.com']), web, naming('site', 'bad,web'))
    for (let i = 0; i < 3; i++) await world.resync()
    await world.advance(5 * MINUTE)
    t.fits(await messages('bad', 'BackendError'), [/'bad.example.com' is not allowed/])
    t.strictSame([inserts().length, await attached()], [2, names()])
    t.equal(await metric('mcrt_sslcertificate_backend_error_total'), 1)
    await world.apply(certificate('bad', ['good.example.com']))
    t.equal((await attached()).length, 2, 'a corrected domain is tried at once')
  })

  for (const reason of ['backendError', 'forbidden', 'rateLimitExceeded', 'alreadyExists', 'notFound'])
    t.test(`${reason} (${delivery}) is retried until one certificate exists`, async (t) => {
      const { world, compute, names, status, inserts, messages } = await computeWorld(t, { delivery })
      compute.problems.push({ reason, message: 'the cause' }, { reason, message: 'the cause' })
      await world.apply(web)
      await world.advance(MINUTE)
      t.strictSame([names(), inserts().length], [[(await status()).certificateName], 3])
      if (reason !== 'backendError' && reason !== 'forbidden') return
      const namesCause = (await messages('web', 'BackendError')).map((message) => message.includes('the cause'))
      t.strictSame(new Set(namesCause), new Set([true]))
    })
}

t.test('operations that keep failing are tried ever more rarely', async (t) => {
  const { world, compute, inserts } = await computeWorld(t)
  compute.problems = Array(100).fill({ reason: 'backendError', message: 'down' })
  await world.apply(web)
  await world.advance(10 * MINUTE)
  t.ok(inserts().length < 12, `${inserts().length} inserts`)
})

t.test('an empty or duplicated list gets an Event, and no call', async (t) => {
  const { world, compute } = await computeWorld(t)
  await world.apply(certificate('empty', []), certificate('twice', ['a.com', 'a.com']), {
    ...certificate('bare'),
    spec: undefined,
  })
  await world.advance(HOUR)
  for (const name of ['empty', 'bare']) t.fits(await world.events(name), [{ type: 'Warning', message: /is empty/ }])
  t.fits(await world.events('twice'), [{ reason: 'InvalidDomains', message: /a\.com is listed more than once/ }])
  t.strictSame([compute.calls, world.queued], [[], []])
})

t.test('a lost reply to an insert that is still running is repeated under its requestId', async (t) => {
  const { world, compute, names, inserts, messages } = await computeWorld(t)
  compute.operationTime = 5000
  compute.faults.push({ match: /^POST/, loseReply: true, times: 1 })
  await world.apply(web)
  await world.advance(MINUTE)
  t.strictSame([inserts().length, new Set(inserts().map(({ url }) => url)).size], [2, 1])
  t.strictSame([compute.operations.size, names().length, (await messages('web', 'Create')).length], [1, 1, 1])
})

t.test('an object deleted while the reply to its insert is lost leaks nothing', async (t) => {
  const { world, compute, names } = await computeWorld(t, { config: { softDeleteGrace: '0s' } })
  compute.operationTime = 20_000
  compute.faults.push({ match: /^POST/, loseReply: true })
  await world.apply(web)
  await world.delete(MCRT, 'web')
  await world.advance(5 * MINUTE)
  compute.catchUp()
  t.strictSame([names(), await world.records()], [[], []])
})

t.test('an operation that Google has forgotten is settled by reading the certificate', async (t) => {
  const { world, compute, status, inserts } = await computeWorld(t)
  compute.faults.push({ match: /operations/, status: 404, body: { error: { errors: [{ reason: 'notFound' }] } } })
  await world.apply(web)
  t.strictSame([(await status()).certificateStatus, inserts().length], ['Provisioning', 1])
})

t.test('an outage, or a 404 that is not from Compute Engine, changes nothing', async (t) => {
  const { world, compute, serving, attached, status, inserts } = await computeWorld(t)
  const name = await serving()
  for (const code of [503, 404, 403]) {
    compute.faults = [{ status: code }]
    await world.resync()
    t.strictSame([await attached(), (await status()).certificateStatus, inserts().length], [[name], 'Active', 1])
  }
  compute.faults = []
  await world.advance(10 * MINUTE)
  t.fits(await world.records(COMPUTE), [{ state: 'active', failure: undefined }])
})

t.test("someone else's certificate under our name is never attached or deleted", async (t) => {
  const { world, project, serving, attached, messages, names } = await computeWorld(t, {
    config: { softDeleteGrace: '0s' },
  })
  const name = await serving()
  project.add(name, ['theirs.example.com'])
  await world.resync()
  t.fits(await messages('web', 'BackendError'), [/is not ours/])
  t.strictSame(await attached(), [])
  await world.delete(MCRT, 'web')
  t.strictSame(names(), [name])
})

t.test('a resync of 500 settled certificates takes at most 2 calls', soakOnly, async (t) => {
  const { world, compute, project, names } = await computeWorld(t)
  await world.reconfigure({ sections: { certificates: { gcp: { ...compute.settings(), callsPerMinute: 10_000 } } } })
  world.afterPass = () => {}
  world.dropEvents = true
  compute.operationTime = 0
  const spaces = Array.from({ length: 10 }, (_, i) => `team-${i}`)
  await world.kubectl.apply(...spaces.map(namespace))
  const objects = Array.from({ length: 500 }, (_, i) => certificate(`${spaces[i % 10]}/c${i}`, [`c${i}.example.com`]))
  await inParallel(objects, (object) => world.kubectl.apply(object))
  const add = project.add.bind(project)
  project.add = (name, domains, more) => add(name, domains, { ...more, status: 'ACTIVE' })
  project.add('unrelated', ['other.example.com'])
  await world.resync()
  t.equal(names().length, 501)

  compute.calls = []
  const { writes } = await world.counting(() => world.resync())
  t.strictSame([compute.calls.length, writes], [2, []])
})
