import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { manifestsIn } from '../../infra/sandbox/kubectl.ts'
import { until } from '../../infra/sandbox/processes.ts'
import { crds } from '../../lib/controllers/ngrok/crds.ts'
import { readOnlyContext } from '../../lib/engine/index.ts'
import { pathOf } from '../../lib/kube/api.ts'
import { CRD } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { ingress, namespace, rule, service } from '../support/manifests.js'
import {
  agent,
  AGENT,
  cloud,
  CLOUD,
  DENY,
  domain,
  DOMAIN,
  FINALIZER,
  keyPair,
  ngrokWorld,
  POLICY,
  tlsSecret,
} from './setup.js'
import t from '../support/tap.js'

const UPSTREAM = new URL('../../../shared/upstream/crds/', import.meta.url)
const HOST = 'shop.ngrok.app'

/** A Domain and a CloudEndpoint as the operator leaves them. No event tells of them. */
async function leftByTheOperator({ world, ngrok }) {
  const metadata = '{"owned-by":"ngrok-operator"}'
  const reservation = ngrok.domains.create({ domain: HOST, metadata, description: 'Created by ngrok-operator' })
  const endpoint = ngrok.endpoints.create({
    ...{ type: 'cloud', url: `https://${HOST}`, metadata, description: 'Created by the ngrok-operator' },
    traffic_policy: JSON.stringify(DENY, null, 2),
  })
  world.dropEvents = true
  await world.apply(domain('shop-ngrok-app', HOST), cloud('shop'))
  await world.patch(DOMAIN, 'shop-ngrok-app', { status: { id: reservation.id, domain: HOST } }, 'status')
  await world.patch(CLOUD, 'shop', { status: { id: endpoint.id } }, 'status')
  await world.patch(CLOUD, 'shop', { metadata: { finalizers: [FINALIZER] } })
  world.dropEvents = false
  return { reservation, endpoint }
}

function migrationOf({ runtime }, records = []) {
  const [target] = runtime.targets
  return target.controller.migration(records, readOnlyContext(runtime, target))
}

t.test('a pass takes over what the operator made, without a write to ngrok', async (t) => {
  const context = await ngrokWorld(t)
  const { world, ngrok, status, condition, online } = context
  const { reservation, endpoint } = await leftByTheOperator(context)
  const ids = async () => [(await status(DOMAIN, 'shop-ngrok-app')).id, (await status(CLOUD, 'shop')).id]

  ngrok.faults.push({ status: 503, times: 6 })
  await world.resync()
  t.strictSame(await ids(), [reservation.id, endpoint.id], 'the ids stay while ngrok cannot confirm them')
  await world.advance(MINUTE)
  t.fits(await condition(CLOUD, 'shop'), { status: 'True' })
  t.strictSame([await ids(), ngrok.writes], [[reservation.id, endpoint.id], []])
  await world.delete(CLOUD, 'shop')
  t.strictSame(online(), [])
})

t.test('a CloudEndpoint that was deleted between the two controllers still goes offline', async (t) => {
  const context = await ngrokWorld(t)
  const { world, online } = context
  await leftByTheOperator(context)
  world.dropEvents = true
  await world.delete(CLOUD, 'shop')
  await world.resync()
  t.strictSame([online(), await world.get(CLOUD, 'shop')], [[], undefined])
})

const beforeTheTakeover = {
  async 'while ngrok throttles'({ world, ngrok }) {
    ngrok.recentCalls = Array(120).fill(world.clock.now())
    await world.patch(CLOUD, 'shop', { metadata: { annotations: { touched: 'yes' } } })
  },
  'while its policy is missing': ({ world }) =>
    world.apply(cloud('shop', { trafficPolicy: { targetRef: { name: 'missing' } } })),
  'while ngrok refuses the delete': ({ ngrok }) => ngrok.faults.push({ match: /^DELETE/, status: 503, times: 2 }),
}
for (const [when, arrange] of Object.entries(beforeTheTakeover))
  t.test(`an inherited endpoint goes offline when it is deleted ${when}`, async (t) => {
    const context = await ngrokWorld(t)
    const { world, online } = context
    await leftByTheOperator(context)
    await arrange(context)
    await world.delete(CLOUD, 'shop')
    await world.advance(2 * MINUTE)
    t.strictSame(
      [online(), await world.get(CLOUD, 'shop'), await world.records('ngrok-cloud-endpoint')],
      [[], undefined, []],
    )
  })

t.test('an inherited endpoint with another scheme is replaced', async (t) => {
  const context = await ngrokWorld(t)
  const { world, online, condition } = context
  await leftByTheOperator(context)
  await world.apply(cloud('shop', { url: `http://${HOST}` }))
  t.strictSame([online(), (await condition(CLOUD, 'shop')).status], [[`http://${HOST}`], 'True'])
})

for (const recorded of [true, false])
  t.test(`a copy has not inherited the endpoint of its ${recorded ? '' : 'un'}recorded original`, async (t) => {
    const context = await ngrokWorld(t)
    const { world, ngrok, status } = context
    const { endpoint } = await leftByTheOperator(context)
    if (recorded) await world.resync()
    world.dropEvents = true
    if (recorded) await world.patch(CLOUD, 'shop', { status: { id: null } }, 'status')
    await world.apply(namespace('restored'), cloud('restored/shop', { url: 'https://copy.ngrok.app' }))
    await world.patch(CLOUD, 'restored/shop', { status: { id: endpoint.id } }, 'status')
    world.dropEvents = false
    const { seeds } = await migrationOf(world, await world.records())
    t.notOk(seeds.some(({ key }) => key.includes('restored')))

    await world.patch(CLOUD, 'restored/shop', { metadata: { annotations: { touched: 'yes' } } })
    t.not((await status(CLOUD, 'restored/shop')).id, endpoint.id)
    await world.delete(CLOUD, 'restored/shop')
    t.fits(ngrok.endpoints.items, { length: 1, 0: { id: endpoint.id, url: `https://${HOST}` } })
  })

t.test('an imported custom domain is not called Ready before ngrok has been asked', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t)
  const { id, domain: host } = ngrok.domains.create({ domain: 'shop.example.com' })
  world.dropEvents = true
  await world.apply(domain('shop', host))
  await world.patch(DOMAIN, 'shop', { status: { id, domain: host } }, 'status')
  const [{ key, ...seed }] = (await migrationOf(world)).seeds
  const record = { ...seed, state: 'active', version: 0, token: 'seed', createdAt: world.clock.now() }
  await world.state.records.save({ cluster: 'test', controller: 'ngrok', name: key }, record)
  ngrok.faults.push({ status: 503 })
  await world.resync()
  t.equal(await condition(DOMAIN, 'shop'), undefined)
  ngrok.faults = []
  await world.advance(MINUTE)
  t.fits(await condition(DOMAIN, 'shop'), { status: 'False', reason: 'ProvisioningError' })
})

t.test('migration() seeds the ids in status, and lists what would not carry over', async (t) => {
  const context = await ngrokWorld(t)
  const { world } = context
  const { reservation, endpoint } = await leftByTheOperator(context)
  world.dropEvents = true
  await world.apply(
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'IngressClass',
      metadata: { name: 'ngrok' },
      spec: { controller: 'k8s.ngrok.com/ingress-controller' },
    },
    ingress('blog', [rule('blog.ngrok.app')], { ingressClassName: 'ngrok' }),
    ingress('unrelated', [rule('blog.example.com')]),
    service('database', { type: 'LoadBalancer', loadBalancerClass: 'ngrok' }),
    tlsSecret('client', await keyPair('client')),
    domain('regional', 'eu.ngrok.app', { region: 'eu' }),
    agent('fine'),
    agent('borrowing', { clientCertificateRefs: [{ name: 'client', namespace: 'pki' }] }),
    agent('several', { clientCertificateRefs: [{ name: 'client' }, { name: 'client' }] }),
    agent('proxied', { upstream: { url: 'web.default:80', proxyProtocolVersion: '1' } }),
  )

  let migration
  t.strictSame((await world.counting(async () => (migration = await migrationOf(world)))).writes, [])
  t.strictSame(migration.findings.map(({ kind, object }) => `${kind} ${object.kind} ${object.name}`).sort(), [
    'meaning AgentEndpoint proxied',
    'meaning Domain shop-ngrok-app',
    'unsupported AgentEndpoint borrowing',
    'unsupported AgentEndpoint several',
    'unsupported Domain regional',
    'unsupported Ingress blog',
    'unsupported Service database',
  ])
  t.fits(migration.seeds, [
    { key: 'domains/default/shop-ngrok-app', outputs: { id: reservation.id }, origin: 'adopted' },
    { key: 'cloudendpoints/default/shop', outputs: { id: endpoint.id } },
  ])
  await world.resync()
  const recorded = (await world.records()).map(({ key, type, name }) => [key.name, type, name].join())
  for (const { key, type, name } of migration.seeds)
    t.ok(recorded.includes([key, type, name].join()), 'a pass uses the same record')
})

const skip = !existsSync(UPSTREAM) && "the operator's CRDs are not at ../shared/upstream"

t.test("every field of the operator's CRDs is known to ours", { skip }, async (t) => {
  const fieldsIn = ({ properties = {}, items }, path) => [
    ...Object.entries(properties).flatMap(([name, inner]) => [
      `${path}.${name}`,
      ...fieldsIn(inner, `${path}.${name}`),
    ]),
    ...(items ? fieldsIn(items, path) : []),
  ]
  const fieldsOf = ({ spec }) => fieldsIn(spec.versions[0].schema.openAPIV3Schema.properties.spec, spec.names.kind)
  const ours = crds({ defaultDomainReclaimPolicy: 'Delete' }).flatMap(fieldsOf)
  const theirs = readdirSync(UPSTREAM)
    .filter((file) => file.includes('ngrok'))
    .flatMap((file) => manifestsIn(readFileSync(new URL(file, UPSTREAM), 'utf8')))
    .flatMap(fieldsOf)
  t.ok(theirs.includes('AgentEndpoint.tlsTermination.mutualTLS.mode'))
  t.strictSame(
    theirs.filter((field) => !ours.includes(field)),
    [],
  )
})

t.test("everything works on the operator's own CRDs", { skip }, async (t) => {
  const { world, status, condition } = await ngrokWorld(t)
  const files = readdirSync(UPSTREAM).filter((file) => file.includes('ngrok'))
  for (const crd of files.flatMap((file) => manifestsIn(readFileSync(new URL(file, UPSTREAM), 'utf8')))) {
    const { resourceVersion } = (await world.get(CRD, crd.metadata.name)).metadata
    const body = { ...crd, metadata: { ...crd.metadata, resourceVersion } }
    await world.kubectl.api.request({ method: 'PUT', path: pathOf(CRD, undefined, crd.metadata.name), body })
  }
  world.cluster.forgetInstallation()
  const isRefused = (manifest) =>
    world.kubectl.create(manifest, { dryRun: 'All' }).then(
      () => false,
      () => true,
    )
  await until("the operator's schema", () => isRefused(agent('probe', { trafficPolicy: {} })))

  await world.apply(
    readFileSync(new URL('../../examples/ngrok.yaml', import.meta.url), 'utf8'),
    domain('wild', '*.example.com'),
  )
  for (const [kind, name] of [
    [AGENT, 'receiver'],
    [CLOUD, 'old-address'],
    [POLICY, 'rate-limit'],
  ])
    t.fits(await condition(kind, `hooks/${name}`), { status: 'True', observedGeneration: 1 }, kind.kind)
  t.fits(await status(DOMAIN, 'wild'), { acmeChallengeCNAMETarget: String, acmeChallengeCnameTarget: undefined })
  t.strictSame((await world.counting(() => world.resync())).writes, [])
})
