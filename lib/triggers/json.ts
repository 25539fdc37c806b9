import { gunzipSync } from 'node:zlib'
import { messageOf } from '../contract/index.ts'
import { BadDelivery, LIMITS } from './change.ts'

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_MAP, CLOSE_MAP] = Buffer.from('"\\,[]{}')

export const TOO_LARGE = `The body is larger than ${LIMITS.bytes / 2 ** 20} MiB`

/** The position of the quote that ends the string which starts at `start`. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end !== -1; end = text.indexOf('"', end + 1)) {
    let before = end - 1
    while (text.charCodeAt(before) === BACKSLASH) before--
    if ((end - before) % 2 === 1) return end
  }
  return text.length
}

/** Parsed, a few megabytes of brackets would fill a gigabyte. This allocates nothing. */
function checkShape(text: string): void {
  let [depth, values] = [0, 0]
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    if (code === QUOTE) at = endOfString(text, at)
    else if (code === CLOSE_LIST || code === CLOSE_MAP) depth--
    else if (code === COMMA || code === OPEN_LIST || code === OPEN_MAP) {
      if (code !== COMMA && ++depth > LIMITS.nesting)
        throw new BadDelivery(`The body is nested more than ${LIMITS.nesting} levels deep`)
      if (++values > LIMITS.values) throw new BadDelivery(`The body has more than ${LIMITS.values} values`, 413)
    }
  }
}

/** JSON from a sender that is not trusted. */
export function parseJson(text: string): unknown {
  if (text.length > LIMITS.nesting) checkShape(text)
  try {
    return JSON.parse(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text)
  } catch (error) {
    // The parser quotes the text around the fault, which may be a secret.
    throw new BadDelivery(`The body is not JSON: ${messageOf(error).replace(/, (\.\.\.)?".*$/s, '')}`)
  }
}

/** For an item that carries JSON as text. `undefined` when it is cut off, or is anything else. */
export function parseItem(text: unknown): unknown {
  try {
    return typeof text === 'string' ? parseJson(text) : undefined
  } catch {
    return undefined
  }
}

/** Stops at the limit, however much more the data would inflate to. */
export function inflate(compressed: Buffer): Buffer {
  try {
    return gunzipSync(compressed, { maxOutputLength: LIMITS.bytes })
  } catch (error) {
    if (error instanceof RangeError) throw new BadDelivery(`${TOO_LARGE} when inflated`, 413)
    throw new BadDelivery(`The body is not gzip: ${messageOf(error)}`)
  }
}
