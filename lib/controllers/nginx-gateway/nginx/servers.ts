// The servers of the `http` block.
import { ANY_HOST } from '../../../routes/gateway-api/hostnames.ts'
import { block } from '../../../support/nginx.ts'
import type { ProxySpec } from '../proxy-schema.ts'
import type { Blocks } from './blocks.ts'
import { Dispatch, hostKey } from './dispatch.ts'
import { listenAs, showing, type Door, type Server } from './sockets.ts'
import { STATUSES } from './upstreams.ts'

function clientChecks({ clients }: Server, entry: string[], shared: Blocks): string[] {
  if (!clients) return []
  return [
    `ssl_client_certificate ${shared.file(clients.authorities, 'crt')};`,
    `ssl_verify_client ${clients.optional ? 'optional_no_ca' : 'on'};`,
    'ssl_verify_depth 4;',
    // nginx finishes the handshake with any client, and raises one of these when the request comes.
    'error_page 495 496 = @unverified;',
    `location @unverified { ${clients.optional ? entry.join(' ') : 'return 444;'} }`,
  ]
}

function routing({ routes }: Server, { locations }: Dispatch, shared: Blocks): string[] {
  for (const { choices } of routes) for (const choice of choices) shared.include(choice.shared)
  return [
    // A Service without ready endpoints refuses connections.
    'error_page 502 = @unavailable;',
    'location @unavailable { return 503; }',
    ...STATUSES.map((status) => `location = ${status} { return ${status}; }`),
    ...locations.lines(),
  ]
}

/** The HTTP or HTTPS listeners of one port. No two have the same hostname. */
export function httpServers(servers: Server[], door: Door, proxy: ProxySpec, shared: Blocks): string[] {
  const tls = servers.some(({ protocol }) => protocol === 'HTTPS')
  const checksName = tls && !proxy.disableSNIHostValidation
  const shakenWith = `$handshake_${door.port}`
  const handshakes = ['hostnames;', '"" any;', ...servers.map(({ hostname }, i) => `${hostKey(hostname)} ${i};`)]
  const identity = ({ hostname, certificates }: Pick<Server, 'hostname' | 'certificates'>) => [
    ...listenAs(hostname, door, proxy, tls ? ['ssl'] : []),
    ...(tls && certificates.length === 0 ? ['ssl_reject_handshake on;'] : showing(certificates, shared)),
  ]
  return [
    ...(checksName ? block(`map $ssl_server_name ${shakenWith}`, handshakes) : []),
    ...(servers.some(({ hostname }) => hostname === ANY_HOST)
      ? []
      : block('server', [...identity({ hostname: ANY_HOST, certificates: [] }), 'return 404;'])),
    ...servers.flatMap((server, i) => {
      const dispatch = new Dispatch(`$route_${door.port}_${i}`, server.routes)
      // A connection made with one listener's certificate is not for another's routes.
      const misdirected = checksName ? [`if (${shakenWith} !~ "^(${i}|any)$") { return 421; }`] : []
      const entry = [...misdirected, `set $port ${door.port};`, dispatch.entry]
      const admission = [...clientChecks(server, entry, shared), ...entry]
      return [
        ...dispatch.maps.flat(),
        ...block('server', [...identity(server), ...admission, ...routing(server, dispatch, shared)]),
      ]
    }),
  ]
}
