import { z } from 'zod'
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
import { envelopeOf, refusalSchema } from './schemas.ts'

export interface CloudflareSettings {
  accountId: string
  apiToken: SecretRef
  baseUrl: string
  callsPerFiveMinutes: number
}

/** The token, the account or the zone is at fault, and the same spec will do once that is mended. Many come as a 400. */
const NO_ACCESS = [1000, 6003, 6103, 6111, 7000, 7003, 9103, 9106, 9107, 9109, 10000, 10001]

const KINDS: Record<number, FailureKind | undefined> = {
  1003: 'retry', // The tunnel went since we looked.
  1013: 'retry', // The tunnel's name was taken since we looked; the next look finds it.
  11010: 'retry', // Another application took the host since we looked; the next look names it.
  81044: 'retry', // The record went since we looked.
  81045: 'quota',
  81053: 'conflict',
  81054: 'conflict',
  81057: 'conflict',
  81058: 'conflict',
}

/** Only Cloudflare's own refusal of a write says anything about a spec. A success is left to its schema. */
function failureOf({ status, body, retryIn }: JsonReply, isWrite: boolean): Failure | undefined {
  if (status < 300 && (body as { success?: unknown } | null | undefined)?.success !== false) return undefined
  const errors = refusalSchema.safeParse(body).data?.errors ?? []
  const [error] = errors
  const message = `Cloudflare answered ${status}${error ? `: ${error.message ?? ''} (code ${error.code})` : ''}`
  const details = { reason: error && String(error.code), status }
  if (status === 429) return new Failure('throttled', message, { ...details, retryIn: retryIn ?? 5 * MINUTE })
  if (!isWrite || !error || errors.some(({ code }) => NO_ACCESS.includes(code)))
    return new Failure('retry', message, details)
  return new Failure(KINDS[error.code] ?? (status === 400 ? 'invalid' : 'retry'), message, details)
}

export class CloudflareApi {
  readonly account: Account
  readonly accountId: string
  readonly #http: Omit<JsonApi, 'failure'>

  constructor({ accountId, apiToken, baseUrl, callsPerFiveMinutes }: CloudflareSettings, secrets: Secrets) {
    this.accountId = accountId
    this.account = { id: `cloudflare/${accountId}`, limit: { calls: callsPerFiveMinutes, perMs: 5 * MINUTE } }
    const headers = async () => ({ authorization: `Bearer ${await secrets.read(apiToken)}` })
    this.#http = { title: 'Cloudflare', account: this.account, baseUrl, headers }
  }

  #send<T>(context: Context, request: JsonRequest, result: z.ZodType<T>) {
    const failure = (reply: JsonReply) => failureOf(reply, (request.method ?? 'GET') !== 'GET')
    return callJson({ ...this.#http, failure }, context, request, envelopeOf(result))
  }

  async call<T>(context: Context, request: JsonRequest, result: z.ZodType<T>): Promise<T> {
    return (await this.#send(context, request, result)).result
  }

  /** Every page, or a rejection: never a part. */
  async list<T>(context: Context, { path, query }: JsonRequest, item: z.ZodType<T>, pageSize: number): Promise<T[]> {
    const items: T[] = []
    for (let page = 1; ; page++) {
      const request = { path, query: { ...query, page, per_page: pageSize } }
      const { result, result_info: info } = await this.#send(context, request, z.array(item))
      items.push(...result)
      const size = info?.per_page ?? pageSize
      const pages = info?.total_pages ?? Math.ceil((info?.total_count ?? Infinity) / size)
      if (page >= pages || result.length === 0) return items
      if (pages === Infinity && result.length < size) return items
    }
  }
}
