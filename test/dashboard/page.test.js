import { build } from 'esbuild'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { createServer } from '../../lib/http/server.ts'
import { HOUR, MINUTE } from '../../lib/support/time.ts'
import t, { containing } from '../support/tap.js'
import { ADMIN_TOKEN } from '../support/world.js'
import {
  follow,
  goTo,
  headlineOf,
  inBrowser,
  loaded,
  openHost,
  openPage,
  press,
  refresh,
  rowsOf,
  see,
  tick,
  visit,
} from './browser.js'
import { adminOverTable, failure, published, READ_ONLY_TOKEN, serving } from './table.js'

const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent)

async function signIn(page, token) {
  await page.getByLabel('Admin token').fill(token)
  await page.keyboard.press('Enter')
}

t.test('a bundle of one file serves the page, under a policy that allows nothing from outside', async (t) => {
  const outfile = join(t.testdir(), 'bundle.mjs')
  const entryPoints = ['lib/http/dashboard/index.ts']
  await build({ entryPoints, outfile, bundle: true, minify: true, platform: 'node', format: 'esm' })
  const app = createServer({})
  const { dashboardRoutes } = await import(pathToFileURL(outfile))
  dashboardRoutes(app)
  const page = await app.inject('/admin/')
  t.match(page.headers['content-security-policy'], /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/)
  const files = [...page.body.matchAll(/(?:src|href)="(.+?)"/g)].map(([, file]) => file)
  t.strictSame(new Set(files), new Set(['icon.svg', 'app.css', 'app.js']))
  for (const file of files) t.equal((await app.inject(`/admin/${file}`)).statusCode, 200, file)
  t.equal((await app.inject('/admin')).headers.location, 'admin/')
})

t.test('it asks for the token, keeps it for the tab, and forgets all at sign-out', inBrowser, async (t) => {
  const { url, fill } = await adminOverTable(t)
  await fill('prod', 'cloudflare', published('www.example.com'))
  const page = await openPage(t, `${url}#/hosts`)
  for (const wrong of ['wrong', '“wrong”']) {
    await signIn(page, wrong)
    await see(page, 'That token was refused')
  }
  await signIn(page, ` ${ADMIN_TOKEN} `)
  t.fits(await rowsOf(page, 'Hosts'), [/^www\.example\.com/], 'it lands where the link pointed')
  await page.reload()
  await see(page, 'www.example.com')
  await press(page, 'Sign out')
  t.notMatch(await page.content(), 'www.example.com')
  t.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0)
})

t.test(
  'a token in the fragment is taken out of the address; a read-only one can press nothing',
  inBrowser,
  async (t) => {
    const { url, fill } = await adminOverTable(t)
    await fill('prod', 'cloudflare', [])
    const page = await openPage(t, `${url}#token=${READ_ONLY_TOKEN}`)
    await rowsOf(page, 'Clusters')
    t.equal(page.url(), `${url}#/`)
    await see(page, 'This token is read-only')
    t.strictSame(await page.locator('main button').evaluateAll((all) => all.map(({ disabled }) => disabled)), [
      true,
      true,
    ])
  },
)

t.test('a token that cannot be decoded leads to the sign-in form', inBrowser, async (t) => {
  const { url } = await adminOverTable(t)
  const page = await openPage(t, `${url}#token=%E0%A4%A`)
  await see(page, 'That token was refused')
  t.equal(page.url(), `${url}#/`)
  await page.goto(`${url}#token=${ADMIN_TOKEN}`)
  await loaded(page)
  await see(page, 'No cluster is configured')
})

t.test('where the platform signs the calls, it asks for no token', inBrowser, async (t) => {
  const { url, fill } = await adminOverTable(t, { isTrusted: () => true })
  await fill('prod', 'cloudflare', [])
  const page = await openPage(t, url)
  await see(page, 'No hosts yet')
  t.notOk(await page.getByText('Sign out').isVisible())
})

t.test("time left is counted on the server's clock", inBrowser, async (t) => {
  const { signedIn, fill, clock } = await adminOverTable(t)
  clock.time += 100 * HOUR
  const purgeAt = clock.time + 23 * HOUR + 5 * MINUTE
  await fill('prod', 'certificates', [serving('certificate', 'old.example.com', { state: 'soft-deleted', purgeAt })])
  const page = await openPage(t, signedIn)
  await goTo(page, 'Soft-deleted')
  t.fits(await rowsOf(page, 'Soft-deleted records'), [/Ingress shop\/old 23h 5m left/])
})

t.test('text from a cluster is never markup', inBrowser, async (t) => {
  const { url, signedIn, fill, state, remember } = await adminOverTable(t)
  const text = `"'><img src=x onerror=alert(1)><b>bold</b>&amp;`
  const owner = { kind: 'Ingress', namespace: 'shop', name: text }
  await fill('prod', 'cloudflare', [
    serving(text, text, { owner, failure: failure(text) }),
    serving('certificate', text, { owner, state: 'soft-deleted' }),
  ])
  await state.clusters.beat('prod', { controller: text, at: 0, error: text })
  const lease = await state.work.acquire({ cluster: 'prod', controller: 'cloudflare', name: text }, 0, 1, true)
  await state.work.release(lease, { error: text })
  const steps = [{ action: text, type: text, name: text, why: text, error: text }]
  await remember({ summary: text, cause: text, user: text, key: text, error: text, hosts: [text], steps })

  const page = await openPage(t, signedIn)
  async function isText(where) {
    t.fits(await page.locator(where).innerText(), containing(text))
    t.equal(await page.locator(`${where} :is(img, b, [onerror])`).count(), 0)
  }
  for (const tab of ['Overview', 'Failing', 'Soft-deleted', 'Activity', 'Hosts']) {
    await goTo(page, tab)
    for (const summary of await page.locator('summary').all()) await summary.click()
    await isText('main')
  }
  await openHost(page, text)
  await isText('dialog')
  await page.keyboard.press('Escape')
  // Closing goes back in the history, which could otherwise undo the next step.
  await page.waitForURL(({ hash }) => !/[?&]host=/.test(hash))
  await page.goto(`${url}#/hosts?${new URLSearchParams({ search: `${text}?` })}`)
  await see(page, 'No host matches')
  await isText('main')
})

t.test('it can be worked by keyboard, and a refresh keeps the focus', inBrowser, async (t) => {
  const { signedIn, fill, clock } = await adminOverTable(t)
  await fill(
    'prod',
    'cloudflare',
    ['blog', 'shop1', 'shop2'].flatMap((name) => published(`${name}.example.com`)),
  )
  const page = await openPage(t, signedIn)
  await rowsOf(page, 'Clusters')
  await page.keyboard.press('Tab')
  t.equal(await focused(page), 'skip')
  await page.keyboard.press('3')
  await see(page, 'Nothing is failing')

  await page.keyboard.type('/shop/shop')
  await page.keyboard.press('Enter')
  await page.locator('main a:focus').waitFor()
  await page.keyboard.press('j')
  t.equal(await focused(page), 'shop2.example.com')
  await page.keyboard.press('Enter')
  await see(page.getByRole('dialog', { name: 'shop2.example.com' }), 'Tunnel route')
  await page.keyboard.press('Escape')
  await page.waitForURL(/search=[^&]+$/)

  await fill('prod', 'cloudflare', published('shop0.example.com'))
  clock.time += MINUTE
  await page.clock.fastForward(MINUTE)
  await see(page, 'shop0.example.com')
  t.equal(await focused(page), 'shop2.example.com', 'the row that arrived by itself did not take it')
  await page.keyboard.press('k')
  t.equal(await focused(page), 'shop1.example.com')
  await page.keyboard.press('?')
  await page.getByLabel('Use single-key shortcuts').uncheck()
  await page.keyboard.press('Escape')
  await page.keyboard.press('k')
  t.equal(await focused(page), 'shop1.example.com', 'shortcuts can be switched off')
})

t.test('light and dark follow the system unless chosen, and both are legible', inBrowser, async (t) => {
  const { signedIn } = await adminOverTable(t)
  const page = await openPage(t, signedIn, { colorScheme: 'dark' })
  const luminance = (name) =>
    page.evaluate((name) => {
      document.body.style.outlineColor = `var(--${name})`
      const channels = getComputedStyle(document.body).outlineColor.match(/\d+/g)
      const [r, g, b] = channels.map((c) => (c <= 10 ? c / 3294.6 : ((c / 255 + 0.055) / 1.055) ** 2.4))
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
    }, name)
  async function hasContrast() {
    for (const ink of ['text', 'quiet', 'accent', 'ready', 'waiting', 'failing']) {
      const pair = [await luminance(ink), await luminance('raised')]
      t.ok(Math.max(...pair) / Math.min(...pair) >= 4.5, ink)
    }
  }
  t.ok((await luminance('page')) < 0.1)
  await hasContrast()
  await press(page, 'Theme: auto')
  await press(page, 'Theme: dark')
  await page.reload()
  await see(page, 'Theme: light')
  t.ok((await luminance('page')) > 0.9)
  await hasContrast()
})

t.test('when a refresh fails, what was shown stays and is called old', inBrowser, async (t) => {
  const { signedIn, fill, table } = await adminOverTable(t)
  await fill('prod', 'cloudflare', published('www.example.com'))
  const page = await openPage(t, signedIn)
  const before = await rowsOf(page, 'Hosts')
  table.down = true
  await refresh(page)
  t.fits(await page.getByRole('alert').innerText(), /The table is down.*What you see is from/)
  t.strictSame(await rowsOf(page, 'Hosts'), before)
  table.down = false
  await page.clock.fastForward(MINUTE)
  await page.getByRole('alert').waitFor({ state: 'hidden' })
})

t.test('when the API hangs, what is shown is marked as stale within 15 seconds', inBrowser, async (t) => {
  const { signedIn, fill, table } = await adminOverTable(t)
  await fill('prod', 'cloudflare', published('www.example.com'))
  const page = await openPage(t, signedIn)
  const dialog = await openHost(page, 'www.example.com')
  // From here on, only the test moves the page's time.
  await page.clock.pauseAt((await page.evaluate(() => Date.now())) + 2000)
  let answer
  table.stall = new Promise((resolve) => (answer = resolve))
  await page.clock.runFor(15_000)
  await see(dialog.getByRole('alert'), /^Stale\. Gatehouse does not answer\. What you see is from/)
  t.equal(await page.locator('header [role=alert]').count(), 1, 'behind the dialog too')

  answer()
  await page.clock.resume()
  await page.getByRole('alert').first().waitFor({ state: 'detached' })
})

t.test('a refresh by the timer reads only status, hosts and history', inBrowser, async (t) => {
  const { signedIn, fill } = await adminOverTable(t)
  const soft = (host, purgeAt) => serving('certificate', host, { state: 'soft-deleted', purgeAt })
  await fill('prod', 'cloudflare', [...published('www.example.com'), soft('a.example.com', 0)])
  const page = await openPage(t, signedIn)
  await loaded(page)
  const recent = 'history?limit=10'
  for (const [fragment, ...expected] of [
    ['#/hosts', 'hosts?limit=100'],
    ['#/', 'hosts?limit=6', recent],
    ['#/hosts?search=www', 'hosts?search=www&limit=100'],
    ['#/failing', 'hosts?health=failing&limit=100'],
    ['#/deleted', recent],
    ['#/activity', 'history?limit=25'],
    ['#/plan'],
    ['#/plan?host=www.example.com&in=prod', 'hosts?cluster=prod&host=www.example.com', recent],
  ]) {
    await visit(page, fragment)

    const asked = []
    const note = (request) => asked.push(request.url().split('/api/')[1])
    const isTwiceRound = () => ['status', ...expected].every((path) => asked.filter((it) => it === path).length >= 2)
    page.on('request', note)
    while (!isTwiceRound()) await Promise.all([page.waitForResponse(/api\/status/), tick(page)])
    page.off('request', note)
    t.strictSame(new Set(asked), new Set(['status', ...expected]), fragment)
  }
})

t.test('failing work that is more than the status lists comes in pages', inBrowser, async (t) => {
  const { signedIn, fill, state } = await adminOverTable(t)
  await fill('prod', 'ngrok', [])
  for (let i = 100; i <= 200; i++) {
    const lease = await state.work.acquire({ cluster: 'prod', controller: 'ngrok', name: `key${i}` }, 0, 1, true)
    await state.work.release(lease, { error: 'refused' })
  }
  const page = await openPage(t, signedIn)
  await goTo(page, 'Failing')
  t.equal((await rowsOf(page, 'Failing work')).length, 100)
  await follow(page, 'Next')
  await see(page, 'key200')
  t.fits(await rowsOf(page, 'Failing work'), [/^ngrok\/key200 refused/])
})

t.test('Activity pages through the history', inBrowser, async (t) => {
  const { signedIn, fill, remember } = await adminOverTable(t)
  await fill('prod', 'cloudflare', published('www.example.com'))
  for (let i = 1; i <= 30; i++)
    await remember({ summary: `Change ${i}`, user: 'ci', cause: 'a resync', hosts: ['www.example.com'] })
  const page = await openPage(t, signedIn)
  await goTo(page, 'Activity')
  const first = await rowsOf(page, 'Activity')
  t.fits([first.length, first[0]], [25, /Change 30 www\.example\.com ci a resync/])
  await follow(page, 'Next')
  await see(page, /^Change 1$/)
  t.equal((await rowsOf(page, 'Activity')).length, 5)
  await follow(page, 'Previous')
  await see(page, 'Change 30')

  const dialog = await openHost(page, 'www.example.com')
  await press(dialog, 'Older')
  await see(dialog, 'Change 11')
  t.fits((await rowsOf(page, 'History'))[0], /Change 20/)
})

t.test('one failing host among 5,000 is counted as one, and leads a list in pages', inBrowser, async (t) => {
  const { signedIn, fill, table, state } = await adminOverTable(t)
  const host = (i) => `h${String(i).padStart(4, '0')}.example.com`
  const records = Array.from({ length: 5000 }, (_, i) => published(host(i), i === 4321 && { failure: failure('no') }))
  await fill('prod', 'cloudflare', records.flat())
  const lease = await state.work.acquire({ cluster: 'prod', controller: 'cloudflare', name: 'main' }, 0, 1, true)
  await state.work.release(lease, { error: 'no' })
  // No refresh may come by itself while calls are counted, as in a tab that is hidden.
  const page = await openPage(t, signedIn)
  await page.addInitScript(() => Object.defineProperty(document, 'hidden', { value: true }))
  await page.reload()
  await loaded(page)
  t.equal(await headlineOf(page), '1 of 5,000 hosts is failing')
  t.fits(await rowsOf(page, 'Clusters'), [/^prod 1 host failing cloudflare/])
  t.equal(await page.getByRole('table', { name: 'Clusters' }).getByRole('img').count(), 0, 'the controller has no mark')
  await goTo(page, 'Hosts')
  const first = await rowsOf(page, 'Hosts')
  t.equal(first.length, 100)
  t.fits(first[0], containing(host(4321)))

  table.calls = []
  await tick(page)
  await follow(page, 'Next')
  await see(page, host(198))
  await page.getByRole('searchbox').fill('h499')
  await page.keyboard.press('Enter')
  await see(page, '10 hosts for')
  t.equal((await rowsOf(page, 'Hosts')).length, 10)
  t.equal(table.calls.length, 2, 'paging and searching each look only at the list of clusters')
})
