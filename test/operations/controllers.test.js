// The operations know no controller. This takes each real one, with its example, from arrival to departure.
import { readFile } from 'node:fs/promises'
import { DEMOS } from '../../infra/sandbox/demos/index.ts'
import { giveEndpoints } from '../../infra/sandbox/endpoints.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { refName } from '../../lib/contract/index.ts'
import { CRD } from '../../lib/kube/kinds.ts'
import { sharedCluster } from '../support/cluster.js'
import { CLUSTER, startWorld } from '../support/world.js'
import { adminOf, lines, loseTable } from './setup.js'
import t from '../support/tap.js'

t.test('every controller at once', async (t) => {
  const { plane } = await sharedCluster()
  const demos = await Promise.all(DEMOS.map((start) => start(plane)))
  const world = await startWorld(t, {
    sections: Object.assign({}, ...demos.map(({ sections }) => sections)),
    runners: demos.flatMap(({ runners = [] }) => runners),
  })
  t.teardown(() => Promise.all(demos.map((demo) => demo.close())))
  world.workers = 4
  const admin = adminOf(world)
  const failed = async () => (await admin.get('doctor')).checks.filter(({ result }) => result === 'failed')
  t.strictSame(await failed(), [], 'doctor, on an empty cluster')

  for (const example of demos.flatMap(({ examples }) => examples))
    await world.kubectl.apply(await readFile(new URL(`../../examples/${example}`, import.meta.url), 'utf8'))
  await giveEndpoints(world.kubectl)
  await world.resync()
  await world.advance(10_000)
  t.strictSame(await failed(), [], 'doctor, with the examples')
  t.strictSame(lines(await admin.get('plan')), [], 'nothing is left to plan')
  const before = await world.records()
  t.equal(new Set(before.map(({ key }) => key.controller)).size, demos.length)
  for (const subject of new Set(before.flatMap(({ owner }) => (owner ? [refName(owner)] : []))))
    t.fits(
      (await admin.get('explain', { subject })).items,
      [{ subject, object: { exists: true }, work: { 0: { key: String } } }],
      subject,
    )

  const route = before.find(({ type }) => type === 'route-status')
  t.fits(
    (await admin.get('explain', { subject: `HTTPRoute/${route.name}` })).items,
    [{ healthy: true, records: [{ type: route.type, name: route.name }] }],
    "a route's record is found, although its Gateway owns it",
  )

  const definitions = async () =>
    (await admin.get('doctor')).checks.filter(({ check, result }) => check === 'CRDs' && result !== 'ok')
  t.strictSame(await definitions(), [], 'our own CRDs')
  const annotations = { 'api-approved.kubernetes.io': 'https://github.com/kubernetes-sigs/gateway-api/pull/1' }
  await world.kubectl.patch(CRD, 'gatewayclasses.gateway.networking.k8s.io', { metadata: { annotations } })
  t.fits(await definitions(), [{ result: 'warning', detail: /would replace/, fix: /clusters.test.nginxGateway/ }])

  await loseTable(world)
  world.calls = []
  t.fits(await admin.agree('import'), { finished: true })
  await world.settle()
  const names = (records) => records.map(({ type, name, failure }) => [type, name, failure?.message])
  t.strictSame(names(await world.records()), names(before), 'import rebuilds a lost table')
  t.strictSame(
    world.calls.filter(({ system, write }) => system === 'cloud' && write),
    [],
    'without a write to a cloud',
  )

  // A certificate is deleted by an operation, which a later round finds finished.
  let result = { finished: false, errors: [] }
  await until(
    'the drain',
    async () => (result = await admin.agree('drain', { delete: true })).finished || result.errors.length,
  )
  t.strictSame([result.errors, await world.records()], [[], []])
  t.strictSame((await admin.get('drain', { cluster: CLUSTER, delete: true })).items, [], 'no finalizer is left')
})
