// The Access applications of one account, with the policies and tags that they refer to.
import type { ApplicationCreateParams } from 'cloudflare/resources/zero-trust/access/applications/applications'
import { z } from 'zod'
import { Failure, type Context } from '../../contract/index.ts'
import type { CloudflareApi } from './api.ts'
import {
  applicationSchema,
  applicationWith,
  policySchema,
  tagSchema,
  type Application,
  type Policy,
} from './schemas.ts'

export type ApplicationFields = Omit<ApplicationCreateParams.SelfHostedApplication, 'account_id' | 'zone_id'>

function unlessGone(error: unknown): undefined {
  // Without a code of Cloudflare's, the 404 is a proxy's.
  if (error instanceof Failure && error.status === 404 && /^\d+$/.test(error.reason)) return undefined
  throw error
}

export class Access {
  readonly #path: string

  constructor(readonly api: CloudflareApi) {
    this.#path = `/accounts/${encodeURIComponent(api.accountId)}/access`
  }

  applications(context: Context): Promise<Application[]> {
    return this.#list(context, 'apps', applicationSchema)
  }

  policies(context: Context): Promise<Policy[]> {
    return this.#list(context, 'policies', policySchema)
  }

  application(context: Context, id: string): Promise<Application | undefined> {
    return this.api.call(context, { path: this.#pathOf(id) }, applicationWith('id', id)).catch(unlessGone)
  }

  /** Creates it, unless there is an id. A write replaces every field. */
  async write(context: Context, body: ApplicationFields, id?: string): Promise<Application> {
    for (const name of body.tags ?? []) await this.#ensureTag(context, name)
    const request = id
      ? ({ method: 'PUT', path: this.#pathOf(id) } as const)
      : ({ method: 'POST', path: `${this.#path}/apps` } as const)
    context.forget(`${this.#path}/apps`)
    return this.api.call(context, { ...request, body }, applicationWith('name', body.name ?? ''))
  }

  async delete(context: Context, id: string): Promise<void> {
    context.forget(`${this.#path}/apps`)
    await this.api.call(context, { method: 'DELETE', path: this.#pathOf(id) }, z.unknown())
  }

  #ensureTag(context: Context, name: string): Promise<void> {
    const path = `${this.#path}/tags`
    return context.once(`${path}/${name}`, async () => {
      const tags = await this.#list(context, 'tags', tagSchema)
      if (tags.some((tag) => tag.name === name)) return
      await this.api.call(context, { method: 'POST', path, body: { name } }, tagSchema)
    })
  }

  #pathOf(id: string): string {
    return `${this.#path}/apps/${encodeURIComponent(id)}`
  }

  #list<T>(context: Context, collection: string, item: z.ZodType<T>): Promise<T[]> {
    const path = `${this.#path}/${collection}`
    return context.once(path, () => this.api.list(context, { path }, item, 100))
  }
}
