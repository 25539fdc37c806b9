// An edit of the configuration does not take down what serves, and what is said about a Gateway is true.
import { DAEMON_SET, DEPLOYMENT, SERVICE } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { CONTROLLER, gateway, gatewayClass, httpRoute, nginxProxy, proxyRef, to } from './manifests.js'
import { approve, planned, planThenRun } from './operator.js'
import { gatewayWorld, messageOf, summary } from './setup.js'
import t from '../support/tap.js'

const NAME = 'edge-nginx'
const HONOURED = 'gatehouse.dev/FieldsHonoured'

async function configure(world, settings) {
  await world.reconfigure({ sections: { nginxGateway: settings } })
  await world.resync()
}

t.test('a Gateway that an edit of the class or the controller name leaves out serves until approval', async (t) => {
  const { world, ask, status, parents, isSilent } = await gatewayWorld(t)
  await world.apply(gateway(), httpRoute('shop', [to('web')]))
  const state = async () => [
    (await ask('/')).answer,
    await world.get(SERVICE, NAME),
    await status(),
    await parents('shop'),
  ]
  const before = await state()

  await world.reconfigure({ sections: { nginxGateway: { controllerName: 'example.com/other' } } })
  // The official CRD would not let the class follow.
  await world.apply(gatewayClass({ controllerName: CONTROLLER }))
  await world.resync()
  t.strictSame(await state(), before, 'controllerName')
  t.equal((await planned(world)).filter((line) => line.endsWith('(held)')).length, 8)
  await configure(world, {})
  t.strictSame([await state(), await planned(world)], [before, []], 'undoing the edit lifts the hold')

  await configure(world, { gatewayClass: 'other' })
  await world.advance(60 * MINUTE)
  await isSilent(t)
  t.strictSame(await state(), before, 'gatewayClass')
  await approve(world)
  t.strictSame([await world.get(SERVICE, NAME), await world.get(DEPLOYMENT, NAME)], [undefined, undefined])
  t.strictSame(await parents('shop'), [])
})

t.test('a running Gateway keeps its instance', async (t) => {
  const { world, ask, status, isSilent } = await gatewayWorld(t)
  await world.apply(gateway(), httpRoute('shop', [to('web')]))
  const instances = async (name) =>
    [(await world.get(SERVICE, name)).spec.selector, (await world.get(DEPLOYMENT, name)).spec.selector.matchLabels].map(
      (labels) => labels['app.kubernetes.io/instance'],
    )
  await configure(world, { instance: 'other' })
  await world.apply(httpRoute('shop', [to('api')]))
  t.strictSame([await instances(NAME), (await ask('/')).answer], [['nginx-gateway', 'nginx-gateway'], 'api'])
  t.fits(summary(await status()), { Programmed: 'True/Programmed', [HONOURED]: 'False/InstanceKept' })
  await isSilent(t)
  await world.delete(DEPLOYMENT, NAME)
  t.strictSame([await instances(NAME), summary(await status())[HONOURED]], [['other', 'other'], undefined])
})

t.test("what a Gateway's NginxProxy was allowed stays until its withdrawal is approved", async (t) => {
  const settings = { imageRepositories: ['registry.example.com/*'], trustedNamespaces: ['default'] }
  const { world, status, isSilent } = await gatewayWorld(t, { nginx: false, settings })
  const own = (pool) =>
    nginxProxy('own', {
      kubernetes: {
        deployment: { container: { image: { repository: 'registry.example.com/nginx' } } },
        service: { patches: [{ value: { metadata: { annotations: { pool } } } }] },
      },
    })
  const state = async () => [
    (await world.get(DEPLOYMENT, NAME)).spec.template.spec.containers[0].image.split(':')[0],
    (await world.get(SERVICE, NAME)).metadata.annotations.pool,
    summary(await status())[HONOURED],
  ]
  await world.apply(own('first'), gateway('edge', { infrastructure: proxyRef('own') }))
  await world.apply(own('internal'))
  t.strictSame(await state(), ['registry.example.com/nginx', 'internal', undefined])

  await configure(world, {})
  await world.apply(httpRoute('shop', [to('web')]))
  t.strictSame(await state(), ['registry.example.com/nginx', 'internal', 'False/WithdrawalHeld'])
  t.match(messageOf(await status(), HONOURED), /imageRepositories.*trustedNamespaces/)
  t.fits(await status(), { listeners: [{ attachedRoutes: 1 }] })
  t.fits((await planned(world)).sort(), [/^delete permit .*image=.*held/, /^delete permit .*trust=.*held/])
  await isSilent(t)
  await approve(world)
  t.strictSame(await state(), ['nginxinc/nginx-unprivileged', undefined, 'False/Refused'])
  t.strictSame(await planned(world), [])
})

t.test('a child that is stuck Terminating is named, and looked at less and less often', async (t) => {
  const { world, status } = await gatewayWorld(t, { nginx: false })
  await world.apply(nginxProxy('own', { kubernetes: { service: { type: 'ClusterIP' } } }))
  await world.apply(gateway('edge', { infrastructure: proxyRef('own') }))
  await world.patch(SERVICE, NAME, { metadata: { finalizers: ['example.com/balancer'] } })
  await world.delete(SERVICE, NAME)
  t.equal(summary(await status()).Programmed, 'False/Pending')
  t.match(messageOf(await status(), 'Programmed'), /Service edge-nginx is being deleted, and waits for example.com\//)

  let passes = 0
  world.afterPass = () => passes++
  await world.advance(15 * MINUTE)
  t.ok(passes < 40, `${passes} passes, where one every five seconds would make 180`)
  const { error } = (await world.state.work.list('test')).find(({ key }) => key.name === 'default/edge')
  t.match(error, /^Waiting since .*example.com\/balancer/)
  await world.patch(SERVICE, NAME, { metadata: { finalizers: null } })
  t.equal(summary(await status()).Programmed, 'True/Programmed')
})

t.test('a plan lists what the passes then do', async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false })
  const scaled = { deployment: { autoscaling: { enable: true, maxReplicas: 2 } } }
  const edge = gateway('edge', { infrastructure: proxyRef('own') })
  for (const [change, ...manifests] of [
    ['a first Gateway', nginxProxy('own', { kubernetes: scaled }), edge, httpRoute('shop', [to('web')])],
    ['an edit of a route', httpRoute('shop', [to('api')])],
    ['a switch to a DaemonSet', nginxProxy('own', { kubernetes: { daemonSet: {} } })],
    [
      'a switch back, with an edit',
      nginxProxy('own', { kubernetes: { deployment: { replicas: 1 } } }),
      httpRoute('shop', [to('web')]),
    ],
  ]) {
    const [steps, taken] = await planThenRun(world, ...manifests)
    t.ok(steps.length > 1)
    t.strictSame(steps, taken, change)
  }
  t.notOk(await world.get(DAEMON_SET, NAME))
})
