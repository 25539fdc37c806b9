import type { Match, ValueMatch } from '../../../routes/gateway-api/route-schema.ts'
import {
  hasControlCharacters,
  headerVariable,
  hexByte,
  Inexpressible,
  isHeaderName,
  quote,
  regexLiteral,
} from '../../../support/nginx.ts'

/*
 * A match is one regular expression over a summary of the request: a labelled line for each fact that some match asks
 * about, an empty line, and the decoded path. Only the path can hold a newline, and no condition looks past the empty
 * line, so a path cannot pose as a header.
 */
const LINE = '(?:[^\\n]+\\n)'

const LONGEST_PATH = 1024
const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'DELETE', 'CONNECT', 'OPTIONS', 'TRACE', 'PATCH']

export interface Matcher {
  /** The lines that it needs in the summary, as nginx expands them. */
  facts: string[]
  /** The key of a `map` over the summary. */
  pattern: string
  /** Compared element by element; the greater wins. */
  rank: number[]
}

interface Condition {
  fact: string
  pattern: string
}

/** The source of a `map` whose keys are patterns that need these facts. */
export const summaryOf = (facts: Iterable<string>): string => `"${[...facts, '', '$uri'].join('\\n')}"`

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

function pathPattern({ type, value }: Match['path']): string {
  if (type !== 'Exact' && type !== 'PathPrefix')
    throw new Inexpressible('only Exact and PathPrefix paths are supported')
  if (!value.startsWith('/') || hasControlCharacters(value))
    throw new Inexpressible('a path starts with a slash and has no control characters')
  // A rewrite repeats a group for each segment, and a compiled pattern has a limit.
  if (value.length > LONGEST_PATH) throw new Inexpressible(`a path has at most ${LONGEST_PATH} characters`)
  const path = decoded(type === 'Exact' ? value : value.replace(/\/$/, ''))
  if (/\/\/|%2f/i.test(value) || /\/\.\.?(\/|$)|\0/.test(path.toString()))
    throw new Inexpressible('a path cannot have empty or dot segments, %2F or %00')
  return regexLiteral(path) + (type === 'Exact' ? '\\z' : '(?:/|\\z)')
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

function onHeader({ name, value }: ValueMatch): Condition {
  checkHeaderName(name)
  if (hasControlCharacters(value.replaceAll('\t', '')))
    throw new Inexpressible('a header value has a control character')
  const label = `${name.toLowerCase()}:`
  return { fact: label + headerVariable(name), pattern: `${label}${regexLiteral(value)}\\n` }
}

/** The atomic group settles on the first parameter of that name. */
function onQuery({ name, value }: ValueMatch): Condition {
  const parameter = `(?>(?:[^&\\n]*&)*?${anyEncoding(name, /[%&#=]/)}=)`
  return { fact: '?$args', pattern: `\\?${parameter}${anyEncoding(value, /[%&#]/)}[&\\n]` }
}

function onMethod(method: string): Condition {
  if (!METHODS.includes(method)) throw new Inexpressible('the method is not known')
  return { fact: '=$request_method', pattern: `=${method}\\n` }
}

/** Of several entries for one name, only the first counts. */
function firstOfEach(matches: ValueMatch[] = [], nameOf: (name: string) => string): ValueMatch[] {
  const first = matches.filter(({ name }, i) => matches.findIndex((other) => nameOf(other.name) === nameOf(name)) === i)
  if (first.some(({ type }) => type !== 'Exact'))
    throw new Inexpressible('only Exact header and query matches are supported')
  if (first.some(({ name, value }) => !name || !value)) throw new Inexpressible('a name or value to match is empty')
  return first
}

export function matcherFor({ path, method, headers, queryParams }: Match): Matcher {
  const onMethods = method === undefined ? [] : [onMethod(method)]
  const onHeaders = firstOfEach(headers, (name) => name.toLowerCase()).map(onHeader)
  const onQueries = firstOfEach(queryParams, (name) => name).map(onQuery)
  const conditions = [...onMethods, ...onHeaders, ...onQueries]
  const lookAheads = conditions.map(({ pattern }) => `(?=${LINE}*?${pattern})`).join('')
  const facts = conditions.map(({ fact }) => fact)
  // The summary must fit into one word too.
  quote(summaryOf(facts))
  const exact = path.type === 'Exact'
  const length = decoded(path.value.replace(/\/$/, '')).length
  return {
    facts,
    pattern: quote(`~^${lookAheads}${LINE}*+\\n${pathPattern(path)}`),
    rank: [Number(exact), exact ? 0 : length, onMethods.length, onHeaders.length, onQueries.length],
  }
}

export function byPrecedence(a: Matcher, b: Matcher): number {
  const differences = a.rank.map((value, i) => (b.rank[i] ?? 0) - value)
  return differences.find((difference) => difference !== 0) ?? 0
}
