// How undici gets to a server.
import type { ConnectionOptions } from 'node:tls'
import { getGlobalDispatcher, Pool, ProxyAgent, type Dispatcher } from 'undici'
import { memoised } from './collections.ts'
import { SECOND } from './time.ts'

/** A request's signal has no effect until the tunnel is open, so opening it needs a limit of its own. */
const TUNNEL_TIMEOUT = 10 * SECOND

export const tunnelThrough = (proxy: URL, requestTls?: ConnectionOptions): Dispatcher =>
  new ProxyAgent({
    uri: proxy.href,
    requestTls,
    clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: TUNNEL_TIMEOUT }),
  })

const tunnels = new Map<string, Dispatcher>()

/** The connections that all calls to public APIs share. */
export const dispatcherFor = (proxy: URL | undefined): Dispatcher =>
  proxy ? memoised(tunnels, proxy.href, () => tunnelThrough(proxy)) : getGlobalDispatcher()
