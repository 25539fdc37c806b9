import { readOnlyContext } from '../../lib/engine/index.ts'
import { CONFIG_MAP } from '../../lib/kube/kinds.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { configMap } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { certificate, COMPUTE, computeWorld, loseTable, MCRT, naming, PRE_SHARED } from './setup.js'

const STATE = 'kube-system/managed-certificate-config'
const OLD = 'mcrt-11111111-1111-4111-8111-111111111111'
const ABANDONED = 'mcrt-22222222-2222-4222-8222-222222222222'

const entry = (Name, SslCertificateName, more) =>
  JSON.stringify({ Key: { Namespace: 'default', Name }, Value: { SslCertificateName, ...more } })

function migrationIn({ runtime }) {
  const [target] = runtime.targets
  return target.controller.migration([], readOnlyContext(runtime, target))
}

const findingsOf = async (world) => (await world.state.clusters.heartbeats('test'))[0].findings

/** What gke-managed-certs leaves behind. Nothing has been reconciled yet. */
async function afterGke(t, state, attached = OLD) {
  const context = await computeWorld(t, { config: { softDeleteGrace: '1h' } })
  const { world, project } = context
  project.add(OLD, ['a.example.com'], { status: 'ACTIVE' })
  project.add(ABANDONED, ['gone.example.com'], { status: 'ACTIVE' })
  t.teardown(() => world.kubectl.delete(CONFIG_MAP, STATE))
  world.dropEvents = true
  await world.kubectl.apply(
    ...(state ? [configMap(STATE, state)] : []),
    { ...certificate('web', ['a.example.com']), status: { certificateName: OLD, certificateStatus: 'Active' } },
    naming('site', 'web', { annotations: { [PRE_SHARED]: attached } }),
  )
  await world.cluster.flush()
  world.dropEvents = false
  return context
}

t.test("a pass takes over the certificate that GKE's state names, and looks after it from then on", async (t) => {
  const { world, jump, compute, names, attached } = await afterGke(t, { 1: entry('web', OLD) })
  const { writes } = await world.counting(() => world.resync())
  t.strictSame([writes.filter((name) => /ingress/.test(name)), compute.writes, await attached()], [[], [], [OLD]])
  t.fits(await world.records(COMPUTE), [{ name: OLD, state: 'active', origin: 'adopted' }])
  t.strictSame(await world.events('web'), [])
  await world.delete(MCRT, 'web')
  await jump(2 * HOUR)
  t.strictSame([names(), await attached()], [[ABANDONED], []])
})

t.test('an edit made during the changeover still gets its overlap', async (t) => {
  const { world, nameFor, attached } = await afterGke(t, { 1: entry('web', OLD) })
  await world.apply(certificate('web', ['b.example.com']))
  t.strictSame(await attached(), [OLD, nameFor('b.example.com')])
})

t.test('a certificate that only a status names is used, and never deleted', async (t) => {
  const { world, jump, compute, attached } = await afterGke(t)
  t.fits((await migrationIn(world)).findings, [{ message: /never deleted/ }])
  await world.resync()
  t.fits(await world.records(COMPUTE), [{ name: OLD, state: 'active' }])
  await world.delete(MCRT, 'web')
  await jump(2 * HOUR)
  t.strictSame([compute.writes, await attached(), await world.records(COMPUTE)], [[], [], []])
})

t.test("a status that names another cluster's certificate is not believed", async (t) => {
  const { world, project, status } = await afterGke(t)
  project.certificates.get(OLD).description = 'Managed by Gatehouse for default/web in cluster another-uid'
  await world.resync()
  t.not((await status()).certificateName, OLD)
  t.strictSame([await findingsOf(world), project.certificates.size], [[], 3])
})

t.test('a refused object with a copied status causes no search', async (t) => {
  const { world, compute } = await computeWorld(t)
  await world.apply({ ...certificate('copy', []), status: { certificateName: OLD } })
  t.strictSame([compute.calls, (await world.events('copy', 'InvalidDomains')).length], [[], 1])
})

t.test('a search that fails holds up only the objects that it was for', async (t) => {
  const { world, compute, nameFor, attached, inserts, messages } = await afterGke(t)
  compute.faults.push({ match: /^GET \S*sslCertificates(\?|$)/, status: 403 })
  await world.apply(
    certificate('new', ['b.example.com']),
    naming('site', 'web,new', { annotations: { [PRE_SHARED]: OLD } }),
  )
  t.strictSame([await attached(), inserts().length], [[OLD, nameFor('b.example.com')], 1])
  t.fits(await messages('web', 'BackendError'), [/403/])
  compute.faults = []
  await world.advance(2 * MINUTE)
  t.strictSame([(await world.records(COMPUTE)).length, inserts().length], [2, 1], 'it is taken over later')
})

t.test('migration lists what it would take over and what would change, and writes nothing', async (t) => {
  const state = { 1: entry('gone', ABANDONED, { SoftDeleted: true }), 2: entry('web', OLD), 3: '{oops' }
  const { world, jump, names, attached, inserts } = await afterGke(t, state, `mine,${OLD},${ABANDONED}`)
  let migration
  const { writes } = await world.counting(async () => (migration = await migrationIn(world)))
  t.strictSame(writes, [])
  t.fits(migration.seeds, [
    { key: 'default', type: COMPUTE, name: OLD, owner: { name: 'web' }, outputs: { status: 'Active' } },
    { name: ABANDONED, owner: { name: 'gone' } },
    { name: 'default/site', outputs: { entries: [OLD, ABANDONED] } },
  ])
  t.fits(migration.findings, [
    { kind: 'meaning', message: /default\/gone, which no longer exists/ },
    { kind: 'unsupported', message: /Entry 3/ },
    { kind: 'meaning', object: { name: 'site' }, message: containing(`${ABANDONED} will be detached`) },
  ])

  for (const { key, ...seed } of migration.seeds) {
    const record = { ...seed, state: 'active', version: 0, token: 'seed', createdAt: world.clock.now() }
    await world.state.records.save({ cluster: 'test', controller: 'certificates', name: key }, record)
  }
  await world.resync()
  await jump(2 * HOUR)
  t.strictSame([names(), await attached(), inserts()], [[OLD], ['mine', OLD], []])
})

t.test('a lost table causes no reissue, even midway through a replacement', async (t) => {
  const { world, jump, serving, nameFor, attached, inserts, provision } = await computeWorld(t)
  const first = await serving()
  await world.apply(certificate('web', ['b.example.com']), certificate('wiped', ['c.example.com']))
  world.dropEvents = true
  await world.patch(MCRT, 'wiped', { status: null })
  await loseTable(world)
  await world.resync()
  t.strictSame([await attached(), inserts().length], [[first, nameFor('b.example.com')], 3])
  await provision()
  await jump(HOUR)
  t.strictSame(await attached(), [nameFor('b.example.com')])
})

t.test('a resync reports a marked certificate that has no record, and deletes nothing', async (t) => {
  const { world, jump, compute, project, names } = await computeWorld(t)
  await world.apply(certificate('web', ['a.example.com']))
  const [ours] = names()
  project.add(OLD, ['unmarked.example.com'])
  await world.delete(MCRT, 'web')
  await loseTable(world)
  await world.resync()
  await jump(48 * HOUR)
  t.strictSame(await findingsOf(world), [
    `The certificate ${ours} of default/web has no record; "gatehouse import" takes it back`,
  ])
  t.strictSame([names(), compute.writes.length], [[ours, OLD], 1])
  t.fits((await migrationIn(world)).seeds, [{ name: ours, origin: 'created', hosts: ['a.example.com'] }])
})
