/** `undefined` for text that is not JSON. The parser's error is dropped, since it quotes the text, which may be a secret. */
export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}
