import { get } from '../api.ts'
import { h, type Child } from '../dom.ts'
import { counted, number } from '../format.ts'
import { badge, below, empty, heading, PAGE_SIZE, pager, quiet, table, type Tone, type View } from '../parts.ts'
import { addressOf } from '../place.ts'
import type { Host, Link } from '../replies.ts'
import { showHost, STAGES } from './host.ts'

export const TONES: Tone[] = ['failing', 'waiting', 'ready', 'leaving']

const step = (tone: Tone, label: Child, title: string, more: number): Child =>
  h(
    'div',
    { class: 'step' },
    h(
      'span',
      { class: `chip ${tone}` },
      h('span', { class: `state ${tone}`, role: 'img', 'aria-label': tone, title: tone }),
      h('span', { class: 'label', title }, label),
      more > 0 && quiet(`+${more}`),
    ),
  )

const absent = (): Child => h('div', { class: 'step absent', role: 'img', 'aria-label': 'none' })

function objectStep({ objects, health }: Host): Child {
  const [first] = objects
  if (!first) return absent()
  const [kind, ...name] = first.name.split('/')
  const warned = objects.some(({ warnings }) => warnings.length > 0)
  const tone = health === 'leaving' ? health : warned ? 'waiting' : 'ready'
  return step(tone, [quiet(kind, ' '), name.join('/')], first.name, objects.length - 1)
}

const worstFirst = (links: Link[]): Link[] =>
  links.toSorted((a, b) => TONES.indexOf(a.health) - TONES.indexOf(b.health) || a.label.length - b.label.length)

function stageStep({ links }: Host, stage: string): Child {
  const [worst, ...others] = worstFirst(links.filter((link) => link.stage === stage))
  return worst ? step(worst.health, worst.label, `${worst.type} ${worst.name}`, others.length) : absent()
}

function hostCell(host: Host, now: number): Child {
  const problem = worstFirst(host.links).find((link) => link.problem)?.problem
  const note = problem ?? host.objects.flatMap(({ warnings }) => warnings)[0]
  return [
    h('button', { class: 'link', onclick: () => void showHost(host, now) }, host.host),
    note && below(h('span', { class: host.health === 'failing' ? 'failing' : undefined, title: note }, note)),
  ]
}

export const hostTable = (hosts: Host[], now: number): Child =>
  table<Host>(
    'Hosts',
    [
      { title: 'Host', class: 'host', cell: (host) => hostCell(host, now) },
      { title: 'Cluster', class: 'site', cell: ({ cluster }) => quiet(cluster) },
      { title: 'Object', class: 'chain first', cell: objectStep },
      ...Object.entries(STAGES).map(([stage, title]) => ({
        title,
        class: 'chain',
        cell: (host: Host) => stageStep(host, stage),
      })),
    ],
    hosts,
    ({ cluster, host }) => `${cluster} ${host}`,
  )

export const hostsView: View = async ({ place, status, maxAge }) => {
  const { cluster, search, health, next } = place
  const page = await get('hosts', { cluster, search, health, next, maxAge, limit: PAGE_SIZE })
  const filter = (tone: Tone | undefined, label: Child, count: number) => {
    const href = addressOf({ ...place, health: tone, next: undefined })
    return h('a', { href, 'aria-current': tone === health && 'true' }, label, ' ', quiet(number(count)))
  }
  const total = TONES.reduce((sum, tone) => sum + page.counts[tone], 0)
  const filters = [filter(undefined, 'all', total), TONES.map((tone) => filter(tone, badge(tone), page.counts[tone]))]
  const nothing = (search ?? health) ? 'No host matches.' : 'No host has been published yet.'
  return [
    heading(
      'h1',
      'Hosts',
      h('span', { class: 'quiet', role: 'status' }, counted(page.matched, 'host'), search && ` for “${search}”`),
      h('nav', { class: 'filters', 'aria-label': 'States' }, filters),
    ),
    page.items.length > 0 ? hostTable(page.items, status.now) : empty(nothing),
    pager(place, page.next),
  ]
}
