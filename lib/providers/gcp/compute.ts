import type { Account, Context, Secrets } from '../../contract/index.ts'
import { MINUTE } from '../../support/time.ts'
import { ignoring, NOT_FOUND } from '../failures.ts'
import { callJson, type JsonApi, type JsonRequest } from '../http.ts'
import { accessTokens, type GoogleAuth } from './auth.ts'
import { replyFailure, type ComputeOperation } from './errors.ts'

export interface ComputeAccess extends GoogleAuth {
  project: string
  baseUrl: string
  callsPerMinute: number
}

export interface SslCertificate {
  name: string
  description?: string
  expireTime?: string
  /** Absent for a self-managed certificate. */
  managed?: { domains?: string[]; status?: string; domainStatus?: Record<string, string> }
}

const CERTIFICATES = '/sslCertificates'
const PAGE_SIZE = 500

const pathOf = (name: string): string => `${CERTIFICATES}/${encodeURIComponent(name)}`

/** The global SSL certificates of one project. Reads are remembered for the pass, until a write outdates them. */
export class Compute {
  readonly account: Account
  readonly #http: JsonApi

  constructor(access: ComputeAccess, secrets: Secrets) {
    const token = accessTokens(access, secrets)
    this.account = { id: `gcp/${access.project}`, limit: { calls: access.callsPerMinute, perMs: MINUTE } }
    this.#http = {
      title: 'Compute Engine',
      account: this.account,
      baseUrl: `${access.baseUrl}/projects/${encodeURIComponent(access.project)}/global`,
      headers: async () => ({ authorization: `Bearer ${await token()}` }),
      failure: replyFailure,
    }
  }

  /** By name. Every page, or a rejection: never a part. */
  list(context: Context): Promise<Map<string, SslCertificate>> {
    return context.once(this.#memo(CERTIFICATES), async () => {
      const certificates = new Map<string, SslCertificate>()
      let pageToken: string | undefined
      do {
        const request = { path: CERTIFICATES, query: { maxResults: PAGE_SIZE, pageToken } }
        const page = await callJson<{ items?: SslCertificate[]; nextPageToken?: string }>(this.#http, context, request)
        for (const certificate of page.items ?? []) certificates.set(certificate.name, certificate)
        pageToken = page.nextPageToken
      } while (pageToken)
      return certificates
    })
  }

  get(context: Context, name: string): Promise<SslCertificate | undefined> {
    return context.once(this.#memo(pathOf(name)), () => this.#unlessAbsent(context, { path: pathOf(name) }))
  }

  /** `undefined` once Google has forgotten it. */
  operation(context: Context, name: string): Promise<ComputeOperation | undefined> {
    const path = `/operations/${encodeURIComponent(name)}`
    return context.once(this.#memo(path), () => this.#unlessAbsent(context, { path }))
  }

  insert(context: Context, certificate: SslCertificate, requestId: string): Promise<ComputeOperation> {
    this.forget(context, certificate.name)
    const body = { ...certificate, type: 'MANAGED' }
    return callJson(this.#http, context, { method: 'POST', path: CERTIFICATES, query: { requestId }, body })
  }

  /** `undefined` when it is gone already. */
  delete(context: Context, name: string, requestId: string): Promise<ComputeOperation | undefined> {
    this.forget(context, name)
    return this.#unlessAbsent(context, { method: 'DELETE', path: pathOf(name), query: { requestId } })
  }

  forget(context: Context, name: string): void {
    context.forget(this.#memo(CERTIFICATES))
    context.forget(this.#memo(pathOf(name)))
  }

  #memo(path: string): string {
    return `${this.account.id}${path}`
  }

  #unlessAbsent<T>(context: Context, request: JsonRequest): Promise<T | undefined> {
    return callJson<T>(this.#http, context, request).catch(ignoring(NOT_FOUND))
  }
}
