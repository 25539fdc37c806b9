import { Failure, type FailureKind } from '../../contract/index.ts'
import { isPlainObject } from '../../support/hash.ts'
import { MINUTE, SECOND } from '../../support/time.ts'
import { NOT_FOUND, withoutEchoes } from '../failures.ts'
import type { JsonReply } from '../http.ts'

const codes = (...numbers: number[]): Set<string> => new Set(numbers.map((number) => `ERR_NGROK_${number}`))

/** ngrok may quote the credential in these two groups, in a form that no redaction would find. */
const BAD_API_KEY = codes(200, 201, 202, 203, 206, 207, 208)
const BAD_AUTHTOKEN = codes(105, 106, 107, 300, 4018)
/** The account is suspended, may not use the API, or does not admit our address. */
const LOCKED_OUT = codes(204, 205, 220, 247)
const TOO_MANY_AT_ONCE = codes(225)
const RATE_LIMITED = new Set([...TOO_MANY_AT_ONCE, ...codes(226, 351, 432, 509)])
const BAD_POLICY = /^ERR_NGROK_(22\d\d|9026|18002)$/
const URL_TAKEN = codes(18009, 18016, 18017)
/** Refusals that end when something else changes: a reservation, a DNS record, another endpoint. */
const PASSING = new Set([...URL_TAKEN, ...codes(413, 446, 511, 512, 18006)])
/** The account has used up its share of something, or its plan has none. */
const QUOTA = codes(401, 412, 415, 418, 419, 431, 433, 460, 461, 501, 508, 18008, 18010, 18020, 18021)
const FOREIGN = codes(414, 417, 430)

const fixFor = (reasons: Set<string>, fix: string) => [...reasons].map((reason) => [reason, fix] as const)

export const NGROK_FIXES = Object.fromEntries([
  ...fixFor(
    new Set([...URL_TAKEN, ...codes(334)]),
    'Another endpoint has this URL. Remove it, or switch pooling on for both to share the URL',
  ),
  ...fixFor(FOREIGN, 'Use another name, or release this one in the account that has it'),
  ...fixFor(LOCKED_OUT, "Check the account's standing and its IP restrictions in ngrok's dashboard"),
])

export const blamesPolicy = (code: string | undefined): boolean => BAD_POLICY.test(code ?? '')
export const isUrlTaken = (code: string | undefined): boolean => URL_TAKEN.has(code ?? '')

/** One of ngrok's errors in words that are safe to show. The code comes first, so that no shortening loses it. */
export function errorText(code: string, message: string): string {
  if (!BAD_API_KEY.has(code) && !BAD_AUTHTOKEN.has(code)) return `${code}: ${message}`
  const setting = BAD_API_KEY.has(code) ? 'apiKey' : 'authtoken'
  return `${code}: ngrok does not accept the credential [redacted]; check ngrok.${setting} in Gatehouse's configuration`
}

function kindOf(code: string, status: number): FailureKind {
  if (QUOTA.has(code)) return 'quota'
  if (FOREIGN.has(code)) return 'conflict'
  if (PASSING.has(code)) return 'retry'
  // What the account may not do today it may tomorrow, with the same spec.
  return (status === 402 || status === 403) && !blamesPolicy(code) ? 'quota' : 'invalid'
}

export function failureOf({ status, body, retryIn }: JsonReply, apiKey: string): Failure | undefined {
  const fields = isPlainObject(body) ? body : undefined
  if (status === 204 || (status < 300 && fields)) return undefined
  const code = typeof fields?.error_code === 'string' ? fields.error_code : ''
  const said = typeof fields?.msg === 'string' ? withoutEchoes(fields.msg, apiKey) : ''
  const message = code ? errorText(code, said) : `ngrok answered ${status}${said && `: ${said}`}`
  const details = { reason: code || undefined, status }

  if (status === 429 || RATE_LIMITED.has(code)) {
    const pause = TOO_MANY_AT_ONCE.has(code) ? 2 * SECOND : MINUTE
    return new Failure('throttled', message, { ...details, retryIn: retryIn ?? pause })
  }
  // A gateway in between may answer in JSON too.
  const isNgroks = code.startsWith('ERR_NGROK_') || (fields?.status_code === status && said !== '')
  if (!isNgroks || status < 400 || status >= 500 || status === 408) return new Failure('retry', message, details)
  const refused = { ...details, rejected: true }
  // No fault of the spec, and a rotated key must be picked up.
  if (status === 401 || BAD_API_KEY.has(code) || LOCKED_OUT.has(code))
    return new Failure('retry', message, { ...refused, retryIn: MINUTE })
  if (status === 404 && !PASSING.has(code)) return new Failure('retry', message, { ...refused, reason: NOT_FOUND })
  return new Failure(kindOf(code, status), message, refused)
}
