import { actionButton, approve, pause, resume, resync } from '../actions.ts'
import { get } from '../api.ts'
import { h, type Child } from '../dom.ts'
import { ago, counted, number } from '../format.ts'
import { badge, banner, empty, heading, quiet, table, type Tone, type View } from '../parts.ts'
import { viewAddress } from '../place.ts'
import type { ClusterStatus, ControllerStatus, HostPage, Status } from '../replies.ts'
import { activityTable } from './activity.ts'
import { hostTable, TONES } from './hosts.ts'

const SHOWN_HOSTS = 6
const SHOWN_PASSES = 5

const isFailing = ({ failingKeys, error }: ControllerStatus): boolean => failingKeys > 0 || !!error

function stateOf({ stopped, held, attention, controllers }: ClusterStatus): [Tone, string] {
  if (stopped) return ['leaving', stopped]
  if (controllers.some(isFailing)) return ['failing', 'failing']
  if (held > 0) return ['waiting', 'held']
  return attention.length > 0 ? ['waiting', 'attention'] : ['ready', 'healthy']
}

function verdict(clusters: ClusterStatus[]): Child {
  const tones = clusters.map((cluster) => stateOf(cluster)[0]).filter((tone) => tone !== 'ready')
  const [only] = clusters
  if (!only) return 'No cluster is configured'
  const tone = tones.includes('failing') ? 'failing' : tones.length > 0 ? 'waiting' : 'ready'
  if (clusters.length === 1) return badge(tone, `${only.name} ${tones.length > 0 ? 'needs attention' : 'is healthy'}`)
  if (tones.length === 0) return badge(tone, `All ${counted(clusters.length, 'cluster')} are healthy`)
  return badge(tone, `${tones.length} of ${clusters.length} clusters need${tones.length === 1 ? 's' : ''} attention`)
}

function holdBanner({ name, held }: ClusterStatus, status: Status): Child {
  const what = h('strong', {}, `Removals are on hold in ${name}. `)
  const why = `${counted(held, 'object')} vanished unseen, or fell out of the configuration. Nothing of theirs goes until you approve.`
  const button = actionButton(status, 'Review…', `Review the held removals in ${name}`, () => approve(name))
  return banner('waiting', h('span', {}, what, why), button)
}

function tiles({ counts }: HostPage): Child {
  const tile = (tone: Tone) =>
    h(
      'a',
      { href: viewAddress('hosts', { health: tone }), class: counts[tone] === 0 ? 'none' : undefined },
      h('strong', {}, number(counts[tone])),
      ' ',
      badge(tone, `${counts[tone] === 1 ? 'host' : 'hosts'} ${tone}`),
    )
  return h('nav', { class: 'tiles', key: 'tiles', 'aria-label': 'Hosts by state' }, TONES.map(tile))
}

function findingsOf({ controller, findings = [] }: ControllerStatus): string[] {
  const more = findings.length > 1 ? ` (and ${number(findings.length - 1)} more)` : ''
  return findings.slice(0, 1).map((finding) => `${controller}: ${finding}${more}`)
}

function controllersCell({ controllers, attention }: ClusterStatus): Child {
  const chip = (each: ControllerStatus) => {
    const tone = isFailing(each) ? 'failing' : each.held > 0 ? 'waiting' : each.observing ? 'leaving' : 'ready'
    const mark = h('span', { class: `state ${tone}`, role: 'img', 'aria-label': each.observing ? 'observing' : tone })
    return h(
      'span',
      { class: `chip ${tone}`, title: each.observing },
      mark,
      each.controller,
      each.observing && quiet('observing'),
    )
  }
  return [
    h('div', { class: 'chips' }, controllers.map(chip)),
    [...attention, ...controllers.flatMap(findingsOf)].map((sentence) => h('div', { class: 'note' }, sentence)),
  ]
}

function buttons({ name, stopped }: ClusterStatus, status: Status): Child {
  return [
    actionButton(status, 'Resync', `Resync ${name}`, () => resync(name)),
    stopped
      ? actionButton(status, 'Resume', `Resume ${name}`, () => resume(name))
      : actionButton(status, 'Pause…', `Pause ${name}`, () => pause(name)),
  ]
}

function clusterTable(status: Status): Child {
  const figure = (count: number) => (count > 0 ? number(count) : quiet('0'))
  const failing = ({ name, failingKeys }: ClusterStatus) =>
    failingKeys > 0
      ? h('a', { class: 'failing', href: viewAddress('failing', { cluster: name }) }, number(failingKeys))
      : quiet('0')
  const urgency = (cluster: ClusterStatus) => Number(stateOf(cluster)[0] === 'ready')
  return table<ClusterStatus>(
    'Clusters',
    [
      {
        title: 'Cluster',
        class: 'tight',
        cell: ({ name }) => h('a', { href: viewAddress('hosts', { cluster: name }) }, name),
      },
      { title: 'State', class: 'tight', cell: (cluster) => badge(...stateOf(cluster)) },
      { title: 'Controllers', cell: controllersCell },
      { title: 'Pending', class: 'tight figure', cell: ({ pending }) => figure(pending) },
      { title: 'Failing', class: 'tight figure', cell: failing },
      { title: 'Last event', class: 'tight', cell: ({ lastEventAt }) => ago(lastEventAt, status.now) },
      { title: 'Last resync', class: 'tight', cell: ({ lastResyncAt }) => ago(lastResyncAt, status.now) },
      { title: 'Actions', class: 'tight buttons', cell: (cluster) => buttons(cluster, status) },
    ],
    status.clusters.toSorted((a, b) => urgency(a) - urgency(b)),
    ({ name }) => name,
  )
}

export const overview: View = async ({ place: { cluster }, status, maxAge }) => {
  const [hosts, activity] = await Promise.all([
    get('hosts', { cluster, maxAge, limit: SHOWN_HOSTS }),
    get('activity', { cluster, limit: SHOWN_PASSES }),
  ])
  const { clusters, now } = status
  const resyncAll = clusters.length > 1 && actionButton(status, 'Resync all', 'Resync all', () => resync())
  return [
    heading('h1', verdict(clusters), resyncAll),
    h(
      'div',
      {},
      clusters.map((each) => each.held > 0 && holdBanner(each, status)),
    ),
    tiles(hosts),
    clusterTable(status),
    heading('h2', 'Hosts', h('a', { href: viewAddress('hosts') }, `All ${number(hosts.matched)}`)),
    hosts.items.length > 0 ? hostTable(hosts.items, now) : empty('No host has been published yet.'),
    heading('h2', 'Recent activity', h('a', { href: viewAddress('activity') }, 'More')),
    activity.items.length > 0 ? activityTable(activity.items, now, 1) : empty('Nothing has happened yet.'),
  ]
}
