import { controlledBy } from '../../lib/contract/index.ts'
import { readOnlyContext } from '../../lib/engine/index.ts'
import { CONFIG_MAP, DEPLOYMENT, kindOf, SERVICE } from '../../lib/kube/kinds.ts'
import { crdFor } from '../../lib/manifests/crd.ts'
import { importCluster } from '../../lib/operations/migrate/import.ts'
import { GATEWAY } from '../../lib/routes/gateway-api/kinds.ts'
import { configMap, metadata, service } from '../support/manifests.js'
import { CLUSTER } from '../support/world.js'
import { filter, gateway, HTTP, httpRoute, nginxProxy, policy, proxyRef, to } from './manifests.js'
import { gatewayWorld, summary } from './setup.js'
import t from '../support/tap.js'

const IMAGE = 'ghcr.io/nginx/nginx-gateway-fabric/nginx'

function migration({ runtime }) {
  const [target] = runtime.targets
  const context = readOnlyContext(runtime, target)
  return target.controller.migration([], context)
}

/** A Gateway with objects shaped as NGINX Gateway Fabric leaves them, of which Gatehouse has heard nothing. */
async function provisionedByFabric(world, instance, spec) {
  world.dropEvents = true
  const [edge] = await world.kubectl.apply(gateway('edge', spec))
  const labels = {
    'app.kubernetes.io/name': 'edge-nginx',
    'app.kubernetes.io/instance': instance,
    'app.kubernetes.io/managed-by': `${instance}-nginx`,
    'gateway.networking.k8s.io/gateway-name': 'edge',
  }
  const owned = (name) => metadata(name, { labels, ownerReferences: [controlledBy(edge)] })
  const pod = {
    initContainers: [{ name: 'init', image: 'ghcr.io/nginx/nginx-gateway-fabric:2.6.7' }],
    containers: [{ name: 'nginx', image: `${IMAGE}:2.6.7`, volumeMounts: [{ name: 'agent', mountPath: '/agent' }] }],
    volumes: [{ name: 'agent', configMap: { name: 'edge-nginx-agent-config' } }],
  }
  const template = { metadata: { labels }, spec: pod }
  const ports = [{ name: 'port-80', port: 80 }]
  for (const object of [
    { ...configMap('-', {}), metadata: owned('edge-nginx-agent-config') },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: owned('edge-nginx') },
    { ...service('-', { type: 'LoadBalancer', selector: labels, ports }), metadata: owned('edge-nginx') },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: owned('edge-nginx'),
      spec: { selector: { matchLabels: labels }, template },
    },
  ])
    await world.kubectl.create(object, { fieldManager: 'gateway' })
  await world.kubectl.patch(SERVICE, 'edge-nginx', { metadata: { annotations: { 'metallb.io/pool': 'a' } } })
  await world.cluster.flush()
  world.dropEvents = false
}

t.test("NGINX Gateway Fabric's objects are taken over in place, and its leftovers go after the rollout", async (t) => {
  const { world, ask, status, names, isSilent } = await gatewayWorld(t)
  await world.apply(httpRoute('shop', [to('web')]))
  await provisionedByFabric(world, 'nginx-gateway')
  const before = await Promise.all([SERVICE, DEPLOYMENT].map((kind) => world.get(kind, 'edge-nginx')))
  t.strictSame((await migration(world)).findings, [])

  const { kubelet } = world
  world.kubelet = undefined
  await (await importCluster(world, { cluster: CLUSTER })).carryOut()
  await world.resync()
  t.ok(await world.get(CONFIG_MAP, 'edge-nginx-agent-config'), 'the old pods can still restart')
  world.kubelet = kubelet
  await world.settle()

  const [exposed, deployment] = await Promise.all([SERVICE, DEPLOYMENT].map((kind) => world.get(kind, 'edge-nginx')))
  t.strictSame(
    [exposed, deployment].map(({ metadata }) => metadata.uid),
    before.map(({ metadata }) => metadata.uid),
  )
  t.fits(exposed, {
    metadata: { annotations: { 'metallb.io/pool': 'a' } },
    spec: { clusterIP: before[0].spec.clusterIP, ports: before[0].spec.ports },
  })
  t.notMatch(JSON.stringify(deployment.spec), /agent-config|\/agent|initContainers|fabric/)
  t.strictSame(
    [(await names(CONFIG_MAP)).length, (await ask('/')).answer, summary(await status()).Programmed],
    [1, 'web', 'True/Programmed'],
  )
  await isSilent(t)

  await world.patch(GATEWAY, 'edge', { spec: { listeners: [{ ...HTTP, port: 81 }] } })
  t.strictSame(
    (await world.get(SERVICE, 'edge-nginx')).spec.ports.map(({ port }) => port),
    [81],
    'an inherited port can go',
  )
})

t.test('everything in use that will not carry over is listed, and nothing is written', async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false })
  const POLICY = kindOf('gateway.nginx.org/v1alpha2', 'ObservabilityPolicy', 'observabilitypolicies')
  await world.kubectl.apply(
    crdFor(POLICY, { fields: {} }),
    { apiVersion: 'gateway.nginx.org/v1alpha2', kind: POLICY.kind, metadata: metadata('traces') },
    policy('UpstreamSettingsPolicy', 'plus', 'Service/web', { loadBalancingMethod: 'least_time header' }),
    nginxProxy('own', {
      telemetry: {},
      kubernetes: { deployment: { container: { image: { repository: IMAGE } }, patches: [{}] } },
    }),
    httpRoute('regex', [to('web', { path: { type: 'RegularExpression', value: '/(?!a)' } })]),
    httpRoute('snippet', [to('web', '/', [filter('ExtensionRef', { kind: 'SnippetsFilter' })])]),
  )
  await provisionedByFabric(world, 'ngf', {
    infrastructure: proxyRef('own'),
    listeners: [HTTP, { name: 'db', port: 5432, protocol: 'SCTP' }],
  })

  let found
  t.strictSame((await world.counting(async () => (found = await migration(world)))).writes, [])
  t.fits(
    found.findings.map(({ kind, object, message }) => `${kind} ${object.name}: ${message}`),
    [
      /^unsupported edge-nginx: .* set nginxGateway.instance to ngf/,
      /^unsupported edge: .*patches needs default in the setting nginxGateway.trustedNamespaces/,
      /^unsupported edge: .* spec.telemetry/,
      /^unsupported edge: The listener db will not be served/,
      /^meaning edge: The image .* without its agent/,
      /^unsupported regex: .* is not RE2/,
      /^unsupported snippet: .* ExtensionRef/,
      /^unsupported plus: spec.loadBalancingMethod/,
      /^unsupported traces: This ObservabilityPolicy will have no effect/,
    ],
  )
  t.strictSame(found.seeds, [])
})
