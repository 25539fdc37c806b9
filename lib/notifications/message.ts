// The body of a notification, in each format. Its size has a bound, however many hosts it is about.
import type { Host } from '../hosts/host.ts'
import { groupBy } from '../support/collections.ts'
import { digest } from '../support/hash.ts'
import { counted, oneLine, plain } from '../support/text.ts'
import { timestamp } from '../support/time.ts'
import type { News } from './news.ts'

const MOST_LISTED = 50
/** Slack takes 3,000 characters in a block, and 50 blocks. */
const SLACK = { causes: 8, hosts: 10, text: 2900 }

export interface Occasion {
  cluster: string
  at: number
  /** How many messages the destination has had about the cluster. */
  sent: number
  redact: (text: string) => string
}

const heldObjects = ({ holds }: News): number => holds.reduce((sum, { objects }) => sum + objects, 0)

function summaryOf(news: News, cluster: string): string {
  const parts = [
    ...(['failing', 'recovered', 'removed'] as const).flatMap((what) =>
      news[what].length > 0 ? `${counted(news[what].length, 'host')} ${what}` : [],
    ),
    ...(news.failovers.length > 0 ? [`${counted(news.failovers.length, 'host')} failed over to it`] : []),
    ...(news.holds.length > 0 ? [`removals held for ${counted(heldObjects(news), 'object')}`] : []),
  ]
  return `${cluster}: ${parts.join(', ')}`
}

const fit = (text: string | undefined, { redact }: Occasion): string | undefined =>
  text && oneLine(plain(redact(text)), 400).toWellFormed()

function causeOf({ cause }: Host, occasion: Occasion) {
  const [object, message, fix] = [cause?.object, cause?.message, cause?.fix].map((text) => fit(text, occasion))
  return { object, code: cause?.code, message, fix }
}

function json(news: News, occasion: Occasion): object {
  const { cluster, at, sent } = occasion
  const { failing, recovered, removed, holds, failovers, nowFailing } = news
  const listed = (names: string[]) => names.slice(0, MOST_LISTED).map((host) => ({ host: fit(host, occasion) }))
  return {
    id: digest([cluster, sent, failing.map(({ host }) => host), recovered, removed, holds, ...failovers]),
    ...{ at: timestamp(at), cluster, summary: summaryOf(news, cluster) },
    counts: {
      ...{ failing: failing.length, recovered: recovered.length, removed: removed.length },
      ...{ held: heldObjects(news), failovers: failovers.length, nowFailing },
    },
    failing: failing.slice(0, MOST_LISTED).map((it) => ({ host: fit(it.host, occasion), ...causeOf(it, occasion) })),
    recovered: listed(recovered),
    removed: listed(removed),
    holds: holds.slice(0, MOST_LISTED),
    failovers: failovers
      .slice(0, MOST_LISTED)
      .map(({ host, from }) => ({ host: fit(host, occasion), from, to: cluster })),
  }
}

function someOf(names: string[], occasion: Occasion): string {
  const shown = names.slice(0, SLACK.hosts).map((name) => oneLine(fit(name, occasion) ?? '', 100))
  return shown.join(', ') + (names.length > shown.length ? ` and ${names.length - shown.length} more` : '')
}

function outages(failing: Host[], occasion: Occasion): string[] {
  const byCause = [...groupBy(failing, ({ cause }) => cause?.message).values()].sort((a, b) => b.length - a.length)
  const paragraphs = byCause.slice(0, SLACK.causes).map((hosts) => {
    const { object, message, fix } = causeOf(hosts[0] as Host, occasion)
    const names = hosts.map(({ host }) => host)
    const where = hosts.length === 1 && object ? ` (${object})` : ''
    return [`Failing: ${someOf(names, occasion)}${where}`, message, fix && `Fix: ${fix}`].filter(Boolean).join('\n')
  })
  const rest = byCause.slice(SLACK.causes).flatMap((hosts) => hosts.map(({ host }) => host))
  return rest.length > 0 ? [...paragraphs, `Also failing: ${someOf(rest, occasion)}`] : paragraphs
}

function failoversIn({ failovers }: News, occasion: Occasion): string[] {
  return [...groupBy(failovers, ({ from }) => from)].slice(0, SLACK.causes).map(([from, own]) => {
    const hosts = own.map(({ host }) => host)
    return `Failed over from ${from}, whose tunnel is down: ${someOf(hosts, occasion)}\nNothing moves back until you run "gatehouse move".`
  })
}

/** Slack reads `<…>` as a link or a mention. Servers that copy its format also read `@channel`, even in plain text. */
function escaped(text: string): string {
  const safe = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('@', '@\u200b')
  return safe.slice(0, SLACK.text).replace(/&\w*$/, '').toWellFormed()
}

function slack(news: News, occasion: Occasion): object {
  const { cluster } = occasion
  const { failing, recovered, removed, holds, nowFailing } = news
  const paragraphs = [
    `Gatehouse, ${summaryOf(news, cluster)}`,
    ...failoversIn(news, occasion),
    ...outages(failing, occasion),
    recovered.length > 0 && `Recovered: ${someOf(recovered, occasion)}`,
    removed.length > 0 && `Removed while failing: ${someOf(removed, occasion)}`,
    holds.length > 0 && `Nothing that is held is removed until you run "gatehouse approve ${cluster}".`,
    nowFailing > failing.length && `Failing now, in all: ${counted(nowFailing, 'host')}`,
  ].flatMap((paragraph) => (paragraph ? escaped(paragraph) : []))
  return {
    ...{ text: paragraphs.join('\n\n'), mrkdwn: false, unfurl_links: false, unfurl_media: false },
    blocks: paragraphs.map((text) => ({ type: 'section', text: { type: 'plain_text', text, emoji: false } })),
  }
}

export const FORMATS = { json, slack }
