import { Failure, type FailureKind } from '../../contract/index.ts'
import { isPlainObject } from '../../support/hash.ts'
import { MINUTE } from '../../support/time.ts'
import { NOT_FOUND } from '../failures.ts'
import type { JsonReply } from '../http.ts'

const codes = (...numbers: number[]): Set<string> => new Set(numbers.map((number) => `ERR_NGROK_${number}`))

/** ngrok quotes the credential in these, and maybe not in a form that redaction would find. */
const ECHOING = codes(105, 107, 202, 203, 206)
const BAD_API_KEY = codes(200, 202, 203, 206)
const BAD_POLICY = codes(2200, 2201, 2202, 2203, 18002)
const URL_TAKEN = codes(18009, 18016, 18017)
/** Refusals that end when something else changes: a reservation, a DNS record, another endpoint. */
const PASSING = new Set([...URL_TAKEN, ...codes(413, 446, 511, 18006)])
const QUOTA = codes(415, 18021)
const FOREIGN = codes(414)

export const blamesPolicy = (code: string | undefined): boolean => BAD_POLICY.has(code ?? '')
export const isUrlTaken = (code: string | undefined): boolean => URL_TAKEN.has(code ?? '')

/** One of ngrok's errors in words that are safe to show. The code comes first, so that no shortening loses it. */
export function errorText(code: string, message: string): string {
  if (!ECHOING.has(code)) return `${code}: ${message}`
  const setting = BAD_API_KEY.has(code) ? 'apiKey' : 'authtoken'
  return `${code}: ngrok does not accept the credential [redacted]; check ngrok.${setting} in Gatehouse's configuration`
}

function kindOf(code: string): FailureKind {
  if (QUOTA.has(code)) return 'quota'
  if (FOREIGN.has(code)) return 'conflict'
  return PASSING.has(code) ? 'retry' : 'invalid'
}

export function failureOf({ status, body, retryIn }: JsonReply): Failure | undefined {
  const fields = isPlainObject(body) ? body : undefined
  if (status === 204 || (status < 300 && fields)) return undefined
  const code = typeof fields?.error_code === 'string' ? fields.error_code : ''
  const said = typeof fields?.msg === 'string' ? fields.msg : ''
  const message = code ? errorText(code, said) : `ngrok answered ${status}${said && `: ${said}`}`
  const details = { reason: code || undefined, status }

  if (status === 429) return new Failure('throttled', message, { ...details, retryIn: retryIn ?? MINUTE })
  // A gateway in between may answer in JSON too.
  const isNgroks = code.startsWith('ERR_NGROK_') || (fields?.status_code === status && said !== '')
  if (!isNgroks || status < 400 || status >= 500 || status === 408) return new Failure('retry', message, details)
  const refused = { ...details, rejected: true }
  // No fault of the spec, and a rotated key must be picked up.
  if (BAD_API_KEY.has(code)) return new Failure('retry', message, { ...refused, retryIn: MINUTE })
  if (status === 404 && !PASSING.has(code)) return new Failure('retry', message, { ...refused, reason: NOT_FOUND })
  return new Failure(kindOf(code), message, refused)
}
