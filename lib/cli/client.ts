import type { z } from 'zod'
import type { COMMANDS, QUERIES } from '../http/admin/endpoints.ts'

type Queries = typeof QUERIES
type Commands = typeof COMMANDS

export type Input<E extends { input: z.ZodType }> = z.input<E['input']>
export type Answer<Name extends keyof Queries> = z.output<Queries[Name]['output']>

/** The admin API, whether it is at the other end of a URL or in this process. */
export interface Client {
  get<Name extends keyof Queries>(name: Name, input: Input<Queries[Name]>): Promise<Answer<Name>>
  post<Name extends keyof Commands>(
    name: Name,
    input: Input<Commands[Name]>,
  ): Promise<z.output<Commands[Name]['output']>>
  /** This process has the embedded store to itself, so nobody else will do the work that it leaves. */
  alone: boolean
  /** Takes part in the work that is due, where this process has the means. */
  helpOut(cluster?: string): Promise<void>
  /** Serves the dashboard on loopback to whoever has the token, and returns its origin. */
  serveDashboard(port: number, token: string): Promise<string>
  close(): Promise<void>
}

export type Call = (method: 'GET' | 'POST', name: string, input: object) => Promise<unknown>

export const typed = (call: Call): Pick<Client, 'get' | 'post'> =>
  ({
    get: (name: string, input: object) => call('GET', name, input),
    post: (name: string, input: object) => call('POST', name, input),
  }) as Pick<Client, 'get' | 'post'>

/** The first page, with the items of them all. */
export async function everyPage<Page extends { items: unknown[]; next: string | null }>(
  read: (paging: { limit: number; next?: string }) => Promise<Page>,
  limit = 10_000,
): Promise<Page> {
  const first = await read({ limit })
  let { items, next } = first
  while (next !== null) {
    const page = await read({ limit, next })
    items = items.concat(page.items)
    next = page.next
  }
  return { ...first, items, next }
}
