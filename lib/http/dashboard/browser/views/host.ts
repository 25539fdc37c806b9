import { get, reasonOf } from '../api.ts'
import { openDialog } from '../dialog.ts'
import { h, type Child } from '../dom.ts'
import { ago, due } from '../format.ts'
import { badge, banner, below, code, table } from '../parts.ts'
import type { Host, Link } from '../replies.ts'
import { activityTable } from './activity.ts'

export const STAGES: Record<Link['stage'], string> = { route: 'Route', dns: 'DNS', certificate: 'Certificate' }

const SHOWN_PASSES = 5

function timing({ since, retryAt, purgeAt }: Link, now: number): Child {
  if (retryAt !== undefined) return ['next attempt ', due(retryAt, now)]
  if (purgeAt !== undefined) return ['purged ', due(purgeAt, now)]
  return since !== undefined && ago(since, now)
}

function facts({ objects, links }: Host, now: number): Child {
  return [
    objects.map(({ name, warnings }) => [h('p', {}, code(name)), warnings.map((text) => banner('waiting', text))]),
    table<Link>(
      'Resources',
      [
        { title: 'Stage', class: 'tight', cell: ({ stage }) => STAGES[stage] },
        { title: 'Resource', class: 'resource', cell: ({ type, name }) => [code(name), below(type)] },
        { title: 'State', cell: ({ health, problem }) => [badge(health), problem && h('div', {}, problem)] },
        { title: 'When', class: 'tight', cell: (link) => timing(link, now) },
      ],
      links,
    ),
  ]
}

/** What the list knows is shown at once. The passes follow. */
export async function showHost(host: Host, now: number): Promise<void> {
  const dialog = openDialog(`${host.host} in ${host.cluster}`)
  dialog.show(facts(host, now))
  const more = await get('explain', { cluster: host.cluster, subject: host.host }).then(
    ({ items, now }) => {
      const passes = items
        .flatMap(({ work }) => work)
        .flatMap(({ cluster, key, history }) => history.map((pass) => ({ cluster, key, ...pass })))
        .sort((a, b) => b.at - a.at)
      return [
        h('h3', {}, 'Diagnosis'),
        items.flatMap(({ diagnosis }) => diagnosis).map((sentence) => h('p', {}, sentence)),
        passes.length > 0 && [h('h3', {}, 'Last passes'), activityTable(passes.slice(0, SHOWN_PASSES), now)],
      ]
    },
    (error: unknown) => banner('failing', reasonOf(error)),
  )
  dialog.show([facts(host, now), more])
}
