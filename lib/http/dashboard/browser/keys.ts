import { openDialog } from './dialog.ts'
import { byId, h } from './dom.ts'
import { viewAddress } from './place.ts'
import { TABS } from './tabs.ts'

const SWITCHED_OFF = 'gatehouse.no-shortcuts'

const HELP = {
  '/': 'Search hosts',
  [`1 – ${TABS.length}`]: TABS.map(({ title }) => title).join(', '),
  'j k': 'Next and previous row',
  Enter: 'Open the host, or press the button',
  r: 'Refresh',
  Esc: 'Close a dialog, or leave the search',
  '?': 'This list',
}

export function showKeys(): void {
  const entries = Object.entries(HELP).map(([keys, does]) => [h('dt', {}, h('kbd', {}, keys)), h('dd', {}, does)])
  // Single keys get in the way of speech input.
  const box = h('input', { type: 'checkbox', checked: !localStorage.getItem(SWITCHED_OFF) })
  box.onchange = () => localStorage.setItem(SWITCHED_OFF, box.checked ? '' : 'yes')
  openDialog('Keys').show([h('dl', {}, entries), h('label', {}, box, ' Use single-key shortcuts')])
}

export function moveFocus(by: number): void {
  const rows = [...document.querySelectorAll<HTMLElement>('main tbody tr')]
  const row = rows[rows.findIndex((each) => each.contains(document.activeElement)) + by]
  if (!row) return
  const control = row.querySelector<HTMLElement>('a, button:enabled')
  if (!control) row.tabIndex = -1
  ;(control ?? row).focus()
}

const ACTIONS = new Map<string, () => unknown>([
  ['/', () => byId('search', HTMLInputElement).select()],
  ['j', () => moveFocus(1)],
  ['k', () => moveFocus(-1)],
  ['r', () => byId('refresh', HTMLElement).click()],
  ['?', showKeys],
  ...TABS.map(({ name }, index) => [String(index + 1), () => (location.hash = viewAddress(name))] as const),
])

export function onShortcut(event: KeyboardEvent): void {
  const typing = event.target instanceof Element && event.target.closest('input, select, dialog')
  const modified = event.ctrlKey || event.metaKey || event.altKey
  const act = ACTIONS.get(event.key)
  if (!act || typing || modified || byId('shell', HTMLElement).hidden || localStorage.getItem(SWITCHED_OFF)) return
  event.preventDefault()
  act()
}
