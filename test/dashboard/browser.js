import { execFileSync } from 'node:child_process'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chromium } from 'playwright-core'
import { findProgram } from '../../infra/sandbox/tools.ts'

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

/** The text of each row of a table, once it is there and no load is under way. */
export async function rowsOf(page, name) {
  const table = page.getByRole('table', { name, exact: true })
  await table.waitFor()
  await page.locator('main[aria-busy=false]').waitFor()
  return (await table.locator('tbody tr').allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim())
}

export const press = (page, name) => page.getByRole('button', { name, exact: true }).click()

export const see = (page, text) => page.getByText(text).first().waitFor()

export async function goTo(page, tab) {
  await page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name: tab }).click()
  await page.locator('nav [aria-current=page]', { hasText: tab }).waitFor()
  await page.locator('main[aria-busy=false]').waitFor()
}

export async function refresh(page) {
  await press(page, 'Refresh')
  await page.locator('main[aria-busy=false]').waitFor()
}
