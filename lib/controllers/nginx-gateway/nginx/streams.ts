// The servers of the `stream` block, which pass on whole connections.
import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { terminatesTls } from '../../../routes/gateway-api/listeners.ts'
import type { ServiceRef } from '../../../routes/gateway-api/route-schema.ts'
import type { BackendRef } from '../../../routes/model.ts'
import { widerThan } from '../../../support/names.ts'
import { block } from '../../../support/nginx.ts'
import type { ProxySpec } from '../proxy-schema.ts'
import type { Blocks, Directives } from './blocks.ts'
import { listen, listenAs, showing, type Door, type Server } from './sockets.ts'
import { declare, split, type Backend } from './upstreams.ts'

/** With no upstream to pass it to, nginx closes a connection. */
const NOWHERE = '""'

export const closing: Directives = () => ['return "";']

/** An invalid backend's share of the connections is closed. */
export function forwarding(backends: BackendRef[], backendOf: (ref: ServiceRef) => Backend): Directives {
  return (shared) => {
    const shares = backends.map((ref) => {
      const backend = backendOf(ref)
      return {
        weight: ref.weight,
        target: 'status' in backend ? NOWHERE : declare(backend, shared, { protocol: 'stream' }),
      }
    })
    const target = split(shares, '$connection$msec', shared) ?? NOWHERE
    return target === NOWHERE ? closing(shared) : [`proxy_pass ${target};`]
  }
}

/** A TCP or UDP listener. Of its routes, the oldest gets everything. */
export function plainServer({ port, protocol, routes }: Server, proxy: ProxySpec, shared: Blocks): string[] {
  // Each UDP client holds a worker's connection until this long after its last datagram.
  const udp = [...listen(port, proxy, ['udp', 'reuseport']), 'proxy_timeout 30s;']
  const socket = protocol === 'UDP' ? udp : listenAs(ANY_HOST, { port }, proxy)
  return block('server', [...socket, ...(routes[0]?.forward ?? closing)(shared)])
}

/** Each name goes to the narrowest listener that covers it, and there to the oldest route that has it. */
function namesOn(servers: Server[]) {
  const byHostname = new Map(servers.map((server) => [server.hostname, server]))
  const narrowest = (host: string) => [host, ...widerThan(host)].map((name) => byHostname.get(name)).find(Boolean)
  const routed = servers.flatMap((server) =>
    server.routes.flatMap(({ hosts, forward }) =>
      hosts.filter((host) => narrowest(host) === server).map((host) => [host, { server, forward }] as const),
    ),
  )
  const unrouted = servers.map((server) => [server.hostname, { server }] as const)
  return new Map<string, { server?: Server; forward?: Directives }>([[ANY_HOST, {}], ...unrouted, ...routed.reverse()])
}

/**
 * The listeners of a port that has a TLS listener. The name in the handshake is read first. A connection that nginx
 * is to decrypt is then handed to an inner address: `https` for HTTPS listeners, and `terminating` for TLS ones.
 */
export function tlsServers(
  servers: Server[],
  { https, terminating }: Record<'https' | 'terminating', Required<Door>>,
  proxy: ProxySpec,
  shared: Blocks,
): string[] {
  return [...namesOn(servers)].flatMap(([name, { server, forward }]) => {
    const front = (lines: string[]) =>
      block('server', [...listenAs(name, { port: https.port }, proxy), 'ssl_preread on;', ...lines])
    if (server?.protocol === 'HTTPS') return front([`pass ${https.inner};`])
    if (!server || !forward || !terminatesTls(server)) return front((forward ?? closing)(shared))
    const inner = [...listenAs(name, terminating, proxy, ['ssl']), ...showing(server.certificates, shared)]
    return [...front([`pass ${terminating.inner};`]), ...block('server', [...inner, ...forward(shared)])]
  })
}
