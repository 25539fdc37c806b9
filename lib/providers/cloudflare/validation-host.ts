import type { DnsHost } from '../validation-driver.ts'
import type { CloudflareDns } from './dns.ts'

const COMMENT = 'Validates ACM certificates, and is needed to renew them'

/** Validation records in a Cloudflare account. A proxied one would answer with Cloudflare's addresses instead. */
export function cloudflareHost(dns: CloudflareDns): DnsHost {
  return {
    name: 'cloudflare',
    zoneOf: (context, name) => dns.zoneOf(context, name),
    target: (context, zone, name) => dns.target(context, zone.id, name),
    add(context, zone, name, content) {
      const record = { type: 'CNAME', name, content, proxied: false, ttl: 1, comment: COMMENT } as const
      return dns.send(context, zone.id, [{ posts: [record] }])
    },
  }
}
