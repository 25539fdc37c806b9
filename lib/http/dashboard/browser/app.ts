import { CHANGED } from './actions.ts'
import { token } from './api.ts'
import { byId } from './dom.ts'
import { moveFocus, onShortcut, showKeys } from './keys.ts'
import { addressOf, currentPlace, viewAddress } from './place.ts'
import { askForToken, load, poll } from './screen.ts'
import { offerThemes } from './theme.ts'

const TYPING_PAUSE = 120

const search = byId('search', HTMLInputElement)
const picker = byId('cluster', HTMLSelectElement)
const main = byId('view', HTMLElement)
let typing: number | undefined

function arrive(): void {
  // `gatehouse dashboard` hands over a token in the fragment, which must not stay in the history.
  const [, handed] = /^#token=(.+)/.exec(location.hash) ?? []
  if (handed) {
    token.set(decodeURIComponent(handed))
    history.replaceState(null, '', '#/')
  }
  clearTimeout(typing)
  search.value = currentPlace().search ?? ''
  void load('moved')
}

function runSearch(): Promise<void> {
  clearTimeout(typing)
  const { view, health } = currentPlace()
  const address = viewAddress('hosts', { search: search.value.trim(), health })
  // Refining a search is not a step to go back to.
  history[view === 'hosts' ? 'replaceState' : 'pushState'](null, '', address)
  return load('moved')
}

search.oninput = () => {
  clearTimeout(typing)
  typing = window.setTimeout(() => void runSearch(), TYPING_PAUSE)
}
search.onkeydown = (event) => {
  if (event.key === 'Escape' && !search.value) main.focus()
  if (event.key !== 'Enter' && event.key !== 'ArrowDown') return
  event.preventDefault()
  void runSearch().then(() => moveFocus(1))
}

picker.onchange = () => (location.hash = addressOf({ ...currentPlace(), cluster: picker.value, next: undefined }))

byId('sign-in', HTMLFormElement).onsubmit = (event) => {
  event.preventDefault()
  const field = byId('token', HTMLInputElement)
  token.set(field.value.trim())
  field.value = ''
  void load('asked')
}

byId('sign-out', HTMLElement).onclick = () => askForToken()
byId('refresh', HTMLElement).onclick = () => load('asked')
byId('keys', HTMLElement).onclick = showKeys
byId('skip', HTMLElement).onclick = () => main.focus()
offerThemes(byId('theme', HTMLElement))

addEventListener('hashchange', arrive)
addEventListener('keydown', onShortcut)
addEventListener(CHANGED, () => void load('asked'))
document.addEventListener('visibilitychange', poll)
arrive()
