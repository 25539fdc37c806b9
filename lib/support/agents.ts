// Which proxy a call takes, and how node:http, and so the AWS SDK, gets through it. The webhook function loads this
// file, so whatever needs undici is in dispatchers.ts.
import { HttpsProxyAgent } from 'https-proxy-agent'
import type { Agent, ClientRequest } from 'node:http'
import { BlockList, connect, isIP, isIPv6, type Socket } from 'node:net'
import { connect as connectTls } from 'node:tls'
import { isLoopback } from './loopback.ts'
import { canonicalHost } from './names.ts'

const SCHEMES = ['http:', 'https:', 'socks5:', 'socks:']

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
 * The proxy for a URL, by kubectl's rules. undici's would send loopback to the proxy, and know nothing of the address
 * ranges that clusters are listed by. The AWS SDK has none.
 */
export function proxyFor(target: URL, env = process.env): URL | undefined {
  const exceptions = variable(env, 'NO_PROXY').match(/[^,\s]+/g) ?? []
  if (isLoopback(target.hostname) || exceptions.some((entry) => covers(entry, target))) return undefined
  return proxyOf(target.protocol, env)
}

/** For a message about a call that failed. */
export const through = (proxy: URL | undefined): string => (proxy ? ` through the proxy ${proxy.host}` : '')

type Destination = Parameters<HttpsProxyAgent<string>['connect']>[1]

/** An SDK client settles on its endpoint late, and asks STS with the same agent, so each connection is judged. */
class EnvironmentAgent extends HttpsProxyAgent<string> {
  override async connect(request: ClientRequest, to: Destination): Promise<Socket> {
    const { host = '', port, secureEndpoint } = to
    const target = new URL(`${secureEndpoint ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${port}`)
    if (!proxyFor(target)) return to.secureEndpoint ? connectTls(to) : connect(to)
    if (this.proxy.protocol.startsWith('socks')) throw new Error(`${host} cannot be called through a SOCKS proxy`)
    return super.connect(request, to)
  }
}

/** `undefined` when the environment names no proxy for the protocol. */
export function agentFor(protocol: string): Agent | undefined {
  const proxy = proxyOf(protocol)
  return proxy && new EnvironmentAgent(proxy, { keepAlive: true, maxSockets: 50 })
}

/** Left alone, an AWS client waits for an answer for ever. */
const AWS_TIMEOUTS = { connectionTimeout: 3000, requestTimeout: 8000, throwOnRequestTimeout: true }

/** Options for any AWS client. It hands `clientConfig` on to the STS and SSO clients that sign it in. */
export function awsTransport(region: string | undefined, timeouts: Partial<typeof AWS_TIMEOUTS> = AWS_TIMEOUTS) {
  const agents = () => ({ httpAgent: agentFor('http:'), httpsAgent: agentFor('https:') })
  return {
    region,
    requestHandler: { ...timeouts, ...agents() },
    clientConfig: { requestHandler: { ...AWS_TIMEOUTS, ...agents() } },
  }
}

/** Options for a credential provider that belongs to no client. */
export const awsSignIn = (region: string) => ({
  clientConfig: awsTransport(region).clientConfig,
  parentClientConfig: { region },
})
