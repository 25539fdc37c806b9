import { INGRESS, INGRESS_CLASS } from '../../lib/kube/kinds.ts'
import { MINUTE } from '../../lib/support/time.ts'
import { certificate, computeWorld, MCRT } from '../certificates/setup.js'
import { cloudflareWorld } from '../cloudflare/setup.js'
import { adminOf, numbered, site } from '../operations/setup.js'
import { endpoints } from '../support/manifests.js'
import t, { containing } from '../support/tap.js'
import { follow, goTo, healthsOf, inBrowser, openOn, press, refresh, rowsOf, see, textsOf, tick } from './browser.js'

t.test('the plan shows a missed change, and a resync makes it', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t)
  world.dropEvents = true
  await world.apply(site('shop'))
  const page = await openOn(t, world)
  await goTo(page, 'Plan')
  t.fits((await rowsOf(page, 'Changes')).join('\n'), containing('+ create CNAME shop.example.com Ingress default/shop'))
  t.strictSame(hosts(), [])

  await goTo(page, 'Overview')
  await press(page, 'Resync test')
  await see(page, 'A resync of test has started')
  await world.settle()
  t.strictSame(hosts(), ['shop.example.com'])
  await goTo(page, 'Plan')
  await see(page, 'No changes. Everything matches.')
})

t.test('pause asks first, and stops work and resyncs until resume', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t)
  const page = await openOn(t, world)
  await press(page, 'Pause test')
  await page.keyboard.press('Enter')
  t.equal((await world.state.clusters.get('test')).stopped, undefined, 'Enter alone declines')
  await goTo(page, 'Hosts')
  await goTo(page, 'Overview')
  await press(page, 'Pause test')
  await page.goBack()
  await page.getByRole('dialog').waitFor({ state: 'detached' })
  await goTo(page, 'Overview')
  await press(page, 'Pause test')
  await press(page, 'Pause')
  await see(page, 'Work on test is paused')
  await world.apply(site('shop'))
  t.strictSame(hosts(), [])
  await press(page, 'Resync test')
  await see(page, 'test is paused, so nothing was resynced')

  await press(page, 'Resume test')
  await see(page, 'Work on test has resumed')
  await world.settle()
  t.strictSame(hosts(), ['shop.example.com'])
})

t.test('held removals go ahead only as they were shown', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t, { config: { deletionHold: { objects: 1 } } })
  await world.apply(...['a', 'b', 'c', 'd', 'e'].map((name) => site(name)))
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
  t.equal(await page.getByText('Removals are on hold').count(), 0)

  for (const made of numbered(6, site)) await world.apply(made)
  await goTo(page, 'Activity')
  const approvals = (await rowsOf(page, 'Activity')).filter((row) => row.includes('Approved'))
  t.fits(approvals, [/Approved 8 removals.*adminToken/], 'six passes later, the approval and its user are still there')
})

t.test('a hold in a cluster that runs elsewhere is counted by its objects', inBrowser, async (t) => {
  const { world, hosts } = await cloudflareWorld(t, { config: { deletionHold: { objects: 1 } } })
  await world.apply(...['a', 'b', 'c'].map((name) => site(name)))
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
  t.strictSame(await healthsOf(page), { 'a.example.com': 'waiting' })

  await world.delete(MCRT, 'web')
  await goTo(page, 'Soft-deleted')
  t.fits(await rowsOf(page, 'Soft-deleted records'), [/ManagedCertificate default\/web 2[34]h \d+m left/])
  await press(page, `Purge ${names()[0]}`)
  const [{ key }] = await world.records()
  const lease = await world.state.work.acquire(key, world.clock.now(), world.clock.now() + MINUTE, true)
  await press(page, 'Purge 1 resource')
  await see(page, 'is running')
  t.ok(await page.getByRole('dialog').isVisible(), 'a purge that has to wait stays open')
  await world.state.work.release(lease, {})
  await press(page, 'Purge 1 resource')
  await see(page, 'Purge: started')
  await see(page.getByRole('table'), 'Started')
  await world.advance(MINUTE)
  await tick(page)
  await see(page.getByRole('table'), 'Purged')
  t.strictSame(names(), [])
  await refresh(page)
  await see(page, 'Nothing is waiting to be purged')
})

t.test('a purge that the cloud refuses is started, and then shows the refusal', inBrowser, async (t) => {
  const { world, held, names, serving, followIngresses } = await computeWorld(t)
  const name = await serving()
  held.push(name)
  await world.delete(INGRESS, 'site')
  await world.delete(MCRT, 'web')
  await followIngresses()
  const page = await openOn(t, world, '#/deleted')
  await press(page, `Purge ${name}`)
  await press(page, 'Purge 1 resource')
  await see(page.getByRole('table'), 'Started')

  await world.advance(MINUTE)
  await tick(page)
  await see(page.getByRole('table'), 'Refused')
  const { message } = (await world.records()).find((record) => record.name === name).failure
  const refused = [containing(`Refused ${message}`)]
  t.fits(await rowsOf(page, 'Soft-deleted records'), refused)
  await page.reload()
  t.fits(await rowsOf(page, 'Soft-deleted records'), refused, 'it is still listed')
  t.strictSame(names(), [name])

  await world.advance(10 * MINUTE)
  await goTo(page, 'Activity')
  const rows = await rowsOf(page, 'Activity')
  t.fits(
    rows.slice(0, 3),
    [/Failed to delete 1 resource/, /Began to delete/, /Started the purge/],
    'retries add no line',
  )
})

t.test('all 32 steps of a pass can be opened, and stay open while more passes arrive', inBrowser, async (t) => {
  const { world } = await cloudflareWorld(t)
  world.dropEvents = true
  await world.apply(endpoints('web'), ...numbered(16, site))
  await world.resync()
  world.dropEvents = false
  const page = await openOn(t, world, '#/activity')
  await page.getByText('Created 32 resources').click()
  const steps = page.getByRole('list', { name: 'Steps' }).getByRole('listitem')
  await steps.first().waitFor()
  const shown = await textsOf(steps)
  t.equal(shown.length, 32)
  t.equal(shown.filter((step) => /^\+ create (CNAME|Tunnel route) n\d+\.example\.com/.test(step)).length, 32)

  for (const name of 'abcdef') await world.apply(site(name))
  await tick(page)
  await see(page, 'f.example.com')
  t.strictSame(await textsOf(steps), shown)
  const [{ user }] = (await adminOf(world).get('history')).items
  t.fits((await rowsOf(page, 'Activity'))[0], containing(`f.example.com ${user} Ingress/default/f`))
  await follow(page, 'f.example.com')
  t.fits(await rowsOf(page, 'History'), [/Created 2 resources/], 'an entry leads to its host')
})
