// The engine's rules of caution, as a user of the tunnel meets them.
import { DEPLOYMENT, EVENT, INGRESS, SERVICE } from '../../lib/kube/kinds.ts'
import { inParallel } from '../../lib/support/batches.ts'
import { HOUR, MINUTE, SECOND } from '../../lib/support/time.ts'
import { adminOf, lines, numbered, site } from '../operations/setup.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import { annotated, cloudflareWorld, FINALIZER, pair } from './setup.js'
import t, { soakOnly } from '../support/tap.js'

const CONNECTOR = 'gatehouse-system/controlled-cloudflared-connector'

async function start(t, options) {
  const context = await cloudflareWorld(t, options)
  const { world, cloudflare, section } = context
  const tunnelAt = (host) => ['prod', 'next'].find((name) => host === `${cloudflare.tunnel(name)?.id}.cfargotunnel.com`)
  return {
    ...context,
    admin: adminOf(world),
    edit: (settings) => world.reconfigure({ sections: { cloudflare: { ...section, ...settings } } }),
    /** The tunnels that a site's CNAME and its Ingress's address name. */
    tunnelsOf: async (name) => [
      tunnelAt(cloudflare.records.find((record) => record.name === `${name}.example.com`)?.content),
      tunnelAt((await world.get(INGRESS, name)).status.loadBalancer.ingress?.[0].hostname),
    ],
    generation: async () => (await world.get(DEPLOYMENT, CONNECTOR))?.metadata.generation,
  }
}

const stepsIn = (logs) => logs.flatMap(({ step }) => (step ? `${step.action} ${step.type} ${step.name}` : [])).sort()

t.test('after an edit of tunnelName, DNS moves only once the new tunnel has a connector', async (t) => {
  const { world, cloudflare, admin, edit, tunnelsOf, generation } = await start(t)
  await world.apply(site('shop'), site('blog'))
  await edit({ tunnelName: 'next' })
  await world.kubectl.apply(site('new'))
  const planned = lines(await admin.get('plan')).sort()
  world.logs = []
  await world.resync()
  t.strictSame(
    [await tunnelsOf('shop'), await tunnelsOf('new')],
    [
      ['prod', 'prod'],
      ['next', 'next'],
    ],
  )
  t.strictSame([cloudflare.rules('prod').length, cloudflare.rules('next').length, await generation()], [3, 4, 2])
  t.fits(await world.events('shop', 'AwaitingConnector'), [{ message: /until the tunnel next has a connector/ }])
  t.fits((await admin.get('plan')).items, { length: 3, 0: { why: 'once the tunnel next has a connector' } })

  const { cloud, writes } = await world.counting(() => world.advance(HOUR))
  t.ok(cloud.length < 50, `it asks ${cloud.length} times in an hour`)
  t.strictSame(writes, [])
  cloudflare.connect('next')
  await world.patch(
    DEPLOYMENT,
    CONNECTOR,
    { status: { observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 } },
    'status',
  )
  t.strictSame(await tunnelsOf('shop'), ['next', 'next'], "the Deployment's status ends the wait at once")
  t.strictSame(stepsIn(world.logs), planned, 'the first plan listed every step')
})

t.test('the connector leaves the old tunnel only when the new one has every route', async (t) => {
  const { world, admin, cloudflare, edit, tunnelsOf, generation } = await start(t)
  const shop = (timeout) =>
    ingress('shop', [rule('shop.example.com')], { annotations: annotated({ 'tls-timeout': timeout }) })
  await world.apply(shop('5s'), site('blog'))
  await world.apply(shop('never'))
  await edit({ tunnelName: 'next' })
  await world.resync()
  t.strictSame([await generation(), await tunnelsOf('blog')], [1, ['prod', 'prod']])
  t.fits(await world.events('shop', 'SwitchoverBlocked'), [
    { message: /shop.example.com cannot move to the tunnel next/ },
  ])
  t.strictSame((await admin.get('plan')).items, [], 'a plan promises nothing that waits for the user')

  await world.apply(shop('5s'))
  cloudflare.connect('next')
  await world.advance(10 * SECOND)
  t.strictSame([await generation(), await tunnelsOf('shop')], [2, ['next', 'next']])
})

t.test('nor while a host that has its new route can no longer follow with its DNS', async (t) => {
  const { world, admin, edit, tunnelsOf, generation } = await start(t)
  const invalid = (name) =>
    ingress(name, [rule(`${name}.example.com`)], { annotations: annotated({ 'tls-timeout': 'never' }) })
  await world.apply(site('shop'), site('blog'))
  await world.apply(invalid('shop'))
  await edit({ tunnelName: 'next' })
  await world.resync()
  await world.apply(invalid('blog'))
  await world.apply(site('shop'))
  t.strictSame([await generation(), await tunnelsOf('blog')], [1, ['prod', 'prod']])
  t.fits(await world.events('blog', 'SwitchoverBlocked'), [{ message: /blog.example.com cannot move/ }])
  t.strictSame((await admin.get('plan')).items, [])
  await world.apply(site('blog'))
  t.equal(await generation(), 2)
})

t.test('what an edit of the classes or the connector would remove is held, and keeps its status', async (t) => {
  const { world, admin, edit, dns, tunnelsOf, generation } = await start(t)
  await world.apply(site('shop'), ingress('api', [rule('shop.example.com', path('/api'))]))
  await edit({ ingressClass: 'other', controllerClass: 'example.com/other', connector: { enabled: false } })
  await world.resync()
  t.strictSame([dns(), await generation()], [pair('shop.example.com'), 1])
  t.strictSame(
    [await tunnelsOf('shop'), await tunnelsOf('api')],
    [
      ['prod', 'prod'],
      [undefined, 'prod'],
    ],
  )

  await admin.agree('approve')
  await world.settle()
  t.strictSame([dns(), await generation(), await tunnelsOf('api')], [[], undefined, [undefined, undefined]])
  t.fits(await world.kubectl.list(INGRESS), Array(2).fill({ metadata: { finalizers: undefined } }))
})

t.test("a second installation's Ingress keeps its finalizer", async (t) => {
  const { world } = await start(t)
  const theirs = site('theirs')
  theirs.spec.ingressClassName = 'second-tunnel'
  theirs.metadata.finalizers = [FINALIZER]
  const { writes } = await world.counting(async () => {
    await world.apply(theirs)
    await world.delete(INGRESS, 'theirs')
    await world.resync()
  })
  t.strictSame([writes, (await world.get(INGRESS, 'theirs')).metadata.finalizers], [[], [FINALIZER]])
})

t.test('among 20 backends, only a change to one of them causes a pass', async (t) => {
  const { world, answer } = await start(t)
  const names = numbered(20, (name) => name)
  await world.apply(...names.map((name) => service(name)), ...names.map((name) => site(name, path('/', name))))
  world.calls = []
  await world.apply(service('unrelated'))
  t.strictSame(
    world.calls.filter(({ system }) => system === 'cluster'),
    [],
  )
  await world.delete(SERVICE, 'n7')
  t.equal(answer('https://n7.example.com/'), 'http_status:503')
  await world.apply(site('n7', path('/', 'later')))
  await world.apply(service('later'))
  t.match(answer('https://n7.example.com/'), /later/, 'nor is one missed that was named before it existed')
})

for (const [count, options] of [
  [40, {}],
  [3000, soakOnly],
]) {
  t.test(`an outage beside ${count} Ingresses is reported once, and writes few Events`, options, async (t) => {
    const { world, cloudflare, admin, zone } = await start(t)
    const create = (sites) => inParallel(sites, (one) => world.kubectl.create(one))
    const warnings = async () => (await world.kubectl.list(EVENT)).filter(({ type }) => type === 'Warning')
    async function outage() {
      for (const status of [502, 503, 520]) {
        cloudflare.faults = [{ status }]
        await world.resync()
        await world.advance(8 * SECOND)
      }
    }
    await create(numbered(count, site))
    await world.resync()
    await outage()
    t.strictSame(await warnings(), [], 'an Ingress with nothing to change gets none')
    t.fits((await admin.status()).failing, [{ error: /Cloudflare answered 520/ }])

    await create(numbered(30, (name) => site(`more-${name}`)))
    await outage()
    t.equal((await warnings()).length, 5, 'of those that wait, five are told')
    cloudflare.faults = []
    await world.advance(6 * MINUTE)
    t.strictSame([zone.records.size, (await admin.status()).failing], [2 * (count + 30), []])
  })
}
