import { transportOf } from '../../../routes/gateway-api/listeners.ts'
import { groupBy } from '../../../support/collections.ts'
import { block, DOLLAR, quote } from '../../../support/nginx.ts'
import { readinessOf, SERVER_TOKENS, type ProxySpec } from '../proxy-schema.ts'
import { Blocks, DIRECTORY } from './blocks.ts'
import { DIRECT } from './front.ts'
import { forwardingFor } from './headers.ts'
import { httpServers } from './servers.ts'
import { innerAddresses, listen, type Server } from './sockets.ts'
import { plainServer, tlsServers } from './streams.ts'

export const PID_FILE = '/tmp/nginx.pid'

const COMMON = [
  // A name that does not fit into a bucket stops nginx, and host and header names can have over 250 characters.
  ...['server_names', 'map', 'variables'].map((table) => `${table}_hash_bucket_size 512;`),
  ...['server_names', 'map', 'variables'].map((table) => `${table}_hash_max_size 16384;`),
  'ssl_protocols TLSv1.2 TLSv1.3;',
]

const FIXED = [
  ...COMMON,
  ...['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path /tmp/${use};`),
  'proxy_headers_hash_bucket_size 512;',
  // A login can set a cookie of 16 KB, which then comes back with every request.
  'large_client_header_buffers 4 32k;',
  'proxy_buffer_size 32k;',
  'proxy_buffers 16 8k;',
  'grpc_buffer_size 32k;',
  'ssl_session_cache shared:sessions:10m;',
  // Bodies are streamed, so their size is the backend's business.
  'client_max_body_size 0;',
  'proxy_request_buffering off;',
  'proxy_http_version 1.1;',
  'proxy_redirect off;',
  // One tenant's backend must not steer nginx into another's location.
  'proxy_ignore_headers X-Accel-Redirect;',
  'grpc_ignore_headers X-Accel-Redirect;',
  DOLLAR,
]

function readiness(proxy: ProxySpec): string[] {
  const { port, path } = readinessOf(proxy)
  return block('server', [
    ...listen(port, proxy),
    'access_log off;',
    // The forwarded headers use it, so some server has to declare it.
    `set $port ${port};`,
    `if ($uri = ${quote(path)}) { return 200; }`,
    'return 404;',
  ])
}

/** What the pod adds to nginx.conf. */
export interface Frame {
  /** Holds the site's files. */
  directory: string
  main?: string[]
  http?: string[]
}

/** The servers of both blocks, with the upstreams, variables and files that they use. */
function serverBlocks(servers: Server[], proxy: ProxySpec) {
  const shared = { http: new Blocks(), stream: new Blocks() }
  const [http, stream]: [string[][], string[][]] = [[], []]
  const nextInner = innerAddresses([readinessOf(proxy).port, ...servers.map(({ port }) => port)])
  for (const sharing of groupBy(servers, (server) => `${transportOf(server)} ${server.port}`).values()) {
    const [first] = sharing as [Server]
    const { port } = first
    const web = sharing.filter(({ protocol }) => protocol.startsWith('HTTP'))
    const doors = sharing.some(({ protocol }) => protocol === 'TLS')
      ? { https: { port, inner: nextInner() }, terminating: { port, inner: nextInner() } }
      : undefined
    if (web.length > 0) http.push(httpServers(web, doors?.https ?? { port }, proxy, shared.http))
    if (doors) stream.push(tlsServers(sharing, doors, proxy, shared.stream))
    else if (web.length === 0) stream.push(plainServer(first, proxy, shared.stream))
  }
  return {
    http: shared.http.lines().concat(http.flat()),
    stream: shared.stream.lines().concat(stream.flat()),
    files: Object.fromEntries([...shared.http.files, ...shared.stream.files]),
  }
}

const STREAM_LOG = '$remote_addr [$time_local] $protocol $server_port $status $bytes_sent $bytes_received $session_time'

/** Each UDP client holds two connections for its whole session, so the usual number would be gone after 500 queries. */
function capacity(servers: Server[], { workerConnections }: ProxySpec): string[] {
  const events = (connections: number) => block('events', [`worker_connections ${connections};`])
  if (workerConnections || !servers.some(({ protocol }) => protocol === 'UDP')) return events(workerConnections ?? 1024)
  // Some container runtimes start a process with room for only 1,024 files.
  return ['worker_rlimit_nofile 16384;', ...events(12_000)]
}

/** The files that nginx.conf names, and the function that writes it. */
export function nginxConfig(servers: Server[], proxy: ProxySpec, front = DIRECT) {
  const { logging, disableHTTP2, serverTokens = 'off' } = proxy
  const { http, stream, files } = serverBlocks(servers, proxy)
  const accessLog = (format = '') => `access_log ${logging?.accessLog?.disable ? 'off' : `/dev/stdout${format}`};`
  const streamBlock = () =>
    block('stream', [
      `log_format session ${quote(STREAM_LOG)};`,
      accessLog(' session'),
      ...COMMON,
      'proxy_timeout 1h;',
      ...stream,
    ])
  function render(frame: Frame): string {
    const lines = [
      'worker_processes auto;',
      `pid ${PID_FILE};`,
      `error_log stderr ${logging?.errorLevel ?? 'info'};`,
      ...(frame.main ?? []),
      ...capacity(servers, proxy),
      ...block('http', [
        accessLog(),
        `server_tokens ${SERVER_TOKENS.includes(serverTokens) ? serverTokens : 'off'};`,
        `http2 ${disableHTTP2 ? 'off' : 'on'};`,
        ...FIXED,
        ...forwardingFor(front),
        ...front.directives(proxy),
        ...readiness(proxy),
        ...(frame.http ?? []),
        ...http,
      ]),
      ...(stream.length > 0 ? streamBlock() : []),
    ]
    return `${lines.join('\n').replaceAll(DIRECTORY, () => frame.directory)}\n`
  }
  return { files, render }
}
