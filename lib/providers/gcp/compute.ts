import type { compute_v1 } from '@googleapis/compute/build/v1.js'
import type { z } from 'zod'
import type { Account, Context, Secrets } from '../../contract/index.ts'
import { MINUTE } from '../../support/time.ts'
import { failedRead, ignoring, NOT_FOUND } from '../failures.ts'
import { callJson, type JsonApi, type JsonRequest } from '../http.ts'
import { understood } from '../replies.ts'
import { accessTokens, type GoogleAuth } from './auth.ts'
import { replyFailure } from './errors.ts'
import {
  certificateNamed,
  certificatePage,
  operationNamed,
  operationOn,
  sslCertificate,
  type ComputeOperation,
  type SslCertificate,
} from './replies.ts'

export interface ComputeAccess extends GoogleAuth {
  project: string
  baseUrl: string
  callsPerMinute: number
}

interface NewCertificate {
  name: string
  description: string
  domains: string[]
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
    let sent = ''
    this.account = { id: `gcp/${access.project}`, limit: { calls: access.callsPerMinute, perMs: MINUTE } }
    this.#http = {
      title: 'Compute Engine',
      account: this.account,
      baseUrl: `${access.baseUrl}/projects/${encodeURIComponent(access.project)}/global`,
      headers: async () => {
        sent = await token()
        return { authorization: `Bearer ${sent}` }
      },
      failure: (reply) => replyFailure(reply, sent),
    }
  }

  /** By name. Every page, or a rejection: never a part. */
  list(context: Context): Promise<Map<string, SslCertificate>> {
    return context.once(this.#memo(CERTIFICATES), async () => {
      const certificates = new Map<string, SslCertificate>()
      let pageToken: string | undefined
      do {
        const request = { path: CERTIFICATES, query: { maxResults: PAGE_SIZE, pageToken } }
        const page = await this.#read(context, request, certificatePage)
        for (const one of understood(page.items ?? [], sslCertificate)) certificates.set(one.name, one)
        pageToken = page.nextPageToken
      } while (pageToken)
      return certificates
    })
  }

  get(context: Context, name: string): Promise<SslCertificate | undefined> {
    return this.#readOne(context, pathOf(name), certificateNamed(name))
  }

  /** `undefined` once Google has forgotten it. */
  operation(context: Context, name: string): Promise<ComputeOperation | undefined> {
    return this.#readOne(context, `/operations/${encodeURIComponent(name)}`, operationNamed(name))
  }

  insert(context: Context, certificate: NewCertificate, requestId: string): Promise<ComputeOperation> {
    this.forget(context, certificate.name)
    const { name, description, domains } = certificate
    const body = { name, description, type: 'MANAGED', managed: { domains } } satisfies compute_v1.Schema$SslCertificate
    const request = { method: 'POST', path: CERTIFICATES, query: { requestId }, body } as const
    return callJson(this.#http, context, request, operationOn(name))
  }

  /** `undefined` when it is gone already. */
  delete(context: Context, name: string, requestId: string): Promise<ComputeOperation | undefined> {
    this.forget(context, name)
    const request = { method: 'DELETE', path: pathOf(name), query: { requestId } } as const
    return callJson(this.#http, context, request, operationOn(name)).catch(ignoring(NOT_FOUND))
  }

  forget(context: Context, name: string): void {
    context.forget(this.#memo(CERTIFICATES))
    context.forget(this.#memo(pathOf(name)))
  }

  #memo(path: string): string {
    return `${this.account.id}${path}`
  }

  #read<T>(context: Context, request: JsonRequest, schema: z.ZodType<T>): Promise<T> {
    return callJson(this.#http, context, request, schema).catch(failedRead)
  }

  #readOne<T>(context: Context, path: string, schema: z.ZodType<T>): Promise<T | undefined> {
    return context.once(this.#memo(path), () => this.#read(context, { path }, schema).catch(ignoring(NOT_FOUND)))
  }
}
