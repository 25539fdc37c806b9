import { INGRESS } from '../../lib/kube/kinds.ts'
import t from '../support/tap.js'
import { withStandby } from './setup.js'

t.test('the holder’s object goes', async (t) => {
  const { world, blue, green, cloudflare, leadsTo, gaps, holding, isSilent } = await withStandby(t)
  t.equal(leadsTo(), 'blue')
  t.fits(await green.events('shop'), [{ type: 'Normal', reason: 'Standby' }])
  await isSilent(t)
  await blue.delete(INGRESS, 'shop')
  t.equal(leadsTo(), 'green')
  t.ok(await blue.get(INGRESS, 'shop'))
  await world.advance(10_000)
  t.notOk(await blue.get(INGRESS, 'shop'))
  t.strictSame(gaps(), [])
  await isSilent(t)
  await green.delete(INGRESS, 'shop')
  t.strictSame([cloudflare.records, await holding()], [[], undefined])
})
