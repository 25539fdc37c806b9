import { canonicalHost } from '../../support/names.ts'
import type { DnsHost } from '../validation-driver.ts'
import type { CloudflareDns } from './dns.ts'

const COMMENT = 'Validates ACM certificates, and is needed to renew them'

/** Validation records in a Cloudflare account. A proxied one would answer with Cloudflare's addresses instead. */
export function cloudflareHost(dns: CloudflareDns): DnsHost {
  return {
    name: 'cloudflare',
    zoneOf: (context, name) => dns.zoneOf(context, name),
    async target(context, zone, name) {
      const records = (await dns.recordsUnder(context, zone.id, [name])).get(name)
      const content = records?.find(({ type }) => type === 'CNAME')?.content
      return content && canonicalHost(content)
    },
    add(context, zone, name, content) {
      const record = { type: 'CNAME', name, content, proxied: false, ttl: 1, comment: COMMENT } as const
      return dns.send(context, zone.id, [{ posts: [record] }])
    },
  }
}
