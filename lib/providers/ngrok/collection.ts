import { z } from 'zod'
import type { Context } from '../../contract/index.ts'
import { SECOND } from '../../support/time.ts'
import { failedRead, ignoring, NOT_FOUND } from '../failures.ts'
import { callJson, type JsonApi, type JsonRequest } from '../http.ts'
import { ANOTHER_OBJECT, understood } from '../replies.ts'
import { PAGES, type ListName } from './replies.ts'

const PAGE_SIZE = 100
/** More searches than this within the window are a burst, and share a listing. */
const BURST = { searches: 3, window: 10 * SECOND, pages: 5 }

/** How old a shared listing may be for a look that is about to be repeated anyway. */
export const WHILE_WAITING = 2 * SECOND
/** And for the look before a first create. ngrok refuses a second reservation, but not a second pooled endpoint. */
export const BEFORE_CREATING = 10 * SECOND

interface Listing<T> {
  items: T[]
  complete: boolean
}

export interface Search<T> {
  matches: (item: T) => boolean
  /** Field and value by which ngrok can narrow a long list down to at least the matches. */
  narrow: [string, string]
  /** The first match is all that is wanted. */
  single?: boolean
  /** By default the answer is fresh. */
  staleFor?: number
}

/**
 * One of ngrok's lists. An account has 120 calls a minute and every object is a key of its own, so a hundred new
 * objects cannot each afford to search: in a burst, the passes of this process share a recent listing.
 */
export class Collection<T extends { id: string }> {
  #searchedAt: number[] = []
  #shared?: { at: number; listing: Promise<Listing<T>> }

  constructor(
    private readonly http: JsonApi,
    private readonly name: ListName,
    private readonly schema: z.ZodType<T>,
  ) {}

  /** Every page, or a rejection: never a part. */
  all(context: Context): Promise<T[]> {
    return context.once(`ngrok/${this.name}`, async () => (await this.#list(context, Infinity)).items)
  }

  /** `isIt` holds the reply to what else is known of the item. Only ngrok's own 404 means that it is gone. */
  async get(context: Context, id: string, isIt: (item: T) => boolean = () => true): Promise<T | undefined> {
    const matches = (item: T) => item.id === id && isIt(item)
    const listed = context.sweeping ? (await this.all(context)).find(matches) : undefined
    return listed ?? this.#call(context, { path: this.#pathOf(id) }, this.#one(matches)).catch(ignoring(NOT_FOUND))
  }

  async search(context: Context, { matches, narrow, single, staleFor = 0 }: Search<T>): Promise<T[]> {
    if (context.sweeping) return (await this.all(context)).filter(matches)
    const { items, complete } = await (this.#sharedListing(context, staleFor) ?? this.#list(context, 1))
    const found = items.filter(matches)
    if (complete || (single && found.length > 0)) return found
    const filter = `obj.${narrow[0]} == ${JSON.stringify(narrow[1])}`
    return (await this.#list(context, Infinity, filter)).items.filter(matches)
  }

  async create(context: Context, body: object, isIt: (item: T) => boolean): Promise<T> {
    const item = await this.#call(context, { method: 'POST', path: `/${this.name}`, body }, this.#one(isIt))
    this.#wrote(item.id, item)
    return item
  }

  async update(context: Context, id: string, body: object): Promise<T> {
    const schema = this.#one((item) => item.id === id)
    const item = await this.#call(context, { method: 'PATCH', path: this.#pathOf(id), body }, schema)
    this.#wrote(id, item)
    return item
  }

  async delete(context: Context, id: string): Promise<void> {
    await this.#call(context, { method: 'DELETE', path: this.#pathOf(id) }, z.undefined()).catch(ignoring(NOT_FOUND))
    this.#wrote(id)
  }

  #one(isIt: (item: T) => boolean): z.ZodType<T> {
    return this.schema.refine(isIt, ANOTHER_OBJECT)
  }

  #sharedListing(context: Context, staleFor: number): Promise<Listing<T>> | undefined {
    if (staleFor === 0) return undefined
    const now = context.now()
    const earlier = this.#searchedAt.filter((at) => now - at < BURST.window)
    this.#searchedAt = [...earlier, now].slice(-BURST.searches)
    if (earlier.length < BURST.searches) return undefined
    if (!this.#shared || now - this.#shared.at >= staleFor)
      this.#shared = { at: now, listing: this.#list(context, BURST.pages) }
    return this.#shared.listing
  }

  #wrote(id: string, item?: T): void {
    const amend = (listing: Listing<T>) => {
      listing.items = [...(item ? [item] : []), ...listing.items.filter((other) => other.id !== id)]
    }
    this.#shared?.listing.then(amend, () => undefined)
  }

  async #list(context: Context, mostPages: number, filter?: string): Promise<Listing<T>> {
    const items: T[] = []
    let before: string | undefined
    for (let pages = 0; pages < mostPages; pages++) {
      const query = { limit: PAGE_SIZE, before_id: before, filter }
      const page = await this.#call(context, { path: `/${this.name}`, query }, PAGES[this.name])
      items.push(...understood(page.items, this.schema))
      if (!page.next) return { items, complete: true }
      // Only the cursor is taken from the link: the API key goes to the configured address and no other.
      before = new URL(page.next, this.http.baseUrl).searchParams.get('before_id') ?? page.items.at(-1)?.id
    }
    return { items, complete: false }
  }

  async #call<R>(context: Context, request: JsonRequest, schema: z.ZodType<R>): Promise<R> {
    try {
      return await callJson(this.http, context, request, schema)
    } catch (error) {
      // The listing may be the one that failed, or may have been proved wrong.
      this.#shared = undefined
      if (request.method) throw error
      return failedRead(error)
    }
  }

  #pathOf(id: string): string {
    return `/${this.name}/${encodeURIComponent(id)}`
  }
}
