// Follows a request through ngrok's endpoints, with a real CEL library for their policies' expressions.
import { evaluate } from '@marcbachmann/cel-js'

/** The rules of one phase that run for a request, each when the one before it has acted. */
function* running(rules = [], facts) {
  for (const rule of rules) {
    const results = (rule.expressions ?? []).map((expression) => evaluate(expression, facts))
    if (results.some((result) => typeof result !== 'boolean')) throw new Error(`Not a condition: ${rule.expressions}`)
    if (results.every(Boolean)) yield* rule.actions
  }
}

function follow(endpoints, url, facts, passed) {
  const endpoint = endpoints.find((it) => it.url === url)
  if (!endpoint) return 'offline'
  const { on_tcp_connect: connecting = [], on_http_request: asking = [], on_http_response: answering } = endpoint.policy
  function answer() {
    for (const { type, config } of running([...connecting, ...asking], facts)) {
      if (type === 'forward-internal') return follow(endpoints, config.url, facts, passed)
      if (type === 'custom-response') return String(config.status_code)
      if (type === 'deny') return '403'
      if (type === 'url-rewrite') facts.req.url.path = config.to
      if (type !== 'set-vars') passed.push(type)
      else
        for (const [name, text] of config.vars.flatMap(Object.entries))
          facts.vars[name] = evaluate(/^\$\{(.*)\}$/.exec(text)[1], facts)
    }
    return endpoint.upstream ?? 'unanswered'
  }
  const result = answer()
  for (const { type } of running(answering, facts)) passed.push(type)
  return result
}

/** Returns the actions that the request passed and where it ended, such as `oauth http://web.default:80` or `404`. */
export function requestTo(endpoints, origin, path = '/') {
  const passed = []
  const end = follow(endpoints, origin, { req: { url: { path } }, vars: {} }, passed)
  return [...passed, end].join(' ')
}

/** What the simulated account has online. */
export const endpointsAt = (ngrok) =>
  ngrok.endpoints.items.map(({ url, traffic_policy: text = '{}', upstream_url: upstream }) => {
    return { url, upstream, policy: JSON.parse(text) }
  })
