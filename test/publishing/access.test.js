// Cloudflare Access, in front of Ingresses and HTTPRoutes.
import { INGRESS } from '../../lib/kube/kinds.ts'
import { CLOUDFLARE_ACCESS, demandOf } from '../../lib/routes/access.ts'
import { GATEWAY, HTTP_ROUTE } from '../../lib/routes/gateway-api/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { annotated, pair } from '../cloudflare/setup.js'
import { force } from '../faults/player.js'
import { send } from '../gateway/client.js'
import { gateway, proxyRef, to } from '../gateway/manifests.js'
import { messageOf, summary } from '../gateway/setup.js'
import { ingress, path, rule } from '../support/manifests.js'
import t from '../support/tap.js'
import { access, demanding, publishingWorld, site, tunnelled, watchOver, withAnnotations } from './setup.js'

const [ADMIN, WIKI] = ['admin.example.com', 'wiki.example.com']
const URL = `https://${ADMIN}/`
const OFFLINE = ['offline', 'offline']
const admin = (...hosts) =>
  ingress(
    'admin',
    [ADMIN, ...hosts].map((host) => rule(host)),
  )
const login = (spec) => access('login', 'Ingress/admin', spec)

t.test('the application comes before the route, and goes after it', async (t) => {
  const context = await publishingWorld(t)
  const { world, cloudflare, rules, answers, applications, statusOf, tools, isSilent } = context
  const breaches = watchOver(context, [ADMIN, WIKI])
  const second = cloudflare.access.addPolicy('contractors')
  const policies = [{ id: second }, { name: 'staff' }]
  await world.apply(
    login({ policies, sessionDuration: '1h', allowedIdentityProviders: ['idp'], autoRedirectToIdentity: true }),
  )
  t.strictSame([summary(await statusOf('login')).ResolvedRefs, applications()], ['False/TargetNotFound', []])

  await world.kubectl.apply(admin())
  const { items: changes } = await tools.admin.get('plan', { cluster: 'test' })
  t.strictSame(
    changes.map(({ action, type }) => `${action} ${type}`).sort(),
    ['access', 'dns', 'route'].map((type) => `create cloudflare-${type}`),
  )
  await world.settle()
  const [{ id, aud }] = applications()
  t.fits(applications(), [
    {
      ...{
        name: 'ctic:prod:default/login',
        destinations: [{ uri: ADMIN }],
        policies: [second, cloudflare.access.policies[0].id],
      },
      ...{ session_duration: '1h', allowed_idps: ['idp'], auto_redirect_to_identity: true },
    },
  ])
  t.strictSame(rules()[0].originRequest, { access: { required: true, teamName: 'acme', audTag: [aud] } })
  t.fits(await statusOf('login'), { applicationID: id, aud, hostnames: [ADMIN] })
  t.strictSame(summary(await statusOf('login')), { Accepted: 'True/Accepted', ResolvedRefs: 'True/ResolvedRefs' })
  t.strictSame(await answers(URL), ['login', 'web'])
  await isSilent(t)
  await tools.expectReady(t, [ADMIN])
  t.ok((await tools.host(ADMIN)).chain.some(({ label }) => label === 'Access application'))
  t.strictSame(
    (await world.counting(() => world.patch(INGRESS, 'admin', { metadata: { labels: { a: 'b' } } }))).cloud,
    [],
  )

  await world.apply(ingress('admin', [rule(WIKI)]))
  t.fits(applications(), [{ aud, destinations: [{ uri: WIKI }] }], 'it follows the host, and signs nobody out')
  await world.delete(INGRESS, 'admin')
  t.strictSame([applications(), rules().length, breaches()], [[], 1, []])
})

t.test('a host that demands a login is offline without one, in either order', async (t) => {
  const context = await publishingWorld(t)
  const { world, answers, applications, tools, hosts } = context
  const breaches = watchOver(context, [ADMIN])
  await world.apply(demanding(admin()))
  t.strictSame([await answers(URL), hosts()], [OFFLINE, []])
  await tools.expectFailing(t, [ADMIN], { code: 'AccessMissing', message: /no CloudflareAccess targets it/ })
  await world.apply(login())
  t.strictSame(await answers(URL), ['login', 'web'])
  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame([await answers(URL), hosts(), applications(), breaches()], [OFFLINE, [], [], []])
  t.equal(await world.get(CLOUDFLARE_ACCESS, 'login'), undefined)
})

t.test('a public host gets a login with no gap, and is public again without it', async (t) => {
  const { world, cloudflare, answers, applications } = await publishingWorld(t)
  await world.apply(admin())
  await world.apply(login())
  t.strictSame(await answers(URL), ['login', 'web'])
  t.notMatch(JSON.stringify(cloudflare.writes), 'http_status:403')
  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame([await answers(URL), applications()], [['web', 'web'], []])

  cloudflare.faults.push({ match: /dns_records\/batch/ })
  await world.apply(demanding(admin()))
  t.strictSame(await answers(URL), [403, 403], 'a demand closes it even while its records cannot be removed')
})

t.test('a broken protection publishes nothing, and changes nothing that is protected', async (t) => {
  const { world, cloudflare, answers, applications, statusOf, tools } = await publishingWorld(t)
  await world.apply(login({ policies: [{ name: 'ops' }] }), admin())
  t.strictSame([await answers(URL), summary(await statusOf('login')).ResolvedRefs], [OFFLINE, 'False/PolicyNotFound'])
  await tools.expectFailing(t, [ADMIN], { message: /no reusable Access policy named "ops"/, fix: /Create the policy/ })
  const ops = cloudflare.access.addPolicy('ops')
  await world.resync()
  t.strictSame(await answers(URL), ['login', 'web'])

  for (const twin of ['twin', 'twin']) cloudflare.access.addPolicy(twin)
  await world.apply(login({ policies: [{ name: 'twin' }] }))
  t.fits(
    [summary(await statusOf('login')).ResolvedRefs, applications()],
    ['False/AmbiguousPolicy', [{ policies: [ops] }]],
  )
  t.fits(await tools.host(ADMIN), { health: 'ready', outdated: { code: 'AmbiguousPolicy' } })
  await world.apply(ingress('admin', [rule(ADMIN, path('/', 'api')), rule(WIKI)]))
  t.strictSame(
    [await answers(URL), await answers(`https://${WIKI}/`)],
    [['login', 'api'], OFFLINE],
    'only the new host waits',
  )

  cloudflare.access.applications = []
  await world.advance(2 * MINUTE)
  t.strictSame(await answers(URL), [403, 403], 'without its application it is closed')
  await world.apply(login())
  await tools.expectReady(t, [ADMIN, WIKI])
})

t.test('a public host is closed while Cloudflare refuses its application', async (t) => {
  const { world, cloudflare, answers, statusOf, tools } = await publishingWorld(t)
  await world.apply(admin())
  const errors = [{ code: 10000, message: 'Authentication error' }]
  cloudflare.faults.push({ match: /\/access\//, status: 403, body: { success: false, errors } })
  await world.apply(login())
  t.strictSame([await answers(URL), summary(await statusOf('login')).Accepted], [[403, 403], 'False/CloudflareError'])
  t.fits(
    (await tools.admin.get('doctor')).checks.find(({ check }) => /credentials/.test(check)),
    { result: 'failed' },
  )
  cloudflare.faults = []
  await world.resync()
  t.strictSame(await answers(URL), ['login', 'web'])

  cloudflare.faults.push({ match: /\/access\// })
  await world.resync()
  t.strictSame(await answers(URL), ['login', 'web'], 'an outage takes nothing down')
})

t.test('drift is repaired, and an application that is not ours is left alone', async (t) => {
  const { world, cloudflare, answers, applications, statusOf } = await publishingWorld(t)
  await world.apply(login(), admin())
  applications()[0].policies = [cloudflare.access.addPolicy('everyone')]
  await world.resync()
  t.strictSame(applications()[0].policies, [cloudflare.access.policies[0].id])
  cloudflare.access.applications = []
  await world.resync()
  t.strictSame(await answers(URL), ['login', 'web'], 'the rule follows the new audience')

  const theirs = cloudflare.access.addApplication({ type: 'self_hosted', name: 'By hand', domain: WIKI })
  await world.apply(admin(WIKI))
  t.match(
    messageOf(await statusOf('login'), 'Accepted'),
    /wiki.example.com belongs to the Access application "By hand"/,
  )
  t.strictSame(
    [await answers(URL), await answers(`https://${WIKI}/`), applications().at(-1)],
    [['login', 'web'], OFFLINE, theirs],
  )
})

t.test("the legacy controller's application is taken over with its audience", async (t) => {
  const { world, cloudflare, applications } = await publishingWorld(t)
  const tag = 'managed-by-cloudflare-tunnel-ingress-controller'
  cloudflare.access.tags.add(tag)
  const { aud } = cloudflare.access.addApplication({
    type: 'self_hosted',
    name: 'ctic:prod:default/login',
    domain: ADMIN,
    tags: [tag],
  })
  await world.apply(login(), admin())
  t.fits(applications(), [{ aud, policies: [String] }])
})

t.test('the oldest object protects a host, and hands it on without making it public', async (t) => {
  const context = await publishingWorld(t)
  const { world, answers, applications, statusOf, dns } = context
  const breaches = watchOver(context, [ADMIN])
  await world.apply(login(), access('other', 'Ingress/admin'), admin())
  t.fits([summary(await statusOf('other')).Accepted, applications()], ['False/Conflicted', [{ name: /login$/ }]])
  const records = context.cloudflare.records.map(({ id }) => id)
  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.fits([await answers(URL), applications(), breaches()], [['login', 'web'], [{ name: /other$/ }], []])
  t.strictSame(
    context.cloudflare.records.map(({ id }) => id),
    records,
    `${dns()} stayed`,
  )
})

t.test('only a deletion that is seen makes a host public', async (t) => {
  const { world, answers, applications, reconfigure } = await publishingWorld(t)
  await world.apply(login(), admin())
  await world.kubectl.patch(CLOUDFLARE_ACCESS, 'login', { metadata: { finalizers: null } })
  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame(await answers(URL), ['login', 'web'])
  t.fits(await world.events('admin', 'AccessVanished'), [{ message: /default\/login has vanished/ }])

  await reconfigure({ access: undefined })
  await world.apply(demanding(ingress('wiki', [rule(WIKI)])))
  t.strictSame([await answers(URL), await answers(`https://${WIKI}/`)], [['login', 'web'], OFFLINE])
  t.fits(await world.events('wiki', 'AccessMissing'), [{ message: /the setting cloudflare\.access is missing/ }])
  await world.delete(INGRESS, 'admin')
  t.strictSame(applications(), [])
})

for (const [kind, manifest] of [
  [INGRESS, (name, host) => ingress(name, [rule(host)])],
  [HTTP_ROUTE, site],
])
  t.test(
    `${kind.kind}: deleting the login of many hosts is held only for those whose objects have vanished`,
    async (t) => {
      const { world, dns, applications } = await publishingWorld(t, {
        config: { deletionHold: { objects: 1, share: 0.1 } },
      })
      const names = ['a', 'b', 'c', 'd']
      const everything = [
        access(
          'login',
          names.map((name) => `${kind.kind}/${name}`),
        ),
        ...names.map((name) => demanding(manifest(name, `${name}.example.com`))),
      ]
      const published = () => dns().filter((record) => record.startsWith('CNAME'))
      await world.apply(tunnelled('edge'), ...everything)
      t.equal(published().length, 4)
      await world.delete(CLOUDFLARE_ACCESS, 'login')
      t.strictSame([published(), applications(), await world.get(CLOUDFLARE_ACCESS, 'login')], [[], [], undefined])

      await world.apply(...everything)
      for (const name of ['a', 'b']) await force(world, kind, name)
      await world.delete(CLOUDFLARE_ACCESS, 'login')
      t.strictSame(published(), ['CNAME a.example.com', 'CNAME b.example.com'])
    },
  )

t.test('deleting a login does not excuse the loss of the Gateway behind it', async (t) => {
  const { world, dns } = await publishingWorld(t, { config: { deletionHold: { objects: 1 } } })
  const sites = ['a', 'b'].map((name) => site(name, `${name}.example.com`))
  await world.apply(tunnelled('edge'), access('login', ['HTTPRoute/a', 'HTTPRoute/b']), ...sites)
  await force(world, GATEWAY, 'edge')
  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame(dns(), pair('a.example.com', 'b.example.com'))
})

t.test('the rules of an invalid Ingress are protected as they are', async (t) => {
  const { world, rules, answers, isSilent } = await publishingWorld(t)
  await world.apply(admin())
  await world.apply(
    ingress('admin', [rule(ADMIN, path('/', 'api'))], { annotations: annotated({ 'tls-timeout': 'never' }) }),
  )
  await world.apply(login())
  t.fits([await answers(URL), rules()[0].originRequest], [['login', 'web'], { access: { required: true } }])
  await isSilent(t)
})

t.test('a misspelt demand is a demand, and the CRD refuses what cannot work', async (t) => {
  const demands = (name) => !!demandOf({ metadata: { annotations: { [name]: 'true' } } })
  const slips = ['gatehouse.dev/acess', 'gatehouse.io/access', 'gatehouse/access', 'Gatehouse.dev/Access']
  t.strictSame(slips.filter(demands), slips)
  t.strictSame(['gatehouse.dev/expose', 'gatehouse.dev/health', 'example.com/access', 'access'].filter(demands), [])
  const { world, statusOf, answers } = await publishingWorld(t)
  for (const spec of [
    { policies: [] },
    { policies: [{}] },
    { policies: [{ name: 'a', id: 'b' }] },
    { sessionDuration: '1 day' },
    { allowedIdps: ['a'] },
  ])
    await t.rejects(world.kubectl.apply(login(spec)), JSON.stringify(spec))
  await world.apply(login({ autoRedirectToIdentity: true }), admin())
  t.match(messageOf(await statusOf('login'), 'Accepted'), /needs exactly one entry in allowedIdentityProviders/)
  t.strictSame(await answers(URL), OFFLINE)
})

t.test('a route that needs a login is never served through a rule that was public', async (t) => {
  const { world, cloudflare, answers, tools, isSilent } = await publishingWorld(t, { nginx: true })
  await world.apply(tunnelled(), site('all', '*.example.com'), site('wiki', WIKI))
  cloudflare.faults.push({ match: /^(PUT|POST)/ })
  await world.apply(demanding(site('admin', [ADMIN, WIKI], [to('api', '/secret')])), access('login', 'HTTPRoute/admin'))
  const secrets = async () => [await answers(`${URL}secret`), await answers(`https://${WIKI}/secret`)]
  t.strictSame((await secrets()).flat(), [500, 500, 500, 500], 'while the tunnel cannot be written')

  cloudflare.faults = []
  await world.resync()
  t.strictSame((await secrets()).flat(), ['login', 'api', 'login', 'api'])
  t.strictSame(await answers('https://www.example.com/secret'), ['web', 'web'])
  await isSilent(t)
  await tools.expectReady(t, ['*.example.com', ADMIN, WIKI])

  await world.delete(CLOUDFLARE_ACCESS, 'login')
  t.strictSame((await secrets()).flat(), [403, 403, 403, 403], 'the wildcard does not take them over')
  await tools.expectFailing(t, [ADMIN, WIKI], { code: 'AccessMissing', message: /no CloudflareAccess targets it/ })
})

t.test("a wildcard's login also covers the hosts that fall to its route", async (t) => {
  const { world, answers, statusOf } = await publishingWorld(t, { nginx: true })
  await world.apply(tunnelled(), site('wiki', 'a.team.example.com', [to('web', '/wiki')]))
  await world.apply(demanding(site('all', '*.example.com', [to('api')])), access('login', 'HTTPRoute/all'))
  t.strictSame(await answers('https://a.team.example.com/other'), ['login', 'api'])
  t.strictSame((await statusOf('login')).hostnames, ['*.example.com', 'a.team.example.com'])
})

t.test('a route that is being deleted is closed where a public rule leads to it', async (t) => {
  const { world, cloudflare, runner } = await publishingWorld(t, { nginx: true })
  const secret = demanding(site('admin', [ADMIN, WIKI], [to('api', '/secret')]))
  await world.apply(tunnelled(), site('wiki', WIKI), secret, access('login', 'HTTPRoute/admin'))
  // The rule of one host loses its check, and that of the other cannot be removed yet.
  cloudflare.faults.push({ match: /dns_records/ })
  await world.delete(HTTP_ROUTE, 'admin')
  const answer = async (host) => (await send(runner.door('default/edge', 80), '/secret', { host })).answer
  t.strictSame([await answer(ADMIN), await answer(WIKI)], ['api', 500])
  await world.apply(site('all', '*.example.com'))
  t.equal(await answer(ADMIN), 500, 'a wildcard would take over from its rule')
})

t.test('a Gateway that keeps its last configuration does not call a route offline', async (t) => {
  const { world, runner, tools } = await publishingWorld(t, { nginx: true })
  await world.apply(gateway(), site('admin', ADMIN))
  await world.apply(gateway('edge', { infrastructure: proxyRef('missing') }))
  await world.apply(demanding(site('admin', ADMIN)))
  const answer = async () => (await send(runner.door('default/edge', 80), '/', { host: ADMIN })).answer
  const message = /admin.example.com needs a login, but may still be served without one/
  t.equal(await answer(), 'web')
  t.fits(messageOf((await world.get(HTTP_ROUTE, 'admin')).status.parents[0], 'ResolvedRefs'), message)
  await tools.expectFailing(t, [ADMIN], { code: 'AccessMissing', message })

  await world.apply(gateway())
  t.equal(await answer(), 500)
  await tools.expectFailing(t, [ADMIN], { code: 'AccessMissing', message: /is offline/ })
})

t.test('a demand is not met by a Gateway that can be reached without the tunnel', async (t) => {
  const { world, runner, tools } = await publishingWorld(t, { nginx: true })
  await world.apply(gateway(), demanding(site('admin', ADMIN)), access('login', 'HTTPRoute/admin'))
  t.equal((await send(runner.door('default/edge', 80), '/', { host: ADMIN })).answer, 500)
  await tools.expectFailing(t, [ADMIN], { code: 'AccessMissing', message: /can be reached without the tunnel/ })

  const answer = async () => (await send(runner.door('default/edge', 80), '/', { host: ADMIN })).answer
  await world.apply(site('admin', ADMIN))
  t.equal(await answer(), 'web', 'a route that is only targeted is served on a Gateway that we do not publish')
  await world.apply(withAnnotations(gateway(), { 'gatehouse.dev/expose': 'dns' }))
  t.equal(await answer(), 500, 'but not on one that gets public names')
})
