import { CloudflareSimulator } from '../../infra/sandbox/simulators/cloudflare/index.ts'
import { certificate, computeWorld, MCRT } from '../certificates/setup.js'
import { ingress, path, rule, service } from '../support/manifests.js'
import t from '../support/tap.js'
import { CLUSTER } from '../support/world.js'
import { goTo, inBrowser, loaded, openHost, openOn, press, see } from './browser.js'

const HOST = 'checkout.payments.eu-west-1.staging.example.com'
const LONGEST_LABEL = `${'a'.repeat(63)}.example.com`

/** Runs in the page. It lists text that is off the screen, words that are split over lines, and sideways scrolling. */
function flaws() {
  const root = document.querySelector('dialog') ?? document.body
  const found = [document.documentElement, root, ...root.querySelectorAll('.body, .panel')]
    .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth)
    .map(({ tagName, className }) => `${tagName}.${className} scrolls sideways`)
  const texts = document.createTreeWalker(root, NodeFilter.SHOW_TEXT)
  while (texts.nextNode()) {
    const node = texts.currentNode
    if (node.parentElement.closest('thead')) continue
    for (const { 0: word, index } of node.data.matchAll(/[^\s-]+/g)) {
      const range = new Range()
      range.setStart(node, index)
      range.setEnd(node, index + word.length)
      const boxes = [...range.getClientRects()]
      if (boxes.some(({ left, right }) => left < 0 || right > innerWidth)) found.push(`${word} is off the screen`)
      if (boxes.length > 1 && word.length < 30) found.push(`${word} is split`)
    }
  }
  return found
}

t.test('every view can be read on a screen that is 390 px wide, and on those between', inBrowser, async (t) => {
  const { world } = await computeWorld(t)
  const cloudflare = await new CloudflareSimulator(world.clock).start()
  t.teardown(() => cloudflare.close())
  cloudflare.addZone('example.com')
  const sections = { ...world.options.sections, cloudflare: cloudflare.settings('prod') }
  await world.reconfigure({ sections, config: { clusters: { 'warehouse-eu-west-1': { outbound: true } } } })
  await world.resync()
  await world.apply(
    service('web'),
    ingress('checkout-with-a-long-name', [
      rule(HOST, path('/', 'no-such-service')),
      rule(LONGEST_LABEL),
      rule('pay.elsewhere.org'),
    ]),
    certificate('old', ['old.example.com']),
  )
  await world.delete(MCRT, 'old')
  world.dropEvents = true
  await world.kubectl.apply(ingress('missed', [rule('missed.example.com')]))

  const page = await openOn(t, world)
  for (const width of [390, 768, 960, 1200]) {
    const isReadable = async (what) => t.strictSame(await page.evaluate(flaws), [], `${what} at ${width} px`)
    await page.setViewportSize({ width, height: 844 })
    for (const tab of ['Overview', 'Failing', 'Activity', 'Plan', 'Hosts', 'Soft-deleted']) {
      await goTo(page, tab)
      for (const summary of await page.locator('summary').all()) await summary.click()
      t.ok(await page.locator('tbody tr').count(), `${tab} has rows`)
      await isReadable(tab)
    }
    await page.getByRole('button', { name: /^Purge/ }).click()
    await see(page, 'Purge 1 resource')
    await isReadable('the plan of a purge')
    await press(page, 'Close')

    await goTo(page, 'Overview')
    for (const host of [HOST, LONGEST_LABEL]) {
      await openHost(page, host)
      await isReadable('a host')
      await page.goBack()
      await page.getByRole('dialog').waitFor({ state: 'detached' })
    }
    await press(page, `Pause ${CLUSTER}`)
    await loaded(page)
    await isReadable('a confirmation')
    await press(page, 'Close')
  }
})
