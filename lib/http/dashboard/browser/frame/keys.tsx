import { useLayoutEffect } from 'preact/hooks'
import { moveFocus } from '../focus.ts'
import { Dialog } from '../parts/dialog.tsx'
import { go, viewOf } from '../place.ts'
import { TABS } from './tabs.ts'

const SWITCHED_OFF = 'gatehouse.no-shortcuts'

const HELP = {
  '/': 'Search hosts',
  [`1 – ${TABS.length}`]: TABS.map(({ title }) => title).join(', '),
  'j k': 'Next and previous row',
  Enter: 'Open the host or the steps, or press the button',
  r: 'Refresh',
  Esc: 'Close a dialog, or leave the search',
  '?': 'This list',
}

export function KeysDialog() {
  return (
    <Dialog title="Keys">
      <dl class="keys">
        {Object.entries(HELP).map(([keys, does]) => (
          <div key={keys}>
            <dt>
              <kbd>{keys}</kbd>
            </dt>
            <dd>{does}</dd>
          </div>
        ))}
      </dl>
      {/* Single keys get in the way of speech input. */}
      <label>
        <input
          type="checkbox"
          defaultChecked={!localStorage.getItem(SWITCHED_OFF)}
          onChange={({ currentTarget }) => localStorage.setItem(SWITCHED_OFF, currentTarget.checked ? '' : 'yes')}
        />{' '}
        Use single-key shortcuts
      </label>
    </Dialog>
  )
}

export function useShortcuts(refresh: () => void, showKeys: () => void): void {
  const actions = new Map<string, () => void>([
    ['/', () => document.querySelector<HTMLInputElement>('#search')?.select()],
    ['j', () => moveFocus(1)],
    ['k', () => moveFocus(-1)],
    ['r', refresh],
    ['?', showKeys],
    ...TABS.map(({ name }, index) => [String(index + 1), () => go(viewOf(name))] as const),
  ])
  function onKey(event: KeyboardEvent) {
    const isTyping = event.target instanceof Element && event.target.closest('input, select')
    const isModified = event.ctrlKey || event.metaKey || event.altKey
    const act = actions.get(event.key)
    if (!act || isTyping || isModified || document.querySelector('dialog[open]') || localStorage.getItem(SWITCHED_OFF))
      return
    event.preventDefault()
    act()
  }
  useLayoutEffect(() => {
    addEventListener('keydown', onKey)
    return () => removeEventListener('keydown', onKey)
  })
}
