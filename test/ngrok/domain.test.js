import { HOUR, MINUTE } from '../../lib/support/time.ts'
import { namespace } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { agent, AGENT, cloud, CLOUD, DENY, domain, DOMAIN, FINALIZER, ngrokWorld, OURS } from './setup.js'

const HOST = 'shop.ngrok.app'
const AT_ONCE = { config: { softDeleteGrace: '0s' } }

t.test('a Domain is reserved, updated, and released after the grace period', async (t) => {
  const { world, ngrok, status, verdicts, reserved, reasons } = await ngrokWorld(t)
  await world.apply(domain('shop', HOST))
  const [reservation] = ngrok.domains.items
  t.fits(reservation, { description: 'Created by ngrok-operator', metadata: '{"owned-by":"ngrok-operator"}' })
  t.fits(await status(DOMAIN, 'shop'), { id: reservation.id, domain: HOST, observedGeneration: 1 })
  t.strictSame(await verdicts(DOMAIN, 'shop'), {
    DomainCreated: 'True DomainCreated',
    CertificateReady: 'True NgrokManaged',
    DNSConfigured: 'True NgrokManaged',
    Ready: 'True DomainActive',
  })
  t.strictSame((await world.get(DOMAIN, 'shop')).metadata.finalizers, [FINALIZER])

  await world.apply(domain('shop', HOST, { metadata: { team: 'a', cost: 'b' }, resolvesTo: [{ value: 'eu' }] }))
  t.strictSame(ngrok.writes.at(-1).body, { metadata: '{"cost":"b","team":"a"}', resolves_to: [{ value: 'eu' }] })
  t.strictSame((await status(DOMAIN, 'shop')).resolvesTo, [{ value: 'eu' }])
  await world.apply(domain('shop', HOST, { resolves_to: [{ value: 'us' }], region: 'us' }))
  t.strictSame(reservation.resolves_to, [{ value: 'us' }], 'the spelling of 0.21 works too')
  await world.apply(domain('shop', HOST))
  t.strictSame([reservation.resolves_to, (await status(DOMAIN, 'shop')).resolvesTo], [[], undefined])
  t.strictSame((await world.counting(() => world.resync())).writes, [])

  await world.delete(DOMAIN, 'shop')
  t.equal(await world.get(DOMAIN, 'shop'), undefined)
  t.fits([reserved(), await world.records()], [[HOST], [{ state: 'soft-deleted' }]])
  t.strictSame(
    [...new Set(await reasons('shop'))],
    ['Created', 'Creating', 'Deleted', 'Deleting', 'RegionIgnored', 'Updated', 'Updating'],
  )
  await world.advance(25 * HOUR)
  t.strictSame([reserved(), await world.records()], [[], []])
})

t.test('a Domain that comes back within the grace period gets its reservation back', async (t) => {
  const { world, ngrok, status } = await ngrokWorld(t)
  await world.apply(domain('shop', HOST))
  const { id } = await status(DOMAIN, 'shop')
  await world.delete(DOMAIN, 'shop')
  await world.apply(domain('shop', HOST))
  await world.advance(25 * HOUR)
  t.strictSame([(await status(DOMAIN, 'shop')).id, ngrok.writes.length], [id, 1])
})

t.test('a reservation that we only adopted is never released', async (t) => {
  const { world, ngrok, status, reserved } = await ngrokWorld(t, AT_ONCE)
  const { id } = ngrok.domains.create({ domain: HOST })
  for (let i = 0; i < 150; i++) ngrok.domains.create({ domain: `other-${i}.ngrok.app` })
  await world.apply(domain('shop', 'Shop.ngrok.app'))
  t.equal((await status(DOMAIN, 'shop')).id, id, 'found beyond the first page')
  await world.delete(DOMAIN, 'shop')
  t.ok(reserved().includes(HOST))
  t.strictSame(ngrok.writes, [])
})

t.test('nor is one that someone else made again after ours was deleted', async (t) => {
  const { world, ngrok, status, reserved } = await ngrokWorld(t, AT_ONCE)
  await world.apply(domain('shop', HOST))
  ngrok.domains.items = []
  const { id } = ngrok.domains.create({ domain: HOST })
  await world.resync()
  t.equal((await status(DOMAIN, 'shop')).id, id)
  await world.delete(DOMAIN, 'shop')
  t.strictSame([reserved(), await world.get(DOMAIN, 'shop')], [[HOST], undefined])
})

for (const noticed of [true, false])
  t.test(`nor by a second Domain, when the first has ${noticed ? '' : 'not '}seen it made again`, async (t) => {
    const { world, ngrok, reserved } = await ngrokWorld(t, AT_ONCE)
    await world.apply(domain('first', HOST))
    ngrok.domains.items = []
    ngrok.domains.create({ domain: HOST })
    if (noticed) await world.resync()
    await world.apply(domain('second', HOST))
    for (const name of ['first', 'second']) await world.delete(DOMAIN, name)
    t.strictSame([reserved(), await world.records()], [[HOST], []])
  })

for (const order of [
  ['first', 'second'],
  ['second', 'first'],
])
  t.test(`one that a second Domain made again is released with the ${order[1]}`, async (t) => {
    const { world, ngrok, reserved } = await ngrokWorld(t, AT_ONCE)
    await world.apply(domain('first', HOST))
    ngrok.domains.items = []
    await world.apply(domain('second', HOST))
    await world.resync()
    for (const name of order) await world.delete(DOMAIN, name)
    t.strictSame([reserved(), await world.records()], [[], []])
  })

t.test('a reservation goes only with the last Domain in any namespace', async (t) => {
  const { world, ngrok, reserved } = await ngrokWorld(t, AT_ONCE)
  await world.apply(namespace('other'), domain('shop', HOST), domain('other/shop', HOST, { description: 'another' }))
  t.strictSame((await world.counting(() => world.resync())).writes, [], 'the two do not take turns to update it')
  await world.delete(DOMAIN, 'shop')
  t.strictSame(reserved(), [HOST])
  await world.delete(DOMAIN, 'other/shop')
  t.strictSame([reserved(), ngrok.writes.filter(({ method }) => method === 'POST').length], [[], 1])
})

t.test('or in any cluster', async (t) => {
  const { world, section, reserved } = await ngrokWorld(t, AT_ONCE)
  // The second cluster sees the same object, and is then cut off while it still has it.
  await world.reconfigure({ config: { ...AT_ONCE.config, clusters: { second: { ngrok: section } } } })
  await world.apply(domain('shop', HOST))
  t.equal((await world.records('ngrok-domain', 'second')).length, 1)
  await world.reconfigure(AT_ONCE)
  await world.delete(DOMAIN, 'shop')
  t.strictSame([reserved(), await world.records()], [[HOST], []])
})

t.test('while ngrok is down', async (t) => {
  const { world, ngrok, verdicts, reserved, reasons } = await ngrokWorld(t, { ...AT_ONCE, agents: false })
  await world.apply(domain('kept', 'kept.ngrok.app', { reclaimPolicy: 'Retain' }), domain('shop', HOST))
  ngrok.faults.push({ status: 503 })

  await world.resync()
  t.fits(await verdicts(DOMAIN, 'shop'), { Ready: 'True DomainActive' }, 'a working Domain stays Ready')
  t.notOk((await reasons('shop')).includes('UpdateError'), 'and is not told, since it has no change waiting')

  await world.apply(domain('new', 'new.ngrok.app'), cloud('page'), agent('app'))
  t.fits(await verdicts(DOMAIN, 'new'), { Ready: 'False DomainCreationFailed' })
  for (const [kind, name] of [
    [DOMAIN, 'kept'],
    [DOMAIN, 'new'],
    [CLOUD, 'page'],
    [AGENT, 'app'],
  ]) {
    await world.delete(kind, name)
    t.equal(await world.get(kind, name), undefined, `the ${kind.kind} ${name} deletes at once`)
  }

  await world.delete(DOMAIN, 'shop')
  t.ok(await world.get(DOMAIN, 'shop'), 'one that has something to release waits')
  ngrok.faults = []
  await world.advance(MINUTE)
  t.equal(await world.get(DOMAIN, 'shop'), undefined)
  t.strictSame([reserved().includes('kept.ngrok.app'), reserved().includes(HOST)], [true, false])
})

t.test('a reclaim policy that was changed just before the deletion counts', async (t) => {
  const { world, reserved } = await ngrokWorld(t, AT_ONCE)
  await world.apply(domain('a', 'a.ngrok.app'), domain('b', 'b.ngrok.app', { reclaimPolicy: 'Retain' }))
  await world.kubectl.apply(domain('a', 'a.ngrok.app', { reclaimPolicy: 'Retain' }), domain('b', 'b.ngrok.app'))
  await world.kubectl.delete(DOMAIN, 'a')
  await world.delete(DOMAIN, 'b')
  t.strictSame([reserved(), await world.kubectl.list(DOMAIN)], [['a.ngrok.app'], []])
})

t.test('a custom domain shows its CNAME target at once, and is Ready when the certificate arrives', async (t) => {
  const { world, ngrok, status, verdicts, condition, online } = await ngrokWorld(t)
  await world.apply(cloud('site', { url: 'https://*.example.com' }))
  const { cname_target: cnameTarget, acme_challenge_cname_target: acme } = ngrok.domains.named('*.example.com')
  const name = 'wildcard-example-com'
  t.fits(await status(DOMAIN, name), {
    cnameTarget,
    acmeChallengeCNAMETarget: acme,
    certificateManagementPolicy: { authority: 'letsencrypt', privateKeyType: 'ecdsa' },
    certificateManagementStatus: { provisioningJob: { errorCode: 'DNS_ERROR' } },
  })
  t.fits(await condition(CLOUD, 'site'), {
    status: 'False',
    reason: 'ProvisioningError',
    message: containing(cnameTarget),
  })
  t.strictSame(online(), ['https://*.example.com'], 'an unready Domain does not hold up the endpoint')
  const { cloud: calls } = await world.counting(() => world.advance(HOUR))
  t.ok(calls.length < 30, `${calls.length} calls in an hour of waiting`)

  ngrok.domains.issueCertificate('*.example.com')
  await world.advance(10 * MINUTE)
  t.fits(await verdicts(DOMAIN, name), {
    CertificateReady: 'True CertificateReady',
    DNSConfigured: 'True DomainCreated',
  })
  t.strictSame(Object.keys((await status(DOMAIN, name)).certificateManagementStatus), ['renewsAt'])
  t.fits(await condition(CLOUD, 'site'), { status: 'True' })
})

t.test("a reservation deleted in ngrok's dashboard is made again by the resync", async (t) => {
  const { world, ngrok, status } = await ngrokWorld(t)
  await world.apply(domain('shop', HOST))
  ngrok.domains.items = []
  await world.resync()
  t.equal((await status(DOMAIN, 'shop')).id, ngrok.domains.named(HOST).id)
})

t.test('an edit of spec.domain is reported, and costs nothing', async (t) => {
  const { world, condition, reserved } = await ngrokWorld(t, AT_ONCE)
  await world.apply(domain('shop', HOST))
  await world.apply(domain('shop', 'typo.ngrok.app'))
  t.fits(await condition(DOMAIN, 'shop'), { status: 'False', message: /spec.domain cannot change.*shop.ngrok.app/ })
  t.strictSame(reserved(), [HOST])
  await world.apply(domain('shop', HOST))
  t.fits(await condition(DOMAIN, 'shop'), { status: 'True' })
})

t.test('names that cannot be reserved', async (t) => {
  const { world, ngrok, condition } = await ngrokWorld(t)
  await world.apply(domain('inside', 'db.Internal.'), domain('bad', 'not a host'))
  t.fits(await condition(DOMAIN, 'inside'), { reason: 'DomainCreationFailed', message: containing('.internal') })
  t.fits(await condition(DOMAIN, 'bad'), { reason: 'DomainInvalid', message: containing('spec.domain') })
  t.strictSame([ngrok.calls, (await world.get(DOMAIN, 'inside')).metadata.finalizers], [[], undefined])

  ngrok.domains.foreign.add(HOST)
  await world.apply(domain('shop', HOST))
  t.fits(await condition(DOMAIN, 'shop'), { reason: 'DomainCreationFailed', message: containing('ERR_NGROK_414') })
})

t.test('a release waits for the cloud endpoint that still uses the name', async (t) => {
  const { world, ngrok, reserved, reasons } = await ngrokWorld(t, AT_ONCE)
  await world.apply(domain('shop', HOST))
  const endpoint = ngrok.endpoints.create({
    type: 'cloud',
    url: `https://${HOST}`,
    traffic_policy: JSON.stringify(DENY),
  })
  await world.delete(DOMAIN, 'shop')
  t.ok((await reasons('shop')).includes('DeleteError'))
  ngrok.endpoints.delete(endpoint)
  await world.advance(MINUTE)
  t.strictSame(reserved(), [])
})

t.test("an endpoint's Domain", async (t) => {
  const { world, status, condition, reserved } = await ngrokWorld(t, {
    settings: { defaultDomainReclaimPolicy: 'Retain' },
  })
  await world.apply(
    domain('mine-ngrok-app', 'mine.ngrok.app', { reclaimPolicy: 'Delete' }),
    domain('plain', 'plain.ngrok.app'),
  )
  await world.apply(cloud('shop', { url: 'https://SHOP.ngrok.app' }), cloud('mine'))
  const labels = {
    'k8s.ngrok.com/controller-name': 'ngrok-operator-manager',
    'k8s.ngrok.com/controller-namespace': OURS,
    'ngrok.com/controller-name': 'ngrok-operator-manager',
    'ngrok.com/controller-namespace': OURS,
  }
  const made = await world.get(DOMAIN, 'shop-ngrok-app')
  t.fits(
    made,
    { metadata: { labels }, spec: { domain: HOST, reclaimPolicy: 'Retain' } },
    'has the default reclaim policy',
  )
  t.fits(await world.get(DOMAIN, 'plain'), { spec: { reclaimPolicy: 'Retain' } }, 'as has any that names none')
  t.fits(await world.get(DOMAIN, 'mine-ngrok-app'), { metadata: { labels }, spec: { reclaimPolicy: 'Delete' } })

  await world.delete(DOMAIN, 'shop-ngrok-app')
  t.not((await world.get(DOMAIN, 'shop-ngrok-app')).metadata.uid, made.metadata.uid, 'is made again when deleted')
  t.fits(await condition(CLOUD, 'shop'), { status: 'True' })

  await world.apply(cloud('x', { url: 'https://a-b.ngrok.app' }), cloud('y', { url: 'https://a.b.ngrok.app' }))
  const names = [(await status(CLOUD, 'x')).domainRef.name, (await status(CLOUD, 'y')).domainRef.name]
  t.fits(names.sort(), [/^a-b-ngrok-app$/, /^a-b-ngrok-app-[0-9a-f]{8}$/], 'does not collide with a look-alike')
  t.strictSame(reserved().slice(0, 2), ['a-b.ngrok.app', 'a.b.ngrok.app'])

  await world.patch(CLOUD, 'shop', { spec: { bindings: ['kubernetes'] } })
  t.equal((await status(CLOUD, 'shop')).domainRef, undefined)
  await world.delete(CLOUD, 'x')
  t.equal((await world.kubectl.list(DOMAIN)).length, 5, 'and stays when the endpoint leaves it')
})

t.test('deleteUnusedDomains removes the Domains that we made, once no endpoint is on them', async (t) => {
  const { world, reserved } = await ngrokWorld(t, { settings: { deleteUnusedDomains: true }, ...AT_ONCE })
  const names = async () => (await world.kubectl.list(DOMAIN)).map(({ metadata }) => metadata.name)
  await world.apply(domain('mine-ngrok-app', 'mine.ngrok.app'))
  await world.apply(cloud('mine'), agent('one', { url: `https://${HOST}` }), agent('two', { url: `https://${HOST}` }))
  await world.delete(CLOUD, 'mine')
  await world.delete(AGENT, 'one')
  t.strictSame(await names(), ['mine-ngrok-app', 'shop-ngrok-app'])
  await world.apply(agent('two', { url: 'https://not a url' }))
  t.strictSame(await names(), ['mine-ngrok-app', 'shop-ngrok-app'], 'a version that still serves keeps its Domain')
  await world.apply(agent('two'))
  t.strictSame(await names(), ['mine-ngrok-app', 'two-ngrok-app'])
  await world.delete(AGENT, 'two')
  t.strictSame([await names(), reserved()], [['mine-ngrok-app'], ['mine.ngrok.app']])
})
