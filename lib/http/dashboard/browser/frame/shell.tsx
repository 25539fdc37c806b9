import { useQueryClient } from '@tanstack/preact-query'
import type { ComponentChild } from 'preact'
import { useEffect, useLayoutEffect, useState } from 'preact/hooks'
import { SECOND } from '../../../../support/time.ts'
import { token } from '../api.ts'
import { number, sum } from '../format.ts'
import { Loaded } from '../parts/loaded.tsx'
import { addressOf, useArrival, usePlace } from '../place.ts'
import { useRefreshing, useReply, useStaleness } from '../reading.ts'
import { SceneContext } from '../scene.ts'
import { HostDialog } from '../views/host.tsx'
import { Header } from './header.tsx'
import { KeysDialog, useShortcuts } from './keys.tsx'
import { TABS } from './tabs.ts'
import { ThemeButton } from './theme.tsx'

const TOAST_TIME = 8 * SECOND

function useToast() {
  const [toast, setToast] = useState<{ words: string }>()
  useEffect(() => {
    const timer = setTimeout(() => setToast(undefined), TOAST_TIME)
    return () => clearTimeout(timer)
  }, [toast])
  return [toast?.words, (words: string) => setToast({ words })] as const
}

/** Reads everything on the screen again, also what is not refreshed by itself. */
function useRefresh() {
  const client = useQueryClient()
  const [running, setRunning] = useState(0)
  function refresh() {
    setRunning((count) => count + 1)
    void client.invalidateQueries().finally(() => setRunning((count) => count - 1))
  }
  return [running > 0, refresh] as const
}

export function Shell({ onSignOut }: { onSignOut: () => void }) {
  const place = usePlace()
  const status = useReply('status')
  const staleness = useStaleness()
  const [dialog, show] = useState<ComponentChild>()
  const [toast, announce] = useToast()
  const [isRefreshing, refresh] = useRefresh()
  const showKeys = () => show(<KeysDialog />)
  useRefreshing()
  useShortcuts(refresh, showKeys)
  useArrival(() => show(undefined))

  const tab = TABS.find(({ name }) => name === place.view) ?? TABS[0]
  const clusters = status.data?.clusters.filter(({ name }) => name === (place.cluster ?? name)) ?? []
  const failingHosts = sum(clusters.map(({ hosts }) => hosts.failing))
  const title = `${failingHosts > 0 ? `(${number(failingHosts)}) ` : ''}${tab.title} · Gatehouse`
  useLayoutEffect(() => void (document.title = title), [title])
  useLayoutEffect(() => scrollTo(0, 0), [addressOf({ ...place, host: undefined, in: undefined })])

  function report(words: string) {
    announce(words)
    refresh()
  }

  // The first answer may be that a token is needed.
  if (!status.isFetched && !staleness) return <p class="loading">Loading…</p>

  return (
    <>
      <button id="skip" onClick={() => document.querySelector('main')?.focus()}>
        Skip to the content
      </button>
      <Header place={place} tab={tab} status={status.data} failingHosts={failingHosts} staleness={staleness}>
        <button class="plain" aria-keyshortcuts="r" onClick={refresh}>
          Refresh
        </button>
        <ThemeButton />
        <button class="plain wide-only" aria-keyshortcuts="?" onClick={showKeys}>
          Keys
        </button>
        {token.get() && (
          <button class="plain" onClick={onSignOut}>
            Sign out
          </button>
        )}
      </Header>
      {status.data?.readOnly && <p id="read-only">This token is read-only.</p>}

      <main tabIndex={-1} aria-busy={isRefreshing} class={staleness && 'stale'}>
        <Loaded reply={status}>
          {(fleet) => (
            <SceneContext.Provider
              value={{ ...fleet, clusters, isFleet: clusters.length > 1, place, staleness, show, report }}
            >
              <tab.View />
              {place.host && <HostDialog key={`${place.host} ${place.in ?? ''}`} name={place.host} />}
              {dialog}
            </SceneContext.Provider>
          )}
        </Loaded>
      </main>
      <p id="toast" role="status">
        {toast}
      </p>
    </>
  )
}
