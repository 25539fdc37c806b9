import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { groupBy } from '../../../support/collections.ts'
import { block } from '../../../support/nginx.ts'
import type { ProxySpec } from '../proxy-schema.ts'
import { Blocks } from './blocks.ts'
import { dispatch, hostKey, type Attached } from './dispatch.ts'
import { STATUSES } from './rules.ts'
import { LISTENER_PORT, portSuffix } from './urls.ts'

/** A listener. No two on a port have the same hostname, or differ in `tls`. */
export interface Server {
  port: number
  hostname: string
  tls: boolean
  /** The names of pairs of `.crt` and `.key` files. Without any, a TLS server refuses every handshake. */
  certificates: string[]
  routes: Attached[]
}

export function listen(port: number, { ipFamily = 'dual' }: ProxySpec, options: string[] = []): string[] {
  const sockets = { dual: [`${port}`, `[::]:${port}`], ipv4: [`${port}`], ipv6: [`[::]:${port}`] }[ipFamily]
  return sockets.map((socket) => `listen ${[socket, ...options].join(' ')};`)
}

function identity({ port, hostname, tls, certificates }: Server, proxy: ProxySpec, directory: string): string[] {
  const options = [
    ...(tls ? ['ssl'] : []),
    ...(hostname === ANY_HOST ? ['default_server'] : []),
    ...(proxy.rewriteClientIP?.mode === 'ProxyProtocol' ? ['proxy_protocol'] : []),
  ]
  return [
    ...listen(port, proxy, options),
    ...(hostname === ANY_HOST ? [] : [`server_name ${hostname};`]),
    ...(tls && certificates.length === 0 ? ['ssl_reject_handshake on;'] : []),
    ...certificates.flatMap((name) => [
      `ssl_certificate ${directory}/${name}.crt;`,
      `ssl_certificate_key ${directory}/${name}.key;`,
    ]),
  ]
}

/** Every request is rewritten to the location that the maps chose, so a client can name none itself. */
function routing({ port, tls, routes }: Server, variable: string): string[] {
  const locations = new Blocks()
  for (const { choices } of routes) for (const choice of choices) locations.add(...choice.locations)
  return [
    `set $${LISTENER_PORT} "${portSuffix(tls ? 'https' : 'http', port)}";`,
    `rewrite ^ /${variable} last;`,
    // A Service without ready endpoints refuses connections.
    'error_page 502 = @unavailable;',
    'location @unavailable { return 503; }',
    ...STATUSES.map((status) => `location = /${status} { return ${status}; }`),
    ...locations.all().flat(),
  ]
}

function onPort(port: number, servers: Server[], proxy: ProxySpec, directory: string): string[] {
  const tls = servers.some((server) => server.tls)
  const checksName = tls && !proxy.disableSNIHostValidation
  const shakenWith = `$handshake_${port}`
  const handshakes = ['hostnames;', '"" any;', ...servers.map(({ hostname }, i) => `${hostKey(hostname)} ${i};`)]
  const otherHosts: Server = { port, hostname: ANY_HOST, tls, certificates: [], routes: [] }
  return [
    ...(checksName ? block(`map $ssl_server_name ${shakenWith}`, handshakes) : []),
    ...(servers.some(({ hostname }) => hostname === ANY_HOST)
      ? []
      : block('server', [...identity(otherHosts, proxy, directory), 'return 404;'])),
    ...servers.flatMap((server, i) => {
      const variable = `$route_${port}_${i}`
      // A connection made with one listener's certificate is not for another's routes.
      const misdirected = checksName ? [`if (${shakenWith} !~ "^(${i}|any)$") { return 421; }`] : []
      return [
        ...dispatch(variable, server.routes),
        ...block('server', [...identity(server, proxy, directory), ...misdirected, ...routing(server, variable)]),
      ]
    }),
  ]
}

export function serverBlocks(servers: Server[], proxy: ProxySpec, directory: string): string[] {
  const shared = new Blocks()
  for (const { choices } of servers.flatMap(({ routes }) => routes))
    for (const choice of choices) shared.add(...choice.shared)
  const byPort = groupBy(servers, ({ port }) => port)
  return [...shared.all().flat(), ...[...byPort].flatMap(([port, sharing]) => onPort(port, sharing, proxy, directory))]
}
