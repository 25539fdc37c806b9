import { isUtf8 } from 'node:buffer'
import { GRPC_METHOD } from '../../../routes/gateway-api/parse-route.ts'
import type { Match, ValueMatch } from '../../../routes/gateway-api/route-schema.ts'
import { groupBy } from '../../../support/collections.ts'
import {
  hasControlCharacters,
  headerVariable,
  hexByte,
  Inexpressible,
  isHeaderName,
  quote,
  regexLiteral,
} from '../../../support/nginx.ts'
import { Automata, byteClass, type Subject } from './regex.ts'

/*
 * A match is one regular expression over a summary of the request: a labelled line for each fact that some match asks
 * about, an empty line, and the decoded path. Only the path can hold a newline, and no condition looks past the empty
 * line, so a path cannot pose as a header.
 */
const LINE = '(?:[^\\n]+\\n)'

const REGEX = 'RegularExpression'
const LONGEST_PATH = 1024
const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'DELETE', 'CONNECT', 'OPTIONS', 'TRACE', 'PATCH']

export interface Matcher {
  /** The lines that it needs in the summary, as nginx expands them. */
  facts: string[]
  /** The key of a `map` over the summary. */
  pattern: string
  /** Compared element by element; the greater wins. */
  rank: number[]
  /** Its decoded path, where a `location` can stand for that. A prefix has no final slash. */
  path?: { text: string; exact: boolean }
}

interface Condition {
  fact: string
  pattern: string
}

/** The source of a `map` whose keys are patterns that need these facts. */
export const summaryOf = (facts: Iterable<string>): string => `"${[...facts, '', '$path'].join('\\n')}"`

/** Names the field that nginx cannot express. */
export function expressing<T>(field: string, express: () => T): T {
  try {
    return express()
  } catch (error) {
    throw error instanceof Inexpressible ? new Inexpressible(`${field}: ${error.message}`) : error
  }
}

export function checkHeaderName(name: string): void {
  if (!isHeaderName(name)) throw new Inexpressible('a header name may have only letters, digits and hyphens')
}

function decoded(path: string): Buffer {
  const parts = path.split(/%([0-9a-f]{2})/i)
  return Buffer.concat(parts.map((part, i) => Buffer.from(part, i % 2 ? 'hex' : 'utf8')))
}

const PATH: Subject = { anchored: true, end: '\\z', spell: byteClass }

const HEADER: Subject = {
  anchored: false,
  end: '\\n',
  spell: (bytes) => byteClass(bytes.filter((byte) => byte !== 0x0a)),
}

const QUERY: Subject = {
  anchored: false,
  end: '[&\\n]',
  spell(bytes) {
    const has = (character: string) => bytes.includes(character.charCodeAt(0))
    const digits = (numbers: number[]) => byteClass(numbers.map((number) => number.toString(16).charCodeAt(0)))
    const rows = [...groupBy(bytes, (byte) => byte >> 4)].map(([high, row]) => ({
      high,
      lows: digits(row.map((byte) => byte & 15)),
    }))
    const hex = [...groupBy(rows, ({ lows }) => lows)].map(
      ([lows, alike]) => digits(alike.map(({ high }) => high)) + lows,
    )
    const plain = byteClass(bytes.filter((byte) => !'%&+\n'.includes(String.fromCharCode(byte))))
    const special = [...(has(' ') ? ['\\+'] : []), ...(has('%') ? ['%(?![[:xdigit:]]{2})'] : [])]
    return `(?:${[plain, `%(?i:${hex.join('|')})`, ...special].join('|')})`
  },
}

/** An exact path comes first, then regular expressions and then prefixes, each from the longest. */
function onPath({ type, value }: Match['path'], automata: Automata): Pick<Matcher, 'pattern' | 'rank' | 'path'> {
  // A rewrite repeats a group for each segment, and a compiled pattern has a limit.
  if (value.length > LONGEST_PATH) throw new Inexpressible(`a path has at most ${LONGEST_PATH} characters`)
  if (type === REGEX) return { pattern: automata.add(value, PATH), rank: [1, value.length] }
  // It gives way to any service, and comes before the prefix `/`.
  if (type === GRPC_METHOD) return { pattern: `/[^/]++/${regexLiteral(value)}\\z`, rank: [0, 0.5] }
  if (type !== 'Exact' && type !== 'PathPrefix')
    throw new Inexpressible(`a path's type is Exact, PathPrefix or ${REGEX}`)
  if (!value.startsWith('/') || hasControlCharacters(value))
    throw new Inexpressible('a path starts with a slash and has no control characters')
  const exact = type === 'Exact'
  const bytes = decoded(exact ? value : value.replace(/\/$/, ''))
  const text = bytes.toString()
  if (/\/\/|%2f/i.test(value) || /\/\.\.?(\/|$)|\0/.test(text))
    throw new Inexpressible('a path cannot have empty or dot segments, %2F or %00')
  return {
    pattern: regexLiteral(bytes) + (exact ? '\\z' : '(?:/|\\z)'),
    rank: exact ? [2, 0] : [0, bytes.length],
    path: isUtf8(bytes) && !hasControlCharacters(text) ? { text, exact } : undefined,
  }
}

/** nginx does not decode the query, so this takes each byte as itself or percent-encoded. */
function anyEncoding(text: string, reserved: RegExp): string {
  const spell = (byte: number) => {
    const character = String.fromCharCode(byte)
    const hex = hexByte(byte)
    const encoded = /[A-F]/.test(hex) ? `%(?i:${hex})` : `%${hex}`
    if (reserved.test(character) || byte < 0x20) return encoded
    return `(?:${character === ' ' ? '\\+' : regexLiteral(Uint8Array.of(byte))}|${encoded})`
  }
  return [...Buffer.from(text)].map(spell).join('')
}

function onHeader({ type, name, value }: ValueMatch, automata: Automata): Condition {
  checkHeaderName(name)
  if (hasControlCharacters(value.replaceAll('\t', '')))
    throw new Inexpressible('a header value has a control character')
  const label = `${name.toLowerCase()}:`
  // An absent header reads as an empty one, and matches no regular expression.
  const pattern = type === REGEX ? `(?!\\n)${automata.add(value, HEADER)}` : `${regexLiteral(value)}\\n`
  return { fact: label + headerVariable(name), pattern: label + pattern }
}

/** The atomic group settles on the first parameter of that name. */
function onQuery({ type, name, value }: ValueMatch, automata: Automata): Condition {
  const parameter = `(?>(?:[^&\\n]*&)*?${anyEncoding(name, /[%&#=]/)}=)`
  const pattern = type === REGEX ? automata.add(value, QUERY) : anyEncoding(value, /[%&#]/) + QUERY.end
  return { fact: '?$args', pattern: `\\?${parameter}${pattern}` }
}

function onMethod(method: string): Condition {
  if (!METHODS.includes(method)) throw new Inexpressible('the method is not known')
  return { fact: '=$request_method', pattern: `=${method}\\n` }
}

/** Of several entries for one name, only the first counts. */
function firstOfEach(matches: ValueMatch[] = [], nameOf: (name: string) => string): ValueMatch[] {
  const first = matches.filter(({ name }, i) => matches.findIndex((other) => nameOf(other.name) === nameOf(name)) === i)
  if (first.some(({ type }) => type !== 'Exact' && type !== REGEX))
    throw new Inexpressible(`the type of a header or query match is Exact or ${REGEX}`)
  if (first.some(({ name, value }) => !name || !value)) throw new Inexpressible('a name or value to match is empty')
  return first
}

export function matcherFor({ path, method, headers, queryParams }: Match): Matcher {
  const automata = new Automata()
  const onMethods = method === undefined ? [] : [onMethod(method)]
  const onHeaders = firstOfEach(headers, (name) => name.toLowerCase()).map((it) => onHeader(it, automata))
  const onQueries = firstOfEach(queryParams, (name) => name).map((it) => onQuery(it, automata))
  const conditions = [...onMethods, ...onHeaders, ...onQueries]
  const lookAheads = conditions.map(({ pattern }) => `(?=${LINE}*?${pattern})`).join('')
  const facts = conditions.map(({ fact }) => fact)
  // The summary must fit into one word too.
  quote(summaryOf(facts))
  const { pattern, rank, path: place } = onPath(path, automata)
  return {
    facts,
    pattern: quote(`~^${lookAheads}${LINE}*+\\n${pattern}${automata.definitions()}`),
    rank: [...rank, onMethods.length, onHeaders.length, onQueries.length],
    path: place,
  }
}

export function byPrecedence(a: Matcher, b: Matcher): number {
  const differences = a.rank.map((value, i) => (b.rank[i] ?? 0) - value)
  return differences.find((difference) => difference !== 0) ?? 0
}
