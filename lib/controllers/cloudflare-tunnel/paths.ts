import { RE2JS } from 're2js'
import { messageOf } from '../../contract/index.ts'
import type { Match } from '../../routes/gateway-api/route-schema.ts'
import { compareText } from '../../support/collections.ts'

/** An Ingress path in cloudflared's syntax. */
export interface PathMatch {
  /** An RE2 expression, which cloudflared searches for in the decoded path. Empty for "every path". */
  pattern: string
  length: number
  exact: boolean
}

export const EVERY_PATH: PathMatch = { pattern: '', length: 0, exact: false }

function literal(path: string): string {
  let decoded = path
  try {
    decoded = decodeURIComponent(path)
  } catch {
    // A lone percent sign stands for itself.
  }
  return decoded.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')
}

/** A Prefix such as `/*` or `/api/.*` means the prefix before it, and the legacy controller served that. */
export function withoutWildcard(path: Match['path']): Match['path'] {
  const value = path.type === 'PathPrefix' ? path.value.replace(/\/(\.\*|\*\*?)$/, '') : path.value
  return value === path.value ? path : { ...path, value: value || '/' }
}

/** It is matched letter by letter, although it seems to have been written as a pattern. */
export const looksLikePattern = ({ type, value }: Match['path']): boolean =>
  ['Exact', 'PathPrefix'].includes(type) && /[*^|\\[]|\.\+|\$$/.test(value)

/** Throws for a regular expression that cloudflared would refuse, and the whole configuration with it. */
export function matchFor({ type, value: path }: Match['path']): PathMatch {
  if (type === 'Exact') return { pattern: `^${literal(path)}$`, length: path.length, exact: true }
  if (type === 'PathPrefix') {
    const prefix = path.replace(/\/+$/, '')
    return prefix ? { pattern: `^${literal(prefix)}(/|$)`, length: prefix.length, exact: false } : EVERY_PATH
  }
  if (path === '' || path === '/') return EVERY_PATH
  try {
    RE2JS.compile(path)
  } catch (cause) {
    throw new Error(`it is not an RE2 regular expression (${messageOf(cause)})`, { cause })
  }
  return { pattern: path, length: path.length, exact: false }
}

/** A route's regular expression matches from the start of the path. One that is none matches nothing. */
export function matchForRoute({ type, value }: Match['path']): PathMatch | undefined {
  try {
    return matchFor({ type, value: type === 'RegularExpression' ? `^(?:${value})` : value })
  } catch {
    return undefined
  }
}

export const mostSpecificFirst = (a: PathMatch, b: PathMatch): number =>
  b.length - a.length || Number(b.exact) - Number(a.exact) || compareText(a.pattern, b.pattern)
