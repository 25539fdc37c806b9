import { pathOf } from '../../lib/kube/api.ts'
import { DAEMON_SET, DEPLOYMENT, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { gateway, gatewayClass, nginxProxy, proxyRef } from './manifests.js'
import { mountedConfig } from './mounted.js'
import { gatewayWorld, ROLLOUT, summary } from './setup.js'
import t from '../support/tap.js'

const NAME = 'edge-nginx'

const quietWorld = (t, settings) => gatewayWorld(t, { nginx: false, services: [], settings })
const ofClass = (kubernetes) => [nginxProxy('shared', { kubernetes }), gatewayClass(proxyRef('shared', 'default'))]

t.test('a patch that adds to the list of an earlier patch adds once', async (t) => {
  const { world, isSilent } = await quietWorld(t)
  const patches = [
    { type: 'Merge', value: { spec: { template: { spec: { tolerations: [{ key: 'a' }] } } } } },
    { type: 'JSONPatch', value: [{ op: 'add', path: '/spec/template/spec/tolerations/-', value: { key: 'b' } }] },
  ]
  // With an autoscaler, one pass works the manifest out more than once.
  await world.apply(
    ...ofClass({ deployment: { patches, autoscaling: { enable: true, maxReplicas: 2 } } }),
    gateway(),
    gateway('second'),
  )
  for (const name of [NAME, 'second-nginx'])
    t.strictSame((await world.get(DEPLOYMENT, name)).spec.template.spec.tolerations, [{ key: 'a' }, { key: 'b' }])
  await isSilent(t)
})

t.test('a DaemonSet stays Programmed while it reaches a new node, but not while old pods are left', async (t) => {
  const { world, status } = await quietWorld(t, ROLLOUT)
  await world.apply(...ofClass({ daemonSet: {}, service: { type: 'ClusterIP' } }), gateway())
  world.kubelet = undefined
  const programmed = async (counts) => {
    await world.patch(DAEMON_SET, NAME, { status: counts }, 'status')
    return summary(await status()).Programmed
  }
  const grown = { desiredNumberScheduled: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1 }
  t.equal(await programmed(grown), 'True/Programmed')
  await world.patch(GATEWAY, 'edge', { spec: { listeners: [{ name: 'http', port: 81, protocol: 'HTTP' }] } })
  t.equal(await programmed({ observedGeneration: 2, updatedNumberScheduled: 1, numberAvailable: 2 }), 'False/Pending')
})

t.test('an orphaning delete leaves the children, before and after their references are taken off', async (t) => {
  const { world } = await quietWorld(t)
  await world.apply(gateway(), gateway('swift'))
  const body = { propagationPolicy: 'Orphan' }
  for (const name of ['edge', 'swift'])
    await world.kubectl.api.request({ method: 'DELETE', path: pathOf(GATEWAY, 'default', name), body })
  // What the garbage collector does next.
  for (const kind of [DEPLOYMENT, SERVICE])
    await world.kubectl.patch(kind, 'swift-nginx', { metadata: { ownerReferences: null } })
  await world.patch(GATEWAY, 'swift', { metadata: { finalizers: null } })

  for (const kind of [DEPLOYMENT, SERVICE])
    for (const name of [NAME, 'swift-nginx']) t.ok(await world.get(kind, name), `${kind.kind} ${name}`)
  t.strictSame(await world.records(), [])
  const [again] = await world.apply(gateway('swift'))
  t.fits((await world.get(SERVICE, 'swift-nginx')).metadata.ownerReferences, [{ uid: again.metadata.uid }])
})

t.test("a renumbered port is put back, and others' list entries stay", async (t) => {
  const { world, isSilent } = await quietWorld(t, ROLLOUT)
  await world.apply(gateway())
  const [port] = (await world.get(SERVICE, NAME)).spec.ports
  const ports = [
    { ...port, port: 81 },
    { name: 'metrics', port: 9113 },
  ]
  await world.patch(SERVICE, NAME, { spec: { ports } })
  t.fits((await world.get(SERVICE, NAME)).spec.ports, [port, { name: 'metrics' }])

  const pod = async () => (await world.get(DEPLOYMENT, NAME)).spec.template.spec
  const before = await pod()
  const containers = [
    { ...before.containers[0], ports: [{ name: 'port-80', containerPort: 81 }] },
    { name: 'sidecar', image: 'example.com/sidecar' },
  ]
  const volumes = [...before.volumes, { name: 'theirs', emptyDir: {} }]
  await world.patch(DEPLOYMENT, NAME, { spec: { template: { spec: { containers, volumes } } } })
  t.fits(await pod(), { containers: [before.containers[0], { name: 'sidecar' }], volumes })
  await isSilent(t)
})

t.test('an open-source image gets no mgmt block', async (t) => {
  const { world } = await quietWorld(t, { plus: {} })
  for (const [repository, licensed] of [
    ['nginx', false],
    ['quay.io/nginx/nginx-unprivileged', false],
    ['registry.example.com/mirror/nginx-unprivileged', false],
    ['registry.example.com/our-plus', true],
  ]) {
    await world.apply(...ofClass({ deployment: { container: { image: { repository } } } }), gateway())
    t.equal((await mountedConfig(world)).includes('mgmt {'), licensed, repository)
  }
})
