// How undici gets through a proxy.
import type { ConnectionOptions } from 'node:tls'
import { EnvHttpProxyAgent, Pool, ProxyAgent, type Dispatcher } from 'undici'
import { proxyOf } from './agents.ts'
import { SECOND } from './time.ts'

/** A request's signal has no effect until the tunnel is open, so opening it needs a limit of its own. */
const clientFactory = (origin: URL, options: object) => new Pool(origin, { ...options, headersTimeout: 10 * SECOND })

export const tunnelThrough = (proxy: URL, requestTls?: ConnectionOptions): Dispatcher =>
  new ProxyAgent({ uri: proxy.href, requestTls, clientFactory })

let shared: Dispatcher | undefined

/** The connections that all calls to public APIs share. undici decides what to proxy, but takes no bare `host:port`. */
export const publicApis = (): Dispatcher =>
  (shared ??= new EnvHttpProxyAgent({
    httpProxy: proxyOf('http:')?.href,
    httpsProxy: proxyOf('https:')?.href,
    clientFactory,
  }))
