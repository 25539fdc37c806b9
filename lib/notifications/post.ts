// The whole URL of a destination is its credential, so no error from here holds any part of it.
import { STATUS_CODES } from 'node:http'
import { unescape } from 'node:querystring'
import { request } from 'undici'
import { Failure, MANAGER } from '../contract/index.ts'
import { publicApis } from '../support/dispatchers.ts'
import { isSafeUrl, SAFE_URL } from '../support/loopback.ts'
import { SECOND } from '../support/time.ts'

function headersFor({ username, password }: URL): Record<string, string> {
  const basic = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64')
  return {
    ...{ 'content-type': 'application/json', 'user-agent': MANAGER },
    ...((username || password) && { authorization: `Basic ${basic}` }),
  }
}

function silence(error: unknown, timeout: number): Failure {
  const { name, code = name } = error as NodeJS.ErrnoException
  const why = name === 'TimeoutError' ? `did not answer within ${timeout / SECOND}s` : `cannot be reached (${code})`
  return new Failure('retry', `The destination ${why}`)
}

/** Rejects unless the destination answers with a success. A redirect is not followed. */
export async function post(address: string, message: object, timeout: number): Promise<void> {
  if (!isSafeUrl(address)) throw new Failure('invalid', `The url is not usable: ${SAFE_URL}`)
  const url = new URL(address)
  const { statusCode, headers, body } = await request(url, {
    method: 'POST',
    headers: headersFor(url),
    body: JSON.stringify(message),
    signal: AbortSignal.timeout(timeout),
    dispatcher: publicApis(),
  }).catch((error: unknown) => {
    throw silence(error, timeout)
  })
  // The status is the answer. A body may repeat the URL, or never end.
  await body.dump().catch(() => undefined)
  if (statusCode >= 200 && statusCode < 300) return
  const retryIn = Number(headers['retry-after']) * SECOND || undefined
  throw new Failure('retry', `The destination answered ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`, { retryIn })
}
