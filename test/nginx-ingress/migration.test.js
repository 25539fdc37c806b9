import { controlledBy } from '../../lib/contract/index.ts'
import { readOnlyContext } from '../../lib/engine/index.ts'
import { CLUSTER_ROLE, CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE, SERVICE_ACCOUNT } from '../../lib/kube/kinds.ts'
import { DAY } from '../../lib/support/time.ts'
import { selfSigned } from '../../lib/support/x509.ts'
import { configMap, metadata, secret, service } from '../support/manifests.js'
import {
  account,
  ALL_CHILDREN,
  binding,
  controller,
  FIRST_FINALIZER,
  image,
  ingressWorld,
  MAIN,
  NIC,
  rbac,
  ROLE,
} from './setup.js'
import t from '../support/tap.js'

const SPEC = {
  image: image('2.1.1'),
  configMapData: { keepalive: '32' },
  service: { extraLabels: { tier: 'edge' } },
  nginxStatus: { enable: false },
}

/** Writes what the operator would have, as it did: with creates, under its own field manager. */
async function operatorsWork({ kubectl, clock }, { spec = SPEC, configMapOwned = true } = {}) {
  const [resource] = await kubectl.apply(controller(MAIN, spec, { finalizers: [FIRST_FINALIZER] }))
  const ownerReferences = [{ ...controlledBy(resource), blockOwnerDeletion: true }]
  const owned = (object, more) => ({ ...object, metadata: metadata(MAIN, { ownerReferences, ...more }) })
  const labels = { app: 'main' }
  const container = { name: 'main', image: 'nginx/nginx-ingress:2.1.1', args: ['-nginx-configmaps=edge/main'] }
  const template = { metadata: { labels }, spec: { serviceAccountName: 'main', containers: [container] } }
  const validity = { notBefore: clock.now(), notAfter: clock.now() + 365 * DAY }
  const { cert, key } = await selfSigned({
    subject: 'O=NGINX Inc, CN=example.com',
    names: ['example.com'],
    ...validity,
  })
  const config = configMap(MAIN, spec.configMapData)
  const rules = [
    { apiGroups: [''], resources: ['services', 'endpoints', 'secrets'], verbs: ['get', 'list', 'watch'] },
    { apiGroups: ['extensions', 'networking.k8s.io'], resources: ['ingresses'], verbs: ['list', 'watch', 'get'] },
  ]
  for (const object of [
    rbac('ClusterRole', { rules }),
    binding([account(MAIN), account('edge/gone'), account('other/gone')]),
    owned({ apiVersion: 'v1', kind: 'ServiceAccount' }),
    configMapOwned ? owned(config) : config,
    owned(secret(MAIN, { 'tls.crt': cert, 'tls.key': key }, 'kubernetes.io/tls')),
    owned(service(MAIN, { type: 'NodePort', selector: labels }), { labels: spec.service.extraLabels }),
    owned({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      spec: { replicas: 1, selector: { matchLabels: labels }, template },
    }),
  ])
    await kubectl.create(object, { fieldManager: 'manager' })
}

/** Runs in a scope that throws on any write. */
function migrationIn({ runtime }) {
  const [target] = runtime.targets
  return target.controller.migration([], readOnlyContext(runtime, target))
}

t.test("a pass takes over the operator's objects in place", async (t) => {
  const { world, subjects, container, children, deployed, idleWrites } = await ingressWorld(t)
  await operatorsWork(world)
  const lasting = async () => {
    const kinds = [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT]
    const objects = await Promise.all(kinds.map((kind) => world.get(kind, MAIN)))
    const [, , { data }, { spec }] = objects
    return [objects.map(({ metadata }) => metadata.uid), data, spec.clusterIP, spec.ports[0].nodePort]
  }
  const before = await lasting()
  const { findings, seeds, patches } = await migrationIn(world)
  t.strictSame([seeds, patches, findings.length], [[], [], 4])
  t.fits(findings, [
    { kind: 'meaning', object: { name: 'main' }, message: /pods will be replaced once/ },
    { kind: 'meaning', message: /nginxStatus/ },
    { message: /edge:gone.*will be removed/ },
    { message: /other:gone.*stays/ },
  ])

  await world.settle()
  t.strictSame(await lasting(), before, 'no object, certificate, address or port is new')
  t.strictSame([await subjects(), await deployed()], [[MAIN, 'other/gone'], true])
  t.ok((await container()).readinessProbe)
  t.match(JSON.stringify((await world.get(CLUSTER_ROLE, ROLE)).rules), /endpointslices/)
  t.strictSame(await idleWrites(), [])

  await world.apply(controller(MAIN, {}))
  t.notOk((await world.get(CONFIG_MAP, MAIN)).data, 'a key that the operator wrote can be removed')
  t.notOk((await world.get(SERVICE, MAIN)).metadata.labels, 'and so can a label')
  await world.delete(NIC, MAIN)
  t.strictSame([await children(), await world.get(NIC, MAIN)], [[], undefined])
})

t.test('a ConfigMap that lost its owner is taken over only through the migration', async (t) => {
  const { world, said, subjects, container } = await ingressWorld(t)
  await operatorsWork(world, { configMapOwned: false })
  await world.settle()
  t.fits(await said('Conflict'), [/ConfigMap edge\/main/])
  t.ok((await subjects()).includes(MAIN), 'the running pods keep their rights')

  const { findings, patches } = await migrationIn(world)
  t.strictSame(
    findings.filter(({ kind }) => kind === 'unsupported'),
    [],
  )
  t.equal(patches.length, 1)
  await world.patch(patches[0].at.kind, MAIN, patches[0].patch)
  t.ok((await container()).readinessProbe)
})

t.test('it lists what will be refused, and seeds a workload of the former type', async (t) => {
  const { world } = await ingressWorld(t)
  await operatorsWork(world, { spec: { ...SPEC, type: 'daemonset' } })
  await world.kubectl.apply(controller('default/outside'), controller('inner/mirror', { image: image('2', 'x/y') }))
  const { findings, seeds } = await migrationIn(world)
  t.fits(
    findings.filter(({ kind }) => kind === 'unsupported'),
    [
      { object: { name: 'outside' }, message: /nginxIngress\.namespaces/ },
      { object: { name: 'mirror' }, message: /nginxIngress\.imageRepositories/ },
    ],
  )
  const { uid } = (await world.get(DEPLOYMENT, MAIN)).metadata
  t.fits(seeds, [{ key: 'cluster', name: /Deployment.*edge\/main$/, outputs: { uid } }])
})

t.test("it only observes while the operator's Lease is renewed", async (t) => {
  const { world, children } = await ingressWorld(t)
  const renewTime = new Date(world.clock.now()).toISOString().replace('Z', '000Z')
  const spec = { holderIdentity: 'operator', leaseDurationSeconds: 15, renewTime }
  await world.apply(
    { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: metadata('ca5c10a7.nginx.org'), spec },
    controller(),
  )
  t.strictSame(await children(), [])
  await world.advance(60_000)
  t.strictSame(await children(), ALL_CHILDREN)
})
