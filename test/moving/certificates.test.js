// A standby proves control of a name that leads elsewhere, so it has its certificate before it gets any request.
import { startAuthority } from '../acme/authority.js'
import { ACME, lookingAtSecrets } from '../acme/setup.js'
import { exposed, site } from '../dns/setup.js'
import { HTTP, https } from '../gateway/manifests.js'
import t from '../support/tap.js'
import { gatewayFleet } from './balancers.js'
import { SHOP } from './setup.js'

function secureGateway() {
  const { metadata, ...rest } = exposed('edge', { listeners: [HTTP, https('https', 'tls', { hostname: SHOP })] })
  return { ...rest, metadata: { ...metadata, annotations: { ...metadata.annotations, ...ACME } } }
}

async function acmeFleet(t) {
  const authority = await startAuthority(t)
  const acme = { ...authority.settings, resolvers: [authority.dns.address] }
  const fleet = await gatewayFleet(t, { sections: { certificates: { acme } } })
  authority.zones.records = () => fleet.cloudflare.records
  const [inBlue, inGreen] = [fleet.blue, fleet.green].map(lookingAtSecrets)
  const challenges = () => fleet.cloudflare.records.filter(({ name }) => name === `_acme-challenge.${SHOP}`)
  return { ...fleet, authority, inBlue, inGreen, challenges }
}

t.test('a standby is issued a certificate of its own, and gets the host only then', async (t) => {
  const { world, blue, green, inBlue, inGreen, order, shown, leadsTo, watchForGaps, isSilent } = await acmeFleet(t)
  await blue.apply(secureGateway(), site('shop'))
  await inBlue.finish()
  const gaps = watchForGaps()

  await green.apply(secureGateway(), site('shop'))
  await t.rejects(order({ hosts: SHOP, to: 'green' }), { message: /green is not ready.*not been issued yet/ })
  await inBlue.finish()
  t.strictSame([await inGreen.namesIn('tls'), await leadsTo()], [[SHOP], 'blue'])
  t.not(await inGreen.serialIn('tls'), await inBlue.serialIn('tls'))
  await world.resync()
  t.fits((await shown()).green, { health: 'ready', holder: 'blue', standbys: [{ cluster: 'green', ready: true }] })

  await order({ hosts: SHOP, to: 'green' })
  await world.settle()
  t.strictSame([await leadsTo(), gaps], ['green', []])
  await world.resync()
  await isSilent(t)
})

t.test("two clusters that order at once leave each other's challenge alone", async (t) => {
  const { world, blue, green, authority, inBlue, inGreen, challenges } = await acmeFleet(t)
  for (const cluster of [blue, green]) await cluster.apply(secureGateway(), site('shop'))
  await world.advance(5000)
  t.equal(challenges().length, 2)
  await inBlue.finish()
  t.strictSame([await inBlue.namesIn('tls'), await inGreen.namesIn('tls')], [[SHOP], [SHOP]])
  t.strictSame([authority.issued, challenges()], [2, []])
})
