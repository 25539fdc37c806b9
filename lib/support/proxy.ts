import { BlockList, isIP } from 'node:net'
import { isLoopback } from './loopback.ts'
import { canonicalHost } from './names.ts'

const SCHEMES = ['http:', 'https:', 'socks5:']

const variable = (env: NodeJS.ProcessEnv, name: string): string =>
  [env[name], env[name.toLowerCase()]].find((value) => value?.trim())?.trim() ?? ''

const unbracketed = (host: string): string => host.replace(/^\[(.*)\]$/, '$1')

/** `host:port` means HTTP. The message leaves the address out, since it may hold a password. */
export function proxyAt(address: string, setting: string): URL {
  const whole = address.includes('://') ? address.replace(/^socks5h:/, 'socks5:') : `http://${address}`
  if (URL.canParse(whole) && SCHEMES.includes(new URL(whole).protocol)) return new URL(whole)
  throw new Error(`${setting}: expected the http://, https:// or socks5:// URL of a proxy`)
}

function isInRange(address: string, range: string): boolean {
  const [network = '', length] = range.split('/')
  const [family, bits] = isIP(network) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const)
  const prefix = Number(length ?? bits)
  if (isIP(network) !== isIP(address) || !/^\d+$/.test(length ?? '0') || prefix > bits) return false
  const list = new BlockList()
  list.addSubnet(network, prefix, family)
  return list.check(address, family)
}

/** Whether an entry of NO_PROXY covers a URL: `*`, a domain, `.domain`, an address or a range, with or without a port. */
function covers(entry: string, { hostname, port, protocol }: URL): boolean {
  const [, pattern = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? []
  if (onlyPort && onlyPort !== (port || (protocol === 'https:' ? '443' : '80'))) return false
  if (pattern === '*') return true
  const host = canonicalHost(unbracketed(hostname))
  if (isIP(host)) return isInRange(host, unbracketed(pattern))
  const domain = canonicalHost(pattern.replace(/^\*?\./, ''))
  return host.endsWith(`.${domain}`) || (host === domain && !/^\*?\./.test(pattern))
}

/** The proxy that the environment names for a protocol, whatever the host. */
export function proxyOf(protocol: string, env = process.env): URL | undefined {
  const name = protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'
  const address = variable(env, name)
  return address ? proxyAt(address, name) : undefined
}

/**
 * The proxy for a URL, by kubectl's rules. undici has rules of its own, but they would send loopback to the proxy, and
 * know nothing of the address ranges that clusters are listed by. The AWS SDK has none.
 */
export function proxyFor(target: URL, env = process.env): URL | undefined {
  const exceptions = variable(env, 'NO_PROXY').match(/[^,\s]+/g) ?? []
  if (isLoopback(target.hostname) || exceptions.some((entry) => covers(entry, target))) return undefined
  return proxyOf(target.protocol, env)
}

/** For a message about a call that failed. */
export const through = (proxy: URL | undefined): string => (proxy ? ` through the proxy ${proxy.host}` : '')
