import { h, type Child } from './dom.ts'
import { addressOf, type Place } from './place.ts'
import type { Health, Status } from './replies.ts'

export interface Scene {
  place: Place
  /** Of the chosen cluster only, if one is chosen. */
  status: Status
  /** How old a reading of the hosts may be. */
  maxAge: number
}

export type View = (scene: Scene) => Promise<Child>

export type Tone = Health

export const PAGE_SIZE = 100

/** A state in colour, in shape and in words. */
export const badge = (tone: Tone, words: string = tone): Child => h('span', { class: `state ${tone}` }, words)

export const quiet = (...children: Child[]): Child => h('span', { class: 'quiet' }, children)

export const code = (text: string): Child => h('code', {}, text)

export const below = (...children: Child[]): Child => h('div', { class: 'below' }, children)

export const empty = (words: string): Child => h('p', { class: 'empty' }, words)

export const banner = (tone: Tone, ...children: Child[]): Child => h('div', { class: `banner ${tone}` }, children)

export const heading = (level: 'h1' | 'h2', title: Child, ...beside: Child[]): Child =>
  h('div', { class: 'heading' }, h(level, {}, title), beside)

export const objectName = (owner?: { kind: string; namespace?: string; name: string } | null): Child =>
  !!owner && [quiet(`${owner.kind} `), owner.namespace ? `${owner.namespace}/${owner.name}` : owner.name]

export interface Column<Row> {
  title: string
  class?: string
  cell(row: Row): Child
}

export function table<Row>(label: string, columns: Column<Row>[], rows: Row[], keyOf?: (row: Row) => string): Child {
  const titles = columns.map((column) => h('th', { scope: 'col', class: column.class }, column.title))
  const cells = (row: Row) => columns.map((column) => h('td', { class: column.class }, column.cell(row)))
  return h(
    'div',
    { class: 'panel', key: label },
    h(
      'table',
      { 'aria-label': label },
      h('thead', {}, h('tr', {}, titles)),
      h(
        'tbody',
        {},
        rows.map((row) => h('tr', { key: keyOf?.(row) }, cells(row))),
      ),
    ),
  )
}

/** The API pages forwards only, so the way back is remembered here. */
const pageBefore = new Map<string, string | undefined>()

export function pager(place: Place, next: string | null): Child {
  if (next) pageBefore.set(next, place.next)
  const link = (words: string, to?: string) => h('a', { key: words, href: addressOf({ ...place, next: to }) }, words)
  return (
    !!(next ?? place.next) &&
    h(
      'nav',
      { class: 'pager', key: 'pager', 'aria-label': 'Pages' },
      place.next && link(pageBefore.has(place.next) ? 'Previous' : 'First', pageBefore.get(place.next)),
      !!next && link('Next', next),
    )
  )
}
