import type { ACM, RequestCertificateRequest } from '@aws-sdk/client-acm'
import type { z } from 'zod'
import type { Account, Context } from '../../contract/index.ts'
import { memoised } from '../../support/collections.ts'
import { ignoring } from '../failures.ts'
import {
  certificatePage,
  deleted,
  descriptionOf,
  requested,
  tagList,
  type CertificateDetail,
  type Summary,
  type Tag,
} from './replies.ts'
import { callAws, clientOptions, type AwsAccess } from './sdk.ts'

type Send = (client: ACM, options: { abortSignal: AbortSignal }) => Promise<unknown>

const ifAbsent = ignoring('ResourceNotFoundException')

/** AWS Certificate Manager, in the account that the process's credentials belong to. */
export class Acm {
  readonly account: Account
  readonly #clients = new Map<string, ACM>()
  /** Ours are set with the request and never change, and asking costs a call a certificate. */
  readonly #tags = new Map<string, Tag[]>()

  constructor(private readonly access: AwsAccess) {
    this.account = { id: `acm/${access.region}` }
  }

  /** By ARN. It lags behind requests and deletions. */
  list(context: Context): Promise<Map<string, Summary>> {
    return context.once(this.account.id, async () => {
      const summaries = new Map<string, Summary>()
      let NextToken: string | undefined
      do {
        const input = { MaxItems: 1000, NextToken }
        const send: Send = (acm, how) => acm.listCertificates(input, how)
        const page = await this.#call(context, 'ListCertificates', send, certificatePage)
        for (const summary of page.CertificateSummaryList) summaries.set(summary.CertificateArn, summary)
        NextToken = page.NextToken
      } while (NextToken)
      for (const arn of this.#tags.keys()) if (!summaries.has(arn)) this.#tags.delete(arn)
      return summaries
    })
  }

  knowsTags(arn: string): boolean {
    return this.#tags.has(arn)
  }

  async tags(context: Context, CertificateArn: string): Promise<Tag[]> {
    const known = this.#tags.get(CertificateArn)
    if (known) return known
    const send: Send = (acm, how) => acm.listTagsForCertificate({ CertificateArn }, how)
    const reply = await this.#call(context, 'ListTagsForCertificate', send, tagList).catch(ifAbsent)
    if (reply) this.#tags.set(CertificateArn, reply.Tags)
    return reply?.Tags ?? []
  }

  describe(context: Context, CertificateArn: string): Promise<CertificateDetail | undefined> {
    const send: Send = (acm, how) => acm.describeCertificate({ CertificateArn }, how)
    return context.once(CertificateArn, async () => {
      const schema = descriptionOf(CertificateArn)
      const reply = await this.#call(context, 'DescribeCertificate', send, schema, CertificateArn).catch(ifAbsent)
      return reply?.Certificate
    })
  }

  async request(context: Context, input: RequestCertificateRequest): Promise<string> {
    const send: Send = (acm, how) => acm.requestCertificate(input, how)
    return (await this.#call(context, 'RequestCertificate', send, requested)).CertificateArn
  }

  async delete(context: Context, CertificateArn: string): Promise<void> {
    context.forget(CertificateArn)
    const send: Send = (acm, how) => acm.deleteCertificate({ CertificateArn }, how)
    await this.#call(context, 'DeleteCertificate', send, deleted, CertificateArn).catch(ifAbsent)
  }

  /** A certificate stays in the region of its ARN, whatever the configuration says by now. */
  async #call<T>(context: Context, name: string, send: Send, schema: z.ZodType<T>, arn?: string): Promise<T> {
    // Loaded at first use, so that a worker without ACM starts sooner.
    const sdk = await import('@aws-sdk/client-acm')
    const region = arn?.split(':')[3] ?? this.access.region
    const client = memoised(this.#clients, region, () => new sdk.ACM(clientOptions({ ...this.access, region })))
    const call = { service: 'ACM', account: this.account, name, write: /^(Request|Delete)/.test(name) }
    return callAws(context, call, (options) => send(client, options), schema)
  }
}
