// ManagedCertificates carry no finalizer, so only an event can tell a deletion from a loss.
import { INGRESS } from '../../lib/kube/kinds.ts'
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
