import type { TargetedKeyboardEvent } from 'preact'
import { useLayoutEffect, useRef } from 'preact/hooks'
import { awaitResults } from '../focus.ts'
import { currentPlace, go, viewOf, type Place } from '../place.ts'

const TYPING_PAUSE = 120

export function Search({ place }: { place: Place }) {
  const field = useRef<HTMLInputElement>(null)
  const typing = useRef<number>(undefined)

  // The address leads, but the space after a word that is being typed stays.
  useLayoutEffect(() => {
    const { search = '' } = place
    if (field.current && field.current.value.trim() !== search) field.current.value = search
    return () => clearTimeout(typing.current)
  }, [place])

  function run() {
    const { view, health, outdated } = currentPlace()
    const search = field.current?.value.trim()
    // Refining a search is not a step to go back to.
    go(viewOf('hosts', { search, health, outdated }), view === 'hosts' ? 'replaceState' : 'pushState')
  }

  function onInput() {
    clearTimeout(typing.current)
    typing.current = window.setTimeout(run, TYPING_PAUSE)
  }

  function onKeyDown(event: TargetedKeyboardEvent<HTMLInputElement>) {
    if (event.key === 'Escape' && !event.currentTarget.value) document.querySelector('main')?.focus()
    if (event.key !== 'Enter' && event.key !== 'ArrowDown') return
    event.preventDefault()
    awaitResults()
    run()
  }

  return (
    <div class="search" role="search">
      <input
        ref={field}
        id="search"
        type="search"
        maxLength={500}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        aria-label="Search hosts"
        aria-keyshortcuts="/"
        placeholder="Host, object or error"
        onInput={onInput}
        onKeyDown={onKeyDown}
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  )
}
