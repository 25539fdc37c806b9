import { ConnectorRunner } from '../../infra/sandbox/simulators/cloudflare/connector.ts'
import { settingsSchema } from '../../lib/controllers/cloudflare-tunnel/settings.ts'
import { CLUSTER_ROLE, DEPLOYMENT, DISRUPTION_BUDGET, ROLE } from '../../lib/kube/kinds.ts'
import { HOUR } from '../../lib/support/time.ts'
import { toolsOf } from '../hosts/tools.js'
import { site } from '../operations/setup.js'
import { endpoints } from '../support/manifests.js'
import t from '../support/tap.js'
import { cloudflareWorld } from './setup.js'

const CONNECTOR = 'gatehouse-system/controlled-cloudflared-connector'
const OUR_ROLE = 'gatehouse-system/gatehouse'
const READY = { 'shop.example.com': 'ready' }

async function start(t, connector = {}) {
  const before = ({ world, cloudflare }) => world.kubelet.runners.push(new ConnectorRunner(cloudflare, world.kubectl))
  const { world, section } = await cloudflareWorld(t, { runners: [], before, settings: { connector } })
  await world.apply(endpoints('web'), site('shop'))
  const tools = toolsOf(world)
  const reconfigure = (connector) => world.reconfigure({ sections: { cloudflare: { ...section, connector } } })
  return {
    ...{ world, reconfigure, ...tools },
    configure: (connector) => reconfigure(connector).then(() => world.resync()),
    pod: async () => (await world.get(DEPLOYMENT, CONNECTOR)).spec.template.spec,
    check: async (name) => (await tools.admin.get('doctor')).checks.find(({ check }) => check === name),
  }
}

const isAboutBudgets = ({ resources }) => resources.includes(DISRUPTION_BUDGET.resource)

t.test('by default it names its metrics port, and has nothing to do with budgets', async (t) => {
  const { world, pod, check } = await start(t)
  t.fits((await pod()).containers, [
    {
      image: 'cloudflare/cloudflared:2026.10.0',
      ports: [{ name: 'metrics', containerPort: 44483 }],
      readinessProbe: { httpGet: { path: '/ready', port: 44483 } },
    },
  ])
  const roles = [await world.get(CLUSTER_ROLE, 'gatehouse'), await world.get(ROLE, OUR_ROLE)]
  t.strictSame(roles.flatMap(({ rules }) => rules).filter(isAboutBudgets), [])
  await world.counting(() => world.resync())
  t.strictSame(
    world.calls.filter(({ name }) => name.includes('/policy/')),
    [],
  )

  t.fits(await check('connector'), {
    controller: 'cloudflare',
    result: 'warning',
    detail: /1 replica/,
    fix: /replicas: 2/,
  })
  await world.patch(DEPLOYMENT, CONNECTOR, { spec: { replicas: 3 } })
  t.fits(await check('connector'), { result: 'ok', detail: '3 replicas' }, 'an autoscaler counts too')
})

t.test('several replicas are spread over nodes, unless the settings say how', async (t) => {
  const { world, pod, configure, check } = await start(t, { replicas: 2 })
  const { selector } = (await world.get(DEPLOYMENT, CONNECTOR)).spec
  t.fits((await pod()).topologySpreadConstraints, [
    { topologyKey: 'kubernetes.io/hostname', whenUnsatisfiable: 'ScheduleAnyway', labelSelector: selector },
  ])
  const byZone = [{ maxSkew: 1, topologyKey: 'topology.kubernetes.io/zone', whenUnsatisfiable: 'DoNotSchedule' }]
  await configure({ replicas: 2, topologySpreadConstraints: byZone })
  t.strictSame((await pod()).topologySpreadConstraints, byZone)
  for (const connector of [{ replicas: 2, topologySpreadConstraints: [] }, { replicas: 1 }]) {
    await configure(connector)
    t.equal((await pod()).topologySpreadConstraints, undefined)
    t.strictSame((await world.counting(() => world.resync())).writes, [])
  }
  await configure({ enabled: false })
  t.equal(await check('connector'), undefined)
})

t.test('a PodDisruptionBudget', async (t) => {
  const { world, configure, reconfigure, check, healths, admin } = await start(t, {
    replicas: 2,
    podDisruptionBudget: {},
  })
  const budget = async () => (await world.get(DISRUPTION_BUDGET, CONNECTOR))?.spec
  const { selector } = (await world.get(DEPLOYMENT, CONNECTOR)).spec

  await t.test('is made, put back and edited', async (t) => {
    t.fits(await budget(), { maxUnavailable: 1, selector })
    t.fits(await check('connector'), { result: 'ok', detail: /with a PodDisruptionBudget/ })
    t.strictSame((await world.counting(() => world.resync())).writes, [])
    await world.delete(DISRUPTION_BUDGET, CONNECTOR)
    await world.resync()
    t.fits(await budget(), { maxUnavailable: 1 })
    await configure({ replicas: 2, podDisruptionBudget: { minAvailable: '51%' } })
    t.fits(await budget(), { minAvailable: '51%', maxUnavailable: undefined })
    t.fits(await check('connector'), { result: 'warning', detail: /drain would never finish/ })
  })

  await t.test('is removed when it is switched off, under the rights of the new manifests', async (t) => {
    await configure({ replicas: 2, podDisruptionBudget: { enabled: false } })
    t.equal(await budget(), undefined)
    t.strictSame((await admin.status()).attention, [])
  })

  await t.test('without its rights, it fails alone and doctor says why', async (t) => {
    await reconfigure({ replicas: 2, podDisruptionBudget: {} })
    const { rules } = await world.get(ROLE, OUR_ROLE)
    world.cluster.forgetInstallation()
    await world.patch(ROLE, OUR_ROLE, { rules: rules.filter((rule) => !isAboutBudgets(rule)) })
    await world.resync()
    await world.apply(site('blog'))
    t.strictSame(await healths(), { ...READY, 'blog.example.com': 'ready' })
    t.fits((await admin.status()).failing, [{ error: /poddisruptionbudgets.* is forbidden/ }])
    t.fits(await check('RBAC'), { result: 'failed', detail: /get poddisruptionbudgets/, fix: /gatehouse manifests/ })

    await configure({ replicas: 2 })
    await world.advance(HOUR)
    t.strictSame((await admin.status()).failing, [], 'and giving it up needs no right either')
  })
})

t.test('an upgrade rolls the connector in place, and its hosts stay ready meanwhile', async (t) => {
  const { world, configure, healths, pod } = await start(t, { image: 'cloudflare/cloudflared:2026.7.3', replicas: 1 })
  const before = await world.get(DEPLOYMENT, CONNECTOR)
  const { kubelet } = world
  t.teardown(() => kubelet.close())
  world.kubelet = undefined
  const { writes } = await world.counting(() => configure({}))
  t.fits(writes, [/^PATCH .*\/deployments\/controlled-cloudflared-connector$/])
  t.fits(await pod(), { containers: [{ image: /2026\.10\.0$/ }] })
  t.fits(await world.get(DEPLOYMENT, CONNECTOR), {
    metadata: { uid: before.metadata.uid },
    spec: { replicas: 1, selector: before.spec.selector, strategy: { type: 'RollingUpdate' } },
    status: { observedGeneration: before.metadata.generation },
  })
  t.strictSame(await healths(), READY)
})

t.test('a budget that makes no sense is refused', async (t) => {
  const errorsIn = (podDisruptionBudget) =>
    settingsSchema
      .safeParse({ accountId: 'a', tunnelName: 'a', apiToken: 'a', connector: { podDisruptionBudget } })
      .error?.issues.map(({ message }) => message)
  t.fits(errorsIn({ minAvailable: 1, maxUnavailable: 1 }), [/not both/])
  for (const minAvailable of ['half', '150%', -1, 1.5])
    t.fits(errorsIn({ minAvailable }), [/number of pods/], `${minAvailable}`)
})
