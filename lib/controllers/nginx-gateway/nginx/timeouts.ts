// How long nginx waits for a backend, and how often it tries again.
import type { RouteRule } from '../../../routes/model.ts'
import { DAY, MINUTE } from '../../../support/time.ts'
import type { Values } from './blocks.ts'

/** nginx cannot switch a timeout off, and counts milliseconds in 31 bits. */
const FOREVER = 24 * DAY

/** The only statuses after which nginx can try again. */
const RETRIABLE = [403, 404, 429, 500, 502, 503, 504]
const MOST_RETRIES = 16

export const triesOf = ({ retry }: RouteRule): number | undefined =>
  retry && Math.max(0, Math.min(retry.attempts, MOST_RETRIES)) + 1

/** The parts of a rule's `retry` that have no effect. */
export const unretriable = ({ field, retry }: RouteRule): string[] => [
  ...(retry?.codes ?? []).flatMap((code, i) =>
    RETRIABLE.includes(code) ? [] : `${field}.retry.codes[${i}] (${code})`,
  ),
  ...(retry && retry.attempts > MOST_RETRIES ? [`${field}.retry.attempts (beyond ${MOST_RETRIES})`] : []),
]

const limit = (milliseconds: number, most = FOREVER): string => `${Math.min(milliseconds || most, most)}ms`

/** nginx limits how long a backend may be silent, which is the nearest that it has to a limit on the whole request. */
export function timeoutsAndRetries(rule: RouteRule): Values {
  const { request, backendRequest } = rule.timeouts ?? {}
  const given = [request, backendRequest].filter((timeout) => timeout !== undefined)
  const silence = Math.min(...given.map((timeout) => timeout || FOREVER))
  const codes = RETRIABLE.filter((code) => rule.retry?.codes.includes(code)).map((code) => `http_${code}`)
  return {
    ...(given.length > 0 && {
      proxy_connect_timeout: limit(silence, MINUTE),
      proxy_send_timeout: limit(silence),
      proxy_read_timeout: limit(silence),
    }),
    ...(!!request && { proxy_next_upstream_timeout: limit(request) }),
    ...(rule.retry && {
      proxy_next_upstream: ['error', 'timeout', ...codes].join(' '),
      proxy_next_upstream_tries: triesOf(rule),
      // A body that was streamed cannot be sent again.
      proxy_request_buffering: 'on',
    }),
  }
}
