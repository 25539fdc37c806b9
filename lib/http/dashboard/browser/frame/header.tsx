import type { ComponentChildren } from 'preact'
import { unique } from '../../../../support/collections.ts'
import { number } from '../format.ts'
import { StaleNotice } from '../parts/loaded.tsx'
import { addressOf, go, viewOf, type Place } from '../place.ts'
import type { Staleness } from '../reading.ts'
import type { Status } from '../replies.ts'
import { Search } from './search.tsx'
import { TABS, type Tab } from './tabs.ts'

interface Props {
  place: Place
  tab: Tab
  status?: Status
  failingHosts: number
  staleness?: Staleness
  /** The buttons. */
  children: ComponentChildren
}

export function Header({ place, tab, status, failingHosts, staleness, children }: Props) {
  const names = unique([status?.clusters.map(({ name }) => name) ?? [], place.cluster ?? []].flat())
  return (
    <header class="top">
      <div class="bar">
        <span class="brand">
          <img src="icon.svg" alt="" />
          <span>Gatehouse</span>
        </span>
        <select
          aria-label="Cluster"
          value={place.cluster ?? ''}
          onChange={({ currentTarget }) => go({ ...place, cluster: currentTarget.value, next: undefined })}
        >
          <option value="">All clusters</option>
          {names.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <Search place={place} />
        <div class="tools">{children}</div>
      </div>
      <div class="bar">
        <nav class="tabs" aria-label="Views">
          {TABS.map(({ name, title }) => (
            <a key={name} href={addressOf(viewOf(name))} aria-current={name === tab.name ? 'page' : undefined}>
              {title}
              {name === 'failing' && failingHosts > 0 && (
                <>
                  {' '}
                  <span class="count">{number(failingHosts)}</span>
                </>
              )}
            </a>
          ))}
        </nav>
      </div>
      <StaleNotice staleness={staleness} />
    </header>
  )
}
