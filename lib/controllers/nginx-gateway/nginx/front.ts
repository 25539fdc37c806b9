// What the client asked for, as backends and redirects are to know it.
import { block, quote } from '../../../support/nginx.ts'
import type { ProxySpec } from '../proxy-schema.ts'

/** The names of the variables that hold each fact, and the directives of the `http` block that fill them. */
export interface Front {
  scheme: string
  port: string
  forwardedFor: string
  directives(proxy: ProxySpec): string[]
}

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

export const DIRECT: Front = {
  scheme: '$scheme',
  port: '$port',
  forwardedFor: '$proxy_add_x_forwarded_for',
  directives: clientAddress,
}

/** Cloudflare sets both headers, whatever a visitor sends. A connector's address cannot be known, so any is believed. */
export const THROUGH_TUNNEL: Front = {
  scheme: '$visitor_scheme',
  port: '$visitor_port',
  forwardedFor: '$remote_addr',
  directives: (proxy) => [
    ...block('map $http_x_forwarded_proto $visitor_scheme', ['http http;', 'default https;']),
    ...block('map $visitor_scheme $visitor_port', ['http 80;', 'default 443;']),
    ...(proxy.rewriteClientIP?.mode
      ? clientAddress(proxy)
      : ['set_real_ip_from 0.0.0.0/0;', 'set_real_ip_from ::/0;', 'real_ip_header CF-Connecting-IP;']),
  ],
}
