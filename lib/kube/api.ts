import type { ConnectionOptions } from 'node:tls'
import { Agent, request, type Dispatcher } from 'undici'
import {
  apiVersionOf,
  Failure,
  MANAGER,
  messageOf,
  requeueAfter,
  type Around,
  type Kind,
  type KubeObject,
} from '../contract/index.ts'
import { proxyFor, through } from '../support/agents.ts'
import { tunnelThrough } from '../support/dispatchers.ts'
import { digest } from '../support/hash.ts'
import { jsonOrNothing } from '../support/json.ts'
import { SECOND } from '../support/time.ts'

export interface Credentials {
  server: string
  headers: Record<string, string | string[]>
  tls: Pick<ConnectionOptions, 'ca' | 'cert' | 'key' | 'rejectUnauthorized' | 'servername'>
  /** In place of the one that the environment names. */
  proxy?: URL
  /** When they must be asked for again, if that is known. */
  until?: number
  /** Called when the server answers 401. */
  onRefused?(): void
}

/** Asked before every request, so that tokens can be refreshed. */
export type Connection = () => Promise<Credentials>

export interface KubeRequest {
  method?: 'GET' | 'POST' | 'PATCH' | 'DELETE'
  path: string
  query?: Record<string, string | undefined>
  body?: object
  contentType?: string
  accept?: string
  /** A POST that only asks a question, such as an access review. */
  readOnly?: boolean
}

interface Status {
  message?: string
  reason?: string
  details?: { name?: string; causes?: { reason?: string }[] }
}

const PAGE_SIZE = '2000'
const TIMEOUT = 15 * SECOND

export function pathOf(kind: Kind, namespace?: string, name?: string, subresource?: string): string {
  const scope = kind.namespaced && namespace ? ['namespaces', namespace] : []
  const segments = [...scope, kind.resource, name, subresource].filter((segment) => segment !== undefined)
  return `${groupPath(kind)}/${segments.map(encodeURIComponent).join('/')}`
}

export const groupPath = (kind: Kind): string => `/${kind.group ? 'apis' : 'api'}/${apiVersionOf(kind)}`

/** The reason of a 404 for a path that the server does not serve at all, as opposed to a missing object. */
export const NOT_SERVED = 'NotServed'

/** Among the causes of a failure to connect: whatever would lead to the cluster says that there is none. */
export class NoSuchCluster extends Error {}

export const isNotFound = (error: unknown): error is Failure => error instanceof Failure && error.status === 404

/** Whether the API server gave this among the causes of a refusal, such as `FieldValueDuplicate`. */
export const hasCause = (error: unknown, reason: string): boolean =>
  error instanceof Failure &&
  ((error.cause as Status | undefined)?.details?.causes?.some((cause) => cause.reason === reason) ?? false)

export function failureFor(status: number, text: string, { method = 'GET', path }: KubeRequest): Failure {
  // Proxies, and paths that are not served, answer in plain text.
  const body = (jsonOrNothing(text) ?? {}) as Status
  const message = body.message ?? `${method} ${path} answered ${status}`
  if (status === 409) return requeueAfter(250, message)
  const reason = status === 404 && !body.details?.name ? NOT_SERVED : (body.reason ?? `HTTP${status}`)
  // An apply that does not fit the schema is answered with 500.
  const invalid = [400, 413, 422].includes(status) || message.startsWith('failed to create typed patch object')
  return new Failure(invalid ? 'invalid' : 'retry', message, { reason, status, cause: body })
}

/** A kept-alive connection to one API server. */
export class KubeApi {
  #pool?: { settings: string; dispatcher: Dispatcher }
  #lastTls?: Credentials['tls']

  constructor(
    private readonly connection: Connection,
    private readonly around: Around,
  ) {}

  /** Rejects with a `Failure` for any answer but 2xx. */
  request<T>(call: KubeRequest): Promise<T> {
    const { method = 'GET', path, readOnly } = call
    return this.around(
      { system: 'cluster', name: `${method} ${path}`, write: method !== 'GET' && !readOnly },
      async () => {
        const reply = await this.open(call, AbortSignal.timeout(TIMEOUT))
        if (reply.statusCode >= 300) throw failureFor(reply.statusCode, await reply.body.text(), call)
        const type = reply.headers['content-type'] ?? ''
        return (await (type.includes('json') ? reply.body.json() : reply.body.text())) as T
      },
    )
  }

  /** Every page, or a rejection: never a part. */
  async list<T extends KubeObject>(kind: Kind, namespace?: string, selectors: KubeRequest['query'] = {}): Promise<T[]> {
    const objects: T[] = []
    let next: string | undefined
    do {
      const query = { ...selectors, limit: PAGE_SIZE, continue: next }
      const page = await this.request<{ items: T[]; metadata: { continue?: string } }>({
        path: pathOf(kind, namespace),
        query,
      })
      for (const item of page.items) objects.push(tidy(kind, item))
      next = page.metadata.continue
    } while (next)
    return objects
  }

  /** The raw reply, for a caller that streams it. */
  async open(call: KubeRequest, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    const credentials = await this.connection()
    const query = Object.entries(call.query ?? {}).filter((pair): pair is [string, string] => pair[1] !== undefined)
    const search = query.length > 0 ? `?${new URLSearchParams(query).toString()}` : ''
    const proxy = credentials.proxy ?? proxyFor(new URL(credentials.server))
    try {
      const reply = await request(`${credentials.server.replace(/\/$/, '')}${call.path}${search}`, {
        method: call.method ?? 'GET',
        dispatcher: this.#dispatcher(credentials.tls, proxy),
        signal,
        body: call.body && JSON.stringify(call.body),
        headers: {
          accept: call.accept ?? 'application/json',
          'user-agent': `${MANAGER}/1`,
          ...credentials.headers,
          ...(call.body && { 'content-type': call.contentType ?? 'application/json' }),
        },
      })
      if (reply.statusCode === 401) credentials.onRefused?.()
      return reply
    } catch (cause) {
      const message = `The API server at ${credentials.server} cannot be reached${through(proxy)}: ${messageOf(cause)}`
      throw new Failure('retry', message, { reason: 'Unreachable', cause })
    }
  }

  async close(): Promise<void> {
    await this.#pool?.dispatcher.destroy()
    this.#pool = undefined
  }

  #dispatcher(tls: Credentials['tls'], proxy: URL | undefined): Dispatcher {
    if (this.#pool && tls === this.#lastTls) return this.#pool.dispatcher
    this.#lastTls = tls
    const settings = digest([proxy?.href, ...Object.values(tls).map(String)])
    if (this.#pool?.settings !== settings) {
      void this.#pool?.dispatcher.close()
      const dispatcher = proxy
        ? tunnelThrough(proxy, tls)
        : new Agent({ connect: { ...tls, timeout: 5 * SECOND }, keepAliveTimeout: 30 * SECOND })
      this.#pool = { settings, dispatcher }
    }
    return this.#pool.dispatcher
  }
}

/** Items of a list lack their kind; managed fields are often most of an object, and we never read them. */
export function tidy<T extends KubeObject>(kind: Kind, object: T): T {
  object.apiVersion = apiVersionOf(kind)
  object.kind = kind.kind
  ;(object.metadata as { managedFields?: unknown }).managedFields = undefined
  return object
}
