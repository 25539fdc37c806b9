// How node:http, and so the AWS SDK, gets to a server.
import { HttpsProxyAgent } from 'https-proxy-agent'
import type { Agent, ClientRequest } from 'node:http'
import { connect, isIPv6, type Socket } from 'node:net'
import { connect as connectTls } from 'node:tls'
import { proxyFor, proxyOf } from './proxy.ts'

type Destination = Parameters<HttpsProxyAgent<string>['connect']>[1]

/** An SDK client settles on its endpoint late, and asks STS with the same agent, so each connection is judged. */
class EnvironmentAgent extends HttpsProxyAgent<string> {
  override async connect(request: ClientRequest, to: Destination): Promise<Socket> {
    const { host = '', port, secureEndpoint } = to
    const target = new URL(`${secureEndpoint ? 'https' : 'http'}://${isIPv6(host) ? `[${host}]` : host}:${port}`)
    if (!proxyFor(target)) return to.secureEndpoint ? connectTls(to) : connect(to)
    if (this.proxy.protocol === 'socks5:') throw new Error(`${host} cannot be called through a SOCKS proxy`)
    return super.connect(request, to)
  }
}

/** `undefined` when the environment names no proxy for the protocol. */
export function agentFor(protocol: string): Agent | undefined {
  const proxy = proxyOf(protocol)
  return proxy && new EnvironmentAgent(proxy, { keepAlive: true, maxSockets: 50 })
}

/** Left alone, an AWS client waits for an answer for ever. */
export const AWS_TIMEOUTS = { connectionTimeout: 3000, requestTimeout: 8000, throwOnRequestTimeout: true }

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
