import { INGRESS } from '../../lib/kube/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { HOUR, MINUTE, timestamp } from '../../lib/support/time.ts'
import t, { containing } from '../support/tap.js'
import { certificate, COMPUTE, computeWorld, MCRT, NAMES, naming, PRE_SHARED } from './setup.js'

/** A world in which `web` serves as `first`, and which notes every moment without an active certificate. */
async function servingWorld(t, options) {
  const context = await computeWorld(t, options)
  const first = await context.serving()
  const isActive = (name) => ['ACTIVE', 'RENEWAL_FAILED'].includes(context.project.certificates.get(name)?.status)
  const outages = []
  context.check = (names) => names.some(isActive) || outages.push(names)
  const edit = (...domains) => context.world.apply(certificate('web', domains))
  const states = async () =>
    Object.fromEntries((await context.world.records(COMPUTE)).map(({ name, state }) => [name, state]))
  return Object.assign(context, { first, outages, edit, states })
}

t.test('an edit keeps the serving certificate until its replacement is active, plus the overlap', async (t) => {
  const { world, jump, first, edit, nameFor, names, attached, status, provision, outages, messages, states, metric } =
    await servingWorld(t)
  await world.patch(INGRESS, 'site', { metadata: { annotations: { [PRE_SHARED]: `${first},foreign` } } })
  await edit('a.example.com', 'b.example.com')
  const second = nameFor('a.example.com', 'b.example.com')
  await jump(HOUR)
  t.strictSame(await attached(), [first, second, 'foreign'])
  t.fits(await status(), { certificateName: second, certificateStatus: 'Provisioning' })
  t.strictSame(await messages('web', 'Replacing'), [`${first} keeps serving until its replacement is active`])

  await provision()
  t.strictSame((await world.counting(() => world.resync())).writes, [], 'the overlap is silent')
  await world.advance(29 * MINUTE)
  t.strictSame(await attached(), [first, second, 'foreign'])
  await world.advance(2 * MINUTE)
  t.strictSame(await attached(), [second, 'foreign'], 'it has become the primary certificate')
  t.strictSame(await states(), { [first]: 'soft-deleted', [second]: 'active' })
  await jump(25 * HOUR)
  t.strictSame([names(), outages], [[second], []])
  t.equal(await metric('mcrt_sslcertificate_creation_latency_seconds_count'), 1)
})

t.test('reordering the domains changes nothing', async (t) => {
  const { world, inserts } = await computeWorld(t)
  await world.apply(certificate('web', ['a.com', 'b.com']))
  await world.apply(certificate('web', ['b.com', 'a.com']))
  t.equal(inserts().length, 1)
})

t.test('a second edit drops the unfinished replacement, never the serving one', async (t) => {
  const { world, first, edit, nameFor, names, attached, outages, inserts } = await servingWorld(t)
  await edit('b.example.com')
  await edit('c.example.com')
  await world.advance(MINUTE)
  t.strictSame(await attached(), [first, nameFor('c.example.com')])
  t.strictSame(names(), await attached())
  await edit('a.example.com')
  await world.advance(MINUTE)
  t.strictSame([names(), await attached(), inserts().length, outages], [[first], [first], 3, []])
})

t.test('an edit during the overlap lets the original go on time, and keeps the second', async (t) => {
  const { jump, edit, nameFor, attached, provision, outages } = await servingWorld(t)
  await edit('b.example.com')
  await provision()
  await edit('c.example.com')
  await jump(HOUR)
  t.strictSame([await attached(), outages], [[nameFor('b.example.com'), nameFor('c.example.com')], []])
})

t.test('undoing a finished edit revives the earlier certificate, with an overlap of its own', async (t) => {
  const { jump, first, edit, nameFor, attached, provision, inserts, outages } = await servingWorld(t)
  await edit('b.example.com')
  await provision()
  await jump(HOUR)
  await edit('a.example.com')
  t.strictSame(await attached(), [nameFor('b.example.com'), first])
  await jump(HOUR)
  t.strictSame([await attached(), inserts().length, outages], [[first], 2, []])
})

t.test('losing the replacement during the overlap stops the clock', async (t) => {
  const { world, jump, project, first, edit, nameFor, attached, provision, outages } = await servingWorld(t)
  await edit('b.example.com')
  await provision()
  project.certificates.delete(nameFor('b.example.com'))
  await jump(HOUR)
  t.ok((await attached()).includes(first), 'the record alone is not believed')
  await world.resync()
  await jump(HOUR)
  t.strictSame([await attached(), outages], [[first, nameFor('b.example.com')], []])
})

t.test('a predecessor that is deleted outside is detached, and not made again', async (t) => {
  const { world, project, first, edit, nameFor, names, attached } = await servingWorld(t)
  await edit('b.example.com')
  project.certificates.delete(first)
  await world.resync()
  t.strictSame([names(), await attached()], [[nameFor('b.example.com')], names()])
})

t.test('a replacement that is refused leaves the serving certificate alone', async (t) => {
  const { jump, project, first, edit, attached, status, outages } = await servingWorld(t)
  project.forbiddenDomains.add('b.example.com')
  for (const domains of [['b.example.com'], [], ['a.example.com', 'a.example.com']]) {
    await edit(...domains)
    await jump(48 * HOUR)
    t.strictSame([await attached(), (await status()).certificateName, outages], [[first], first, []])
  }
})

for (const delivery of ['immediate', 'operation'])
  t.test(`a delete that answers "in use" (${delivery}) is retried, and holds up no replacement`, async (t) => {
    const options = { delivery, config: { softDeleteGrace: '0s' }, settings: { overlap: '0s' } }
    const { world, compute, held, first, edit, nameFor, names, provision, messages } = await servingWorld(t, options)
    held.push(first)
    await edit('b.example.com')
    await provision()
    await edit('b.example.com', 'c.example.com')
    t.ok(nameFor('b.example.com', 'c.example.com'))
    await world.advance(10 * MINUTE)
    const deletes = compute.writes.filter(({ method }) => method === 'DELETE').length
    t.ok(deletes > 2 && deletes < 12, `${deletes} attempts`)
    t.strictSame([names()[0], await messages('web', 'Delete'), await messages('web', 'BackendError')], [first, [], []])
    held.pop()
    await world.advance(HOUR)
    t.notOk(names().includes(first))
    t.strictSame(await messages('web', 'Delete'), [`Delete SslCertificate ${first}`])
  })

t.test('a deleted object keeps serving through the grace period, then is detached and purged', async (t) => {
  const { world, jump, compute, first, names, attached, outages } = await servingWorld(t)
  await world.delete(MCRT, 'web')
  const [{ state, purgeAt }] = await world.records(COMPUTE)
  t.equal(state, 'soft-deleted')
  t.fits(await world.events('site'), [
    { type: 'Warning', message: containing(`stays attached until ${timestamp(purgeAt)}`) },
  ])
  await world.apply(naming('later', 'web'))
  t.strictSame((await world.counting(() => world.resync())).writes, [])
  await jump(23 * HOUR)
  t.strictSame([await attached(), await attached('later'), outages], [[first], [first], []])

  let attachedAtDelete
  world.intercept = async (call, send) => {
    if (call.name.startsWith('DELETE /ssl')) attachedAtDelete ??= await attached()
    return send()
  }
  await jump(2 * HOUR)
  t.strictSame([attachedAtDelete, names(), compute.project.certificates.size], [[], [], 0])
})

t.test('applying it again within the grace period gets the same certificate, with no create', async (t) => {
  const { world, jump, first, edit, status, inserts, outages, states, messages } = await servingWorld(t)
  await world.delete(MCRT, 'web')
  await jump(23 * HOUR)
  await edit('a.example.com')
  await jump(48 * HOUR)
  t.fits(await status(), { certificateName: first, certificateStatus: 'Active' })
  t.strictSame([await states(), inserts().length, outages], [{ [first]: 'active' }, 1, []])
  t.equal((await messages('web', 'Create')).length, 1)
})

t.test('applying it again with other domains is an edit', async (t) => {
  const { world, jump, first, edit, nameFor, attached, outages } = await servingWorld(t)
  await world.delete(MCRT, 'web')
  await edit('b.example.com')
  await jump(25 * HOUR)
  t.strictSame([await attached(), outages], [[first, nameFor('b.example.com')], []])
})

t.test('applying it again with a mistake keeps it attached, and holds up no other', async (t) => {
  const { world, jump, first, edit, nameFor, names, attached, outages } = await servingWorld(t)
  await world.delete(MCRT, 'web')
  await edit()
  await world.apply(certificate('other', ['b.example.com']), naming('site', 'web,other'))
  const other = nameFor('b.example.com')
  await jump(25 * HOUR)
  t.strictSame([await attached(), names(), outages], [[first, other], [first, other], []])

  const isDetach = ({ name, write }) => write && name.includes('ingresses')
  world.intercept = (call, send) => (isDetach(call) ? Promise.reject(new Error('refused')) : send())
  world.calls = []
  await world.delete(MCRT, 'web')
  t.notOk(
    world.calls.some(({ name }) => name.startsWith('DELETE /ssl')),
    'it is not deleted before it is detached',
  )
  world.intercept = (_call, send) => send()
  await world.advance(MINUTE)
  t.strictSame([await attached(), names()], [[other], [other]])
})

t.test('a soft-deleted certificate is detached at once when its name goes, or it does', async (t) => {
  const { world, project, first, attached } = await servingWorld(t)
  await world.apply(naming('second', 'web'))
  await world.delete(MCRT, 'web')
  await world.patch(INGRESS, 'second', { metadata: { annotations: { [NAMES]: '' } } })
  t.strictSame([await attached(), await attached('second')], [[first], []])
  project.certificates.delete(first)
  await world.resync()
  t.strictSame([await attached(), project.certificates.size], [[], 0])
})

t.test('a permanent failure is reissued a bounded number of times', async (t) => {
  const { world, jump, project, names, status, inserts, messages } = await computeWorld(t, {
    settings: { reissues: 2 },
  })
  await world.apply(certificate('web', ['a.example.com']), naming('site', 'web'))
  for (let round = 0; round < 5; round++) {
    for (const live of project.certificates.values()) live.status = 'PROVISIONING_FAILED_PERMANENTLY'
    await world.resync()
    await jump(10 * MINUTE)
  }
  t.equal(new Set(inserts().map(({ body }) => body.name)).size, 3)
  t.strictSame([inserts().length, names().length], [3, 1])
  t.equal((await status()).certificateStatus, 'ProvisioningFailedPermanently')
  t.ok((await messages('web', 'CertificateFailed')).some((message) => message.includes('Giving up after 2 reissues')))

  await world.delete(MCRT, 'web')
  await world.advance(MINUTE)
  await world.apply(certificate('web', ['a.example.com']))
  t.equal((await status()).certificateStatus, 'Provisioning', 'the advice in the Event works')
})

for (const failure of ['PROVISIONING_FAILED_PERMANENTLY', 'RENEWAL_FAILED'])
  t.test(`an object that is made again at once gets its reissues back after ${failure}`, async (t) => {
    const { world, jump, project, status, messages } = await computeWorld(t, { settings: { reissues: 1 } })
    const web = certificate('web', ['a.example.com'])
    await world.apply(web, naming('site', 'web'))
    for (let round = 0; round < 2; round++) {
      for (const live of project.certificates.values()) live.status = failure
      await world.resync()
      await jump(10 * MINUTE)
    }
    t.fits((await messages('web', 'CertificateFailed')).join(), containing('Giving up'))
    await world.kubectl.delete(MCRT, 'web')
    await world.apply(web)
    await world.advance(MINUTE)
    t.equal((await status()).certificateStatus, 'Provisioning')
  })

t.test('a failed renewal is replaced while it goes on serving', async (t) => {
  const { world, jump, project, first, nameFor, attached, provision, outages } = await servingWorld(t)
  project.certificates.get(first).status = 'RENEWAL_FAILED'
  await world.resync()
  await world.advance(MINUTE)
  const second = nameFor('a.example.com')
  t.strictSame(await attached(), [first, second])
  await provision()
  await jump(HOUR)
  t.strictSame([await attached(), outages], [[second], []])
})

t.test('never more than 15 certificates are attached', async (t) => {
  const context = await computeWorld(t)
  const { world, jump, nameFor, attached, provision, messages } = context
  let most = 0
  context.check = (names) => (most = Math.max(most, names.length))
  const objects = Array.from({ length: 16 }, (_, i) => `c${i}`)
  const site = (names, more) => naming('site', names.join(','), more)
  await inParallel(objects, (name) => world.kubectl.apply(certificate(name, [`${name}.example.com`])))
  await world.apply(site(objects))
  await provision()
  const serving = objects.slice(0, 15).map((name) => nameFor(`${name}.example.com`))
  t.strictSame(await attached(), serving)
  t.fits(await messages('site', 'TooManyCertificates'), [/at most 15 certificates.*: c15 \(mcrt-/])

  await world.apply(site(objects.toReversed()), certificate('c0', ['new.example.com']))
  await jump(HOUR)
  t.strictSame(await attached(), serving, 'those that serve stay')
  const replacement = nameFor('new.example.com')
  t.ok((await messages('site', 'TooManyCertificates')).some((message) => message.includes(`c0 (${replacement})`)))

  await world.apply(site(objects.filter((name) => name !== 'c14').reverse()))
  t.strictSame((await attached()).slice(0, 2), [serving[0], replacement], 'the replacement gets the free place')
  t.equal(most, 15)

  const crowded = { tls: [{ secretName: 'a' }], annotations: { [PRE_SHARED]: 'x,y' } }
  await world.apply(naming('crowded', objects.join(','), crowded))
  t.equal((await attached('crowded')).length, 14, 'foreign entries and Secrets count too')
})
