/** Fits text that came from outside into a status field, an Event or a record. */
export function oneLine(text: string, length = 900): string {
  const line = text.replace(/\s+/g, ' ').trim()
  return line.length > length ? `${line.slice(0, length - 1)}…` : line
}

/** Leaves nothing in text that could steer a terminal. */
export const plain = (text: string): string => text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, ' ')

/** Ends text with a full stop, unless it has an ending. */
export const sentence = (text: string): string => (/[.?!…]$/.test(text) ? text : `${text}.`)

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`

/** The first items, and then one that counts the rest. */
export const abridged = (items: string[], most: number): string[] =>
  items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : items

/** Text as editors save it: UTF-8 or UTF-16, with or without a byte order mark, with any line ending. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes
  const little = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0)
  const big = (first === 0xfe && second === 0xff) || first === 0
  return new TextDecoder(little ? 'utf-16le' : big ? 'utf-16be' : 'utf-8').decode(bytes).replace(/\r\n?/g, '\n')
}
