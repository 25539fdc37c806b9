import { INGRESS, INGRESS_CLASS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { certificate, computeWorld, MCRT } from '../certificates/setup.js'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { ingress, rule } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { ADMIN_TOKEN } from '../support/world.js'
import { goTo, inBrowser, openPage, press, refresh, rowsOf, see } from './browser.js'

const site = (name) => ingress(name, [rule(`${name}.example.com`)])

async function openOn(t, world) {
  const origin = await world.app.listen({ host: '127.0.0.1', port: 0 })
  return openPage(t, `${origin}/admin/#token=${ADMIN_TOKEN}`)
}

const statesOf = (page, host) =>
  page
    .getByRole('row', { name: host })
    .getByRole('img')
    .evaluateAll((marks) => marks.map(({ ariaLabel }) => ariaLabel))

t.test('a host that is not up shows where it is stuck, and why', inBrowser, async (t) => {
  const { world, zone } = await cloudflareWorld(t, { runners: [] })
  zone.change({ posts: [{ type: 'A', name: 'taken.example.com', content: '192.0.2.1' }] })
  await world.apply(site('shop'), site('taken'))
  const page = await openOn(t, world)
  await see(page, 'test needs attention')

  await goTo(page, 'Hosts')
  t.fits(await rowsOf(page, 'Hosts'), [/^taken\.example\.com .* Ingress default\/taken/, /^shop\.example\.com/])
  t.strictSame(await statesOf(page, 'shop.example.com'), ['ready', 'ready', 'ready', 'none'])
  t.strictSame((await statesOf(page, 'taken.example.com')).slice(1), ['ready', 'failing', 'none'])
  const { message } = (await world.records()).find(({ failure }) => failure).failure
  await press(page, 'taken.example.com')
  await see(page, 'Last passes')
  t.fits((await rowsOf(page, 'Resources'))[1], containing(message))
  await press(page, 'Close')

  await goTo(page, 'Failing')
  t.fits(await rowsOf(page, 'Failing work'), [containing(message)])
  await goTo(page, 'Activity')
  t.match((await rowsOf(page, 'Activity')).join('\n'), /create cloudflare-route.shop\.example\.com/)
})

t.test('the plan shows a missed change, and a resync makes it', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t)
  world.dropEvents = true
  await world.apply(site('shop'))
  const page = await openOn(t, world)
  await goTo(page, 'Plan')
  t.fits(
    (await rowsOf(page, 'Changes')).join('\n'),
    containing('+ create shop.example.com cloudflare-dns Ingress default/shop'),
  )
  t.strictSame(hosts(), [])

  await goTo(page, 'Overview')
  await press(page, 'Resync test')
  await see(page, 'A resync of test has started')
  await world.settle()
  t.strictSame(hosts(), ['shop.example.com'])
  await goTo(page, 'Plan')
  await see(page, 'No changes. Everything matches.')
})

t.test('pause asks first and stops work, until resume', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t)
  const page = await openOn(t, world)
  await press(page, 'Pause test')
  await page.keyboard.press('Enter')
  t.equal((await world.state.clusters.get('test')).stopped, undefined, 'Enter alone declines')
  await press(page, 'Pause test')
  await press(page, 'Pause')
  await see(page, 'Work on test is paused')
  await world.apply(site('shop'))
  t.strictSame(hosts(), [])

  await press(page, 'Resume test')
  await see(page, 'Work on test has resumed')
  await world.settle()
  t.strictSame(hosts(), ['shop.example.com'])
})

t.test('held removals go ahead only as they were shown', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t, { config: { deletionHold: { objects: 1 } } })
  await world.apply(...['a', 'b', 'c', 'd', 'e'].map(site))
  async function lose(...names) {
    world.dropEvents = true
    for (const name of names) {
      await world.kubectl.patch(INGRESS, `default/${name}`, { metadata: { finalizers: null } })
      await world.kubectl.delete(INGRESS, `default/${name}`)
    }
    await world.resync()
  }
  await lose('a', 'b', 'c')
  const page = await openOn(t, world)
  await see(page, '3 objects vanished')
  await press(page, 'Review the held removals in test')
  t.equal((await rowsOf(page, 'Changes')).length, 6)

  await lose('d')
  await press(page, 'Approve 6 removals')
  await see(page, 'The plan changed while you were reading')
  await world.settle()
  t.equal(hosts().length, 5)

  await press(page, 'Approve 8 removals')
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  await world.settle()
  t.strictSame(hosts(), ['e.example.com'])
  await refresh(page)
  await see(page, 'test is healthy')
})

t.test('a hold in a cluster that runs elsewhere is counted by its objects', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t, { config: { deletionHold: { objects: 1 } } })
  await world.apply(...['a', 'b', 'c'].map(site))
  await world.delete(INGRESS_CLASS, 'cloudflare-tunnel')
  const { targets } = world.runtime
  world.runtime.targets = []
  const page = await openOn(t, world)
  await press(page, 'Review the held removals in test')
  const button = page.getByRole('button', { name: /^Approve \d/ })
  t.equal(await button.innerText(), 'Approve 3 removals')
  await button.click()
  await see(page, 'Approve: done')
  world.runtime.targets = targets
  await world.settle()
  t.strictSame(hosts(), [])
})

t.test('a certificate is followed from provisioning to its purge', inBrowser, async (t) => {
  const { world, names } = await computeWorld(t)
  await world.apply(certificate('web', ['a.example.com']))
  const page = await openOn(t, world)
  await rowsOf(page, 'Hosts')
  t.strictSame((await statesOf(page, 'a.example.com')).slice(1), ['none', 'none', 'waiting'])

  await world.delete(MCRT, 'web')
  await goTo(page, 'Soft-deleted')
  t.fits(await rowsOf(page, 'Soft-deleted records'), [/ManagedCertificate default\/web test 2[34]h \d+m/])
  await press(page, `Purge ${names()[0]}`)
  const [{ key }] = await world.records()
  const lease = await world.state.work.acquire(key, world.clock.now(), world.clock.now() + MINUTE, true)
  await press(page, 'Purge 1 resource')
  await see(page, 'is running')
  t.ok(await page.getByRole('dialog').isVisible(), 'a purge that has to wait stays open')
  await world.state.work.release(lease, {})
  await press(page, 'Purge 1 resource')
  await see(page, 'Purge: done')
  await world.advance(MINUTE)
  t.strictSame(names(), [])
  await refresh(page)
  await see(page, 'Nothing is waiting to be purged')
})
