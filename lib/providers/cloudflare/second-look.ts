import { isDeepStrictEqual } from 'node:util'
import { requeueAfter } from '../../contract/index.ts'
import { SECOND } from '../../support/time.ts'

/**
 * One read that contradicts what we know is not acted on. It is made again, and the answer is believed if it is the
 * expected one or if both say the same.
 */
export async function withSecondLook<T>(
  first: T,
  isExpected: (answer: T) => boolean,
  readAgain: () => Promise<T>,
): Promise<T> {
  if (isExpected(first)) return first
  const second = await readAgain()
  if (isExpected(second) || isDeepStrictEqual(first, second)) return second
  throw requeueAfter(SECOND, 'Cloudflare gave two different answers in a row')
}
