import { isIPv6 } from 'node:net'
import { domainToASCII } from 'node:url'

const DEFAULT_PORTS = new Map([
  ['http', 80],
  ['https', 443],
  ['tls', 443],
  ['tcp', undefined],
])

const ORIGIN = /^(?:([a-z][a-z0-9+.-]*):\/\/)?(\[[^\]]*\]|[^\s/\\:?#@%[\]]*)(?::(\d{1,5}))?\/?$/i
const HOST = /^(\*\.)?([a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?\.)*[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?$/

/** An address in one of the forms that ngrok takes. What the text leaves out is left out here. */
export interface Origin {
  scheme?: string
  /** In lower case, without a final dot. Empty when ngrok is to choose. */
  host: string
  port?: number
}

/** A host name as ngrok stores it, or `undefined` if the text is not one. */
export function hostName(text: string): string | undefined {
  const host = /[\s/\\?#%]/.test(text) ? '' : domainToASCII(text).replace(/\.$/, '')
  return host.length <= 253 && HOST.test(host) ? host : undefined
}

export const isInternal = (host: string): boolean => host.endsWith('.internal')

/** Returns what is wrong with the text, in words that do not repeat it: it may hold a password. */
export function parseOrigin(text: string): Origin | string {
  const parts = ORIGIN.exec(/^\d+$/.test(text) ? `localhost:${text}` : text)
  if (!parts) return 'is not of the form scheme://host:port'
  const [, written, name = '', digits] = parts
  const scheme = written?.toLowerCase()
  if (scheme && !DEFAULT_PORTS.has(scheme)) return `has the scheme ${scheme}, which is not http, https, tcp or tls`
  const host = name === '' || (name.startsWith('[') && isIPv6(name.slice(1, -1))) ? name : hostName(name)
  if (host === undefined) return 'has an invalid host name'
  const port = digits === undefined ? undefined : Number(digits)
  if (port !== undefined && (port < 1 || port > 65535)) return 'has a port outside 1 to 65535'
  return { scheme, host, port }
}

/** The host as the text spells it. */
export const writtenHost = (text: string): string => ORIGIN.exec(text)?.[2] ?? ''

/** The same text with another host. */
export const withHost = (text: string, host: string): string =>
  text.replace(/^((?:[^:]+:\/\/)?)[^:/]*/, (_, scheme: string) => scheme + host)

/** ngrok takes a host in any case, but only in Punycode and with no final dot. */
export function acceptedSpelling(text: string): string {
  const host = hostName(writtenHost(text))
  return /^\d+$/.test(text) || !host || host === writtenHost(text).toLowerCase() ? text : withHost(text, host)
}

export const portOf = ({ scheme = 'http', port }: Origin): number | undefined => port ?? DEFAULT_PORTS.get(scheme)

export function originOf(text: string): Origin | undefined {
  const origin = parseOrigin(text)
  return typeof origin === 'string' ? undefined : origin
}

/** Whether a URL that ngrok reports is what asking for `asked` gives, however either is spelt. */
export function satisfies(reported: string, asked: string): boolean {
  const [live, wanted] = [originOf(reported), originOf(asked)]
  if (!live || !wanted) return reported === asked
  if ((wanted.scheme ?? live.scheme) !== live.scheme) return false
  return !wanted.host || (wanted.host === live.host && portOf({ ...wanted, scheme: live.scheme }) === portOf(live))
}
