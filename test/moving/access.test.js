// A host behind a login, which two clusters want.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { CLOUDFLARE_ACCESS } from '../../lib/routes/access.ts'
import { SECOND } from '../../lib/support/time.ts'
import { messageOf } from '../gateway/setup.js'
import { access, demanding } from '../publishing/setup.js'
import { crashTest } from '../support/crash.js'
import { ingress, rule } from '../support/manifests.js'
import t from '../support/tap.js'
import { cutOffBlue, SHOP, shop, tunnelFleet } from './setup.js'

const [ADMIN, WIKI] = ['admin.example.com', 'wiki.example.com']
const DRAIN = 11 * SECOND
const login = (spec) => access('login', 'Ingress/shop', spec)
const site = (...hosts) =>
  demanding(
    ingress(
      'shop',
      hosts.map((host) => rule(host)),
    ),
  )
const PROTECTED = [login(), site(SHOP)]

/** Blue applies its objects first, and so holds their hosts. */
async function fleet(t, onBlue = PROTECTED, onGreen = onBlue) {
  const context = await tunnelFleet(t, { settings: { access: { teamName: 'acme' } } })
  const { blue, green, cloudflare, leadsTo } = context
  const policies = { staff: cloudflare.access.policies[0].id, ops: cloudflare.access.addPolicy('ops') }
  const rulesFor = (tunnel, host) => cloudflare.rules(tunnel).filter(({ hostname }) => hostname === host)
  const audOf = ({ originRequest }) => (originRequest?.access?.required ? originRequest.access.audTag[0] : undefined)
  const faults = new Set()
  const watched = { served: [SHOP], guarded: ['blue', 'green'] }

  /** Every served host lets a signed-in visitor through, and no route of a guarded tunnel lets anyone else through. */
  function check() {
    const after = `after ${cloudflare.writes.at(-1)?.url}`
    for (const host of [ADMIN, SHOP, WIKI]) {
      const { aud = 'none' } = cloudflare.access.applicationFor(host) ?? {}
      const isClosed = ({ service }) => service.startsWith('http_status:')
      const admits = (it) => !isClosed(it) && (audOf(it) ?? aud) === aud
      if (watched.served.includes(host) && !rulesFor(leadsTo(host), host).some(admits))
        faults.add(`${host} is out of reach ${after}`)
      for (const tunnel of watched.guarded)
        if (rulesFor(tunnel, host).some((it) => !isClosed(it) && audOf(it) !== aud))
          faults.add(`${host} lacks its login in ${tunnel} ${after}`)
    }
  }

  await blue.apply(...onBlue)
  cloudflare.calls.push = (call) => (check(), Array.prototype.push.call(cloudflare.calls, call))
  if (onGreen.length > 0) await green.apply(...onGreen)
  return {
    ...{ ...context, watched, rulesFor },
    aud: cloudflare.access.applications[0].aud,
    faults: () => (check(), [...faults]),
    auds: () => cloudflare.access.applications.map(({ aud }) => aud),
    /** Each as its name, its hosts and its policies. */
    applications: () =>
      cloudflare.access.applications.map((it) => [
        it.name,
        ...it.destinations.map(({ uri }) => uri),
        ...it.policies.map((id) => Object.keys(policies).find((name) => policies[name] === id)),
      ]),
    async move(query) {
      await context.order({ hosts: SHOP, ...query })
      await blue.settle()
    },
  }
}

const named = (tunnel, ...rest) => [`ctic:${tunnel}:default/login`, ...rest]

t.test('a standby shares the application, and the host moves there and back', async (t) => {
  const { world, green, leadsTo, applications, aud, auds, faults, shown, move, isSilent } = await fleet(t)
  t.strictSame([leadsTo(), applications()], ['blue', [named('blue', SHOP, 'staff')]])
  t.fits((await green.get(CLOUDFLARE_ACCESS, 'login')).status, { aud, hostnames: [SHOP] })
  await isSilent(t)
  t.fits(await shown(), { blue: { health: 'ready' }, green: { health: 'ready' } })

  for (const to of ['green', 'blue']) {
    await move({ to })
    t.strictSame([leadsTo(), applications()], [to, [named(to, SHOP, 'staff')]])
    await isSilent(t)
    await world.advance(DRAIN)
  }
  t.strictSame([auds(), faults(), await green.events('login', 'AccessOverruled')], [[aud], [], []])
})

const OBJECTS = [
  [INGRESS, 'shop'],
  [CLOUDFLARE_ACCESS, 'login'],
]

for (const order of [OBJECTS, OBJECTS.toReversed()])
  t.test(`the application outlives the holder, whose ${order[0][0].kind} goes first`, async (t) => {
    const { world, blue, green, leadsTo, applications, aud, auds, faults, watched, isSilent } = await fleet(t)
    for (const object of order) await blue.delete(...object)
    await world.advance(DRAIN)
    t.strictSame(await Promise.all(order.map((object) => blue.get(...object))), [undefined, undefined])
    t.strictSame([leadsTo(), applications(), auds()], ['green', [named('green', SHOP, 'staff')], [aud]])
    await isSilent(t)

    watched.served = []
    for (const object of order) await green.delete(...object)
    t.strictSame([leadsTo(), applications(), faults()], [undefined, [], []], 'it goes with the last cluster')
  })

t.test('the application waits for a former holder that requests may still reach', async (t) => {
  const { world, blue, green, applications, aud, auds, watched, isSilent } = await fleet(t)
  await green.apply(shop())
  await blue.delete(INGRESS, 'shop')
  watched.guarded = []
  await green.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame(auds(), [aud])
  await world.advance(2 * DRAIN)
  t.strictSame([applications(), await green.get(CLOUDFLARE_ACCESS, 'login')], [[], undefined])
  await isSilent(t)
})

t.test('decommissioning the holder leaves the application to the standby', async (t) => {
  const { world, admin, leadsTo, rulesFor, applications, aud, auds, faults } = await fleet(t)
  await cutOffBlue(t, world)
  const decommission = () => admin.agree('decommission', { cluster: 'blue', assumeGone: true })
  t.fits(await decommission(), { finished: false })
  await world.advance(DRAIN)
  t.fits(await decommission(), { finished: true })
  t.strictSame([leadsTo(), rulesFor('blue', SHOP), auds(), faults()], ['green', [], [aud], []])
  t.strictSame(applications(), [named('green', SHOP, 'staff')])
})

t.test('the holder’s policies apply, and a move to others must be forced', async (t) => {
  const context = await fleet(t, PROTECTED, [login({ policies: [{ name: 'ops' }] }), site(SHOP)])
  const { world, green, leadsTo, applications, aud, auds, faults, move, isSilent } = context
  t.strictSame(applications(), [named('blue', SHOP, 'staff')])
  t.fits(await green.events('login', 'AccessOverruled'), [{ type: 'Warning', message: /the cluster blue, whose pol/ }])
  await isSilent(t)
  await t.rejects(move({ to: 'green' }), { message: /policies are not those of blue/ })
  t.equal(leadsTo(), 'blue')

  const { sections } = world.options
  await cutOffBlue(t, world)
  await move({ to: 'green', force: true })
  t.strictSame([leadsTo(), applications()], ['green', [named('green', SHOP, 'ops')]], 'while blue cannot be reached')
  await world.reconfigure({ sections })
  await world.advance(60 * SECOND)
  await world.resync()
  t.fits(await world.events('login', 'AccessOverruled'), [{ message: /the cluster green/ }])
  await isSilent(t)
  t.strictSame([applications(), auds(), faults()], [[named('green', SHOP, 'ops')], [aud], []])
})

t.test('a standby without a login gets the host only by force', async (t) => {
  const { blue, green, leadsTo, aud, auds, faults, watched, move, isSilent } = await fleet(t, PROTECTED, [])
  watched.guarded = ['blue']
  await green.apply(shop())
  await isSilent(t)
  await t.rejects(move({ to: 'green' }), { message: /would drop the Access protection/ })
  await move({ to: 'green', force: true })
  t.strictSame([leadsTo(), auds()], ['green', [aud]], 'visitors still sign in')
  await isSilent(t)
  await blue.delete(CLOUDFLARE_ACCESS, 'login')
  await blue.advance(DRAIN)
  t.strictSame([leadsTo(), auds(), faults()], ['green', [], []])
})

for (const order of [OBJECTS, OBJECTS.toReversed()])
  t.test(`a deletion does not make the host public, if the holder's ${order[0][0].kind} goes first`, async (t) => {
    const { world, blue, admin, leadsTo, faults, watched, move } = await fleet(t, PROTECTED, [])
    Object.assign(watched, { served: [], guarded: ['blue'] })
    await world.others.green.apply(shop())
    for (const object of order) await blue.delete(...object)
    await world.advance(6 * DRAIN)
    t.strictSame([leadsTo(), faults()], ['blue', []])
    t.fits((await admin.get('status', { cluster: 'blue' })).clusters[0].failing, [
      { error: /without a login.*--force/ },
    ])

    await move({ to: 'green', force: true })
    await world.advance(2 * DRAIN)
    t.strictSame([leadsTo(), await blue.get(INGRESS, 'shop'), faults()], ['green', undefined, []])
  })

t.test('of two hosts in one application, one moves', async (t) => {
  const context = await fleet(t, [login(), site(ADMIN, SHOP)], [login(), site(SHOP, WIKI)])
  const { world, blue, green, leadsTo, applications, aud, auds, faults, watched, move, isSilent } = context
  watched.served = [ADMIN, SHOP, WIKI]
  await isSilent(t)
  await move({ to: 'green' })
  t.strictSame(watched.served.map(leadsTo), ['blue', 'green', 'green'])
  t.strictSame(applications(), [named('blue', ADMIN, SHOP, WIKI, 'staff')], 'the first host’s holder decides')
  await blue.apply(site(ADMIN))
  await world.advance(DRAIN)
  await isSilent(t)

  watched.served = [SHOP]
  await green.apply(site(SHOP))
  t.strictSame(applications(), [named('blue', ADMIN, SHOP, 'staff')])
  await blue.delete(INGRESS, 'shop')
  await world.resync()
  t.strictSame([applications(), auds(), faults()], [[named('green', SHOP, 'staff')], [aud], []])
  await isSilent(t)
})

t.test('clusters with different hosts have an application each, and cannot share a second', async (t) => {
  const { green, applications, faults, watched, shown, isSilent } = await fleet(t, PROTECTED, [login(), site(WIKI)])
  watched.served = [SHOP, WIKI]
  const separate = [named('blue', SHOP, 'staff'), named('green', WIKI, 'staff')]
  t.strictSame(applications(), separate)
  await isSilent(t)
  await green.apply(site(SHOP, WIKI))
  t.fits((await shown()).green, { health: 'failing', cause: { message: /has another already/, fix: /another name/ } })
  t.strictSame([applications(), faults()], [separate, []])

  watched.served = [SHOP]
  await green.apply(site(SHOP), access('wiki', 'Ingress/wiki'), demanding(ingress('wiki', [rule(WIKI)])))
  await green.delete(CLOUDFLARE_ACCESS, 'login')
  await green.apply(login())
  t.strictSame([applications(), faults()], [[separate[0], ['ctic:green:default/wiki', WIKI, 'staff']], []], 'the fix')
  t.fits((await green.get(CLOUDFLARE_ACCESS, 'login')).status, { hostnames: [SHOP] })
})

t.test('a CloudflareAccess of another name is refused, until every cluster has that name', async (t) => {
  const other = access('other', 'Ingress/shop')
  const { world, blue, green, rulesFor, applications, faults, watched, shown } = await fleet(t, PROTECTED, [
    other,
    site(SHOP),
  ])
  const cause = { message: /only a CloudflareAccess called default\/login/, fix: /same namespace and name/ }
  t.fits((await shown()).green, { health: 'failing', cause })
  t.strictSame([rulesFor('green', SHOP), faults()], [[], []])
  await green.delete(CLOUDFLARE_ACCESS, 'other')
  await green.apply(login())

  watched.served = []
  for (const cluster of [blue, green]) {
    await cluster.apply(other)
    await cluster.delete(CLOUDFLARE_ACCESS, 'login')
  }
  await world.advance(130 * SECOND)
  await world.resync()
  watched.served = [SHOP]
  t.strictSame([applications(), faults()], [[['ctic:blue:default/other', SHOP, 'staff']], []])
})

t.test('the application of a tunnel outside the fleet is not shared', async (t) => {
  const { green, cloudflare, rulesFor } = await fleet(t, PROTECTED, [])
  const { tags } = cloudflare.access.applications[0]
  const fields = { type: 'self_hosted', name: 'ctic:legacy:default/login', domain: WIKI, tags }
  const theirs = structuredClone(cloudflare.access.addApplication(fields))
  await green.apply(login(), site(WIKI))
  const { status } = await green.get(CLOUDFLARE_ACCESS, 'login')
  t.match(messageOf(status, 'Accepted'), /belongs to the Access application "ctic:legacy:default\/login"$/)
  t.strictSame([rulesFor('green', WIKI), cloudflare.access.applications.slice(1)], [[], [theirs]])
})

t.test('the holder’s objects are deleted, whatever fails', async (t) => {
  const outcome = await crashTest(t, {
    arrange: (scope) => fleet(scope),
    async act({ world, blue }) {
      for (const object of OBJECTS) await blue.kubectl.delete(...object)
      await world.advance(DRAIN)
    },
    outcome: async ({ blue, leadsTo, applications, aud, auds, faults }) => ({
      ...{ tunnel: leadsTo(), applications: applications(), sameAud: auds()[0] === aud, faults: faults() },
      left: (await Promise.all(OBJECTS.map((object) => blue.get(...object)))).filter(Boolean).length,
    }),
  })
  const applications = [named('green', SHOP, 'staff')]
  t.strictSame(outcome, { tunnel: 'green', applications, sameAud: true, faults: [], left: 0 })
})
