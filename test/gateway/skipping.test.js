// A cluster that lacks some CRDs, has the official ones, or has only the role that an earlier release printed.
import { readFile } from 'node:fs/promises'
import { parse } from 'yaml'
import { manifestsIn } from '../../infra/sandbox/kubectl.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { manifestsFor } from '../../lib/app/manifests.ts'
import { CLUSTER_ROLE, CRD, SERVICE } from '../../lib/kube/kinds.ts'
import { GATEWAY_CLASS, GROUP, TCP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { may } from '../nginx-ingress/setup.js'
import t, { containing } from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { expectAnswers } from './client.js'
import { backendTls, gateway, HTTP, httpRoute, listenerSet, policy, route, to } from './manifests.js'
import { gatewayWorld, messageOf, summary } from './setup.js'

const released = parse(await readFile(new URL('../fixtures/released-roles.yaml', import.meta.url), 'utf8'))
const RELEASED = released.find(({ sections }) => sections.nginxGateway).roles.find(({ namespace }) => !namespace).rules

const TCP = { name: 'db', port: 5432, protocol: 'TCP' }
const database = route('TCPRoute', 'db', [{ backendRefs: [{ name: 'web', port: 80 }] }])

async function setRole(world, rules) {
  await world.kubectl.patch(CLUSTER_ROLE, 'gatehouse', { rules })
  world.cluster.forgetInstallation()
  await until(
    'the role',
    async () => (await may(world, 'gatehouse-system/gatehouse', `watch tcproutes.${GROUP}`)) === (rules !== RELEASED),
  )
}

const ports = async (world) => (await world.get(SERVICE, 'edge-nginx')).spec.ports.map(({ port }) => port)
const features = async (world) =>
  (await world.get(GATEWAY_CLASS, 'nginx')).status.supportedFeatures.map(({ name }) => name)
const checks = async (world, ...names) =>
  (await world.admin('GET', '/admin/api/doctor')).json().checks.filter(({ check }) => names.includes(check))

t.test('with the released role the further kinds are skipped, and come with the new one', async (t) => {
  const { world, ask, status, isSilent } = await gatewayWorld(t)
  const { rules } = await world.get(CLUSTER_ROLE, 'gatehouse')
  await setRole(world, RELEASED)
  await world.apply(
    gateway('edge', { listeners: [HTTP, TCP], allowedListeners: { namespaces: { from: 'Same' } } }),
    httpRoute('shop', [to('web'), to('api', '/api')]),
    database,
    listenerSet('more', [{ ...HTTP, port: 81 }]),
    policy('ClientSettingsPolicy', 'size', 'Gateway/edge', { body: { maxSize: '1' } }),
    backendTls('secure', { name: 'api' }, { hostname: 'api.test', wellKnownCACertificates: 'System' }),
  )
  await world.resync()
  const upload = { method: 'POST', body: 'xx' }
  await expectAnswers(t, ask, [
    ['/', 'web', upload],
    ['/api', 500],
  ])
  t.strictSame([await ports(world), (await features(world)).includes('TCPRoute')], [[80], false])
  t.fits(messageOf((await status()).listeners[1], 'Accepted'), containing('may not write the status of tcproutes'))
  t.fits(await checks(world, 'kinds'), [
    { result: 'warning', detail: /lack of rights: GRPCRoute, .*RateLimitPolicy/, fix: /gatehouse manifests/ },
  ])
  await isSilent(t)

  await setRole(world, rules)
  await world.resync()
  t.strictSame([await ports(world), (await features(world)).includes('TCPRoute')], [[80, 81, 5432], true])
  t.equal((await ask('/', upload)).answer, 413)
  t.fits(await checks(world, 'kinds'), [{ result: 'ok' }])

  await setRole(world, RELEASED)
  await world.resync()
  t.strictSame(
    [await ports(world), (await ask('/', upload)).answer],
    [[80, 81, 5432], 413],
    'losing the rights takes nothing down',
  )
  await setRole(world, rules)
})

t.test('gatehouse manifests leaves out the CRDs of which the cluster has the official ones', async (t) => {
  const { world } = await gatewayWorld(t, { nginx: false })
  async function printed(config = world.config) {
    const remarks = []
    const yaml = await manifestsFor(config, { cluster: CLUSTER, crds: true }, (line) => remarks.push(line))
    return [manifestsIn(yaml).some(({ metadata }) => metadata.name === `httproutes.${GROUP}`), remarks]
  }
  t.strictSame(await printed(), [true, []], 'our own are replaced')

  await world.kubectl.patch(CRD, `httproutes.${GROUP}`, { spec: { names: { categories: ['gateway-api'] } } })
  await until('discovery', async () => !(await printed())[0])
  t.fits(await printed(), [false, [/^Left out.*: httproutes.gateway.networking.k8s.io$/]])
  t.fits(await checks(world, 'CRDs'), [{ result: 'warning', detail: /would replace .* httproutes/ }])

  const unreachable = {
    ...world.config,
    clusters: { [CLUSTER]: { ...world.config.clusters[CLUSTER], server: 'https://127.0.0.1:1' } },
  }
  t.fits(await printed(unreachable), [true, [/^Warning: .* clusters.test.nginxGateway.crds/, /cannot be reached/]])
  await world.kubectl.patch(CRD, `httproutes.${GROUP}`, { spec: { names: { categories: null } } })
})

// Last, because it deletes a CRD.
t.test('a kind without its CRD is skipped, and is no failure', async (t) => {
  const { world, ask, status, isSilent } = await gatewayWorld(t)
  await world.kubectl.delete(CRD, `${TCP_ROUTE.resource}.${GROUP}`)
  await until('the CRD to go', async () => /CRD: TCPRoute$/.test((await checks(world, 'kinds'))[0].detail))
  await world.apply(gateway('edge', { listeners: [HTTP, TCP] }), httpRoute('shop', [to('web')]))
  await world.resync()
  t.strictSame(
    [(await ask('/')).answer, summary((await status()).listeners[1]).Accepted],
    ['web', 'False/UnsupportedProtocol'],
  )
  t.fits(await checks(world, 'CRDs', 'kinds'), [{ result: 'ok' }, { result: 'warning', fix: /install the CRDs/ }])
  await isSilent(t)
})
