// The traffic policy that sends a host's requests where its paths say. It does no I/O.
import type { Match } from '../../../routes/gateway-api/route-schema.ts'

export interface Rule {
  name?: string
  expressions?: string[]
  actions?: { type: string; config?: unknown }[]
}

export interface Policy {
  on_tcp_connect?: Rule[]
  on_http_request?: Rule[]
  on_http_response?: Rule[]
}

/** A prefix has no final slash, so the empty one matches every request. */
export interface PathMatch {
  exact: boolean
  path: string
}

/**
 * - `forward`: to the internal endpoint with this URL.
 * - `local`: to the upstream of the agent that has the policy.
 * - `policy`: through these rules and then, unless one of them answers, on to the next route that matches.
 * - `status`: nowhere. They are answered with it.
 */
export type Target = { forward: string } | { policy: Policy } | { status: keyof typeof ANSWERS } | 'local'

export interface Route {
  match: PathMatch
  target: Target
}

const ANSWERS = { 404: 'Not found', 503: 'Service unavailable' }
const PATH = 'req.url.path'
const SAVED_PATH = 'routed_path'

/** Kubernetes ignores a prefix's final slash. ImplementationSpecific is a prefix, as it is with the operator. */
export const pathMatch = ({ type, value }: Match['path']): PathMatch =>
  type === 'Exact' ? { exact: true, path: value } : { exact: false, path: value.replace(/(?<!\/)\/+$/, '') }

/** The order in which routes are tried. */
export const narrowestFirst = (a: PathMatch, b: PathMatch): number =>
  Number(b.exact) - Number(a.exact) || b.path.length - a.path.length

const covers = (wide: PathMatch, { exact, path }: PathMatch): boolean =>
  wide.exact ? exact && wide.path === path : `${path}/`.startsWith(`${wide.path}/`)

/** A CEL string. Escaping all but the plainest characters also keeps `${` from ngrok's interpolation. */
function literal(text: string): string {
  const escaped = text.replace(/[^\w/.~-]/gu, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16)
    return code.length > 4 ? `\\U${code.padStart(8, '0')}` : `\\u${code.padStart(4, '0')}`
  })
  return `'${escaped}'`
}

function expressionFor({ exact, path }: PathMatch, subject: string): string {
  const equal = `${subject} == ${literal(path)}`
  return exact ? equal : `${equal} || ${subject}.startsWith(${literal(`${path}/`)})`
}

const EVERY_PATH: PathMatch = { exact: false, path: '' }
const isEveryPath = (match: PathMatch): boolean => covers(match, EVERY_PATH)

const ruleFor = (name: string, type: string, config: object): Rule => ({ name, actions: [{ type, config }] })

export const forwarding = (url: string): Rule => ruleFor('Generated-Route', 'forward-internal', { url })

export const admitting = (ranges: string[]): Rule =>
  ruleFor('Generated-Source-Ranges', 'restrict-ips', { enforce: true, allow: ranges })

const answering = (status: keyof typeof ANSWERS): Rule =>
  ruleFor(`Generated-${status}`, 'custom-response', {
    status_code: status,
    headers: { 'content-type': 'text/plain' },
    body: ANSWERS[status],
  })

/** An NgrokTrafficPolicy's rules by phase. What its deprecated `inbound` stands for depends on the endpoint. */
export function phasesOf(written: object = {}, inbound: keyof Policy = 'on_http_request'): Policy {
  const { inbound: early, outbound: late, ...phases } = written as Policy & { inbound?: Rule[]; outbound?: Rule[] }
  return merged([phases, { [inbound]: early, on_http_response: late }])
}

/** The rules of each, in order. A phase without any is left out. */
export function merged(policies: Policy[]): Policy {
  const phases = (['on_tcp_connect', 'on_http_request', 'on_http_response'] as const).map(
    (phase) => [phase, policies.flatMap((policy) => policy[phase] ?? [])] as const,
  )
  return Object.fromEntries(phases.filter(([, rules]) => rules.length > 0))
}

const policyIn = ({ target }: Route): Policy | undefined =>
  typeof target === 'object' && 'policy' in target ? target.policy : undefined

const rewrites = (route: Route): boolean =>
  !!policyIn(route)?.on_http_request?.some(({ actions }) => actions?.some(({ type }) => type === 'url-rewrite'))

/** A rule runs when all of its expressions hold. */
function onlyIf(conditions: string[], rules: Rule[] = []): Rule[] {
  if (conditions.length === 0) return rules
  return rules.map((rule) => ({ ...rule, expressions: [...conditions, ...(rule.expressions ?? [])] }))
}

function rulesFor(route: Route, earlier: Route[], subject: string): Policy {
  const { match, target } = route
  const policy = policyIn(route)
  // No action hands a request to the agent's upstream: it gets there by passing every later rule. And the rules for a
  // response run whichever route has answered.
  const rivals = earlier.filter((other) => (policy ? !policyIn(other) : other.target === 'local'))
  if (target === 'local' || earlier.some((other) => !policyIn(other) && covers(other.match, match))) return {}
  const conditions = [
    ...(isEveryPath(match) ? [] : [expressionFor(match, subject)]),
    ...rivals.filter((other) => covers(match, other.match)).map((other) => `!(${expressionFor(other.match, subject)})`),
  ]
  if ('status' in target) return { on_http_request: onlyIf(conditions, [answering(target.status)]) }
  if ('forward' in target) return { on_http_request: onlyIf(conditions, [forwarding(target.forward)]) }
  return {
    on_http_request: onlyIf(conditions, target.policy.on_http_request),
    on_http_response: onlyIf(conditions, target.policy.on_http_response),
  }
}

/** The host's own rules, then those of its routes, which must be in order, and a 404 for every other request. */
export function routingPolicy(own: Policy, routes: Route[]): Policy {
  // A route that rewrites the path must not steer the request past its own later rules, or into another route.
  const saving = routes.some(rewrites)
    ? [ruleFor('Generated-Path', 'set-vars', { vars: [{ [SAVED_PATH]: `\${${PATH}}` }] })]
    : []
  const subject = saving.length > 0 ? `vars.${SAVED_PATH}` : PATH
  const ordered: Route[] = [...routes, { match: EVERY_PATH, target: { status: 404 } }]
  return merged([
    own,
    { on_http_request: saving },
    ...ordered.map((route, i) => rulesFor(route, ordered.slice(0, i), subject)),
  ])
}
