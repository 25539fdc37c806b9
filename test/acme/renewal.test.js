import { renewalId, renewalTime } from '../../lib/providers/acme/renewal.ts'
import { DAY, HOUR, MINUTE, timestamp } from '../../lib/support/time.ts'
import { leafOf } from '../../lib/support/x509.ts'
import t from '../support/tap.js'
import { acmeCertificate, acmeWorld } from './setup.js'

const WEB = acmeCertificate('web', 'www.example.com')

t.test("a certificate's identifier keeps the leading zero of its serial number", async (t) => {
  const authorityKeyId = '69885b6b87464041e1b37b847ba0ae2cde01c8d4'
  t.equal(renewalId({ authorityKeyId, serial: '87654321' }), 'aYhba4dGQEHhs3uEe6CuLN4ByNQ.AIdlQyE')
  t.equal(renewalId({ authorityKeyId, serial: '7654321' }), 'aYhba4dGQEHhs3uEe6CuLN4ByNQ.B2VDIQ')
  t.equal(renewalId({ serial: '01' }), undefined)
})

t.test('the time of a renewal', async (t) => {
  const leaf = { serial: '01', notBefore: 0, notAfter: 90 * DAY }
  t.equal(renewalTime(leaf, 0), 60 * DAY, 'without a window, a third of the lifetime is left')
  t.equal(renewalTime(leaf, 0, { start: 89 * DAY, end: 95 * DAY }), 75 * DAY, 'a late window leaves time for failures')
  t.equal(renewalTime(leaf, DAY, { start: 0, end: 1 }), DAY + HOUR, 'a new certificate is not renewed at once')
  const times = ['01', '02', '03'].map((serial) => renewalTime({ ...leaf, serial }, 0, { start: DAY, end: 2 * DAY }))
  t.equal(new Set(times.filter((time) => time >= DAY && time < 2 * DAY)).size, 3, 'certificates spread over a window')
})

t.test('the authority can bring a renewal forward', async (t) => {
  const { world, issue, jump, authority, pairIn } = await acmeWorld(t)
  await issue(WEB)
  const asked = () => authority.callsTo(/renewalInfo/).length
  if (asked() === 0) return t.pass('renewal information', { skip: 'the Pebble on PATH is too old to give it' })
  const { cert } = await pairIn()
  const now = world.clock.now()
  await authority.pebble.suggest(cert, { suggestedWindow: { start: timestamp(now + DAY), end: timestamp(now) } })
  await jump(5 * HOUR)
  await world.resync()
  t.equal(asked(), 1, 'it is not asked again before its Retry-After')
  await jump(HOUR)
  t.strictSame([asked(), authority.orders.length], [2, 1], 'an empty window is ignored')

  await authority.pebble.suggest(cert, { suggestedWindow: { start: timestamp(now - DAY), end: timestamp(now) } })
  await jump(HOUR)
  await issue()
  t.not((await pairIn()).cert, cert)
  t.fits(authority.orders, [{ replaces: undefined }, { replaces: renewalId(leafOf(cert)) }])
})

t.test('without renewal information, it is renewed with a third of its lifetime left', async (t) => {
  const { world, issue, jump, authority, pairIn } = await acmeWorld(t)
  authority.faults.push({ match: /dir/, edit: (directory) => ({ ...directory, renewalInfo: undefined }) })
  await issue(WEB)
  await jump(leafOf((await pairIn()).cert).notAfter - 30 * DAY - MINUTE - world.clock.now())
  t.equal(authority.orders.length, 1)
  await jump(2 * MINUTE)
  await issue()
  t.fits(authority.orders, [{}, { replaces: undefined }])
  t.strictSame([authority.issued, authority.callsTo(/renewalInfo/)], [2, []])
})

t.test('while a renewal fails, the certificate serves and the host says so, until it expires', async (t) => {
  const { issue, jump, authority, pairIn, host, status } = await acmeWorld(t)
  authority.faults.push({ match: /renewalInfo/, status: 500 })
  await issue(WEB)
  const pair = await pairIn()
  authority.faults.push({ match: /order-plz/, status: 403, problem: 'caa' })
  await jump(61 * DAY)
  t.fits(await host('www.example.com'), { health: 'ready', outdated: { code: 'OrderFailed', message: /\(caa\)/ } })
  t.fits(await status(), { certificateStatus: 'RenewalFailed', domainStatus: [{ status: 'Active' }] })

  await jump(30 * DAY)
  t.fits(await host('www.example.com'), { health: 'failing', cause: { code: 'CertificateExpired' } })
  t.fits(await status(), { certificateStatus: 'ProvisioningFailed' })
  t.strictSame(await pairIn(), pair)
})
