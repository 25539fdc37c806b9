import { MINUTE, SECOND } from '../../../support/time.ts'
import { ApiError, get, reasonOf, token } from './api.ts'
import { byId, h, patch } from './dom.ts'
import { number } from './format.ts'
import { empty } from './parts.ts'
import { addressOf, currentPlace, viewAddress, type Place } from './place.ts'
import type { Status } from './replies.ts'
import { TABS, type Tab } from './tabs.ts'

const SHORTEST_REST = 5 * SECOND
/** A large table is slow to read, and is read less often in proportion. */
const REST_PER_LOAD = 20
/** Someone who searches or turns pages is answered from what was just read. */
const RECENT = 30 * SECOND

const main = byId('view', HTMLElement)
const trouble = byId('trouble', HTMLElement)

let latestLoad = 0
let timer: number | undefined
let fleet: Status | undefined
let shown: { tab: Tab; address: string; at: Date } | undefined

function showSignedIn(signedIn: boolean): void {
  byId('shell', HTMLElement).hidden = !signedIn
  byId('sign-in', HTMLElement).hidden = signedIn
  byId('sign-out', HTMLElement).hidden = !token.get()
}

export function askForToken(problem = ''): void {
  latestLoad++
  clearTimeout(timer)
  token.forget()
  fleet = shown = undefined
  for (const dialog of document.querySelectorAll('dialog')) dialog.close()
  for (const id of ['view', 'tabs', 'cluster']) byId(id, HTMLElement).replaceChildren()
  showSignedIn(false)
  document.title = 'Gatehouse'
  byId('token-problem', HTMLElement).textContent = problem
  byId('token', HTMLElement).focus()
}

const chosen = (status: Status, { cluster }: Place): Status => ({
  ...status,
  clusters: status.clusters.filter(({ name }) => name === (cluster ?? name)),
})

function drawHeader(status: Status, place: Place, current: Tab): void {
  const failing = chosen(status, place).clusters.reduce((sum, { failingKeys }) => sum + failingKeys, 0)
  const link = (tab: Tab) =>
    h(
      'a',
      { href: viewAddress(tab.name), 'aria-current': tab === current && 'page' },
      tab.title,
      tab.name === 'failing' && failing > 0 && h('span', { class: 'count' }, number(failing)),
    )
  patch(byId('tabs', HTMLElement), TABS.map(link))

  const picker = byId('cluster', HTMLSelectElement)
  const names = new Set([...status.clusters.map(({ name }) => name), place.cluster ?? []].flat())
  patch(picker, [
    h('option', { value: '' }, 'All clusters'),
    [...names].map((name) => h('option', { value: name }, name)),
  ])
  if (picker.value !== (place.cluster ?? '')) picker.value = place.cluster ?? ''
  byId('read-only', HTMLElement).hidden = !status.readOnly
  document.title = `${failing > 0 ? `(${failing}) ` : ''}${current.title} · Gatehouse`
}

/** What was on the screen stays, and is said to be old. */
function showTrouble(error: unknown, address: string): void {
  if (error instanceof ApiError && error.status === 401)
    return askForToken(token.get() ? 'That token was refused.' : '')
  showSignedIn(true)
  if (shown?.address !== address) {
    shown = undefined
    main.replaceChildren()
  }
  trouble.textContent = `${reasonOf(error)}${shown ? `. What you see is from ${shown.at.toLocaleTimeString()}.` : ''}`
  trouble.hidden = false
}

/** Loads and draws what the address asks for. Of loads that overlap, only the last is drawn. */
export async function load(why: 'moved' | 'asked' | 'timer'): Promise<void> {
  const [turn, startedAt, place] = [++latestLoad, performance.now(), currentPlace()]
  const tab = TABS.find(({ name }) => name === place.view) ?? TABS[0]
  const address = addressOf(place)
  clearTimeout(timer)
  main.ariaBusy = String(why !== 'timer')
  try {
    const status = why === 'moved' && fleet && shown?.tab === tab ? fleet : await get('status')
    if (turn !== latestLoad) return
    drawHeader((fleet = status), place, tab)
    showSignedIn(true)
    if (shown?.tab !== tab) {
      shown = undefined
      patch(main, empty('Loading…'))
    }
    if (why !== 'timer' || !tab.onRequest) {
      const content = await tab.view({ place, status: chosen(status, place), maxAge: why === 'moved' ? RECENT : 0 })
      if (turn !== latestLoad) return
      patch(main, content)
      if (shown?.address !== address) scrollTo(0, 0)
      shown = { tab, address, at: new Date() }
    }
    trouble.hidden = true
  } catch (error) {
    if (turn === latestLoad) showTrouble(error, address)
  }
  if (turn !== latestLoad) return
  main.ariaBusy = 'false'
  const rest = Math.min(MINUTE, Math.max(SHORTEST_REST, REST_PER_LOAD * (performance.now() - startedAt)))
  if (shown ?? !tab.onRequest) timer = window.setTimeout(poll, rest)
}

/** A tab that nobody looks at reads nothing. */
export function poll(): void {
  if (!document.hidden && !byId('shell', HTMLElement).hidden && main.ariaBusy !== 'true')
    void load(shown ? 'timer' : 'asked')
}
