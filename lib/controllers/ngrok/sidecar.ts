import { isIP } from 'node:net'
import { portOf, type Origin } from '../../providers/ngrok/url.ts'
import { block, quote } from '../../support/nginx.ts'

export const SIDECAR_PORT = 40405
export const SIDECAR_DIRECTORY = '/etc/sidecar'
export const SIDECAR_FILES = { config: 'nginx.conf', cert: 'client.crt', key: 'client.key' }

const TEMPORARY = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path /tmp/${use};`)

/**
 * The agent has no setting for a client certificate. So it sends plain HTTP over the pod's loopback to nginx, which
 * presents the certificate and otherwise keeps out of the way: no buffering, no size limit, and the caller's headers.
 */
export function sidecarConfig(upstream: Origin): string {
  const { host } = upstream
  const named = !isIP(host) && !host.startsWith('[')
  const location = block('location /', [
    `proxy_pass ${quote(`https://${host}:${portOf(upstream) ?? 443}`)};`,
    `proxy_ssl_certificate ${SIDECAR_DIRECTORY}/${SIDECAR_FILES.cert};`,
    `proxy_ssl_certificate_key ${SIDECAR_DIRECTORY}/${SIDECAR_FILES.key};`,
    'proxy_ssl_protocols TLSv1.2 TLSv1.3;',
    ...(named ? ['proxy_ssl_server_name on;', `proxy_ssl_name ${quote(host)};`] : []),
    'proxy_http_version 1.1;',
    'proxy_set_header Host $http_host;',
    'proxy_set_header Upgrade $http_upgrade;',
    'proxy_set_header Connection $connection_upgrade;',
    'proxy_pass_header Server;',
    'proxy_redirect off;',
    'proxy_buffering off;',
    'proxy_buffer_size 32k;',
    'proxy_buffers 4 32k;',
    'proxy_request_buffering off;',
    'proxy_read_timeout 1h;',
    'proxy_send_timeout 1h;',
  ])
  const http = block('http', [
    'access_log off;',
    'server_tokens off;',
    'client_max_body_size 0;',
    'large_client_header_buffers 4 32k;',
    'ignore_invalid_headers off;',
    ...TEMPORARY,
    ...block('map $http_upgrade $connection_upgrade', ['default upgrade;', '"" close;']),
    ...block('server', [`listen 127.0.0.1:${SIDECAR_PORT};`, ...location]),
  ])
  const events = block('events', ['worker_connections 4096;'])
  return ['pid /tmp/nginx.pid;', 'error_log stderr warn;', ...events, ...http, ''].join('\n')
}
