import { z } from 'zod'
import { compareText } from '../support/collections.ts'
import { Refusal } from './context.ts'

export const LARGEST_PAGE = 10_000
/** A Lambda function may answer with 6 MB, and the page is escaped once more on the way. */
const MOST_BYTES = 4 * 1024 * 1024

export const paging = {
  limit: z.coerce.number<number>().int().min(1).max(LARGEST_PAGE).default(1000),
  next: z.string().max(4096).optional().describe('The `next` of the page before'),
}

export interface Paging {
  limit: number
  next?: string
}

export const pageShape = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: z.string().nullable().describe('null on the last page') })

export const cursorOf = (place: unknown): string => Buffer.from(JSON.stringify(place)).toString('base64url')

export function placeIn<T>(cursor: string | undefined, shape: z.ZodType<T>): T | undefined {
  if (!cursor) return undefined
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, 'base64url').toString()))
  } catch {
    throw new Refusal('invalid', 'next: expected the value that the page before gave')
  }
}

/** As many of the first items as one reply may hold. */
export function fitting<T>(items: T[], limit: number): T[] {
  let bytes = 0
  const end = items.findIndex((item, i) => {
    bytes += Buffer.byteLength(JSON.stringify(item))
    return i === limit || (i > 0 && bytes > MOST_BYTES)
  })
  return end === -1 ? items : items.slice(0, end)
}

/** Pages by position, not by count, so that items which come and go between two requests shift no others. */
export function pageOf<T>(items: T[], positionOf: (item: T) => string, { limit, next }: Paging) {
  const after = placeIn(next, z.string()) ?? ''
  const rest = items
    .map((item) => ({ item, position: positionOf(item) }))
    .filter(({ position }) => position > after)
    .sort((a, b) => compareText(a.position, b.position))
  const page = fitting(rest, limit)
  return {
    items: page.map(({ item }) => item),
    next: page.length < rest.length ? cursorOf(page.at(-1)?.position) : null,
  }
}
