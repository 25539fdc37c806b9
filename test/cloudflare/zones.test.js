// Zones that are inactive, deleted or closed to the token.
import { readOnlyContext } from '../../lib/engine/index.ts'
import { INGRESS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { ingress, rule } from '../support/manifests.js'
import { cloudflareWorld, pair } from './setup.js'
import t from '../support/tap.js'

const site = (name, host) => ingress(name, [rule(host)])
const warnings = async (world, name) => (await world.events(name)).filter(({ type }) => type === 'Warning')

t.test('an active zone wins, and a host that may be out of reach gets a warning', async (t) => {
  const { world, cloudflare, zone, dns } = await cloudflareWorld(t)
  const dev = cloudflare.addZone('dev.example.com', { status: 'pending' })
  const pending = cloudflare.addZone('example.org', { status: 'pending' })
  cloudflare.addZone('example.net', { type: 'partial' })
  await world.apply(
    site('dev', 'app.dev.example.com'),
    site('org', 'shop.example.org'),
    ingress(
      'covered',
      ['example.com', '*.example.com', 'a.b.example.net'].map((host) => rule(host)),
    ),
  )
  t.strictSame([dev.records.size, zone.records.size, pending.records.size], [0, 6, 2])
  t.fits(await warnings(world, 'dev'), [{ reason: 'HostTooDeep', message: /Universal SSL.*below example.com/ }])
  t.fits(await warnings(world, 'org'), [{ reason: 'ZoneInactive', message: /example.org is pending/ }])
  t.strictSame(await warnings(world, 'covered'), [])

  dev.status = pending.status = 'active'
  await world.resync()
  t.strictSame([dev.records.size, await world.records('notice')], [2, []], 'once active, they take over')
  await world.delete(INGRESS, 'dev')
  t.notMatch(dns().join(), /app\.dev/, 'the host goes from both of its zones')
})

t.test('a deleted zone is gone, with its records', async (t) => {
  const { world, cloudflare, hosts } = await cloudflareWorld(t)
  const doomed = cloudflare.addZone('example.org')
  await world.apply(site('a', 'a.example.org'), site('b', 'b.example.org'), site('c', 'c.example.com'))
  cloudflare.deleteZone(doomed)
  await world.delete(INGRESS, 'a')
  t.strictSame([await world.get(INGRESS, 'a'), hosts()], [undefined, ['b.example.org', 'c.example.com']])
  await world.resync()
  t.fits(await warnings(world, 'b'), [{ message: /b.example.org is in no zone/ }])
  t.fits(await world.state.work.list('test'), [{ failures: undefined }], 'the pass itself succeeds')

  const again = cloudflare.addZone('example.org')
  await world.advance(2 * MINUTE)
  t.equal(again.records.size, 2)
  await world.delete(INGRESS, 'b')
  t.strictSame([await world.get(INGRESS, 'b'), again.records.size], [undefined, 0])
})

t.test('a zone that the token may not read hurts only its own hosts', async (t) => {
  const { world, cloudflare, dns } = await cloudflareWorld(t)
  const closed = cloudflare.addZone('example.org', { permitted: false })
  const [target] = world.runtime.targets
  const migration = () => target.controller.migration([], readOnlyContext(world.runtime, target))
  await world.apply(site('com', 'shop.example.com'))
  t.fits(await migration(), { findings: [{ code: 'ZoneSkipped', message: /example.org/ }], seeds: [{}] })

  await world.apply(site('org', 'shop.example.org'))
  t.fits(await warnings(world, 'org'), [{ message: /may not read the DNS records of the zone example.org/ }])
  await t.rejects(migration(), /zone example.org/, 'a zone that is in use is not skipped')

  closed.permitted = true
  await world.resync()
  closed.permitted = false
  await world.delete(INGRESS, 'org')
  await world.resync()
  t.ok(await world.get(INGRESS, 'org'), 'its records are not taken to be gone')
  t.fits(await world.state.work.list('test'), [{ failures: undefined }])
  closed.permitted = true
  await world.resync()
  t.strictSame([dns(), await world.get(INGRESS, 'org')], [pair('shop.example.com'), undefined])
})
