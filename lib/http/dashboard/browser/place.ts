import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { queryString, token } from './api.ts'

const PARAMETERS = ['cluster', 'search', 'health', 'outdated', 'next', 'host', 'in'] as const

/**
 * Everything that decides what is shown. It lives in the address, so that any view can be linked to. `host` is the
 * host whose dialog is open, and `in` is its cluster.
 */
export type Place = { view: string } & Partial<Record<(typeof PARAMETERS)[number], string>>

export function currentPlace(): Place {
  const [, view = '', query] = /^#\/(\w*)(.*)/.exec(location.hash) ?? []
  const given = new URLSearchParams(query)
  return { view, ...Object.fromEntries(PARAMETERS.map((name) => [name, given.get(name) || undefined])) }
}

export const addressOf = ({ view, ...query }: Place): string => `#/${view}${queryString(query)}`

/** Another view of the cluster that is chosen. */
export const viewOf = (view: string, more: Partial<Place> = {}): Place => ({
  view,
  cluster: currentPlace().cluster,
  ...more,
})

export function go(place: Place, how: 'pushState' | 'replaceState' = 'pushState', state?: string): void {
  history[how](state, '', addressOf(place))
  dispatchEvent(new HashChangeEvent('hashchange'))
}

/** Calls `act` whenever the address changes. */
export function useArrival(act: () => void): void {
  // The listener must stay: a page can be drawn between two listeners, and one that is replaced then misses the event.
  const latest = useRef(act)
  latest.current = act
  useLayoutEffect(() => {
    const arrive = () => latest.current()
    addEventListener('hashchange', arrive)
    return () => removeEventListener('hashchange', arrive)
  }, [])
}

export function usePlace(): Place {
  const [place, setPlace] = useState(currentPlace)
  useArrival(() => setPlace(currentPlace()))
  return place
}

/** `gatehouse dashboard` hands over a token in the fragment, which must not stay in the history. */
export function takeHandedToken(): boolean {
  const [, handed] = /^#token=(.*)/.exec(location.hash) ?? []
  if (handed === undefined) return false
  history.replaceState(null, '', '#/')
  try {
    token.set(decodeURIComponent(handed))
  } catch {
    // A link that was cut short leads to the sign-in form, like any other wrong token.
    token.set(handed)
  }
  return true
}
