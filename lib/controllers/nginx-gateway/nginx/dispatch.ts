/*
 * A request's URI is rewritten to `<table>/<path>/.`, where the table is its host's. nginx's own tree of locations then
 * finds the longest prefix, however many paths there are. Only where the best match has further conditions does a `map`
 * try them in order. These names do not start with a slash, so no client can ask for one.
 */
import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { groupBy } from '../../../support/collections.ts'
import { widerThan } from '../../../support/names.ts'
import { block, quote } from '../../../support/nginx.ts'
import { Blocks, type Directives } from './blocks.ts'
import { byPrecedence, summaryOf } from './matches.ts'
import type { Choice } from './rules.ts'

const LONGEST_SUMMARY = 4000
/** Directives up to this length are repeated for each path, which saves a request one jump. */
const LONGEST_INLINE = 400

/** A route as one listener has it. */
export interface Attached {
  /** `namespace/name`, for whoever reads the configuration. */
  name: string
  hosts: string[]
  choices: Choice[]
  /** For a route of connections, which has no choices. */
  forward?: Directives
}

interface Candidate {
  route: string
  choice: Choice
}

interface Run {
  facts: Set<string>
  entries: string[]
}

/** Cuts the candidates, in order, wherever the summary that they need would outgrow one word. */
function runsOf(candidates: Candidate[]): Run[] {
  let run: Run = { facts: new Set(), entries: [] }
  const runs = [run]
  for (const { route, choice } of candidates) {
    const known = run.facts
    const fresh = choice.facts.filter((fact) => !known.has(fact))
    if (fresh.length > 0 && summaryOf([...known, ...fresh]).length > LONGEST_SUMMARY)
      runs.push((run = { facts: new Set(), entries: [] }))
    for (const fact of choice.facts) run.facts.add(fact)
    run.entries.push(`${choice.pattern} ${choice.location}; # ${route}`)
  }
  return runs
}

/** The key of a `map` over host names. A single label could be one of that block's keywords. */
export const hostKey = (host: string): string =>
  host === ANY_HOST ? 'default' : host.includes('.') ? host : quote(`\\${host}`)

const within = (table: string): string => `${table}$path/.`
const jump = (target: string): string[] => [`rewrite ^ ${target} last;`]

/** The prefixes that cover a path, from the root to the path itself. */
const prefixesOf = (text: string): string[] =>
  text.split('/').map((_, i, segments) => segments.slice(0, i + 1).join('/'))

const placeOf = ({ path }: Choice): string | undefined => path && `${path.exact ? '=' : ''}${path.text}`

/** The routing of one server. */
export class Dispatch {
  /** For the `http` block. */
  readonly maps: string[][] = []
  readonly locations = new Blocks()
  /** For the `server` block. It keeps the request's own path in `$path`. */
  readonly entry: string

  /** A route is written once for each of its own hostnames, however many narrower ones there are. They come oldest first. */
  constructor(
    private readonly variable: string,
    routes: Attached[],
  ) {
    const byHost = groupBy(
      routes.flatMap(({ name, hosts, choices }) =>
        hosts.flatMap((host) => choices.map((choice) => ({ host, route: name, choice }))),
      ),
      ({ host }) => host,
    )
    const tables = new Map([...new Set([ANY_HOST, ...byHost.keys()])].map((host, i) => [host, `h${i}`]))
    for (const [host, table] of tables) {
      const wider = widerThan(host).find((wildcard) => byHost.has(wildcard))
      const candidates = (byHost.get(host) ?? []).sort((a, b) => byPrecedence(a.choice, b.choice))
      this.#addTable(table, candidates, wider ? within(tables.get(wider) ?? '') : '404')
    }
    const hosts = [...tables].map(([host, table]) => `${hostKey(host)} ${table};`)
    if (hosts.length > 1) this.maps.push(block(`map $host ${variable}`, ['hostnames;', ...hosts]))
    this.entry = `rewrite "(?s)^(?<path>/.*)" ${within(hosts.length > 1 ? variable : 'h0')} last;`
  }

  /** Candidates come in order of precedence. */
  #addTable(table: string, candidates: Candidate[], otherwise: string): void {
    const byPlace = groupBy(candidates, ({ choice }) => placeOf(choice))
    // It has no path of its own, such as a regular expression, and may take a request anywhere.
    const floating = byPlace.get(undefined)?.[0]?.choice
    const variable = `${this.variable}_${table}`
    const scanned = new Set<string | undefined>([undefined])
    for (const place of new Set(['', ...byPlace.keys()])) {
      if (place === undefined) continue
      const [text, best] = [place.replace(/^=/, ''), byPlace.get(place)?.[0]]
      const head = text === place ? `location ${quote(`${table}${text}/`)}` : `location = ${quote(`${table}${text}/.`)}`
      const isOutranked = floating && (!best || byPrecedence(floating, best.choice) <= 0)
      const isOpen = isOutranked || (best && best.choice.facts.length > 0)
      if (isOpen) for (const each of [place, ...prefixesOf(text)]) scanned.add(each)
      this.locations.add(block(head, isOpen ? jump(variable) : best ? this.#direct(best) : jump(otherwise)))
    }

    const tried = candidates.filter(({ choice }) => scanned.has(placeOf(choice)))
    for (const { choice } of tried) this.locations.include(choice.locations)
    const runs = tried.length > 0 ? runsOf(tried) : []
    const names = runs.map((_, i) => (i > 0 ? `${variable}_${i}` : variable))
    for (const [i, { facts, entries }] of runs.entries())
      this.maps.push(
        block(`map ${summaryOf(facts)} ${names[i] ?? ''}`, [...entries, `default ${names[i + 1] ?? otherwise};`]),
      )
  }

  #direct({ route, choice }: Candidate): string[] {
    const { body } = choice
    if (body && body.join('').length <= LONGEST_INLINE) return [`# ${route}`, ...body]
    this.locations.include(choice.locations)
    return [`# ${route}`, ...jump(choice.location)]
  }
}
