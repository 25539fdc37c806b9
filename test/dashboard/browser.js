import { execFileSync } from 'node:child_process'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chromium } from 'playwright-core'
import { findProgram } from '../../infra/sandbox/tools.ts'
import { ADMIN_TOKEN } from '../support/world.js'

const NAMES = ['chromium', 'chromium-browser', 'google-chrome']

const OFF_THE_NETWORK = [
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-quic',
  '--disable-sync',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
]

const INSTALL = `${NAMES.map((name) => `command -v ${name}`).join(' || ')} ||
  { apt-get update -qq && apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=600 chromium fonts-liberation; }`

/** From CHROMIUM or PATH. Root on Debian gets it installed. */
function findChromium() {
  if (process.env.CHROMIUM) return process.env.CHROMIUM
  if (process.getuid?.() === 0 && findProgram('apt-get')) {
    // Under a lock, since test files run side by side and half an installation is already on PATH.
    execFileSync('flock', [join(tmpdir(), 'gatehouse-chromium.lock'), 'sh', '-c', INSTALL], {
      env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
      stdio: ['ignore', 'ignore', 2],
    })
  }
  return NAMES.map((name) => findProgram(name)).find(Boolean)
}

const executablePath = findChromium()

/** Options for a test that needs the browser. */
export const inBrowser = { skip: !executablePath && 'Chromium is not on PATH; install it, or set CHROMIUM to its path' }

/**
 * A page in a browser that ends with the test. The test fails if the page throws, breaks its content security
 * policy, or asks another origin for anything.
 */
export async function openPage(t, url, options = {}) {
  const browser = await chromium.launch({ executablePath, args: OFF_THE_NETWORK })
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options })
  const faults = []
  page.setDefaultTimeout(120_000)
  page.on('pageerror', (error) => faults.push(error.message))
  page.on('console', (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()))
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()))
  t.teardown(async () => {
    await browser.close()
    if (faults.length > 0) throw new Error(`The page misbehaved: ${faults.join('\n')}`)
  })
  await page.clock.install()
  await page.goto(url)
  return page
}

export async function openOn(t, world, fragment, options) {
  const origin = await world.app.listen({ host: '127.0.0.1', port: 0 })
  const page = await openPage(t, `${origin}/admin/#token=${ADMIN_TOKEN}`, options)
  await loaded(page)
  if (fragment) await visit(page, fragment)
  return page
}

export const loaded = (page) =>
  page.waitForFunction(() => document.querySelector('main h1') && !document.querySelector('[aria-busy=true]'))

/** Goes to another address of the page, and waits until the page has taken notice. */
export async function visit(page, fragment) {
  await page.evaluate(
    (hash) =>
      new Promise((resolve) => {
        addEventListener('hashchange', () => resolve(), { once: true })
        location.hash = hash
      }),
    fragment,
  )
  await loaded(page)
}

export const textsOf = async (locator) =>
  (await locator.allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim())

export const headlineOf = (page) => page.getByRole('heading', { level: 1 }).innerText()

/** The text of each row of a table, once it is there and no load is under way. */
export async function rowsOf(page, name) {
  const table = page.getByRole('table', { name, exact: true })
  await table.waitFor()
  await loaded(page)
  return textsOf(table.locator('tbody tr'))
}

export const press = (page, name) => page.getByRole('button', { name, exact: true }).click()

export const follow = (page, name) => page.getByRole('link', { name, exact: true }).first().click()

export const see = (within, text) => within.getByText(text).first().waitFor()

/** Lets the page's own timer come round. */
export const tick = (page) => page.clock.fastForward(5000)

export async function openHost(page, host) {
  await follow(page, host)
  const dialog = page.getByRole('dialog', { name: host })
  await dialog.getByRole('heading', { name: 'History' }).waitFor()
  await loaded(page)
  return dialog
}

/** Each step in a host's dialog, as "health label". */
export const chainIn = (dialog) =>
  dialog
    .getByRole('list', { name: 'Chain' })
    .getByRole('listitem')
    .evaluateAll((steps) => steps.map(({ children: [mark, label] }) => `${mark.ariaLabel} ${label.textContent}`))

/** The health of each host in the list. */
export async function healthsOf(page) {
  await loaded(page)
  const rows = page.getByRole('table', { name: 'Hosts' }).locator('tbody tr')
  return Object.fromEntries(
    await rows.evaluateAll((all) =>
      all.map((row) => [row.querySelector('a').textContent, row.querySelector('[role=img]').ariaLabel]),
    ),
  )
}

export async function goTo(page, tab) {
  await page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name: tab }).click()
  await page.locator('nav [aria-current=page]', { hasText: tab }).waitFor()
  await loaded(page)
}

export async function refresh(page) {
  await press(page, 'Refresh')
  await loaded(page)
}
