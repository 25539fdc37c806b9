// Drain and decommission, for a cluster with an Ingress and a LoadBalancer Service.
import { refName } from '../../lib/contract/index.ts'
import { readOnlyContext } from '../../lib/engine/index.ts'
import { INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { adminOf } from '../operations/setup.js'
import { rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { balanced, site, translatingWorld } from './setup.js'

const HOST = 'shop.ngrok.app'

async function start(t) {
  const context = await translatingWorld(t)
  const { world } = context
  await world.apply(
    service('web'),
    site('shop', [rule(HOST)], { 'mapping-strategy': 'endpoints-verbose' }),
    balanced('db'),
  )
  const finalizers = async () =>
    [await world.get(INGRESS, 'shop'), await world.get(SERVICE, 'db')].flatMap(
      ({ metadata }) => metadata.finalizers ?? [],
    )
  return { ...context, finalizers, admin: adminOf(world) }
}

const concerning = ({ items }, object) =>
  items
    .filter(({ name, owner }) => [name, owner && refName(owner)].includes(object))
    .map(({ action, type }) => `${action} ${type}`)
    .sort()

t.test('a drain releases the Ingress and the Service, and traffic goes on', async (t) => {
  const { admin, finalizers, request, online } = await start(t)
  const plan = await admin.get('drain', { cluster: CLUSTER })
  for (const object of ['Ingress/default/shop', 'Service/default/db'])
    t.strictSame(concerning(plan, object), ['release finalizer'])
  await admin.agree('drain')
  t.strictSame([await finalizers(), request(HOST), online().length], [[], 'http://web.default:80', 3])
})

t.test('a drain that deletes leaves nothing', async (t) => {
  const { world, ngrok, admin, finalizers, online, objects } = await start(t)
  t.strictSame(concerning(await admin.get('drain', { cluster: CLUSTER, delete: true }), 'Service/default/db'), [
    'delete ngrok-address',
    'delete ngrok-computed-url',
    'delete ngrok-endpoint-object',
    'release finalizer',
  ])
  // As the command does, until nothing waits.
  for (let rounds = 0; rounds < 3; rounds++) t.fits(await admin.agree('drain', { delete: true }), { errors: [] })
  await world.kubelet.sync()
  t.strictSame(
    [await finalizers(), online(), await objects(), ngrok.addresses.items, await world.records()],
    [[], [], [], [], []],
  )
})

t.test('decommission names them, and releases the address', async (t) => {
  const { world, ngrok, admin } = await start(t)
  const [target] = world.runtime.targets
  const signs = await target.controller.signsOfLife(await world.records(), readOnlyContext(world.runtime, target))
  t.fits(signs, [/\.internal for Ingress\/default\/shop, tcp:\S+ for Service\/default\/db/])

  await admin.agree('drain')
  const plan = await admin.get('decommission', { cluster: CLUSTER })
  t.strictSame(concerning(plan, 'Ingress/default/shop'), [
    'forget ngrok-endpoint-object',
    'forget ngrok-endpoint-object',
  ])
  t.ok(concerning(plan, 'Service/default/db').includes('delete ngrok-address'))
  for (let rounds = 0; rounds < 2; rounds++) await admin.agree('decommission')
  t.strictSame([ngrok.addresses.items, ngrok.endpoints.ofType('cloud'), await world.records()], [[], [], []])
})
