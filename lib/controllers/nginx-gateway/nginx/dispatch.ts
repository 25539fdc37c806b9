import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { groupBy } from '../../../support/collections.ts'
import { widerThan } from '../../../support/names.ts'
import { block, quote } from '../../../support/nginx.ts'
import { byPrecedence, summaryOf } from './matches.ts'
import type { Choice } from './rules.ts'

const LONGEST_SUMMARY = 4000

/** A route as one listener has it. */
export interface Attached {
  /** `namespace/name`, for whoever reads the configuration. */
  name: string
  hosts: string[]
  choices: Choice[]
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

/**
 * The maps that put the name of a request's location into `variable`. Each hostname has a map of its matches in order
 * of precedence, whose default is the map of the next wider hostname: so a route is written once for each of its own
 * hostnames, however many narrower ones there are. Routes come oldest first.
 */
export function dispatch(variable: string, routes: Attached[]): string[] {
  const byHost = groupBy(
    routes.flatMap(({ name, hosts, choices }) =>
      hosts.flatMap((host) => choices.map((choice) => ({ host, route: name, choice }))),
    ),
    ({ host }) => host,
  )
  const variables = new Map([...byHost.keys()].map((host, i) => [host, `${variable}_${i}`]))
  const maps = [...byHost].flatMap(([host, candidates]) => {
    const runs = runsOf(candidates.sort((a, b) => byPrecedence(a.choice, b.choice)))
    const names = runs.map((_, i) => `${variables.get(host) ?? ''}${i > 0 ? `_${i}` : ''}`)
    const wider = widerThan(host)
      .map((wildcard) => variables.get(wildcard))
      .find(Boolean)
    return runs.flatMap(({ facts, entries }, i) =>
      block(`map ${summaryOf(facts)} ${names[i] ?? ''}`, [...entries, `default ${names[i + 1] ?? wider ?? 404};`]),
    )
  })
  const hosts = [...new Map([[ANY_HOST, '404'], ...variables])].map(([host, name]) => `${hostKey(host)} ${name};`)
  return [...maps, ...block(`map $host ${variable}`, ['hostnames;', ...hosts])]
}
