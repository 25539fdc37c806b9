// What passes put into the history.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { DAY, HOUR, MINUTE } from '../../lib/support/time.ts'
import { computeWorld, MCRT } from '../certificates/setup.js'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { adminOf, numbered, site, writesOf } from '../operations/setup.js'
import { path } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER, WEBHOOK_TOKEN } from '../support/world.js'
import { auditEvent, review } from '../triggers/samples.js'

const cluster = CLUSTER
const SHOP = 'shop.example.com'

async function start(t, options, make = cloudflareWorld) {
  const context = await make(t, options)
  const { world } = context
  const admin = adminOf(world)
  const history = async (query) => (await admin.get('history', query)).items

  /** Applies sites, and has the audit log name these users: `[user, object]` each. */
  async function applyAs(...changes) {
    await world.settle()
    world.dropEvents = true
    await world.kubectl.apply(...changes.map(([, object]) => object))
    await world.cluster.flush()
    world.dropEvents = false
    const items = changes.map(([username, { metadata }]) =>
      auditEvent({ user: { username }, objectRef: { ...auditEvent().objectRef, ...metadata } }),
    )
    await world.admin('POST', `/hooks/${cluster}/audit`, { items }, WEBHOOK_TOKEN)
    await world.settle()
  }
  return { ...context, admin, history, applyAs }
}

t.test('a change is kept with its steps, its cause and its user', async (t) => {
  const { world, history, applyAs } = await start(t)
  await world.apply(site('first'))
  t.fits(await history({ host: 'first.example.com' }), [
    { user: /\w/, cause: /^Ingress\/default\/first: [\da-f-]{36}$/ },
  ])

  await applyAs(['developer', site('shop')], ['operator', site('blog')])
  t.fits(await history({ limit: 1 }), [
    {
      kind: 'change',
      cluster,
      key: 'cloudflare/tunnel',
      summary: 'Created 4 resources',
      user: /^(developer, operator|operator, developer)$/,
    },
  ])
  const step = { action: 'create', hosts: [SHOP], user: 'developer' }
  t.fits(
    await history({ host: 'https://Shop.example.com/cart' }),
    [
      {
        user: 'developer',
        cause: 'Ingress/default/shop: id',
        summary: 'Created 2 resources',
        stepCount: 2,
        steps: [step, step],
      },
    ],
    "a host's history has only its own part",
  )

  await applyAs(...numbered(40, (name) => [name === 'n39' ? 'admin' : 'ci', site(name)]))
  t.fits(await history({ limit: 1 }), [{ stepCount: 80, steps: { length: 80 } }], 'every step can be read')
  t.fits(await history({ host: 'n0.example.com' }), [{ user: 'ci' }])
  t.fits(
    await history({ host: 'n39.example.com' }),
    [{ user: 'admin, ci' }],
    'of a large apply, only the users are known',
  )

  const before = await history()
  const writes = await writesOf(world, async () => {
    await world.patch(INGRESS, 'shop', { metadata: { labels: { a: 'b' } } })
    await world.resync()
  })
  t.strictSame(
    [await history(), writes.filter(({ name }) => /histor|job/.test(name))],
    [before, []],
    'no change, no entry',
  )

  await world.delete(INGRESS, 'shop')
  t.fits(await history({ host: SHOP }), [{ summary: 'Deleted 2 resources', user: /\w/ }, { user: 'developer' }])
})

t.test('the user outlasts an admission request that comes early, and a pause', async (t) => {
  const { world, admin, history, applyAs } = await start(t)
  await world.apply(site('first'))
  world.dropEvents = true
  const request = review({ namespace: 'default', name: 'shop', userInfo: { username: 'developer' } })
  await world.admin('POST', `/hooks/${cluster}/admission/${WEBHOOK_TOKEN}`, request)
  await world.drain(500)
  await world.kubectl.apply(site('shop'))
  await world.advance(2 * MINUTE)
  t.fits(await history({ host: SHOP }), [{ user: 'developer' }])

  await admin.post('pause', { cluster })
  await applyAs(['operator', site('shop', path('/v2'))])
  await admin.post('resume', { cluster })
  await world.settle()
  t.fits(await history({ limit: 3 }), [{ kind: 'change', user: 'operator' }, { kind: 'resume' }, { kind: 'pause' }])
})

t.test('a repair of drift names nobody', async (t) => {
  const { world, zone, history, applyAs } = await start(t)
  await applyAs(['developer', site('shop')])
  zone.records.clear()
  await world.resync()
  t.fits(await history({ host: SHOP }), [{ cause: 'resync', user: undefined }, { user: 'developer' }])
})

for (const count of [1, 60])
  t.test(`a failure of ${count} is kept once, however often it is retried`, async (t) => {
    const { world, history, applyAs } = await start(t)
    await world.apply(site('first'))
    const { length } = await history()
    let refused = 0
    world.intercept = (call, send) =>
      call.write && /dns_records/.test(call.name)
        ? Promise.reject(new Error(`No, request a${1000 + refused++}`))
        : send()
    await applyAs(...numbered(count, (name) => ['developer', site(name)]))
    await world.advance(MINUTE)
    await world.resync()
    t.ok(refused > 3, `${refused} attempts`)
    t.fits((await history()).slice(0, -length), [
      { summary: /failed to create/, error: /No, request/, user: 'developer' },
    ])

    world.intercept = (_call, send) => send()
    await world.advance(10 * MINUTE)
    t.fits(await history({ host: 'n0.example.com' }), [{ error: undefined, user: 'developer' }, { error: String }])
  })

for (const delivery of ['immediate', 'operation'])
  t.test(`a purge that the cloud refuses (${delivery}) is started, and refused once`, async (t) => {
    const { world, admin, history, serving, held, compute, names } = await start(t, { delivery }, computeWorld)
    const name = await serving()
    held.push(name)
    await world.delete(MCRT, 'web')
    await world.delete(INGRESS, 'site')
    const { length } = await history()
    t.fits(await admin.agree('purge', { name }), { started: true, finished: true })
    await world.advance(5 * MINUTE)
    t.ok(compute.writes.filter(({ method }) => method === 'DELETE').length > 2)
    const refusal = { summary: 'Failed to delete 1 resource', error: /used|in use/, hosts: ['a.example.com'] }
    const accepted = delivery === 'operation' ? [{ summary: 'Began to delete 1 resource' }] : []
    const purge = { kind: 'purge', summary: `Started the purge of ${name}`, user: 'adminToken' }
    t.fits((await history()).slice(0, -length), [refusal, ...accepted, purge])

    held.pop()
    await world.afterPass()
    await world.advance(HOUR)
    t.strictSame(names(), [])
    t.fits((await history()).slice(0, -length), [{ summary: 'Deleted 1 resource' }, refusal, ...accepted, purge])
  })

t.test('a hold is kept once, and its approval stays', async (t) => {
  const { world, admin, history, section } = await start(t)
  await world.apply(site('shop'))
  await world.reconfigure({
    sections: { cloudflare: { ...section, ingressClass: 'another', controllerClass: 'example.com/another' } },
  })
  await world.resync()
  await world.resync()
  t.fits(await history({ kind: 'hold' }), [{ summary: /^Held the removals for \d/, hosts: [SHOP] }])
  await admin.agree('approve')
  await world.settle()
  t.fits(await history({ host: SHOP }), [
    { summary: 'Deleted 2 resources', cause: 'an approval' },
    { kind: 'approval', user: 'adminToken' },
    { kind: 'hold' },
    { summary: 'Created 2 resources' },
  ])
})

t.test('a history that cannot be written holds up no change', async (t) => {
  const { world, hosts } = await start(t)
  world.intercept = (call, send) => (/histor/.test(call.name) ? Promise.reject(new Error('Throttled')) : send())
  await world.apply(site('shop'))
  t.strictSame(hosts(), [SHOP])
  t.ok(world.logs.some(({ msg, error }) => msg === 'the history could not be written' && error === 'Throttled'))
})

t.test("a resync has what has expired deleted, a decommissioned cluster's too", async (t) => {
  const { world, admin, history } = await start(t, { config: { history: { retention: '2d' } } })
  const forever = { retention: 1000 * DAY, maxEntries: 1000 }
  const stored = async () => {
    const found = []
    for (const head of await world.state.history.heads())
      for await (const { kind } of world.state.history.read(head, forever, { now: world.clock.now(), first: 50 }))
        found.push(`${head.cluster} ${kind}`)
    return found
  }
  const entry = { at: world.clock.now(), kind: 'decommission', summary: '', hosts: [], stepCount: 0, steps: [] }
  for (let i = 0; i < 120; i++) await world.state.history.append({ ...entry, cluster: 'gone' }, forever)
  await world.apply(site('shop'))
  world.clock.time += DAY
  await admin.post('pause', { cluster })
  t.fits(await history({ cluster: 'gone', limit: 1 }), [{ kind: 'decommission' }])

  world.clock.time += DAY + 2 * HOUR
  t.fits(await history(), [{ kind: 'pause' }], 'it is hidden at once')
  await world.resync()
  t.strictSame(await stored(), ['test pause'])
  t.fits(await world.state.history.heads(), [{ cluster }])
})
