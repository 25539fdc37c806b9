/** nginx reads its configuration through a 4,096-byte buffer, and a longer word stops it from starting. */
const LONGEST_WORD = 4000

/** Text that has no safe spelling in nginx's configuration. The message never quotes it. */
export class Inexpressible extends Error {}

/** Declares the variable that `literal` spells a dollar sign with. It belongs in the `http` block. */
export const DOLLAR = 'geo $dollar { default "$"; }'

/** Where Debian's and Alpine's images keep the public certificate authorities. */
export const SYSTEM_AUTHORITIES = '/etc/ssl/certs/ca-certificates.crt'

export const hasControlCharacters = (text: string): boolean => /\p{Cc}/u.test(text) || !text.isWellFormed()

/** The names that nginx passes on by default, and that have a `$http_` variable of their own. */
export const isHeaderName = (name: string): boolean => /^[A-Za-z0-9-]{1,256}$/.test(name)

/** The variable that holds a header whose name passed `isHeaderName`. */
export const headerVariable = (name: string): string => `$http_${name.toLowerCase().replaceAll('-', '_')}`

/** Makes one word of any text. Where a directive expands variables, users' text must go through `literal` first. */
export function quote(text: string): string {
  if (hasControlCharacters(text.replaceAll('\t', ''))) throw new Inexpressible('it contains a control character')
  const word = `"${text.replace(/["\\]/g, '\\$&')}"`
  if (Buffer.byteLength(word) > LONGEST_WORD) throw new Inexpressible('it is too long for nginx')
  return word
}

/** Keeps nginx from seeing variables in text. A backslash does not do that. Needs `DOLLAR`, and then `quote`. */
export const literal = (text: string): string => text.replaceAll('$', () => '${dollar}')

export const hexByte = (byte: number): string => byte.toString(16).padStart(2, '0').toUpperCase()

/** A regular expression for exactly these bytes. End it with `\z`, since `$` also matches before a newline. */
export function regexLiteral(text: string | Uint8Array): string {
  let pattern = ''
  for (const byte of Buffer.from(text)) {
    const character = String.fromCharCode(byte)
    if (/[\w/=,:@%&~ -]/.test(character)) pattern += character
    else pattern += /[.+*?()[\]{}|^]/.test(character) ? `\\${character}` : `\\x${hexByte(byte)}`
  }
  return pattern
}

/** The lines of a block, indented. */
export const block = (head: string, lines: string[]): string[] => [
  `${head} {`,
  ...lines.map((line) => `  ${line}`),
  '}',
]
