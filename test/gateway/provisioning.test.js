import { NGINX_PROXY } from '../../lib/controllers/nginx-gateway/kinds.ts'
import {
  AUTOSCALER,
  CONFIG_MAP,
  DAEMON_SET,
  DEPLOYMENT,
  ROLE,
  ROLE_BINDING,
  SECRET,
  SERVICE,
  SERVICE_ACCOUNT,
} from '../../lib/kube/kinds.ts'
import { secretValue } from '../../lib/kube/objects.ts'
import { GATEWAY, GATEWAY_CLASS } from '../../lib/routes/gateway-api/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { sha256 } from '../../lib/support/hash.ts'
import { namespace, secret, service } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { gateway, gatewayClass, HTTP, nginxProxy, proxyRef } from './manifests.js'
import { mountedConfig } from './mounted.js'
import { gatewayWorld, messageOf, summary } from './setup.js'

const HONOURED = 'gatehouse.dev/FieldsHonoured'
const SELECTOR = {
  'app.kubernetes.io/name': 'edge-nginx',
  'app.kubernetes.io/instance': 'nginx-gateway',
  'app.kubernetes.io/managed-by': 'nginx-gateway-nginx',
  'gateway.networking.k8s.io/gateway-name': 'edge',
}

const quietWorld = (t, settings) => gatewayWorld(t, { nginx: false, services: [], settings })
const shaped = (spec) => [nginxProxy('own', spec), gateway('edge', { infrastructure: proxyRef('own') })]
const ofClass = (spec) => [nginxProxy('shared', spec), gatewayClass(proxyRef('shared', 'default'))]
const podOf = async (world, kind = DEPLOYMENT) => (await world.get(kind, 'edge-nginx')).spec.template.spec

async function children({ world }) {
  const lists = await Promise.all(
    [SERVICE_ACCOUNT, CONFIG_MAP, SECRET, SERVICE, DEPLOYMENT, DAEMON_SET, AUTOSCALER, ROLE, ROLE_BINDING].map((kind) =>
      world.kubectl.list(kind),
    ),
  )
  return lists.flat().filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'Gateway')
}

t.test("a Gateway's objects have the known names, labels and owner, and go with it", async (t) => {
  const context = await quietWorld(t)
  const { world, status } = context
  const infrastructure = { labels: { team: 'a', 'app.kubernetes.io/name': 'mine' }, annotations: { note: 'b' } }
  const listeners = [{ ...HTTP, name: 'high', port: 8080 }, HTTP, { ...HTTP, name: 'named', hostname: 'example.com' }]
  const [edge] = await world.apply(gateway('edge', { infrastructure, listeners }))

  const made = await children(context)
  t.strictSame(
    made.map(({ kind, metadata }) => `${kind} ${metadata.name.replace(/-\w{10}$/, '')}`),
    [
      'ServiceAccount edge-nginx',
      'ConfigMap edge-nginx-reports',
      'Secret edge-nginx-config',
      'Service edge-nginx',
      'Deployment edge-nginx',
      'Role edge-nginx-reload',
      'RoleBinding edge-nginx-reload',
    ],
  )
  const [account, , , { spec: exposed }, { spec }] = made
  for (const { metadata } of [...made, spec.template])
    t.fits(metadata, { labels: { ...SELECTOR, team: 'a' }, annotations: { note: 'b' } })
  for (const { metadata } of made) t.fits(metadata.ownerReferences, [{ uid: edge.metadata.uid, controller: true }])
  t.strictSame(
    [exposed.selector, spec.selector.matchLabels, account.automountServiceAccountToken],
    [SELECTOR, SELECTOR, false],
  )
  t.fits(exposed, { type: 'LoadBalancer', externalTrafficPolicy: 'Local', ipFamilyPolicy: 'PreferDualStack' })
  t.strictSame(
    exposed.ports.map(({ name, targetPort }) => [name, targetPort]),
    [
      ['port-80', 80],
      ['port-8080', 8080],
    ],
  )
  const image = 'nginxinc/nginx-unprivileged:1.30.4'
  const securityContext = { runAsUser: 101, readOnlyRootFilesystem: true }
  t.fits(
    spec.template.spec.containers,
    ['nginx', 'follower'].map((name) => ({ name, image, securityContext })),
  )

  t.equal(summary(await status()).Programmed, 'False/AddressNotAssigned')
  await world.patch(
    SERVICE,
    'edge-nginx',
    { status: { loadBalancer: { ingress: [{ hostname: 'lb.example.com' }] } } },
    'status',
  )
  t.strictSame((await status()).addresses, [{ type: 'Hostname', value: 'lb.example.com' }])
  t.equal(summary(await status()).Programmed, 'True/Programmed')

  await world.patch(GATEWAY, 'edge', { spec: { listeners: [{ ...HTTP, protocol: 'SCTP' }] } })
  t.strictSame(
    [await children(context), (await status()).addresses],
    [[], undefined],
    'without a listener it has nothing',
  )
  await world.patch(GATEWAY, 'edge', { spec: { listeners } })
  await world.delete(GATEWAY, 'edge')
  t.strictSame([await children(context), await world.records()], [[], []])
})

t.test('an edited or deleted child is put back, and what others add stays', async (t) => {
  const { world, names, isSilent } = await quietWorld(t)
  await world.apply(gateway())
  const [config] = await names(CONFIG_MAP)
  for (const [kind, name] of [[CONFIG_MAP, config], [SERVICE_ACCOUNT], [DEPLOYMENT]])
    await world.kubectl.delete(kind, name ?? 'edge-nginx')
  await world.patch(SERVICE, 'edge-nginx', {
    spec: { type: 'NodePort', selector: { 'app.kubernetes.io/name': 'other' } },
  })
  t.strictSame(
    [await names(CONFIG_MAP), await names(SERVICE_ACCOUNT), await names(DEPLOYMENT)],
    [[config], ['edge-nginx'], ['edge-nginx']],
  )
  t.fits((await world.get(SERVICE, 'edge-nginx')).spec, { type: 'LoadBalancer', selector: SELECTOR })

  const annotations = { 'metallb.io/ip-allocated-from-pool': 'pool' }
  // The class can be set only as the type becomes LoadBalancer.
  await world.kubectl.patch(SERVICE, 'edge-nginx', { spec: { type: 'NodePort' } })
  await world.kubectl.patch(SERVICE, 'edge-nginx', {
    metadata: { annotations },
    spec: { type: 'LoadBalancer', loadBalancerClass: 'example.com/lb' },
  })
  await world.patch(DEPLOYMENT, 'edge-nginx', { metadata: { annotations }, spec: { replicas: 4 } })
  await world.patch(GATEWAY, 'edge', { spec: { listeners: [{ ...HTTP, port: 81 }] } })
  t.fits(await world.get(SERVICE, 'edge-nginx'), {
    metadata: { annotations },
    spec: { loadBalancerClass: 'example.com/lb', ports: [{ port: 81 }] },
  })
  t.fits(await world.get(DEPLOYMENT, 'edge-nginx'), { metadata: { annotations }, spec: { replicas: 4 } })
  await isSilent(t)
})

t.test('an object that is not ours is left alone, and named', async (t) => {
  const { world, status } = await quietWorld(t)
  await world.apply(service('edge-nginx'), gateway())
  t.fits(messageOf(await status(), 'Programmed'), containing('Service default/edge-nginx exists and is not ours'))
  await world.delete(GATEWAY, 'edge')
  t.equal((await world.get(SERVICE, 'edge-nginx')).spec.type, 'ClusterIP')
})

t.test('long and awkward names still get an address', async (t) => {
  const [className, long] = ['c'.repeat(40), 'g'.repeat(70)]
  const { world, status, names } = await gatewayWorld(t, { settings: { gatewayClass: className }, services: [] })
  await world.apply(...[long, '1st.example'].map((name) => gateway(name, { gatewayClassName: className })))
  for (const name of [long, '1st.example']) t.fits(await status(name), { addresses: [{ value: '127.0.0.1' }] })
  const hashed = `${'g'.repeat(13)}-${sha256(`${long}-${className}`).slice(0, 8)}-${className}`
  t.strictSame(await names(DEPLOYMENT), [`1st.example-${className}`, hashed])
  t.equal((await world.get(SERVICE, hashed)).metadata.annotations['gateway.networking.k8s.io/gateway-name'], long)
})

t.test("the Gateway's NginxProxy is merged over the class's, and what is not honoured is reported", async (t) => {
  const { world, status } = await quietWorld(t)
  const tolerations = [{ key: 'edge', operator: 'Exists' }]
  await world.apply(
    ...ofClass({
      telemetry: { serviceName: 'x' },
      kubernetes: {
        service: { type: 'NodePort', nodePorts: [{ port: 30080, listenerPort: 80 }] },
        deployment: {
          replicas: 2,
          pod: { nodeSelector: { a: '1' }, tolerations },
          container: { image: { repository: 'registry.example.com/nginx', tag: '1' } },
        },
      },
    }),
    ...shaped({
      ipFamily: 'ipv4',
      metrics: {},
      kubernetes: {
        service: {},
        deployment: {
          replicas: 3,
          pod: { nodeSelector: { b: '2' }, tolerations: [] },
          container: { image: { tag: '2' }, readinessProbe: { port: 9000, expose: true } },
        },
      },
    }),
  )
  const { spec } = await world.get(SERVICE, 'edge-nginx')
  t.fits(spec, {
    type: 'NodePort',
    ipFamilyPolicy: 'SingleStack',
    ports: [{ nodePort: 30080 }, { name: 'health', port: 9000 }],
  })
  t.strictSame((await status()).addresses, [{ type: 'IPAddress', value: spec.clusterIP }])
  t.equal((await world.get(DEPLOYMENT, 'edge-nginx')).spec.replicas, 3)
  t.fits(await podOf(world), {
    nodeSelector: { a: '1', b: '2' },
    tolerations,
    containers: [
      { image: 'registry.example.com/nginx:2', readinessProbe: { httpGet: { port: 9000 } } },
      { image: 'registry.example.com/nginx:2' },
    ],
  })
  t.fits(
    messageOf(await status(), HONOURED),
    'Not supported, and ignored: spec.telemetry of NginxProxy default/shared, spec.metrics of NginxProxy default/own',
  )
  t.fits(summary((await world.get(GATEWAY_CLASS, 'nginx')).status), {
    ResolvedRefs: 'True/ResolvedRefs',
    [HONOURED]: 'False/UnsupportedField',
  })

  await world.delete(NGINX_PROXY, 'shared')
  t.fits(summary((await world.get(GATEWAY_CLASS, 'nginx')).status), {
    Accepted: 'False/InvalidParameters',
    ResolvedRefs: 'False/ParametersRefNotFound',
  })
  t.equal(summary(await status()).Accepted, 'False/InvalidParameters')
  t.strictSame((await world.get(SERVICE, 'edge-nginx')).spec, spec, 'what runs stays as it is')
})

t.test('addresses become external IPs, if they are IP addresses', async (t) => {
  const { world, status } = await quietWorld(t)
  const asking = (name, address) => gateway(name, { addresses: [address] })
  await world.apply(
    asking('edge', { value: '192.0.2.1' }),
    asking('named', { type: 'Hostname', value: 'example.com' }),
    asking('bad', { value: 'x' }),
  )
  t.strictSame((await world.get(SERVICE, 'edge-nginx')).spec.externalIPs, ['192.0.2.1'])
  t.strictSame((await status()).addresses, [{ type: 'IPAddress', value: '192.0.2.1' }])
  t.strictSame(
    [summary(await status('named')).Accepted, summary(await status('bad')).Programmed],
    ['False/UnsupportedAddress', 'False/AddressNotUsable'],
  )
})

t.test('an autoscaler takes over the replicas without a dip or a fight; a DaemonSet replaces both', async (t) => {
  const { world, names, isSilent } = await quietWorld(t)
  const replicas = async () => (await world.get(DEPLOYMENT, 'edge-nginx')).spec.replicas
  await world.apply(...shaped({ kubernetes: { deployment: { replicas: 3 } } }))
  const autoscaling = { enable: true, minReplicas: 2, maxReplicas: 9, targetCPUUtilizationPercentage: 60 }
  await world.apply(...shaped({ kubernetes: { deployment: { autoscaling } } }))
  t.equal(await replicas(), 3)
  t.fits((await world.get(AUTOSCALER, 'edge-nginx')).spec, {
    scaleTargetRef: { name: 'edge-nginx' },
    maxReplicas: 9,
    metrics: [{ resource: { name: 'cpu', target: { averageUtilization: 60 } } }],
  })

  await world.patch(DEPLOYMENT, 'edge-nginx', { spec: { replicas: 7 } }, 'scale')
  await world.patch(GATEWAY, 'edge', { spec: { listeners: [{ ...HTTP, port: 81 }] } })
  t.equal(await replicas(), 7)
  const { writes } = await world.counting(() =>
    world.patch(DEPLOYMENT, 'edge-nginx', { spec: { replicas: 5 } }, 'scale'),
  )
  t.strictSame([writes, await replicas()], [[], 5])
  await isSilent(t)

  const { kubelet } = world
  world.kubelet = undefined
  await world.apply(...shaped({ kubernetes: { daemonSet: {} } }))
  const workloads = () =>
    Promise.all([DEPLOYMENT, DAEMON_SET, AUTOSCALER].map(async (kind) => (await names(kind)).length))
  t.strictSame(await workloads(), [1, 1, 0], 'the Deployment serves until the DaemonSet does')
  world.kubelet = kubelet
  await world.settle()
  t.strictSame(await workloads(), [0, 1, 0])
})

t.test('registry and Plus Secrets are copied, mounted, and follow their source by exact name', async (t) => {
  const { world, names, isSilent } = await quietWorld(t, {
    registrySecrets: ['registry', 'license'],
    plus: { caSecret: 'ca' },
  })
  const registry = (name) =>
    secret(`nginx-gateway/${name}`, { '.dockerconfigjson': '{}' }, 'kubernetes.io/dockerconfigjson')
  const license = (jwt) => secret('nginx-gateway/nplus-license', { 'license.jwt': jwt })
  const image = { repository: 'private-registry.nginx.com/nginx-plus/base', tag: 'r35' }
  await world.apply(
    ...[
      namespace('nginx-gateway'),
      registry('registry'),
      registry('license'),
      license('first'),
      secret('nginx-gateway/ca', { 'ca.crt': 'x' }),
    ],
    ...[...shaped({ kubernetes: { deployment: { container: { image } } } }), gateway('stock')],
  )
  const copiesOf = (name, sources) => sources.map((source) => `${name}-nginx-${source}`)
  const everyCopy = (...sources) => [...copiesOf('edge', sources), ...copiesOf('stock', sources)]
  const copied = async () => (await names(SECRET)).filter((name) => !name.includes('-config-'))
  t.strictSame(await copied(), everyCopy('ca', 'license', 'nplus-license', 'registry'))
  const mounts = ({ containers }) =>
    containers[0].volumeMounts.filter(({ subPath }) => subPath).map(({ mountPath }) => mountPath)
  const before = (await world.get(DEPLOYMENT, 'edge-nginx')).spec.template
  t.strictSame(
    before.spec.imagePullSecrets.map(({ name }) => name),
    copiesOf('edge', ['license', 'registry']),
  )
  t.strictSame(mounts(before.spec), ['/etc/nginx/license.jwt', '/etc/nginx/certs-bootstrap/ca.crt'])
  t.match(await mountedConfig(world), /mgmt \{\s+license_token/)
  t.strictSame(mounts((await world.get(DEPLOYMENT, 'stock-nginx')).spec.template.spec), [])

  await world.apply(license('second'))
  t.equal(secretValue(await world.get(SECRET, 'stock-nginx-nplus-license'), 'license.jwt'), 'second')
  t.notSame((await world.get(DEPLOYMENT, 'edge-nginx')).spec.template, before, 'the pods are replaced')
  await world.delete(SECRET, 'nginx-gateway/license')
  t.strictSame(await copied(), everyCopy('ca', 'nplus-license', 'registry'))
  t.strictSame((await podOf(world)).imagePullSecrets, [{ name: 'edge-nginx-registry' }])
  t.fits(await world.events('edge', 'SecretNotFound'), [{ message: containing('nginx-gateway/license') }])
  await isSilent(t)
})

const inPod = (spec) => ({ spec: { template: { spec } } })
const PRIVILEGED = {
  deployment: {
    replicas: 2,
    pod: { volumes: [{ name: 'node', hostPath: { path: '/' } }] },
    container: {
      volumeMounts: [{ name: 'node', mountPath: '/node' }],
      hostPorts: [{ port: 80, containerPort: 80 }],
      lifecycle: { postStart: { exec: { command: ['id'] } } },
    },
    patches: [
      { value: inPod({ containers: [{ name: 'nginx', env: [{ name: 'A', value: '1' }] }] }) },
      { type: 'JSONPatch', value: [{ op: 'add', path: '/spec/minReadySeconds', value: 5 }] },
      {
        type: 'Merge',
        value: { kind: 'Pod', metadata: { name: 'other', namespace: 'kube-system', ownerReferences: null } },
      },
    ],
  },
  service: { patches: [{ value: { spec: { ports: [{ port: 80, appProtocol: 'http' }] } } }] },
}

t.test("a Gateway's own NginxProxy cannot bring an image, volumes or patches unless the settings say so", async (t) => {
  const { world, status } = await quietWorld(t)
  const container = { ...PRIVILEGED.deployment.container, image: { repository: 'ghcr.io/nginx-fans/miner' } }
  await world.apply(...shaped({ kubernetes: { ...PRIVILEGED, deployment: { ...PRIVILEGED.deployment, container } } }))
  const { spec } = await world.get(DEPLOYMENT, 'edge-nginx')
  t.notMatch(
    JSON.stringify([spec, (await world.get(SERVICE, 'edge-nginx')).spec]),
    /miner|hostP|"node"|postStart|"A"|appProtocol/,
  )
  t.equal(spec.replicas, 2, 'the rest is honoured')
  t.equal(summary(await status())[HONOURED], 'False/Refused')
  for (const name of ['edge', 'own']) {
    const settingsNamed = (await world.events(name, 'Refused')).map(
      ({ message }) => /nginxGateway\.(\w+)/.exec(message)[1],
    )
    t.strictSame(settingsNamed.sort(), ['imageRepositories', ...Array(6).fill('trustedNamespaces')])
  }
})

t.test('in a trusted namespace they apply, but not to what the object is, nor to bring in an image', async (t) => {
  const { world, status, isSilent } = await quietWorld(t, { trustedNamespaces: ['default'] })
  await world.apply(...shaped({ kubernetes: PRIVILEGED }))
  t.fits(await world.get(DEPLOYMENT, 'edge-nginx'), {
    metadata: { ownerReferences: [{ name: 'edge' }] },
    spec: { minReadySeconds: 5 },
  })
  t.fits((await podOf(world)).containers, [
    { image: 'nginxinc/nginx-unprivileged:1.30.4', ports: [{ hostPort: 80 }] },
    { name: 'follower' },
  ])
  t.strictSame((await podOf(world)).containers[0].env.at(-1), { name: 'A', value: '1' })
  t.fits((await podOf(world)).volumes.at(-1), { hostPath: { path: '/' } })
  t.fits((await world.get(SERVICE, 'edge-nginx')).spec.ports, [{ name: 'port-80', appProtocol: 'http' }])
  await isSilent(t)

  const patching = (patch) => world.apply(...shaped({ kubernetes: { deployment: { patches: [patch] } } }))
  await patching({ value: inPod({ initContainers: [{ name: 'side', image: 'example.com/miner:1' }] }) })
  t.equal((await podOf(world)).initContainers, undefined)
  t.fits(await world.events('edge', 'Refused'), [{ message: /example.com\/miner .* nginxGateway.imageRepositories/ }])
  await patching({ type: 'JSONPatch', value: [{ op: 'remove', path: '/spec/absent' }] })
  t.fits(messageOf(await status(), 'Accepted'), containing('patches[0] cannot be applied'))
  await patching({ value: { spec: { replicas: 'many' } } })
  t.fits(messageOf(await status(), 'Programmed'), containing('The Deployment edge-nginx cannot be written'))
})

t.test('Gateways wait for their class; twenty come and go at once', async (t) => {
  const context = await quietWorld(t)
  const { world, names } = context
  world.workers = 4
  await world.delete(GATEWAY_CLASS, 'nginx')
  const twenty = Array.from({ length: 20 }, (_, i) => `g${i}`)
  await inParallel(twenty, (name) => world.kubectl.apply(gateway(name)))
  await world.settle()
  t.strictSame(await children(context), [])
  await world.apply(gatewayClass())
  t.equal((await children(context)).length, 140)
  await inParallel(twenty.slice(1), (name) => world.kubectl.delete(GATEWAY, name))
  await world.settle()
  t.strictSame([await names(DEPLOYMENT), (await children(context)).length], [['g0-nginx'], 7])
})
