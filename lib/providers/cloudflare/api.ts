import {
  Failure,
  type Account,
  type Context,
  type FailureKind,
  type SecretRef,
  type Secrets,
} from '../../contract/index.ts'
import { MINUTE } from '../../support/time.ts'
import { callJson, type JsonApi, type JsonReply, type JsonRequest } from '../http.ts'

export interface CloudflareAccess {
  accountId: string
  apiToken: SecretRef
  baseUrl: string
  callsPerFiveMinutes: number
}

interface Envelope<T> {
  success?: boolean
  errors?: { code: number; message: string }[]
  result: T
  result_info?: { per_page?: number; total_pages?: number; total_count?: number }
}

const KINDS: Record<number, FailureKind | undefined> = {
  1013: 'retry', // The tunnel's name was taken since we looked; the next look finds it.
  6003: 'retry', // A malformed token is no fault of the spec.
  81044: 'retry', // The record went since we looked.
  81045: 'quota',
  81053: 'conflict',
  81054: 'conflict',
  81057: 'conflict',
  81058: 'conflict',
}

function failureOf({ status, body, retryIn }: JsonReply): Failure | undefined {
  const envelope = body as Envelope<unknown> | undefined
  if (status < 300 && envelope?.success) return undefined
  const [error] = envelope?.errors ?? []
  const message = `Cloudflare answered ${status}${error ? `: ${error.message} (code ${error.code})` : ''}`
  const details = { reason: error && String(error.code), status }
  if (status === 429) return new Failure('throttled', message, { ...details, retryIn: retryIn ?? 5 * MINUTE })
  return new Failure(KINDS[error?.code ?? 0] ?? (status === 400 ? 'invalid' : 'retry'), message, details)
}

export class CloudflareApi {
  readonly account: Account
  readonly accountId: string
  readonly #http: JsonApi

  constructor({ accountId, apiToken, baseUrl, callsPerFiveMinutes }: CloudflareAccess, secrets: Secrets) {
    this.accountId = accountId
    this.account = { id: `cloudflare/${accountId}`, limit: { calls: callsPerFiveMinutes, perMs: 5 * MINUTE } }
    const headers = async () => ({ authorization: `Bearer ${await secrets.read(apiToken)}` })
    this.#http = { title: 'Cloudflare', account: this.account, baseUrl, headers, failure: failureOf }
  }

  async call<T>(context: Context, request: JsonRequest): Promise<T> {
    return (await callJson<Envelope<T>>(this.#http, context, request)).result
  }

  /** Every page, or a rejection: never a part. */
  async list<T>(context: Context, path: string, query: JsonRequest['query'], pageSize: number): Promise<T[]> {
    const items: T[] = []
    for (let page = 1; ; page++) {
      const request = { path, query: { ...query, page, per_page: pageSize } }
      const { result, result_info: info = {} } = await callJson<Envelope<T[]>>(this.#http, context, request)
      items.push(...result)
      const pages = info.total_pages ?? Math.ceil((info.total_count ?? Infinity) / (info.per_page ?? pageSize))
      if (page >= pages || result.length === 0) return items
      if (pages === Infinity && result.length < (info.per_page ?? pageSize)) return items
    }
  }
}
