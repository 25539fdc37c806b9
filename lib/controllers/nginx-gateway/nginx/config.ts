import { block, DOLLAR, quote } from '../../../support/nginx.ts'
import { readinessOf, SERVER_TOKENS, type ProxySpec } from '../proxy-schema.ts'
import { FORWARDING } from './headers.ts'
import { listen, serverBlocks, type Server } from './servers.ts'

export const PID_FILE = '/tmp/nginx.pid'

const FIXED = [
  ...['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path /tmp/${use};`),
  // A name that does not fit into a bucket stops nginx, and host and header names can have over 250 characters.
  ...['server_names', 'map', 'variables', 'proxy_headers'].map((table) => `${table}_hash_bucket_size 512;`),
  ...['server_names', 'map', 'variables'].map((table) => `${table}_hash_max_size 16384;`),
  'ssl_protocols TLSv1.2 TLSv1.3;',
  'ssl_session_cache shared:sessions:10m;',
  // Bodies are streamed, so their size is the backend's business.
  'client_max_body_size 0;',
  'proxy_request_buffering off;',
  'proxy_http_version 1.1;',
  'proxy_redirect off;',
  // One tenant's backend must not steer nginx into another's location.
  'proxy_ignore_headers X-Accel-Redirect;',
  DOLLAR,
  ...FORWARDING,
]

function clientAddress({
  rewriteClientIP: { mode, trustedAddresses = [], setIPRecursively } = {},
}: ProxySpec): string[] {
  if (!mode) return []
  return [
    ...trustedAddresses.map(({ value }) => `set_real_ip_from ${quote(value)};`),
    `real_ip_header ${mode === 'ProxyProtocol' ? 'proxy_protocol' : 'X-Forwarded-For'};`,
    `real_ip_recursive ${setIPRecursively ? 'on' : 'off'};`,
  ]
}

function readiness(proxy: ProxySpec): string[] {
  const { port, path } = readinessOf(proxy)
  return block('server', [
    ...listen(port, proxy),
    'access_log off;',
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

export function nginxConfig(servers: Server[], proxy: ProxySpec, { directory, main = [], http = [] }: Frame): string {
  const { workerConnections = 1024, logging, disableHTTP2, serverTokens = 'off' } = proxy
  const lines = [
    'worker_processes auto;',
    `pid ${PID_FILE};`,
    `error_log stderr ${logging?.errorLevel ?? 'info'};`,
    ...main,
    ...block('events', [`worker_connections ${workerConnections};`]),
    ...block('http', [
      `access_log ${logging?.accessLog?.disable ? 'off' : '/dev/stdout'};`,
      `server_tokens ${SERVER_TOKENS.includes(serverTokens) ? serverTokens : 'off'};`,
      `http2 ${disableHTTP2 ? 'off' : 'on'};`,
      ...FIXED,
      ...clientAddress(proxy),
      ...readiness(proxy),
      ...http,
      ...serverBlocks(servers, proxy, directory),
    ]),
  ]
  return `${lines.join('\n')}\n`
}
