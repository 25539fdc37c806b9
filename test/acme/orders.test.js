import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { SECRET } from '../../lib/kube/kinds.ts'
import { DAY, HOUR, MINUTE, timestamp } from '../../lib/support/time.ts'
import { newPrivateKey } from '../../lib/support/x509.ts'
import { certificate, MCRT } from '../certificates/setup.js'
import t from '../support/tap.js'
import { startAuthority } from './authority.js'
import { acmeCertificate, acmeWorld } from './setup.js'

const WEB = acmeCertificate('web', 'www.example.com')

t.test('a ManagedCertificate is issued into a Secret of its name, and follows its edits', async (t) => {
  const { world, issue, finish, status, namesIn, pairIn, leafIn, authority, types, expectReady } = await acmeWorld(t)
  await world.apply(acmeCertificate('web', '*.example.com', 'www.example.com', 'a.b.example.com'))
  t.fits(await status(), { certificateStatus: 'Provisioning', certificateName: undefined })
  await finish()
  t.strictSame(await namesIn(), ['*.example.com', 'a.b.example.com'], 'a name under a wildcard is not ordered')
  t.strictSame(await status(), {
    certificateName: 'web',
    certificateStatus: 'Active',
    domainStatus: ['*.example.com', 'www.example.com', 'a.b.example.com'].map((domain) => ({
      domain,
      status: 'Active',
    })),
    expireTime: timestamp(Date.parse((await leafIn()).validTo)),
  })
  t.equal((await world.get(SECRET, 'web')).type, 'kubernetes.io/tls')
  t.strictSame(await types(), ['acme-certificate'])
  t.strictSame((await world.counting(() => world.resync())).cloud, [], 'a resync calls no provider')

  const first = await pairIn()
  await world.apply(acmeCertificate('web', 'a.b.example.com', 'new.b.example.com'))
  t.strictSame(await pairIn(), first, 'the certificate serves until the next is stored')
  await finish()
  t.strictSame(await namesIn(), ['a.b.example.com', 'new.b.example.com'])
  t.not((await pairIn()).key, first.key)

  await issue(acmeCertificate('web', 'new.b.example.com'))
  t.strictSame(await namesIn(), ['new.b.example.com'])
  await world.delete(SECRET, 'web')
  await finish()
  t.strictSame([await namesIn(), authority.issued], [['new.b.example.com'], 4], 'a deleted Secret is filled again')
  await expectReady(t, ['new.b.example.com'])
})

t.test('nothing is ordered outside the allowed domains, or unasked', async (t) => {
  const { issue, configure, authority, messages, host, status, serialIn } = await acmeWorld(t)
  await issue(
    acmeCertificate('far', 'notexample.com'),
    certificate('plain', ['www.example.com']),
    acmeCertificate('none'),
  )
  t.strictSame(authority.orders, [])
  t.fits(await messages('far', 'DomainNotAllowed'), [/^notexample\.com is outside certificates\.acme\.domains/])
  t.fits(await status('far'), { certificateStatus: 'ProvisioningFailed' })
  t.fits(await messages('plain', 'InvalidProvider'), [/annotate it with gatehouse.dev\/certificate-provider: acme/])
  t.fits(await messages('none', 'InvalidDomains'), [/is empty/])

  await issue(acmeCertificate('web', 'a.example.com', 'b.example.com'))
  const serial = await serialIn()
  await configure({ domains: ['a.example.com'] })
  await issue()
  t.equal(await serialIn(), serial, 'an edit of the settings takes no name off a certificate')
  t.fits(await host('b.example.com'), { health: 'ready', objects: [{ warnings: [/certificates\.acme\.domains/] }] })
})

t.test('a failed validation is reported, cleaned up, and tried again after 1, 10 and 100 minutes', async (t) => {
  const context = await acmeWorld(t, { settings: { resolvers: undefined } })
  const { world, issue, finish, jump, authority, challenges, messages, status, expectFailing, expectReady } = context
  const { records } = authority.zones
  authority.zones.records = () => []
  await issue(WEB)
  await expectFailing(t, ['www.example.com'], {
    code: 'OrderFailed',
    message: /could not validate www\.example\.com: .*next attempt is at/,
  })
  t.strictSame([challenges(), (await status()).certificateStatus], [[], 'ProvisioningFailed'])

  for (const [attempts, minutes] of [
    [1, 1],
    [2, 10],
    [3, 100],
  ]) {
    const [{ failure }] = await world.records('acme-order')
    t.ok(
      failure.retryAt - world.clock.now() > (minutes - 1) * MINUTE &&
        failure.retryAt - world.clock.now() <= minutes * MINUTE,
    )
    t.strictSame((await world.counting(() => world.resync())).cloud, [], 'a resync does not hasten it')
    t.equal(authority.orders.length, attempts)
    if (attempts === 3) authority.zones.records = records
    await jump(failure.retryAt - world.clock.now())
    await finish()
  }
  t.equal((await messages('web', 'OrderFailed')).length, 3)
  t.equal(authority.issued, 1)
  await world.resync()
  await expectReady(t, ['www.example.com'])
})

t.test("deleting the key's Secret starts the next attempt at once", async (t) => {
  const { world, finish, authority, namesIn } = await acmeWorld(t)
  authority.faults.push({ match: /order-plz/, status: 400, problem: 'rejectedIdentifier', times: 1 })
  await world.apply(WEB)
  t.fits(await world.events('web'), [{ reason: 'OrderFailed', message: /rejectedIdentifier/ }])
  await world.delete(SECRET, 'web-acme-key')
  t.equal(authority.orders.length, 2)
  await finish()
  t.strictSame([await namesIn(), authority.issued], [['www.example.com'], 1])
})

for (const [step, match] of [
  ['an order', /order-plz/],
  ['finalizing', /finalize/],
])
  t.test(`a rate limit on ${step} is waited out, and holds up no other certificate`, async (t) => {
    const { world, issue, finish, jump, authority, messages, namesIn } = await acmeWorld(t)
    authority.faults.push({
      match,
      status: 429,
      problem: 'rateLimited',
      headers: { 'retry-after': 34 * 3600 },
      times: 1,
    })
    await issue(WEB)
    t.fits(await messages('web', 'TooManyCertificates'), [/rateLimited.*next attempt is at/])
    await issue(acmeCertificate('other', 'other.example.com'))
    t.strictSame(await namesIn('other'), ['other.example.com'])

    await jump(33 * HOUR)
    await world.reconfigure()
    await world.resync()
    t.equal(authority.callsTo(match).length, 2, 'neither a restart nor a resync asks again')
    await jump(HOUR)
    await finish()
    t.strictSame([await namesIn(), authority.issued], [['www.example.com'], 2])
  })

t.test('Retry-After paces the polls of an order, and pauses the account in an outage', async (t) => {
  const { world, issue, jump, authority, namesIn } = await acmeWorld(t)
  authority.faults.push({
    match: /finalize/,
    times: 1,
    headers: { 'retry-after': 600 },
    edit: (order) => ({ ...order, status: 'processing' }),
  })
  await issue(WEB)
  const calls = authority.calls.length
  await jump(8 * MINUTE)
  await world.resync()
  t.equal(authority.calls.length, calls)

  authority.faults.push({ match: /my-order/, status: 503, headers: { 'retry-after': 3600 }, times: 1 })
  await jump(2 * MINUTE)
  await issue(acmeCertificate('other', 'other.example.com'))
  t.equal(authority.calls.length, calls + 1)
  await jump(HOUR)
  await issue()
  t.strictSame([await namesIn(), await namesIn('other')], [['www.example.com'], ['other.example.com']])
})

t.test("a proxy's 404 abandons no order, and a certificate for another key is never stored", async (t) => {
  const { world, issue, finish, jump, authority, messages, namesIn } = await acmeWorld(t)
  authority.faults.push({ match: /my-order/, status: 404, times: 2 })
  await issue(WEB)
  t.strictSame([await namesIn(), authority.orders.length], [['www.example.com'], 1])

  const [{ path }] = authority.callsTo(/certZ/)
  const taken = { status: 'valid', certificate: new URL(path, authority.settings.directory).href }
  authority.faults.push({ match: /my-order/, edit: (order) => ({ ...order, ...taken }), times: 1 })
  await issue(acmeCertificate('twin', 'www.example.com'))
  t.fits(await messages('twin', 'OrderFailed'), [/for another key/])
  t.equal(await world.get(SECRET, 'twin'), undefined)
  await jump(MINUTE)
  await finish()
  t.strictSame(await namesIn('twin'), ['www.example.com'])
})

t.test('a refused nonce is replaced at once', async (t) => {
  const { world, issue, authority, namesIn } = await acmeWorld(t)
  authority.faults.push({ match: /order-plz/, status: 400, problem: 'badNonce', times: 2 })
  await issue(WEB)
  t.strictSame([await namesIn(), world.logs.filter(({ step }) => step?.error)], [['www.example.com'], []])
})

t.test('an external account binding, an RSA key and a contact', async (t) => {
  const hmacKey = randomBytes(32).toString('base64url')
  const accountKey = generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({
    type: 'pkcs1',
    format: 'pem',
  })
  const pebble = { externalAccounts: { customer: hmacKey } }
  const settings = { accountKey, email: 'platform@example.com' }
  const { issue, configure, authority, host, namesIn } = await acmeWorld(t, { pebble, settings })
  await issue(WEB)
  t.fits(await host('www.example.com'), { cause: { message: /set certificates\.acme\.externalAccount/ } })

  await configure({ externalAccount: { keyId: 'customer', hmacKey } })
  await issue()
  t.strictSame(await namesIn(), ['www.example.com'])
  const { payload } = authority.calls.findLast(({ payload }) => payload?.termsOfServiceAgreed)
  t.strictSame(payload.contact, ['mailto:platform@example.com'])
})

t.test('another authority means another certificate, and another account key does not', async (t) => {
  const { world, issue, configure, jump, authority, serialIn, leafIn } = await acmeWorld(t)
  await issue(WEB)
  const serial = await serialIn()
  await configure({ accountKey: newPrivateKey() })
  await issue()
  t.equal(await serialIn(), serial)
  await jump(62 * DAY)
  await issue()
  t.not(await serialIn(), serial, "it is renewed, though it cannot be named as the new account's own")

  const { issuer } = await leafIn()
  const other = await startAuthority(t, {})
  other.zones.records = authority.zones.records
  await configure(other.settings)
  await issue()
  t.not((await leafIn()).issuer, issuer)
  t.equal(other.issued, 1)
  t.equal((await world.get(MCRT, 'web')).status.certificateStatus, 'Active')
})
