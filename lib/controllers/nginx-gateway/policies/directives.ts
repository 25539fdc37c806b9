// What each kind of policy means to nginx. Policies come in order: the Gateway's, and then the route's own.
import { placeOf } from '../../../contract/index.ts'
import type { Policy } from '../../../routes/gateway-api/policies.ts'
import { routeProblem } from '../../../routes/problems.ts'
import { quote } from '../../../support/nginx.ts'
import { directivesFor, nameFor, type Directives, type Values } from '../nginx/blocks.ts'
import type { Upstream } from '../nginx/upstreams.ts'
import { asKey } from '../nginx/variables.ts'
import { bytesIn, type ClientSettings, type ProxySettings, type RateLimit, type UpstreamSettings } from './schemas.ts'

/** A later value overrides an earlier one. */
function merged<T extends object>(layers: (T | undefined)[]): Partial<T> {
  const entries = layers.flatMap((layer) => Object.entries(layer ?? {})).filter(([, value]) => value !== undefined)
  return Object.fromEntries(entries) as Partial<T>
}

const specsOf = <Spec>(policies: Policy<Spec>[]): Spec[] => policies.flatMap(({ spec }) => spec ?? [])

/** nginx counts the `timeout` of the header in seconds, and refuses milliseconds there. */
const inSeconds = (duration: string): string =>
  duration.endsWith('ms') ? `${Math.ceil(parseInt(duration) / 1000)}` : duration

export function clientValues(policies: Policy<ClientSettings>[]): Values {
  return merged(
    specsOf(policies).map(({ body, keepAlive }) => {
      const { server, header } = keepAlive?.timeout ?? {}
      return {
        client_max_body_size: body?.maxSize,
        client_body_timeout: body?.timeout,
        keepalive_requests: keepAlive?.requests,
        keepalive_time: keepAlive?.time,
        keepalive_min_timeout: keepAlive?.minTimeout,
        keepalive_timeout: header ? `${server ?? ''} ${inSeconds(header)}` : server,
      }
    }),
  )
}

type Buffering = NonNullable<ProxySettings['buffering']>

/** nginx refuses sizes that do not suit each other. Those that are not given are chosen to suit, and a string says what does not. */
function bufferValues({ bufferSize, buffers, busyBuffersSize }: Buffering): Values | string {
  if (!bufferSize && !buffers && !busyBuffersSize) return {}
  const [given, givenBusy] = [bufferSize, busyBuffersSize].map((size) => (size ? bytesIn(size) : undefined))
  const each = buffers ? bytesIn(buffers.size) : Math.max(8192, Math.ceil(Math.max(given ?? 0, givenBusy ?? 0) / 8))
  const number = buffers?.number ?? 16
  const room = (number - 1) * each
  const header = given ?? Math.min(32_768, room, givenBusy ?? room)
  const least = Math.max(header, each)
  const busy = givenBusy ?? Math.min(2 * least, room)
  if (busy < least || busy > room)
    return 'busyBuffersSize has to be at least bufferSize and one of the buffers, and both have to fit into all the buffers but one'
  return { proxy_buffer_size: header, proxy_buffers: `${number} ${each}`, proxy_busy_buffers_size: busy }
}

/** A policy whose buffers do not suit those before it is refused. */
export function proxyValues(policies: Policy<ProxySettings>[]): Values {
  const taken: ProxySettings[] = []
  let buffers: Values = {}
  for (const policy of policies) {
    if (!policy.spec) continue
    const values = bufferValues(merged([...taken, policy.spec].map(({ buffering }) => buffering)))
    if (typeof values === 'string') {
      policy.refusal ??= routeProblem('InvalidPolicy', policy.object, values, { field: 'spec.buffering' })
      continue
    }
    taken.push(policy.spec)
    buffers = values
  }
  const { disable } = merged(taken.map(({ buffering }) => buffering))
  const { connect, read, send } = merged(taken.map(({ timeout }) => timeout))
  const timeouts = { proxy_connect_timeout: connect, proxy_read_timeout: read, proxy_send_timeout: send }
  return merged<Values>([buffers, timeouts, { proxy_buffering: disable ? 'off' : undefined }])
}

/** Every limit applies, so that a route cannot lift its Gateway's. Each counts the requests of all its targets together. */
export function limiting(policies: Policy<RateLimit>[]): Directives | undefined {
  const all = policies.flatMap(({ object, spec }) => (spec?.rateLimit ? [{ object, ...spec.rateLimit }] : []))
  const enforced = all.filter(({ dryRun, local }) => !dryRun && local?.rules?.length)
  // A dry run is for a whole location, so beside a limit that is enforced it has to be left out.
  const applied = enforced.length > 0 ? all.filter(({ dryRun }) => !dryRun) : all
  const rules = applied.flatMap(({ object, local }) =>
    (local?.rules ?? []).map((rule, i) => ({ ...rule, id: [placeOf(object.metadata), i] })),
  )
  if (rules.length === 0) return undefined
  const { logLevel, rejectCode } = merged(applied)
  return (shared) => [
    ...rules.map(({ id, key, rate, zoneSize = '10m', burst, delay, noDelay }) => {
      // A reload that gives a zone another key is refused.
      const zone = `limit_${nameFor([id, key])}`
      shared.add([`limit_req_zone ${quote(asKey(key))} zone=${zone}:${zoneSize} rate=${rate};`])
      return `limit_req zone=${zone}${burst ? ` burst=${burst}` : ''}${noDelay ? ' nodelay' : ''}${delay ? ` delay=${delay}` : ''};`
    }),
    ...directivesFor({
      limit_req_status: rejectCode,
      limit_req_log_level: logLevel,
      limit_req_dry_run: enforced.length > 0 ? undefined : 'on',
    }),
  ]
}

/** `perPod` says that nginx is to choose among the pods itself, and so must know them. */
export function upstreamOptions(policies: Policy<UpstreamSettings>[]): Partial<Upstream> & { perPod: boolean } {
  const specs = specsOf(policies)
  const { loadBalancingMethod: method, hashMethodKey = '', zoneSize } = merged(specs)
  const { connections, requests, time, timeout } = merged(specs.map(({ keepAlive }) => keepAlive))
  const keepAlive = {
    keepalive: connections,
    keepalive_requests: requests,
    keepalive_time: time,
    keepalive_timeout: timeout,
  }
  const directive = method?.replace(/^hash/, () => `hash ${quote(asKey(hashMethodKey))}`)
  return {
    perPod: !!method,
    balancing: directive && method !== 'round_robin' ? `${directive};` : undefined,
    zone: zoneSize ? bytesIn(zoneSize) : undefined,
    keepAlive: merged([keepAlive]),
  }
}
