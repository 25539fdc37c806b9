import pLimit from 'p-limit'
import { asFailure, Failure } from '../contract/index.ts'
import { groupBy } from './collections.ts'

const CONCURRENCY = 16

/** Like `Promise.all`, but nothing is still running when it rejects. */
export async function all<T extends readonly unknown[] | []>(
  work: T,
): Promise<{ -readonly [I in keyof T]: Awaited<T[I]> }> {
  try {
    return await Promise.all(work)
  } catch (error) {
    await Promise.allSettled(work)
    throw error
  }
}

/** Maps with bounded concurrency. After a failure it starts nothing more, and rejects once the rest has ended. */
export async function inParallel<T, R>(
  items: T[],
  run: (item: T) => Promise<R>,
  concurrency = CONCURRENCY,
): Promise<R[]> {
  if (items.length <= concurrency) return all(items.map(run))
  let failed: { error: unknown } | undefined
  const limit = pLimit(concurrency)
  const guarded = async (item: T): Promise<R> => {
    if (failed) throw failed.error
    try {
      return await run(item)
    } catch (error) {
      failed ??= { error }
      throw error
    }
  }
  return all(items.map((item) => limit(guarded, item)))
}

/** For drivers whose API takes one resource a call: a failure is that item's answer, and hurts no other. */
export function eachAlone<T, R>(
  items: T[],
  run: (item: T) => Promise<R>,
  concurrency?: number,
): Promise<(R | Failure)[]> {
  return inParallel(items, (item) => run(item).catch(asFailure), concurrency)
}

/** Fills each batch as far as it goes, in order. An item that is larger than the limit gets a batch of its own. */
export function packed<T>(items: T[], sizeOf: (item: T) => number, limit: number): T[][] {
  const batches: T[][] = []
  let room = 0
  for (const item of items) {
    if (batches.length === 0 || sizeOf(item) > room) {
      batches.push([])
      room = limit
    }
    batches.at(-1)?.push(item)
    room -= sizeOf(item)
  }
  return batches
}

/** For drivers whose API takes all-or-nothing batches: halves a rejected batch until the culprits stand alone. */
export async function bisecting<T, R>(items: T[], send: (batch: T[]) => Promise<R[]>): Promise<(R | Failure)[]> {
  try {
    return await send(items)
  } catch (error) {
    const failure = asFailure(error)
    if (items.length === 1 || !failure.rejected) return items.map(() => failure)
    const middle = Math.ceil(items.length / 2)
    const first = await bisecting(items.slice(0, middle), send)
    // Once the quota is reached, every further half would be refused too.
    const full = first.find((answer) => answer instanceof Failure && answer.kind === 'quota')
    const rest = items.slice(middle)
    return [...first, ...(full ? rest.map(() => full) : await bisecting(rest, send))]
  }
}

/** Handles each group of items together, and returns the results in order. A group that throws fails only its own. */
export async function byGroup<T, K, R>(
  items: T[],
  groupOf: (item: T) => K,
  run: (key: K, group: T[]) => Promise<R[]>,
): Promise<(R | Failure)[]> {
  const answers = new Map<T, R | Failure | undefined>()
  await inParallel([...groupBy(items, groupOf)], async ([key, group]) => {
    const replies = await run(key, group).catch(asFailure)
    group.forEach((item, i) => answers.set(item, replies instanceof Failure ? replies : replies[i]))
  })
  return items.map((item) => answers.get(item) ?? new Failure('retry', 'A driver left an item unanswered'))
}
