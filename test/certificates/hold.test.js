// ManagedCertificates carry no finalizer, so only an event can tell a deletion from a loss.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { DAY } from '../../lib/support/time.ts'
import { approve } from '../faults/approve.js'
import { certificate, computeWorld, MCRT, naming } from './setup.js'
import t from '../support/tap.js'

const NAMES = ['a', 'b', 'c', 'd']

async function start(t) {
  const { world } = await computeWorld(t, { config: { deletionHold: { objects: 2 } } })
  await world.apply(...NAMES.map((name) => certificate(name, [`${name}.example.com`])), naming('site', ''))
  const softDeleted = async () =>
    (await world.records())
      .filter(({ state }) => state === 'soft-deleted')
      .map(({ owner }) => owner.name)
      .sort()
  return { world, softDeleted }
}

t.test('deletions that were announced are not held, one by one or all at once', async (t) => {
  const { world, softDeleted } = await start(t)
  for (const name of NAMES) await world.kubectl.delete(MCRT, name)
  await world.settle()
  t.strictSame(await softDeleted(), NAMES)

  await world.apply(...NAMES.map((name) => certificate(name, [`${name}.example.com`])))
  t.strictSame(await softDeleted(), [])
  const path = '/apis/networking.gke.io/v1/namespaces/default/managedcertificates'
  await world.kubectl.api.request({ method: 'DELETE', path })
  await world.cluster.flush()
  const key = { cluster: 'test', controller: 'certificates', name: 'default' }
  await world.state.work.acquire(key, world.clock.now(), world.clock.now() + 1000)
  await world.settle()
  t.strictSame(await softDeleted(), NAMES, 'the announcement outlives a worker that dies with the lease')
  t.equal((await world.state.work.get(key)).deletions, undefined, 'and is then used up')
})

t.test('an announcement speaks for its own object alone', async (t) => {
  const { world, softDeleted } = await start(t)
  world.dropEvents = true
  for (const name of NAMES.slice(1)) await world.kubectl.delete(MCRT, name)
  await world.cluster.flush()
  world.dropEvents = false
  await world.resync()
  await world.delete(INGRESS, 'site')
  await world.delete(MCRT, 'a')
  t.strictSame(await softDeleted(), ['a'])
  t.fits(await world.state.work.list('test'), [{ held: { objects: 3 } }])
})

t.test('an edit of the settings detaches nothing until it is approved', async (t) => {
  const { world, compute, serving, attached, names, jump } = await computeWorld(t)
  const name = await serving()
  await world.apply(naming('classed', 'web', { ingressClassName: 'gce' }))
  async function use(settings) {
    await world.reconfigure({ sections: { certificates: { gcp: compute.settings(), ...settings } } })
    await world.resync()
    await jump(2 * DAY)
    await world.resync()
    return [await attached(), await attached('classed'), names()]
  }

  t.strictSame(await use({ gcp: { ...compute.settings(), ingressClasses: ['other'] } }), [[name], [name], [name]])
  await approve(world)
  t.strictSame([await attached(), await attached('classed')], [[name], []])
  t.strictSame(await use({}), [[name], [name], [name]])

  t.strictSame(await use({ apiGroup: 'certificates.example.com' }), [[name], [name], [name]])
  t.fits(await world.records('compute-certificate'), [{ state: 'active' }])
  await approve(world)
  t.strictSame([await attached(), await attached('classed')], [[], []])
})

t.test('nor when the Ingress already names another certificate in the new group', async (t) => {
  const { world, compute, serving, attached } = await computeWorld(t)
  const name = await serving()
  const annotations = { 'certificates.example.com/managed-certificates': 'next' }
  await world.patch(INGRESS, 'site', { metadata: { annotations } })
  const certificates = { gcp: compute.settings(), apiGroup: 'certificates.example.com' }
  await world.reconfigure({ sections: { certificates } })
  await world.resync()
  t.strictSame(await attached(), [name])
})
